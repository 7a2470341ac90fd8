"""Keeps the numerical libraries to one thread."""

import os


def use_one_thread() -> None:
    """Unless OMP_NUM_THREADS is set.

    The matrices are too small to gain from more. Threads that wait for each other make training several times
    slower on a busy machine, and their number changes the last digits of a model.
    """
    from threadpoolctl import threadpool_limits

    if not os.environ.get("OMP_NUM_THREADS"):
        os.environ["OMP_NUM_THREADS"] = "1"  # for the libraries that have yet to load
        threadpool_limits(1)
