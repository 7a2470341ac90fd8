"""Lines one offering's assessments up with another's, though some were renamed, added or dropped."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from studpred.features.coursework import Plan

# The same title is enough. So is the same category at nearly the same point of the course.
MIN_AFFINITY = 1.6
# Due dates this far apart, in days, say nothing for a match.
FAR_DAYS = 35


def align(plan: Plan, past: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the matched assessments in each plan. Each is used at most once."""
    # Counted from the start, because this year's list may stop at the work set so far.
    by_order = 1 - np.abs(np.arange(len(plan.weights))[:, None] - np.arange(len(past.weights))) / 2
    by_date = 1 - np.abs(plan.due_days[:, None] - past.due_days) / FAR_DAYS
    affinity = (
        2.0 * ((plan.titles[:, None] == past.titles) & (past.titles != ""))
        + 1.0 * (plan.categories[:, None] == past.categories)
        + np.where(np.isnan(by_date), by_order, by_date).clip(min=0)
        + 0.3 * np.minimum.outer(plan.weights, past.weights) / np.maximum.outer(plan.weights, past.weights)
    )
    affinity[affinity < MIN_AFFINITY] = 0
    items, past_items = linear_sum_assignment(affinity, maximize=True)
    is_match = affinity[items, past_items] > 0
    return items[is_match], past_items[is_match]
