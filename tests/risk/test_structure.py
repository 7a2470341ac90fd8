"""A step that is forgotten in adding a topic, a dataset or a family fails here."""

import re
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from studpred import models
from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.models.early_warning import topics
from studpred.models.early_warning.inputs import build_inputs, find_prior
from studpred.models.early_warning.starter import read_starter
from studpred.paths import find_bundled
from studpred.warehouse.database import read_query
from tests.support import query


def test_every_topic_and_every_family_is_listed():
    assert sorted(topics.NAMES) == [module.name for module in iter_modules(topics.__path__)]
    names = [module.name for module in iter_modules(models.__path__)]
    families = [name for name in names if hasattr(import_module(f"studpred.models.{name}"), "FAMILY")]
    assert sorted(models.MODEL_NAMES) == families


def test_every_input_has_a_prior_and_the_starter_names_none_that_has_gone(campus_examples):
    rows = campus_examples[2].rows
    listed = topics.list_topics(rows)
    names = list(build_inputs(rows, listed))
    assert all(find_prior(name, listed).variance > 0 for name in names)
    assert set(read_starter()[1]["inputs"]) <= set(names)


def test_every_dataset_is_journalled_and_every_versioned_one_can_be_read_as_of_a_date(warehouse):
    journalled = {row[0] for row in query(warehouse, "SELECT * FROM core.journaled")}
    functions = {row.proname for row in query(warehouse, "SELECT proname FROM pg_proc")}
    for name, dataset in DATASETS.items():
        assert (dataset.table or name) in journalled
        assert dataset.kind is not Kind.VERSIONED or f"{name}_as_of" in functions


def test_every_table_that_a_family_lists_exists_and_has_its_query(warehouse):
    relations = {row.relname for row in query(warehouse, "SELECT relname FROM pg_class")}
    for listing in models.LISTINGS:
        for table in (name for name in listing.tables + listing.between_terms if ":" not in name):
            assert table in relations and "INSERT INTO" in read_query(f"publish/{table}")


def test_every_query_that_the_code_names_exists():
    folders = "|".join(path.name for path in find_bundled("sql").iterdir())
    code = "".join(path.read_text("utf-8") for path in Path(models.__file__).parents[1].rglob("*.py"))
    names = set(re.findall(rf'"((?:{folders})/[a-z_/]+:[a-z_]+)"', code))
    assert len(names) > 300 and all(read_query(name) for name in names)
