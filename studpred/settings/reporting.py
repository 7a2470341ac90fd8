"""Who is listed for advisers."""

from typing import Self

from pydantic import Field, model_validator

from studpred.settings.section import Section


class Watchlist(Section):
    adviser_capacity: int = Field(default=15, ge=1)
    # Students with no adviser share one list: this share of them, or one adviser's capacity if that is more.
    unassigned_share: float = Field(default=0.1, ge=0, le=1)
    # A contacted student gives up their place for this long.
    contact_pause_days: int = Field(default=14, ge=0, le=365)
    # A student whom no source has seen for this many teaching days leaves the list, for the registry's own queue.
    gone_after_days: int = Field(default=15, ge=1)
    # A band is entered at its risk, and left only when the risk is `band_margin` below that.
    medium_risk: float = Field(default=0.25, gt=0, lt=1)
    high_risk: float = Field(default=0.5, gt=0, lt=1)
    band_margin: float = Field(default=0.05, ge=0)

    @model_validator(mode="after")
    def check_bands(self) -> Self:
        if not self.band_margin < self.medium_risk < self.high_risk:
            raise ValueError("band_margin must be below medium_risk, and medium_risk below high_risk")
        return self
