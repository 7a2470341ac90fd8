"""Builds and upgrades the warehouse from the numbered files in `sql/migrations/`."""

from studpred.errors import StudpredError
from studpred.models import FAMILY_TITLES
from studpred.paths import find_bundled
from studpred.warehouse.database import Database
from studpred.warehouse.rules import guard_relations, list_relations


def list_pending(warehouse: Database) -> list[str]:
    known = sorted(path.stem for path in (find_bundled("sql") / "migrations").glob("*.sql"))
    if not warehouse.fetch_value("warehouse/migrations:exists"):
        return known
    applied = {row.name for row in warehouse.fetch("warehouse/migrations:applied")}
    if newer := applied.difference(known):
        raise StudpredError(
            f"A newer studpred built this warehouse (migration {max(newer)}). Upgrade studpred."
        )
    return [name for name in known if name not in applied]


def migrate(warehouse: Database) -> list[str]:
    """Applies every pending migration, or none. Returns their names."""
    with warehouse.lock("migrate"), warehouse.transaction():
        pending = list_pending(warehouse)
        earlier_relations = list_relations(warehouse)
        for name in pending:
            warehouse.execute(f"migrations/{name}")
            warehouse.execute("warehouse/migrations:record", name=name)
        if pending:
            guard_relations(warehouse, list_relations(warehouse) - earlier_relations)
        record_titles(warehouse)
    return pending


def record_titles(warehouse: Database) -> None:
    """Lets the reporting views give each family's plain title beside its name."""
    warehouse.execute(
        "reporting/publish:record_titles", families=list(FAMILY_TITLES), titles=list(FAMILY_TITLES.values())
    )


def open_warehouse(url: str) -> Database:
    """Connects, and builds the schema in an empty database. Upgrading one is left to `studpred migrate`."""
    warehouse = Database(url)
    with warehouse.lock("migrate"):
        if not warehouse.fetch_value("warehouse/migrations:exists"):
            migrate(warehouse)
        elif list_pending(warehouse):
            raise StudpredError(
                "The warehouse is from an older studpred. Back it up, then run `studpred migrate`."
            )
    return warehouse
