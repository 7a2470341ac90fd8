"""Retrains one family, stores the version, and promotes it if it passes the gate."""

import logging
from datetime import date
from functools import partial

from studpred.errors import NotEnoughData, StudpredError
from studpred.models import load_family
from studpred.models.family import Family
from studpred.pipeline.attempts import list_ready_results
from studpred.pipeline.examples import list_terms, load_training
from studpred.pipeline.gate import Rival, develop_model
from studpred.pipeline.journal import recorded
from studpred.pipeline.versions import find_same, read_serving, restore_model, save_version, serve_starter
from studpred.settings import Settings
from studpred.warehouse import store
from studpred.warehouse.database import Database

logger = logging.getLogger(__name__)


@recorded("train")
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
            if version_id := serve_starter(warehouse, settings, family, as_of):
                reason = f"{reason.rstrip('.')}. The starter model serves, as version {version_id}."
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
    serving = read_serving(warehouse, family.name, as_of)
    rival = Rival(restore_model(serving), serving.trained_terms) if serving else None
    model, trial = develop_model(family, examples, labels, settings, list_terms(warehouse), rival)
    if same := find_same(warehouse, family, model, as_of):
        if not serving:
            store.promote(warehouse, same, trial.verdict, as_of)
        return "kept" if serving else "promoted", f"nothing new to learn: this is version {same} again."

    trained_terms = sorted(examples.rows["term_code"].dropna().unique())
    with warehouse.transaction():
        version_id = save_version(warehouse, settings, family, model, trial, trained_terms, as_of)
        if trial.is_passed:
            store.promote(warehouse, version_id, trial.verdict, as_of)
    if trial.is_passed:
        return "promoted", f"version {version_id} promoted. {trial.verdict}"
    return "kept", f"version {version_id} stored, not promoted. {trial.verdict}"
