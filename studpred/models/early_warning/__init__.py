"""One calibrated risk of failing or withdrawing for each enrolment, with reasons."""

from studpred.features.cohort import choose_whole_nights
from studpred.models.dependence import measure_dependence
from studpred.models.early_warning.examples import load_examples
from studpred.models.early_warning.model import EarlyWarning, SimpleWarning
from studpred.models.early_warning.topics import TOPICS
from studpred.models.family import Family
from studpred.models.risk import compute_brier_losses, measure_risk

FAMILY = Family(
    name="early_warning",
    model=EarlyWarning,
    baseline=SimpleWarning,
    # Without any other dataset it goes on, and says so.
    datasets=("offerings", "enrolments"),
    load=load_examples,
    starter=EarlyWarning.start,
    describe_errors=lambda *held_out: {"dependence": measure_dependence(*held_out)},
    choose_training=choose_whole_nights,
    loss_name="Brier score",
    compute_losses=compute_brier_losses,
    measure=measure_risk,
    watched={fact: words for topic in TOPICS for fact, words in topic.watched.items()},
)
