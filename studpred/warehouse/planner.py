"""Steers PostgreSQL's planner where its estimates are known to mislead it."""

from collections.abc import Iterator
from contextlib import contextmanager

from studpred.warehouse.database import Database


@contextmanager
def join_whole_tables(warehouse: Database) -> Iterator[None]:
    """Keeps the time of the block's queries linear in the size of the campus."""
    with warehouse.transaction():
        warehouse.execute("warehouse/planner:force_hashing")
        yield
        warehouse.execute("warehouse/planner:release")
