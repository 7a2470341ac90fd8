"""Retrains one family, stores the version, and promotes it if it passes the gate."""

import logging
from contextlib import suppress
from datetime import date
from functools import partial
from importlib import metadata

from psycopg2.extras import Json

from studpred.errors import NotEnoughData, StudpredError
from studpred.models import load_family
from studpred.models.family import Family
from studpred.pipeline.attempts import list_ready_results
from studpred.pipeline.examples import list_terms, load_training
from studpred.pipeline.gate import Rival, develop_model
from studpred.pipeline.versions import restore_model
from studpred.reporting.model_card import render_model_card
from studpred.settings import Settings
from studpred.warehouse import store
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

LIBRARIES = ("studpred", "numpy", "pandas", "scikit-learn", "torch")
# The rest of the settings do not shape a model, and may name connections and recipients.
RECORDED_SETTINGS = {"grading", "outlook", "probation", "survey", "training"}
logger = logging.getLogger(__name__)


def train_family(warehouse: Database, settings: Settings, name: str, as_of: date) -> str:
    """Returns what came of it, in a line. Every attempt is recorded, so a skipped family is not tried nightly."""
    family = load_family(name)
    with warehouse.lock(f"train {name}"):
        results = list_ready_results(warehouse, settings, as_of)
        attempt_id = warehouse.fetch_value(
            "models/training:start_attempt", family=name, as_of=as_of, results=results
        )
        record = partial(warehouse.execute, "models/training:end_attempt", attempt_id=attempt_id)
        logger.info("Training %s on what was known by %s", name, as_of)
        try:
            status, reason = _train_version(warehouse, settings, family, as_of)
        except NotEnoughData as shortage:
            status, reason = "skipped", str(shortage)
        except Exception as error:
            if not warehouse.connection.closed:
                # Only our own messages are sure to hold no student's data.
                record(
                    status="failed",
                    reason=str(error) if isinstance(error, StudpredError) else type(error).__name__,
                )
            raise
        record(status=status, reason=reason)
    return f"{name}: skipped: {reason}" if status == "skipped" else f"{name}: {reason}"


def _train_version(warehouse: Database, settings: Settings, family: Family, as_of: date) -> tuple[str, str]:
    examples, labels = load_training(warehouse, settings, family, as_of)
    serving = _read_serving(warehouse, family.name, as_of)
    rival = Rival(restore_model(serving), serving.trained_terms) if serving else None
    model, trial = develop_model(family, examples, labels, settings, list_terms(warehouse), rival)

    identity = {"family": family.name, "as_of": as_of}
    packed = store.pack_model(model.arrays, model.meta)
    same = warehouse.fetch_value(
        "models/store:find_same", **identity, payload_sha256=packed["payload_sha256"]
    )
    if same:
        if not serving:
            store.promote(warehouse, same, trial.verdict, as_of)
        return "kept" if serving else "promoted", f"nothing new to learn: this is version {same} again."

    facts = {
        "method": model.method,
        "is_baseline": trial.is_baseline_chosen,
        "trained_terms": sorted(examples.rows["term_code"].dropna().unique()),
    }
    records = {
        "settings": settings.model_dump(mode="json", include=RECORDED_SETTINGS),
        "libraries": {library: metadata.version(library) for library in LIBRARIES},
        "backtest": trial.summarise(family),
    }
    card = render_model_card(
        family,
        trial.rows,
        trial.labels,
        trial.predictions,
        read_frame(warehouse, "models/training:demographics"),
        facts | records | {"as_of": as_of, "campus": settings.campus.name},
    )
    with warehouse.transaction():
        documents = {column: Json(record) for column, record in records.items()}
        version_id = warehouse.fetch_value(
            "models/store:insert", **identity, **facts, **documents, **packed, card_html=card
        )
        if trial.is_passed:
            store.promote(warehouse, version_id, trial.verdict, as_of)
    if trial.is_passed:
        return "promoted", f"version {version_id} promoted. {trial.verdict}"
    return "kept", f"version {version_id} stored, not promoted. {trial.verdict}"


def _read_serving(warehouse: Database, name: str, as_of: date) -> store.Version | None:
    """A damaged version counts as none, so that retraining replaces it."""
    if version_id := store.find_serving(warehouse, name, as_of):
        with suppress(StudpredError):
            return store.read_version(warehouse, version_id)
    return None
