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


def avoid_merge_joins(warehouse: Database) -> None:
    """Until the transaction ends. On part of a key, as with staged rows, their time grows with the square."""
    warehouse.execute("warehouse/planner:avoid_merge_joins")


@contextmanager
def avoid_loops(warehouse: Database) -> Iterator[None]:
    """For comparing a table that has no statistics or index with another, inside a transaction."""
    warehouse.execute("warehouse/planner:avoid_loops")
    yield
    warehouse.execute("warehouse/planner:allow_loops")
