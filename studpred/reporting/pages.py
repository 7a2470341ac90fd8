"""What every page and mail shares: templates, and how figures are written."""

import math
from datetime import date

from jinja2 import Environment, PackageLoader, StrictUndefined


def format_date(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def format_share(share: float | None) -> str:
    return "–" if share is None or math.isnan(share) else f"{math.floor(share * 100 + 0.5)}%"


def format_risk(percent: int) -> str:
    """Nothing about a student is certain, so rounding never reaches 0% or 100%."""
    return "<1%" if percent < 1 else ">99%" if percent > 99 else f"{percent}%"


templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
templates.policies["json.dumps_kwargs"] = {"default": str, "separators": (",", ":"), "ensure_ascii": False}
templates.filters |= {
    "day": format_date,
    "share": format_share,
    "risk": format_risk,
    "thousands": lambda count: "–" if count is None else f"{count:,}",
    "figure": lambda value: "–" if value is None else f"{value:.3f}",
}
