"""What sets one course, or one time of year, apart from what the shared model expects of its students."""

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.models.early_warning import level
from studpred.models.early_warning.design import Design
from studpred.models.trees import Arrays

# A course with this many past students gets weights of its own, held close to the shared ones.
OWN_WEIGHT_STUDENTS = 200
OWN_WEIGHT_VARIANCE = 0.006


def fit_courses(
    design: Design, log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray, courses: list[str]
) -> Arrays:
    rows = design.rows
    month_effects = level.fit_month_effects(rows, log_odds, is_at_risk, shares)
    log_odds = log_odds + month_effects[level.find_start_months(rows)]
    course_effects = level.fit_course_effects(rows, log_odds, is_at_risk, shares, courses)
    positions = pd.Index(courses).get_indexer(rows["course_code"])
    log_odds = log_odds + course_effects[positions]

    own_weights = np.zeros((len(course_effects), len(design.names)), "float32")
    for position, members in pd.Series(positions).groupby(positions).indices.items():
        if position >= 0 and shares[members].sum() >= OWN_WEIGHT_STUDENTS:
            own_weights[position], shift = fit_own_weights(
                design.inputs[members], log_odds[members], is_at_risk[members], shares[members]
            )
            course_effects[position] += shift
    return {"own_weights": own_weights, "month_effects": month_effects, "course_effects": course_effects}


def fit_own_weights(
    inputs: np.ndarray, log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, float]:
    """One Newton step from the shared weights, and the shift that leaves the course's level where it was."""
    risk = expit(log_odds)
    information = shares * risk * (1 - risk)
    centre = information @ inputs / information.sum()
    centred = inputs - centre
    hessian = (centred.T * information) @ centred + np.eye(len(centre)) / OWN_WEIGHT_VARIANCE
    weights = np.linalg.solve(hessian, (shares * (is_at_risk - risk)) @ centred)
    return weights, -centre @ weights


def apply_courses(arrays: Arrays, design: Design, courses: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """What is added to the log-odds: in all, and by each topic."""
    # A new course is at position -1, where the arrays hold zeros.
    positions = pd.Index(courses).get_indexer(design.rows["course_code"])
    parts = (design.inputs * arrays["own_weights"][positions]) @ design.membership
    effects = (
        arrays["month_effects"][level.find_start_months(design.rows)] + arrays["course_effects"][positions]
    )
    return effects + parts.sum(axis=1), parts
