"""The paper's retrieval beside the cbrkit package with the same similarity, on one thread.

    python -m venv cbrkit-env && cbrkit-env/bin/pip install cbrkit==0.14.2
    python -m benchmarks.speed_fig cbrkit-env/bin/python

cbrkit needs an older pandas, hence its own environment. It is timed on the first 100 queries, and the two must
agree on those. The marks are invented: four for each student, as in the paper.
"""

import argparse
import json
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.support import print_markdown, time_call
from studpred.models.fig.matching import retrieve_best

# Queries and cases: the paper's, ten times those, and a very large course.
SIZES = ((20, 85), (200, 850), (5000, 5000))
MARKS, GRADES, SAMPLE, REPEATS = 4, 6, 100, 5


def compare(python: Path, query_count: int, case_count: int) -> dict[str, str]:
    random = np.random.default_rng(0)
    marks = random.normal(0.7, 0.12, (query_count + case_count, 1)) + random.normal(
        0, 0.1, (query_count + case_count, MARKS)
    )
    queries, cases = np.split(marks.clip(0, 1).round(2), [query_count])
    grades = np.eye(GRADES)[random.integers(GRADES, size=case_count)]

    def retrieve() -> tuple[np.ndarray, np.ndarray]:
        return retrieve_best(queries, cases, grades, np.ones(MARKS))

    tracemalloc.start()
    votes, confidences = retrieve()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = np.mean([time_call(retrieve)[0] for _ in range(REPEATS)])

    task = json.dumps({"queries": queries[:SAMPLE].tolist(), "cases": cases.tolist()})
    script = Path(__file__).with_name("speed_fig_cbrkit.py")
    theirs = json.loads(subprocess.check_output([python, "-I", script], input=task, text=True))
    for number, (best, tied) in enumerate(theirs["answers"]):
        np.testing.assert_allclose(
            [confidences[number], *votes[number]], [best, *grades[tied].mean(0)], atol=1e-5
        )
    slow = theirs["seconds"] * query_count / len(theirs["answers"])
    return {
        "queries × cases": f"{query_count:,} × {case_count:,}",
        "studpred": f"{seconds * 1e3:,.2f} ms",
        "cbrkit": f"{slow * 1e3:,.0f} ms ({slow / seconds:,.0f}×)",
        "studpred's peak memory": f"{peak_bytes / 1e6:.1f} MB",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", type=Path, help="a Python that has cbrkit")
    python = parser.parse_args().python
    print_markdown("fig, retrieval: processor time", pd.DataFrame(compare(python, *size) for size in SIZES))


if __name__ == "__main__":
    main()
