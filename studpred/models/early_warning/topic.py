"""What a topic of evidence is made of. Each module of `topics/` defines one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.features.gradebook import load_work
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame


class Reason(NamedTuple):
    own_text: str
    class_text: str = ""
    class_size: float = 0  # how many students, this one included, stand behind the class's figure

    def __str__(self) -> str:
        is_quoted = self.class_text and self.class_size - 1 >= FEWEST_PEOPLE
        return f"{self.own_text}; {self.class_text}" if is_quoted else self.own_text


class Prior(NamedTuple):
    """Of an input's weight, in log-odds. Many measures of one thing share their evidence, so each gets little."""

    variance: float
    mean: float = 0


# Whom a sentence is true of, and their sentences or what writes one. A writer's parameters name the facts it gets.
# A comparison is false for a missing value, so no sentence cites one.
Wording = tuple[pd.Series, pd.Series | Callable[..., Reason]]
# An input is 0, or missing, where there is nothing to remark on: the student is in the middle of the class, has
# missed nothing, or the fact is not known. A text input becomes one for each of its values.
Inputs = dict[str, pd.Series]


@dataclass
class Classes:
    """Whole classes on some nights, while the table `cohort` holds them."""

    warehouse: Database
    settings: Settings
    # Indexed by `row_id`, with the facts of the topics that are loaded so far. `class_id` numbers each offering
    # on each night.
    rows: pd.DataFrame

    def read(self, query: str, /, **parameters: Any) -> pd.DataFrame:
        """The query is also given `term_codes`, so that its time does not follow the length of history."""
        return read_frame(
            self.warehouse, query, term_codes=self.rows["term_code"].unique().tolist(), **parameters
        )

    @cached_property
    def work(self) -> pd.DataFrame:
        return load_work(self.warehouse, self.rows)

    @cached_property
    def term_students(self) -> pd.DataFrame:
        """All the students of each term on each night, which `night_id` numbers."""
        students = self.read("topics/students:in_term")
        return students.assign(night_id=students.groupby(["term_code", "as_of"]).ngroup())

    def spread(self, facts: pd.DataFrame) -> pd.DataFrame:
        """Facts that were added to `term_students`, for each of the rows."""
        key = ["term_code", "as_of", "student_id"]
        return self.rows[key].join(facts.drop(columns="night_id").set_index(key), on=key).drop(columns=key)


@dataclass(frozen=True, kw_only=True)
class Source:
    """Evidence that a whole class may be without. A score that goes without it says so."""

    name: str
    words: str
    is_present: Callable[[pd.DataFrame], pd.Series]
    absence: str  # follows "Scored without <words>:"
    lag: tuple[str, str] | None = (
        None  # the fact that counts the days by which it is late, and what to call it
    )
    part_of: Source | None = None


@dataclass(frozen=True, kw_only=True)
class Topic:
    name: str
    needs: Source | None = None
    # Plain facts in their own units, by `row_id`. A missing value is NaN, never zero. All that compares a student
    # with others is worked out here, since `build_inputs` and `wordings` may be given any few of the rows.
    load: Callable[[Classes], pd.DataFrame] = lambda _: pd.DataFrame()
    build_inputs: Callable[[pd.DataFrame], Inputs]
    prior: Mapping[str, Prior]  # by the start of an input's name; the first that fits holds
    # The first that is true of a student is used. With none, the topic moves the risk and is never shown.
    wordings: Callable[[pd.DataFrame], Iterable[Wording]] = lambda _: ()
    watched: Mapping[str, str] = field(
        default_factory=dict
    )  # facts that the drift check watches, in plain words
    # For a topic that is really several, such as the signals: those that these rows have.
    split: Callable[[pd.DataFrame], Iterable[Topic]] | None = None


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def describe_part(part: float, whole: float, noun: str) -> str:
    return f"their only {noun}" if whole == 1 else f"{part:.0f} of {count(whole, noun)}"
