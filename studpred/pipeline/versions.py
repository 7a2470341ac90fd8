"""Turns models into stored versions, and back."""

from contextlib import suppress
from datetime import date
from importlib import metadata

import pandas as pd
from psycopg2.extras import Json

from studpred.errors import StudpredError
from studpred.models import load_family
from studpred.models.family import Family, Model
from studpred.pipeline.gate import Trial
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.store import Version, find_serving, pack_model, promote, read_version

LIBRARIES = ("studpred", "numpy", "pandas", "scikit-learn", "torch")
# The rest of the settings do not shape a model, and may name connections and recipients.
RECORDED_SETTINGS = {"grading", "outlook", "probation", "signals", "survey", "training"}
STARTER_VERDICT = (
    "The starter model serves until one is trained here. It was learned at other institutions, and is not tested at "
    "this one."
)


def find_same(warehouse: Database, family: Family, model: Model, as_of: date) -> int | None:
    digest = pack_model(model.arrays, model.meta)["payload_sha256"]
    return warehouse.fetch_value(
        "models/store:find_same", family=family.name, as_of=as_of, payload_sha256=digest
    )


def save_version(
    warehouse: Database,
    settings: Settings,
    family: Family,
    model: Model,
    trial: Trial,
    trained_terms: list[str],
    as_of: date,
) -> int:
    """With its card. It does not serve until it is promoted."""
    from studpred.evaluation.audit_groups import load_audit_groups
    from studpred.reporting.model_card import render_model_card

    facts = {
        "as_of": as_of,
        "method": model.method,
        "is_baseline": trial.is_baseline_chosen,
        "trained_terms": trained_terms,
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
        load_audit_groups(warehouse, settings),
        facts | records | {"campus": settings.campus.name},
    )
    return warehouse.fetch_value(
        "models/store:insert",
        family=family.name,
        **facts,
        **{column: Json(record) for column, record in records.items()},
        **pack_model(model.arrays, model.meta),
        card_html=card,
    )


def serve_starter(warehouse: Database, settings: Settings, family: Family, as_of: date) -> int | None:
    """Makes the family's starter serve, at the level that the settings now give, unless a trained version does."""
    if not family.starter or warehouse.fetch_value("models/store:has_trained", family=family.name):
        return None
    model = family.starter(settings)
    with warehouse.lock(f"starter {family.name}"), warehouse.transaction():
        version_id = find_same(warehouse, family, model, as_of)
        if not version_id:
            untested = Trial("nothing", pd.DataFrame(), pd.DataFrame(), {}, False, True, STARTER_VERDICT)
            version_id = save_version(warehouse, settings, family, model, untested, [], as_of)
        if version_id != find_serving(warehouse, family.name, as_of):
            # From the earliest date, so that any trained version goes ahead of it.
            promote(warehouse, version_id, STARTER_VERDICT, date.min)
    return version_id


def read_serving(warehouse: Database, name: str, as_of: date) -> Version | None:
    """A damaged version counts as none, so that retraining replaces it."""
    if version_id := find_serving(warehouse, name, as_of):
        with suppress(StudpredError):
            return read_version(warehouse, version_id)
    return None


def restore_model(version: Version) -> Model:
    family = load_family(version.family)
    return (family.baseline if version.is_baseline else family.model)(version.arrays, version.meta)


def repack_without(warehouse: Database, student_id: str) -> dict[int, dict[str, object]]:
    """For each stored version that may hold something on the student, its payload columns without them."""
    repacked: dict[int, dict[str, object]] = {}
    for listed in warehouse.fetch("models/store:list"):
        family = load_family(listed.family)
        if family.model.forget is family.baseline.forget is Model.forget:
            continue
        try:
            model = restore_model(read_version(warehouse, listed.version_id))
        except StudpredError:
            # A damaged payload can be neither used nor searched, so all of it goes. It stays damaged.
            repacked[listed.version_id] = {"payload": b"", "payload_sha256": ""}
            continue
        if model.forget(student_id):
            repacked[listed.version_id] = pack_model(model.arrays, model.meta)
    return repacked
