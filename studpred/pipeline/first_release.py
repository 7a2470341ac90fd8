"""Gives an early warning that the first release stored the other families' risks, which it was fitted with."""

import logging
from dataclasses import replace

from studpred.errors import NotEnoughData, StudpredError
from studpred.features.cohort import Cuts
from studpred.features.examples import Examples
from studpred.models import load_family
from studpred.pipeline.ingest import find_unsound_datasets
from studpred.pipeline.versions import restore_model
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.store import read_version

logger = logging.getLogger(__name__)


def attach_signals(
    warehouse: Database, settings: Settings, version_id: int, cuts: Cuts, examples: Examples
) -> Examples:
    """As the columns `<family>_<output>`. A family that cannot score is left out. Later versions name none."""
    rows = examples.rows
    for (input_id,) in warehouse.fetch("models/first_release:input_versions", version_id=version_id):
        try:
            version = read_version(warehouse, input_id)
            family = load_family(version.family)
            if find_unsound_datasets(warehouse, settings).keys() & family.datasets:
                raise NotEnoughData(f"a source of {family.name} did not load.")
            own = family.load(warehouse, settings, cuts)
            risks = restore_model(version).predict(own).filter(["risk", "probation_risk"])
        except StudpredError as error:
            logger.warning("The early warning goes on without version %d: %s", input_id, error)
            continue
        key = list(family.key)
        rows = rows.join(own.rows[key].join(risks.add_prefix(f"{family.name}_")).set_index(key), on=key)
    return replace(examples, rows=rows)
