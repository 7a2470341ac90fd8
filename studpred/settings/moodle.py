"""How to read a Moodle site."""

from studpred.settings.section import Section


class Moodle(Section):
    connection_id: str | None = None
    table_prefix: str = "mdl_"
