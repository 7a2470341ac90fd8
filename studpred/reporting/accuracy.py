"""How good the warning has proved, as three shares that need no statistics to read."""

from dataclasses import dataclass
from typing import Any

from studpred.anonymity import FEWEST_PEOPLE
from studpred.models import EARLY_WARNING

# Among the flagged, and among the rest. With fewer, "in ten" would be more exact than the data.
FEWEST_RESULTS = 30
TOP_SHARE = 0.2


@dataclass(frozen=True)
class Accuracy:
    """Withdrawing counts as failing here."""

    is_of_flags: bool  # or else of the fifth with the highest risks
    basis: str
    flagged_failing: float
    rest_failing: float | None
    missed: float | None  # of all who failed


def sum_up_accuracy(flag_outcomes: list[Any], backtests: list[Any]) -> Accuracy | None:
    """From the flags of finished terms. Until there are some, from the test that the serving model passed."""
    for week in flag_outcomes:
        if min(week.flagged, week.unflagged) >= FEWEST_RESULTS and week.caught + week.missed >= FEWEST_PEOPLE:
            basis = (
                f"From {week.flagged + week.unflagged:,} course results in {', '.join(week.term_codes)}, "
                f"of which {week.flagged:,} were flagged in week {week.week}."
            )
            if week.is_replayed:
                basis += " Risks from before the list was in use were worked out afterwards, from what was known then."
            missed = week.missed / (week.caught + week.missed)
            return Accuracy(True, basis, week.caught / week.flagged, week.missed / week.unflagged, missed)

    tests = {
        test.measure: test for test in backtests if test.family == EARLY_WARNING and test.value is not None
    }
    if not (top := tests.get("at risk among the top fifth")):
        return None
    basis = f"From a test on results that the model had not seen ({top.tested_on})."
    if not (rest := tests.get("at risk among the rest")) or not top.value + rest.value:
        return Accuracy(False, basis, top.value, None, None)
    missed = (1 - TOP_SHARE) * rest.value
    return Accuracy(False, basis, top.value, rest.value, missed / (missed + TOP_SHARE * top.value))
