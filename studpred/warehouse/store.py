"""The model store: versions as safetensors with a checksum, and which of them serves."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from studpred.errors import StudpredError
from studpred.warehouse.database import Database

if TYPE_CHECKING:
    import numpy as np

META_TENSOR = "__meta_json"


@dataclass(frozen=True)
class Version:
    version_id: int
    family: str
    is_baseline: bool
    as_of: date
    trained_terms: list[str]
    arrays: dict[str, np.ndarray]
    meta: dict[str, Any]


def pack_model(arrays: dict[str, np.ndarray], meta: dict[str, Any]) -> dict[str, Any]:
    """The `payload` and `payload_sha256` columns. Equal models give equal bytes."""
    import numpy as np
    from safetensors.numpy import save

    tensors = {name: np.array(array, order="C") for name, array in arrays.items()}
    payload = save(tensors | {META_TENSOR: np.frombuffer(json.dumps(meta).encode(), np.uint8)})
    return {"payload": payload, "payload_sha256": hashlib.sha256(payload).hexdigest()}


def read_version(warehouse: Database, version_id: int) -> Version:
    from safetensors.numpy import load

    rows = warehouse.fetch("models/store:read", version_id=version_id)
    if not rows:
        raise StudpredError(f"There is no model version {version_id}. See `studpred models list`.")
    fields = rows[0]._asdict()
    payload = bytes(fields.pop("payload"))
    if hashlib.sha256(payload).hexdigest() != fields.pop("payload_sha256"):
        raise StudpredError(
            f"Version {version_id} of {fields['family']} is damaged. "
            f"Run `studpred train`, or `studpred models rollback {fields['family']}`."
        )
    arrays = load(payload)
    return Version(**fields, meta=json.loads(arrays.pop(META_TENSOR).tobytes()), arrays=arrays)


def find_serving(warehouse: Database, family: str, as_of: date = date.max) -> int | None:
    return warehouse.fetch_value("models/store:find_serving", family=family, as_of=as_of)


def promote(warehouse: Database, version_id: int, reason: str, effective_date: date | None = None) -> None:
    warehouse.execute(
        "models/store:promote", version_id=version_id, reason=reason, effective_date=effective_date
    )


def roll_back(warehouse: Database, family: str) -> int:
    """Returns the version that serves afterwards."""
    with warehouse.lock(f"train {family}"), warehouse.transaction():
        warehouse.execute("models/store:roll_back", family=family)
        version_id = find_serving(warehouse, family)
        if version_id is None:
            raise StudpredError(f"No earlier version of {family} has served. See `studpred models list`.")
    return version_id
