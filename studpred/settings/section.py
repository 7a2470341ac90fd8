"""What every part of the settings file has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A mistyped key is an error, not a default silently left in force."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
