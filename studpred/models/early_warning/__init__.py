"""One calibrated risk of failing or withdrawing for each enrolment, with reasons."""

from studpred.features.early_warning import load_examples
from studpred.models.early_warning.model import EarlyWarning, SimpleWarning
from studpred.models.family import Family
from studpred.models.risk import compute_brier_losses, measure_risk

FAMILY = Family(
    name="early_warning",
    model=EarlyWarning,
    baseline=SimpleWarning,
    # Without any other dataset it goes on, and says so.
    datasets=("offerings", "enrolments"),
    load=load_examples,
    loss_name="Brier score",
    compute_losses=compute_brier_losses,
    measure=measure_risk,
    watched=(
        ("month_events", "online actions in four weeks"),
        ("month_active_days", "days online in four weeks"),
        ("missed_share", "share of work missed"),
        ("mean_mark", "mean mark"),
        ("previous_attempts", "previous attempts"),
        ("term_credits", "credits taken"),
    ),
)
