"""What the warehouse holds that a file is read against."""

from dataclasses import replace
from typing import Any

from studpred.sources.files.options import Held, HeldAssessment, Options
from studpred.warehouse.database import Database


def read_held(warehouse: Database, kind: str, source: str, options: Options) -> Held:
    def fetch(query: str) -> list[Any]:
        codes = {"term": options.term, "course": options.course}
        return warehouse.fetch(f"files/held:{query}", **codes, source=source, id_system=options.id_system)

    held = Held(
        midterm=options.start + (options.end - options.start) / 2
        if options.start and options.end
        else fetch("midterm")[0][0],
        padded_ids={} if options.id_system else dict(fetch("padded_ids")),
    )
    if kind == "gradebook":
        return replace(held, assessments=[HeldAssessment(*row) for row in fetch("assessments")])
    if kind == "survey":
        return replace(held, wordings=dict(fetch("wordings")), responses=fetch("responses"))
    if kind in ("activity", "folder"):
        return replace(
            held, people=dict(fetch("people")), activity_ids=[row[0] for row in fetch("activity_ids")]
        )
    return held
