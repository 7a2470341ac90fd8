"""The institution's own dated facts about students, such as a hold for unpaid fees."""

from pydantic import Field

from studpred.settings.section import Section


class Signal(Section):
    """A signal counts only if it has a section, which may be empty."""

    # The reason to give. Without one, the signal moves the risk and is never shown.
    wording: str | None = Field(default=None, min_length=1)
