"""The inputs of the term outlook."""

from typing import Literal

from studpred.settings.section import Section


class Outlook(Section):
    # A stream that the warehouse has no data for is left out.
    streams: tuple[Literal["library", "dormitory", "moodle"], ...] = ("library", "dormitory", "moodle")
    profile: tuple[Literal["programme", "year_of_study", "study_mode", "prior_education"], ...] = (
        "programme",
        "year_of_study",
        "study_mode",
    )
