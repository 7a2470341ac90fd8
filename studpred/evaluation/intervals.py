"""95% intervals, as (estimate, low, high). Each assumes independent rows: pass one for each student."""

import numpy as np
import pandas as pd

from studpred.models.risk import compute_auc

Z_95 = 1.96
Interval = tuple[float, float, float]


def estimate_share(hits: pd.Series) -> Interval:
    """Wilson's interval, which stays honest near 0 and 1."""
    count, share = len(hits), float(hits.mean())
    centre = (share * count + Z_95**2 / 2) / (count + Z_95**2)
    margin = Z_95 * np.sqrt(count * share * (1 - share) + Z_95**2 / 4) / (count + Z_95**2)
    return share, min(centre - margin, share), max(centre + margin, share)


def estimate_mean(values: pd.Series) -> Interval:
    mean, margin = float(values.mean()), Z_95 * float(values.sem())
    return mean, mean - margin, mean + margin


def estimate_auc(risk: pd.Series, is_at_risk: pd.Series) -> Interval:
    """With Hanley and McNeil's standard error."""
    auc = compute_auc(risk.to_numpy(float), is_at_risk.to_numpy(int))
    positives, negatives = int(is_at_risk.sum()), int((1 - is_at_risk).sum())
    spread = auc * (1 - auc)
    spread += (positives - 1) * (auc / (2 - auc) - auc**2) + (negatives - 1) * (
        2 * auc**2 / (1 + auc) - auc**2
    )
    margin = Z_95 * np.sqrt(max(spread, 0) / max(positives * negatives, 1))
    return auc, max(auc - margin, 0), min(auc + margin, 1)


def sample_one_per_student(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=0).drop_duplicates("student_id")
