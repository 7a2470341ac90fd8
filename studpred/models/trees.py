"""Shallow boosted trees as plain arrays, so that they are stored without pickle and score without scikit-learn."""

import numpy as np

Arrays = dict[str, np.ndarray]


def fit_trees(
    inputs: np.ndarray,
    is_at_risk: np.ndarray,
    shares: np.ndarray | None,
    seed: int,
    *,
    depth: int,
    rounds: int,
    max_bins: int = 255,
    **options: object,
) -> Arrays:
    """`options` go to scikit-learn's HistGradientBoostingClassifier. NaN is a missing input, and gets its own side."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    # Given weights, scikit-learn takes five times as long to bin the inputs as to grow the trees.
    edges = [_find_edges(column, shares, max_bins) for column in inputs.T]
    bins = np.column_stack(
        [np.searchsorted(own, column) for own, column in zip(edges, inputs.T, strict=True)]
    )
    # It cannot take a column that holds no value at all.
    bins = np.where(np.isnan(inputs) & ~np.isnan(inputs).all(axis=0), np.nan, bins)
    booster = HistGradientBoostingClassifier(
        max_depth=depth,
        max_iter=rounds,
        max_bins=max_bins,
        max_leaf_nodes=None,
        early_stopping=False,
        random_state=seed,
        **options,
    ).fit(bins, is_at_risk, shares)
    # Every tree is filled out to its full depth, in the order of a heap: node n has the children 2n+1 and 2n+2.
    splits = (rounds, 2**depth - 1)
    trees = {
        "columns": np.zeros(splits, np.int32),
        "thresholds": np.full(splits, np.inf),
        "is_missing_right": np.zeros(splits, bool),
        "leaves": np.zeros((rounds, 2**depth), np.float32),
        "start": booster._baseline_prediction.ravel(),
    }
    for number, (predictor,) in enumerate(booster._predictors):
        level = [predictor.nodes[0]]
        for _ in range(depth):
            children = []
            for place, node in enumerate(level, start=len(level) - 1):
                if node["is_leaf"]:
                    children += [node, node]
                    continue
                trees["columns"][number, place] = node["feature_idx"]
                if np.isfinite(node["num_threshold"]):
                    trees["thresholds"][number, place] = edges[node["feature_idx"]][
                        int(node["num_threshold"])
                    ]
                trees["is_missing_right"][number, place] = not node["missing_go_to_left"]
                children += [predictor.nodes[node["left"]], predictor.nodes[node["right"]]]
            level = children
        trees["leaves"][number] = [node["value"] for node in level]
    return trees


def _find_edges(values: np.ndarray, shares: np.ndarray | None, count: int) -> np.ndarray:
    """The highest value of each bin but the last."""
    is_known = ~np.isnan(values)
    known = values[is_known].astype(float)
    distinct = np.unique(known)
    if len(distinct) <= count:
        return (distinct[:-1] + distinct[1:]) / 2
    weights = None if shares is None else shares[is_known]
    return np.unique(np.quantile(known, np.arange(1, count) / count, method="inverted_cdf", weights=weights))


def apply_trees(trees: Arrays, inputs: np.ndarray) -> np.ndarray:
    """The log-odds of each row."""
    columns, log_odds = np.ascontiguousarray(inputs.T), np.full(len(inputs), trees["start"][0])
    for number, leaves in enumerate(trees["leaves"]):
        log_odds += leaves.take(_find_leaves(_test_splits(trees, number, columns)))
    return log_odds


def explain_trees(
    trees: Arrays, inputs: np.ndarray, neutral: np.ndarray, groups: list[np.ndarray]
) -> np.ndarray:
    """Rows × groups: how far the log-odds fall when a group of columns takes its `neutral` values instead.

    `neutral` has the shape of `inputs`, or of one row. Only the trees that read the group are run again.
    """
    columns, neutral_columns = np.ascontiguousarray(inputs.T), np.ascontiguousarray(np.atleast_2d(neutral).T)
    is_split = np.isfinite(trees["thresholds"]) | trees["is_missing_right"]
    reads_group = [np.isin(trees["columns"], group) & is_split for group in groups]
    falls = np.zeros((len(groups), len(inputs)))
    for number, leaves in enumerate(trees["leaves"]):
        own, if_neutral = (_test_splits(trees, number, values) for values in (columns, neutral_columns))
        own_leaves = leaves.take(_find_leaves(own))
        for fall, reads in zip(falls, reads_group, strict=True):
            if reads[number].any():
                goes_right = own.copy()
                goes_right[reads[number]] = if_neutral[reads[number]]
                fall += own_leaves - leaves.take(_find_leaves(goes_right))
    return falls.T


def _test_splits(trees: Arrays, number: int, columns: np.ndarray) -> np.ndarray:
    """Splits × rows: which would go right. Testing all is quicker than following each row's path."""
    values = columns[trees["columns"][number]]
    goes_right = values > trees["thresholds"][number, :, None]
    takes_missing = trees["is_missing_right"][number]
    goes_right[takes_missing] |= np.isnan(values[takes_missing])
    return goes_right


def _find_leaves(goes_right: np.ndarray) -> np.ndarray:
    """From the lowest level up, each split picks the leaf that one of its two children picked."""
    leaves = np.arange(len(goes_right) + 1, dtype=np.uint8)[:, None]
    while (count := len(leaves) // 2) > 0:
        left, right = leaves[::2], leaves[1::2]
        leaves = left + goes_right[count - 1 : 2 * count - 1].view(np.uint8) * (right - left)
    return leaves[0]
