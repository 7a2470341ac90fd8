"""Student ids that a spreadsheet took for numbers."""

import pandas as pd

from studpred.sources.files.options import Held, Reading, count_of


def restore_zeros(ids: pd.Series, held: Held, reading: Reading) -> pd.Series:
    """An unknown 12345 is the known 0012345, unless the file shows that it has kept its zeros."""
    given = pd.Series(ids.dropna().unique(), dtype="str")
    stripped = given[given.isin(held.padded_ids.keys())]
    if stripped.empty or given.str.startswith("0").any():
        return ids
    reading.notes.append(f"Restored the leading zeros of {count_of(len(stripped), 'student id')}")
    return ids.map({text: held.padded_ids[text] for text in stripped}).astype("str").fillna(ids)
