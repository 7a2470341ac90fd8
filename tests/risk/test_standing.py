"""The quick ranking of ties gives what pandas' own does."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from studpred.features.standing import compute_standing

VALUES = st.sampled_from([np.nan, -1.5, 0, 2, 7]) | st.floats(-100, 100)


@given(st.lists(st.tuples(st.integers(0, 4), VALUES), max_size=40), st.integers(0, 3))
def test_standing_is_the_mean_rank_in_the_class_as_a_normal_score(pairs, skipped):
    rows = pd.DataFrame(pairs, columns=["class_id", "value"]).astype({"class_id": int, "value": float})
    values = rows["value"].iloc[skipped:][::-1]
    groups = values.groupby(rows["class_id"])
    expected = ndtri(groups.rank() / (groups.transform("count") + 1))
    np.testing.assert_allclose(compute_standing(values, rows["class_id"]), expected, atol=1e-12)
