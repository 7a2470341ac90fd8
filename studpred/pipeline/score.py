"""Scores one night with one family's serving version, ready for publishing."""

import logging
from datetime import date

import pandas as pd

from studpred.errors import HeldBack, NotEnoughData, StudpredError
from studpred.features.cohort import ENROLMENT_KEY
from studpred.features.examples import Examples
from studpred.models import EARLY_WARNING, load_family
from studpred.models.family import Family
from studpred.pipeline.drift import check_drift
from studpred.pipeline.ingest import list_sources
from studpred.pipeline.stacking import attach_signals, predict_signals
from studpred.pipeline.versions import restore_model
from studpred.settings import Settings
from studpred.warehouse import store
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame, write_frame

# What readers call the families that feed the early warning.
INPUT_NAMES = {"transfer": "the activity network", "fig": "the grade forecast", "dapamt": "the term outlook"}
logger = logging.getLogger(__name__)


def score_family(warehouse: Database, settings: Settings, name: str, as_of: date) -> str:
    """Returns what came of it, in a line. Raises `HeldBack` when one of the family's sources has failed."""
    version_id = store.find_serving(warehouse, name, as_of)
    if version_id is None:
        return f"{name}: skipped: no version had been trained by {as_of}."
    family = load_family(name)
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
                examples, missing = _attach_inputs(warehouse, settings, examples, version, as_of)
            report = model.report(examples)
        except NotEnoughData as shortage:
            return f"{name}: skipped: {shortage}"
        if missing:
            remark = f"Scored without {' and '.join(missing)}, which could not be updated."
            report["note"] = (report["note"].fillna("") + " " + remark).str.strip()
        _save_scores(warehouse, version, as_of, report)
        if name == EARLY_WARNING:
            check_drift(warehouse, settings, family, model, examples.rows.assign(risk=report["risk"]), as_of)
    return f"{name}: {len(report):,} predictions by version {version_id}."


def _require_sound_sources(warehouse: Database, settings: Settings, family: Family) -> None:
    sources = [source for wave in list_sources(settings) for source in wave]
    if failed := warehouse.fetch(
        "models/scores:failed_loads", datasets=list(family.datasets), sources=sources
    ):
        raise HeldBack(
            f"{family.name} keeps its last predictions, because the load of {failed[0].dataset} from "
            f"{failed[0].source} did not succeed. See `studpred status`."
        )


def _attach_inputs(
    warehouse: Database, settings: Settings, examples: Examples, version: store.Version, as_of: date
) -> tuple[Examples, list[str]]:
    """Adds the signals of the pinned versions. One that fails is left out, and named."""
    missing = []
    for name, version_id in version.input_versions.items():
        family = load_family(name)
        try:
            _require_sound_sources(warehouse, settings, family)
            signals = _read_stored_signals(warehouse, family, version_id, as_of)
            if signals.empty:  # the pinned version is not the one that serves
                model = restore_model(store.read_version(warehouse, version_id))
                signals = predict_signals(warehouse, settings, family, model, examples.rows, as_of)
            examples = attach_signals(examples, family, signals)
        except NotEnoughData:
            continue
        except StudpredError as error:
            logger.warning("The early warning goes on without %s: %s", name, error)
            missing.append(INPUT_NAMES.get(name, name))
    return examples, missing


def _read_stored_signals(warehouse: Database, family: Family, version_id: int, as_of: date) -> pd.DataFrame:
    frames = {
        signal: read_frame(
            warehouse, "models/scores:signal", version_id=version_id, as_of=as_of, signal=signal
        )
        for signal in family.signals
    }
    columns = {signal: frame.set_index([*family.key, "as_of"])["value"] for signal, frame in frames.items()}
    return pd.DataFrame(columns).reset_index()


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
