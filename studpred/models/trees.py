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
    **options: object,
) -> Arrays:
    """`options` go to scikit-learn's HistGradientBoostingClassifier. NaN is a missing input, and gets its own side."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    # scikit-learn cannot bin a column that holds no value at all.
    inputs = np.where(np.isnan(inputs).all(axis=0), 0, inputs)
    booster = HistGradientBoostingClassifier(
        max_depth=depth,
        max_iter=rounds,
        max_leaf_nodes=None,
        early_stopping=False,
        random_state=seed,
        **options,
    ).fit(inputs, is_at_risk, shares)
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
                trees["thresholds"][number, place] = node["num_threshold"]
                trees["is_missing_right"][number, place] = not node["missing_go_to_left"]
                children += [predictor.nodes[node["left"]], predictor.nodes[node["right"]]]
            level = children
        trees["leaves"][number] = [node["value"] for node in level]
    return trees


def apply_trees(trees: Arrays, inputs: np.ndarray) -> np.ndarray:
    """The log-odds of each row."""
    columns = np.ascontiguousarray(inputs.T)
    return trees["start"][0] + _sum_trees(trees, columns, np.arange(len(trees["leaves"])))


def explain_trees(
    trees: Arrays, inputs: np.ndarray, neutral: np.ndarray, groups: list[np.ndarray]
) -> np.ndarray:
    """Rows × groups: how far the log-odds fall when a group of columns takes its `neutral` values instead.

    `neutral` has the shape of `inputs`, or of one row. Only the trees that read the group are run again.
    """
    columns = np.array(inputs.T, order="C")
    neutral = np.broadcast_to(neutral, inputs.shape).T
    falls = np.zeros((len(inputs), len(groups)))
    for number, group in enumerate(groups):
        is_split = np.isfinite(trees["thresholds"]) | trees["is_missing_right"]
        readers = np.flatnonzero((np.isin(trees["columns"], group) & is_split).any(axis=1))
        falls[:, number] = _sum_trees(trees, columns, readers)
        columns[group] = neutral[group]
        falls[:, number] -= _sum_trees(trees, columns, readers)
        columns[group] = inputs.T[group]
    return falls


def _sum_trees(trees: Arrays, columns: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """`columns` is inputs × rows. Whole columns are compared, which is quicker than following each row's path."""
    total = np.zeros(columns.shape[1])
    for number in numbers:
        values, thresholds = columns[trees["columns"][number]], trees["thresholds"][number, :, None]
        # A comparison with NaN is false, so the way that it is put decides where a missing input goes.
        goes_right = np.where(
            trees["is_missing_right"][number, :, None], ~(values <= thresholds), values > thresholds
        )
        places, everyone = goes_right[0] + 1, np.arange(len(total))
        for _ in range(len(goes_right).bit_length() - 1):
            places = 2 * places + 1 + goes_right[places, everyone]
        total += trees["leaves"][number, places - len(goes_right)]
    return total
