"""The shipped weights, which serve a campus with no finished term, and from which every campus's own start.

`python -m benchmarks.fit_starter` writes the file, which credits the data that they were fitted on.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from studpred.models.trees import Arrays

PATH = Path(__file__).with_name("starter.json")


@cache
def read_starter() -> tuple[Arrays, dict[str, Any]]:
    stored = json.loads(PATH.read_text("utf-8"))
    return {name: np.array(values, "float32") for name, values in stored["arrays"].items()}, stored["meta"]
