"""The risk of failing or withdrawing, from online activity and marks.

After Tsiakmaki et al., "Transfer Learning from Deep Neural Networks for Predicting Student Performance".
"""

from studpred.features.transfer import load_examples
from studpred.models.family import Family
from studpred.models.risk import compute_brier_losses, measure_risk
from studpred.models.transfer.model import TransferBaseline, TransferModel

FAMILY = Family(
    name="transfer",
    model=TransferModel,
    baseline=TransferBaseline,
    datasets=("enrolments", "activities", "activity", "assessments", "marks", "submissions", "extensions"),
    load=load_examples,
    loss_name="Brier score",
    compute_losses=compute_brier_losses,
    measure=measure_risk,
)
