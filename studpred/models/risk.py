"""Measures for a predicted `risk` against the label `is_at_risk`."""

import numpy as np
import pandas as pd


def compute_auc(risk: np.ndarray, is_at_risk: np.ndarray) -> float:
    """The Mann-Whitney form, which spares scoring the seconds it takes to import scikit-learn."""
    positives = is_at_risk.sum()
    pairs = float(positives) * (len(is_at_risk) - positives)
    ranks = pd.Series(risk).rank().to_numpy()
    return (
        float((ranks[is_at_risk == 1].sum() - positives * (positives + 1.0) / 2) / pairs) if pairs else np.nan
    )


def compute_calibration_error(risk: np.ndarray, is_at_risk: np.ndarray) -> float:
    """The mean gap between predicted and observed rates, over ten bins of equal count."""
    gaps = np.sort(risk) - _order_outcomes(risk, is_at_risk)
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, 10)) / len(risk))


def _order_outcomes(risk: np.ndarray, is_at_risk: np.ndarray) -> np.ndarray:
    """From the lowest risk up. Rows that tie share their outcomes, so the order that they came in cannot matter."""
    _, ties, sizes = np.unique(risk, return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(ties, is_at_risk) / sizes, sizes)


def compute_brier_losses(predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    return (predictions["risk"] - labels["is_at_risk"]) ** 2


def measure_risk(predictions: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float]:
    scored = predictions["risk"].dropna()
    risk, is_at_risk = scored.to_numpy(float), labels.loc[scored.index, "is_at_risk"].to_numpy(int)
    if not len(risk):
        return {}
    rest, top_fifth = np.split(_order_outcomes(risk, is_at_risk), [len(risk) - max(len(risk) // 5, 1)])
    return {
        "AUC": compute_auc(risk, is_at_risk),
        "Brier score": float(np.mean((risk - is_at_risk) ** 2)),
        "calibration error": compute_calibration_error(risk, is_at_risk),
        "at risk among the top fifth": float(top_fifth.mean()),
        "at risk among the rest": float(rest.mean()) if len(rest) else np.nan,
    }
