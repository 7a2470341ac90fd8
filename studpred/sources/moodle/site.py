"""One Moodle site's tables, whatever their prefix."""

import logging
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.settings.moodle import Moodle
from studpred.sources.connections import SourceDatabase

log = logging.getLogger(__name__)
LOG_TABLE = "logstore_standard_log"
REQUIRED_TABLES = (
    LOG_TABLE, "user", "course", "context", "role", "role_assignments", "enrol", "user_enrolments", "modules",
    "course_modules", "course_sections", "grade_categories", "grade_items", "grade_grades",
)  # fmt: skip
# A site may have uninstalled a module, and a reporting copy may leave tables out. Such a table is read as an
# empty one with these columns.
OPTIONAL_TABLES = {
    "config": "name value",
    "grade_grades_history": "id action itemid userid finalgrade rawgrademin rawgrademax excluded timemodified",
    "groups_members": "groupid userid",
    "assign": "id duedate",
    "assign_submission": "assignment userid groupid status latest timemodified",
    "assign_overrides": "assignid groupid userid sortorder duedate",
    "assign_user_flags": "assignment userid extensionduedate",
    "quiz": "id timeclose",
    "quiz_attempts": "quiz userid state preview timefinish",
    "quiz_overrides": "quiz groupid userid timeclose",
}
TEXT_COLUMNS = ("name", "value", "status", "state")


class Site:
    def __init__(self, database: SourceDatabase, settings: Moodle) -> None:
        self.database = database
        tables = database.fetch("sources/moodle/site:tables")
        schema, prefix = _choose_prefix(tables, settings.table_prefix)
        own = {
            table.name.removeprefix(prefix): table
            for table in tables
            if table.schema == schema and table.name.startswith(prefix)
        }
        if missing := [prefix + name for name in REQUIRED_TABLES if name not in own]:
            raise StudpredError(f"The Moodle database lacks {', '.join(missing)}. Add them to it.")
        used = [name for name in (*REQUIRED_TABLES, *OPTIONAL_TABLES) if name in own]
        if closed := [prefix + name for name in used if not own[name].is_readable]:
            raise StudpredError(f"The Moodle connection may not read {', '.join(closed)}. Grant it SELECT.")
        # Without `config` the default roles are assumed, which loses nothing on most sites.
        if absent := [prefix + name for name in OPTIONAL_TABLES if name not in own and name != "config"]:
            log.warning("The Moodle database lacks %s, so what they hold is not loaded.", ", ".join(absent))

        self._readable = {
            name: sql.Identifier(schema, own[name].name) for name in own if own[name].is_readable
        }
        self._named = {name for name in self._readable if own[name].has_name}
        self.parameters: dict[str, Any] = {
            name: self._readable.get(name) or self._stand_in(name)
            for name in (*REQUIRED_TABLES, *OPTIONAL_TABLES)
        }
        self.parameters["log"] = self.parameters[LOG_TABLE]
        self.parameters["student_roles"] = self.fetch("site:student_roles")[0].roles

    def _stand_in(self, table: str) -> sql.SQL:
        columns = ", ".join(
            f"NULL::{'text' if column in TEXT_COLUMNS else 'bigint'} AS {column}"
            for column in OPTIONAL_TABLES[table].split()
        )
        return sql.SQL(self.database.render("sources/moodle/site:no_rows", columns=sql.SQL(columns)))

    def render(self, query: str, /, **parameters: Any) -> str:
        return self.database.render(f"sources/moodle/{query}", **self.parameters | parameters)

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        return self.database.fetch(f"sources/moodle/{query}", **self.parameters | parameters)

    def select_module_names(self) -> sql.Composable:
        """Each kind of module keeps its names in a table of its own."""
        kinds = [row.name for row in self.fetch("site:module_kinds") if row.name in self._named]
        selects = [self.render("site:module_names", kind=kind, table=self._readable[kind]) for kind in kinds]
        return sql.SQL("UNION ALL ".join([self.render("site:no_module_names"), *selects]))


def _choose_prefix(tables: list[Any], wanted: str | None) -> tuple[str, str]:
    sites = [
        (table.schema, table.name.removesuffix(LOG_TABLE))
        for table in tables
        if table.name.endswith(LOG_TABLE)
    ]
    if not sites:
        raise StudpredError(
            f"The Moodle database has no table whose name ends in {LOG_TABLE}. Check that its URL names "
            "Moodle's own database."
        )
    chosen = [site for site in sites if wanted in (None, site[1], ".".join(site))]
    if len(chosen) != 1:
        raise StudpredError(
            f"The Moodle database has tables with the prefix {' and '.join(sorted(map('.'.join, sites)))}. "
            "Set table_prefix in [moodle] to the one to read."
        )
    return chosen[0]
