"""Three topics from the terms that a student has taken: this term's results, the earlier ones, and the load."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording, describe_part

LOW_SCORE = 60
SCORE_FALL = 8  # percentage points that are worth a mention
LIGHT_LOAD = 0.7  # of the student's usual one
TREE_FACTS = {
    "results": ["term_unpassed_share", "term_withdrawn_share", "term_score", "score_change"],
    "record": [
        "earlier_unpassed", "earlier_unpassed_share", "last_unpassed_share",
        "last_score", "second_last_score", "mean_score", "lowest_score",
    ],
    "load": [
        "credits", "last_credits", "second_last_credits", "first_credits", "most_credits", "usual_credits",
        "load_ratio",
    ],
}  # fmt: skip


def load(classes: Classes) -> pd.DataFrame:
    """The facts of all three topics, and those of `stage` that come from the same terms."""
    classes.warehouse.execute("retention/facts:allow_look_ups")
    terms = classes.read(
        "retention/facts:career",
        begun_terms=classes.warehouse.fetch_value("retention/facts:begun_terms"),
        census_days=classes.settings.campus.census_days,
    )
    terms["setbacks"] = terms["failed"] + terms["withdrawn"]
    terms["unpassed"] = terms["setbacks"] - terms["resits_passed"]
    terms["points"] = terms["score"] * terms["credits"]
    terms["scored_credits"] = terms["credits"].where(terms["score"].notna(), 0)
    terms["break_days"] = terms.groupby("row_id")["end_age"].shift() - terms["start_age"]

    index = classes.rows.index
    is_own = terms["term_code"] == terms["row_id"].map(classes.rows["term_code"])
    terms = terms.drop(columns="term_code").astype({"has_credits": float}).set_index("row_id")
    own = terms[is_own.to_numpy()].reindex(index)
    everything, earlier = terms.groupby("row_id"), terms[~is_own.to_numpy()].groupby("row_id")
    first, last, second_last = everything.nth(0), earlier.nth(-1), earlier.nth(-2)
    totals, before = everything.sum(), earlier.sum()
    usual_credits = earlier["credits"].mean()
    facts = {
        **{f"term_{name}": own[name] for name in ("courses", "setbacks", "resits_passed", "score")},
        "decided_share": own["decided"] / own["courses"],
        # Until a course has a result, only withdrawing from it is known.
        "term_unpassed_share": (own["unpassed"] / own["courses"]).where(own["decided"] > 0),
        "term_withdrawn_share": own["withdrawn"] / own["courses"],
        "score_change": own["score"] - before["points"] / before["scored_credits"],
        **{f"earlier_{name}": before[name] for name in ("setbacks", "unpassed", "resits_passed")},
        "earlier_courses": before["decided"],
        "earlier_unpassed_share": before["unpassed"] / before["decided"],
        "earlier_score": before["points"] / before["scored_credits"],
        "last_unpassed_share": last["unpassed"] / last["decided"],
        "last_score": last["score"],
        "second_last_score": second_last["score"],
        "mean_score": totals["points"] / totals["scored_credits"],
        "lowest_score": everything["score"].min(),
        "credits": own["credits"].fillna(0),
        "has_credits": everything["has_credits"].min(),
        "last_credits": last["credits"],
        "second_last_credits": second_last["credits"],
        "first_credits": first["credits"],
        "most_credits": everything["credits"].max(),
        "usual_credits": usual_credits,
        "load_ratio": own["credits"].fillna(0) / usual_credits,
        "earlier_terms": earlier.size().reindex(index, fill_value=0),
        "earned_credits": totals["earned"],
        "entry_days": first["start_age"] - own["end_age"],
        "entry_age": first["start_age"],
        "break_days": own["break_days"],
        "longest_break_days": everything["break_days"].max(),
    }
    return pd.DataFrame(facts, index).replace([np.inf, -np.inf], np.nan)


def _scale_score(score: pd.Series) -> pd.Series:
    return ((score - 65) / 15).clip(-3, 3)


def _describe_setbacks(setbacks: float, courses: float, resits_passed: float, when: str) -> Reason:
    text = f"Failed or withdrew from {describe_part(setbacks, courses, 'course')} {when}"
    return Reason(f"{text}, then passed {resits_passed:.0f} at resit" if resits_passed else text)


def build_result_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        "unpassed": 2 * rows["term_unpassed_share"],
        "all_unpassed": (rows["term_unpassed_share"] == 1) * 1.0,
        "withdrawn": 2 * rows["term_withdrawn_share"],
        "score": _scale_score(rows["term_score"]),
    }


def list_result_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["term_setbacks"] > 0,
        lambda term_setbacks, term_courses, term_resits_passed, term_code: _describe_setbacks(
            term_setbacks, term_courses, term_resits_passed, f"in {term_code}"
        ),
    )
    yield (
        rows["score_change"] <= -SCORE_FALL,
        lambda term_score, earlier_score, term_code: Reason(
            f"Averaged {term_score:.0f}% in {term_code}, down from {earlier_score:.0f}% in earlier terms"
        ),
    )
    yield (
        rows["term_score"] < LOW_SCORE,
        lambda term_score, term_code: Reason(f"Averaged {term_score:.0f}% in {term_code}"),
    )


def build_record_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        "unpassed": 2 * rows["earlier_unpassed_share"],
        "last_unpassed": 2 * rows["last_unpassed_share"],
        "score": _scale_score(rows["earlier_score"]),
        # Earlier terms matter most until this one's results are in.
        "unpassed_before_results": 2 * rows["earlier_unpassed_share"] * (1 - rows["decided_share"]),
    }


def list_record_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["earlier_setbacks"] > 0,
        lambda earlier_setbacks, earlier_courses, earlier_resits_passed: _describe_setbacks(
            earlier_setbacks, earlier_courses, earlier_resits_passed, "in earlier terms"
        ),
    )
    yield (
        rows["earlier_score"] < LOW_SCORE,
        lambda earlier_score: Reason(f"Averaged {earlier_score:.0f}% in earlier terms"),
    )


def build_load_inputs(rows: pd.DataFrame) -> Inputs:
    return {"lighter": 2 * (1 - rows["load_ratio"]).clip(0, 1), "none": (rows["credits"] == 0) * 1.0}


def list_load_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        (rows["load_ratio"] <= LIGHT_LOAD) & (rows["has_credits"] == 1),
        lambda credits, usual_credits, term_code: Reason(
            f"Enrolled for {credits:.3g} credits in {term_code}, against {usual_credits:.3g} in their average term"
        ),
    )
    yield (
        rows["load_ratio"] <= LIGHT_LOAD,
        lambda term_code: Reason(f"Has a lighter load in {term_code} than in their average term"),
    )


TOPICS = (
    Topic(
        name="results",
        load=load,
        build_inputs=build_result_inputs,
        # One term's few leavers should not reverse what failing means.
        # Passing nothing can be a cliff, and not just the end of a slope.
        prior={
            "unpassed": Prior(0.08, mean=0.7),
            "all_unpassed": Prior(4, mean=1),
            "score": Prior(0.02, mean=-0.2),
            "": Prior(0.1),
        },
        wordings=list_result_wordings,
    ),
    Topic(
        name="record",
        build_inputs=build_record_inputs,
        prior={"score": Prior(0.05, mean=-0.1), "": Prior(0.1, mean=0.15)},
        wordings=list_record_wordings,
    ),
    Topic(
        name="load",
        build_inputs=build_load_inputs,
        prior={"": Prior(0.2, mean=0.3)},
        wordings=list_load_wordings,
    ),
)
