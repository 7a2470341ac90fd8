"""What a source supplies for each of its datasets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feed:
    dataset: str
    # Runs in the source. It gives the dataset's `input_columns`, of which the optional ones may be left out.
    select: str
    # Events whose offering only the warehouse knows: joins, run there, that follow `FROM ... AS given` and give
    # each row at most one `placed (term_code, course_code, filter)`. `filter` names the rule that drops it.
    placement: str | None = None
    # Runs in the source: `term_code, course_code, fingerprint`, where the fingerprint changes whenever that
    # offering's rows do. Worth giving only where it is much cheaper than hashing the rows of `select`.
    fingerprints: str | None = None
