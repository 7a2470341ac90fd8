"""Run by speed_fig.py, in an environment that has cbrkit: marks in, and the time and answers out, as JSON."""

import json
import sys
import time

import cbrkit


def main() -> None:
    task = json.load(sys.stdin)
    names = [f"mark {number}" for number in range(len(task["cases"][0]))]
    cases, queries = (
        [dict(zip(names, row, strict=True)) for row in task[side]] for side in ("cases", "queries")
    )
    similarity = cbrkit.sim.attribute_value(
        attributes=dict.fromkeys(names, cbrkit.sim.numbers.linear(max=0.1)),
        aggregator=cbrkit.sim.aggregator("mean"),
    )
    # Twenty is enough to hold every tie, and spares cbrkit from sorting the whole library twice.
    casebase, retriever = dict(enumerate(cases)), cbrkit.retrieval.build(similarity, limit=20)
    answers, start = [], time.process_time()
    for query in queries:
        found = cbrkit.retrieval.apply(casebase, query, retriever)
        best = found.similarities[found.ranking[0]].value
        answers.append([best, [key for key in found.ranking if best - found.similarities[key].value < 1e-9]])
    json.dump({"seconds": time.process_time() - start, "answers": answers}, sys.stdout)


if __name__ == "__main__":
    main()
