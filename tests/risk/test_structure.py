"""A step that is forgotten in adding a topic or a family fails here."""

from importlib import import_module
from pkgutil import iter_modules

from studpred import models
from studpred.models.early_warning import topics
from studpred.models.early_warning.inputs import build_inputs, find_prior
from studpred.models.early_warning.starter import read_starter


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
