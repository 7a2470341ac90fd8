"""Turns stored versions back into models."""

from studpred.errors import StudpredError
from studpred.models import load_family
from studpred.models.family import Model
from studpred.warehouse.database import Database
from studpred.warehouse.store import Version, pack_model, read_version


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
