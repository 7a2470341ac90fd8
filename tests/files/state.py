from tests.support import query


def read_state(warehouse):
    """Every stored row, but for the log of loads."""
    tables = query(
        warehouse,
        "SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables "
        "WHERE schemaname IN ('core', 'staging', 'quarantine', 'reporting') AND tablename <> 'loads'",
    )
    return {name: sorted(query(warehouse, f"SELECT t::text FROM {name} AS t")) for (name,) in tables}
