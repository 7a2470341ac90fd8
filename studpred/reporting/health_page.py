"""The pages that the Airflow UI shows."""

from studpred.reporting.health import Health
from studpred.reporting.pages import templates


def render_health_page(health: Health, campus: str = "") -> str:
    return templates.get_template("health.html").render(health=health, campus=campus)


def render_notice(headline: str, text: str, home: str | None = None) -> str:
    """A page that says one thing, such as why there is nothing to show."""
    return templates.get_template("notice.html").render(headline=headline, text=text, home=home)


def label_card(card: str, version_id: int, *, is_serving: bool | None = None, home: str | None = None) -> str:
    """A card is stored before its version has a number, and whether that serves changes afterwards."""
    label = templates.get_template("card_label.html").render(
        version_id=version_id, is_serving=is_serving, home=home
    )
    return card.replace("<body>", f"<body>\n{label}", 1)
