"""Numbers as they are written with either decimal mark."""

import re
import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

# 1.234 is a thousand and more in Berlin, and little more than one in Boston.
AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Nearly every cell is like this, has one reading, and so is converted in bulk.
PLAIN_NUMBER = r"-?[0-9]+([.,]([0-9][0-9]?|[0-9]{4,}))?"
# By decimal mark. The other mark, a space or an apostrophe may group the thousands.
NUMBER_PATTERNS = {
    point: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+)(?:[{point}]\d*)?|[{point}]\d+)(?:e[-+]?\d{{1,2}})?"
    )
    for point, group in (".,", ",.")
}


def list_decimal_marks(columns: Collection[pd.Series]) -> list[str]:
    """Those that some cell uses in a way that can mean nothing else."""
    return [
        point
        for point in NUMBER_PATTERNS
        if any(
            cells.str.fullmatch(rf"-?(\d+[{point}](\d\d?|\d{{4,}})|0[{point}]\d+) ?%?").any()
            for cells in columns
        )
    ]


def parse_numbers(cells: pd.Series, find_mark: Callable[[], str | None]) -> tuple[pd.Series, pd.Series]:
    """The numbers, NaN where there is none; and which cells need a decimal mark that `find_mark` cannot give."""
    positions, texts = pd.factorize(cells)
    is_plain = texts.str.fullmatch(PLAIN_NUMBER)
    numbers, is_open = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    numbers[is_plain] = texts[is_plain].str.replace(",", ".").astype("float64[pyarrow]")
    for position, text in zip(np.flatnonzero(~is_plain), texts[~is_plain], strict=True):
        plain = " ".join(
            unicodedata.normalize("NFKC", text).lower().replace("−", "-").removesuffix("%").split()
        )
        points = [point for point, pattern in NUMBER_PATTERNS.items() if pattern.fullmatch(plain)]
        if AMBIGUOUS_NUMBER.fullmatch(plain):
            points, is_open[position] = [find_mark() or "."], not find_mark()
        if points:
            numbers[position] = float(re.sub(rf"[^-+\de{points[0]}]", "", plain).replace(",", "."))
    return pd.Series(numbers[positions], cells.index, name=cells.name), pd.Series(
        is_open[positions], cells.index
    )
