"""Scores one night with one family's serving version, ready for publishing."""

from datetime import date

import pandas as pd

from studpred.errors import HeldBack, NotEnoughData
from studpred.features.cohort import ENROLMENT_KEY
from studpred.models import load_family
from studpred.models.family import Family
from studpred.pipeline.drift import check_drift
from studpred.pipeline.first_release import attach_signals
from studpred.pipeline.ingest import find_unsound_datasets
from studpred.pipeline.journal import recorded
from studpred.pipeline.versions import restore_model, serve_starter
from studpred.settings import Settings
from studpred.warehouse import store
from studpred.warehouse.database import Database
from studpred.warehouse.frames import write_frame


@recorded("score")
def score_family(warehouse: Database, settings: Settings, name: str, as_of: date) -> str:
    """Returns what came of it, in a line. Raises `HeldBack` when one of the family's sources has failed."""
    family = load_family(name)
    starter_id = None
    if family.starter and not family.choose_scoring(warehouse, settings, as_of).nights.empty:
        starter_id = serve_starter(warehouse, settings, family, as_of)
    version_id = store.find_serving(warehouse, name, as_of)
    if version_id is None:
        return f"{name}: skipped: no version had been trained by {as_of}."
    with warehouse.lock(f"score {name}"):
        version = store.read_version(warehouse, version_id)
        model = restore_model(version)
        try:
            # One snapshot, so that a load which ends meanwhile is seen whole or not at all.
            with warehouse.transaction(is_snapshot=True):
                _require_sound_sources(warehouse, settings, family)
                cuts = family.choose_scoring(warehouse, settings, as_of)
                if cuts.nights.empty and "student_id" in family.key:
                    raise NotEnoughData(f"no offering was running on {as_of}.")
                examples = family.load(warehouse, settings, cuts)
                if examples.rows.empty:
                    raise NotEnoughData(f"there was nobody to score on {as_of}.")
                examples = attach_signals(warehouse, settings, version_id, cuts, examples)
            report = model.report(examples)
        except NotEnoughData as shortage:
            return f"{name}: skipped: {shortage}"
        _save_scores(warehouse, version, as_of, report)
        if family.watched:
            check_drift(warehouse, settings, family, model, examples.rows.assign(risk=report["risk"]), as_of)
    remark = (
        " They are provisional, until `studpred train` has a finished term to learn from."
        if starter_id
        else ""
    )
    return f"{name}: {len(report):,} predictions by version {version_id}.{remark}"


def _require_sound_sources(warehouse: Database, settings: Settings, family: Family) -> None:
    unsound = find_unsound_datasets(warehouse, settings)
    if sources := sorted({unsound[dataset] for dataset in family.datasets if dataset in unsound}):
        raise HeldBack(
            f"{family.name} keeps its last predictions, because {' and '.join(sources)} did not load. "
            "See `studpred status`."
        )


def _save_scores(warehouse: Database, version: store.Version, as_of: date, report: pd.DataFrame) -> None:
    keys = report.filter(ENROLMENT_KEY)
    outputs = report.drop(columns=keys.columns).to_json(orient="records", lines=True, double_precision=6)
    with warehouse.transaction():
        run = {"family": version.family, "as_of": as_of, "version_id": version.version_id}
        if run_id := warehouse.fetch_value("models/scores:open_run", **run):
            warehouse.execute("models/scores:clear_run", family=version.family, run_id=run_id)
            write_frame(
                warehouse,
                "model.scores",
                keys.assign(run_id=run_id, outputs=outputs.splitlines()[: len(keys)]),
            )
