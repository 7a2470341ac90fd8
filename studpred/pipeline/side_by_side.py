"""Lets a command use several cores. Airflow has its own way, so a task's jobs run one after another."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from studpred.errors import StudpredError
from studpred.pipeline.failures import report_failure

MOST_WORKERS = 4
_worker_count = 1
# A worker is a fork, so it has these without their being copied to it.
_jobs: Sequence[Callable[[], Any]] = ()


def allow_workers() -> None:
    """One for each core, or STUDPRED_WORKERS. Only on Linux is it safe to fork a process that uses libpq."""
    global _worker_count
    asked = os.environ.get("STUDPRED_WORKERS")
    if asked and not (asked.isdecimal() and int(asked) > 0):
        raise StudpredError(f"STUDPRED_WORKERS must be a whole number from 1 up, not {asked!r}.")
    if sys.platform == "linux":
        _worker_count = int(asked) if asked else min(len(os.sched_getaffinity(0)), MOST_WORKERS)


def run_side_by_side[Result](jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Gives the results in order, so put the longest job first.

    A job must open its own connection, with `Database.reconnect`. The first error stops the other jobs.
    """
    worker_count = min(_worker_count, len(jobs))
    if worker_count < 2:
        yield from (job() for job in jobs)
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        worker_count, multiprocessing.get_context("fork"), _start_worker, (jobs,)
    ) as pool:
        try:
            yield from pool.map(_run_job, range(len(jobs)))
        except BrokenProcessPool:
            raise StudpredError(
                "A worker process was killed, perhaps for want of memory. Run it again with STUDPRED_WORKERS=1."
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def _start_worker(jobs: Sequence[Callable[[], Any]]) -> None:
    global _jobs, _worker_count
    _jobs, _worker_count = jobs, 1
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Or a command that was killed would go on holding its locks."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_job(number: int) -> Any:
    try:
        return _jobs[number]()
    except StudpredError:
        raise
    except Exception as error:
        if os.environ.get("STUDPRED_DEBUG"):
            raise
        # Where it happened, and PostgreSQL's own words, would not survive the way back.
        raise StudpredError(report_failure(error)) from None
