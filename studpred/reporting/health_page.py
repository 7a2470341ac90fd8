"""The system's health as the page that the Airflow UI shows."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from studpred.reporting.health import Health

templates = Environment(
    loader=PackageLoader("studpred.reporting"), autoescape=True, undefined=StrictUndefined
)


def render_health_page(health: Health, campus: str = "") -> str:
    return templates.get_template("health.html").render(health=health, campus=campus)
