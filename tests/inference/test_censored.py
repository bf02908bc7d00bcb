"""A censored outcome from given predictions, through the verbs, and its bad input."""

import numpy as np
import pytest
from censoring import cohort, risk_by
from support import close, codes, refused

import foldwise as fw

X, Y, HAZARD = cohort(400)
RISK, FOLD = risk_by(5, HAZARD), np.arange(400) % 5
BOTH = {"true": RISK, "weak": risk_by(5, 0.15 * np.exp(X[:, 2]))}
METRICS = ["concordance", "concordance@5", "roc_auc@5", "brier@5", "scaled_brier@5", "net_benefit@0.4@5"]


@pytest.mark.parametrize("metric", METRICS)
def test_every_verb_works_with_groups_and_weights(metric, tmp_path):
    rows = {"groups": np.arange(400) % 200, "sample_weight": 1 + np.arange(400) % 2}
    run = fw.from_predictions(Y, BOTH, fold=FOLD, metric=metric, **rows)
    comparison = fw.compare(run, "true", "weak")
    assert (comparison.high < 0) if metric == "brier@5" else (comparison.low > 0)
    assert not codes(comparison)
    assert fw.select(run).best == "true"
    assert fw.gate(run, "true", "weak", margin=0)
    assert not fw.gate(run, "weak", "true", margin=0)
    assert all(row.interval for row in fw.summarize(run, by=X[:, 2] > 0).subgroups)
    fw.save(run, tmp_path / "run.foldwise")
    assert fw.compare(fw.read(tmp_path / "run.foldwise"), "true", "weak").to_dict() == comparison.to_dict()


def test_the_functions_and_the_ids_name_the_same_metrics():
    made = [fw.metrics.concordance(), fw.metrics.concordance(5), fw.metrics.roc_auc(5), fw.metrics.brier(5.0)]
    assert [metric.name for metric in (*made, fw.metrics.net_benefit(0.4, 5))] == [*METRICS[:4], METRICS[5]]
    assert (fw.metrics.roc_auc().name, fw.metrics.brier().name) == ("roc_auc", "brier")


def test_a_structured_array_may_have_any_names_and_its_time_first():
    expected = fw.interval(fw.from_predictions(Y, RISK)).estimate
    for fields in ([("days", float), ("dead", bool)], [("time", int), ("status", int)]):
        y = np.array(list(zip((Y["time"] * 1e9).round(), Y["event"], strict=True)), fields)
        assert fw.interval(fw.from_predictions(y, RISK)).estimate == close(expected)


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([3, -1, 2.5], [1, 0, 1], "negative at position 1"),
        ([3, 1, 2.5], [0, 0, 0], "no events"),
        ([3, 1, 2.5], [0, 2, 2], "no events"),
        ([3, 1, 2.5], [1, 2, 2], "1 and 2 but no 0"),
        ([1, 0, 1], [3.5, 1, 2], "look swapped"),
        ([True, False, True], [3, 1, 12], "look swapped"),
        ([3, 1, 2.5], [1, -1, 1], "event holds -1, 1"),
        ([3, 1, 2.5], ["dead", "alive", "dead"], "text such as 'dead'"),
        ([3, np.nan, 2.5], [1, 0, 1], "missing"),
        ([3, 1, 2.5], [1, None, 1], "missing"),
        ([3, 1, 2.5], [1, 0], "2 values, but there are 3 rows"),
        (np.array([3, 1, 2], "timedelta64[D]"), [1, 0, 1], "dates or durations"),
    ],
)
def test_an_impossible_outcome_is_refused(time, event, message):
    with refused(message):
        fw.survival(time, event)


@pytest.mark.parametrize(
    ("predictions", "metric", "message"),
    [
        (RISK, "brier@365", "Nobody was followed beyond"),
        (RISK, "concordance@365", "Nobody was followed beyond"),
        (RISK, "roc_auc@1e-9", "no events by the horizon"),
        (RISK, "brier@-1", "a time above zero"),
        (RISK, "brier", "does not suit a censored outcome"),
        (RISK, "mse", "does not suit a censored outcome"),
        (RISK, ["brier@2", "brier@5"], "one horizon only"),
        (np.log(HAZARD), "brier@5", "gave risk scores"),
    ],
)
def test_a_metric_that_the_evidence_cannot_give_is_refused(predictions, metric, message):
    with refused(message):
        fw.from_predictions(Y, predictions, metric=metric)


def test_a_status_may_be_yes_or_no():
    assert fw.survival([3, 1, 2], ["Yes", "NO", "yes"])["event"].tolist() == [True, False, True]


def test_follow_up_that_was_cut_off_at_the_horizon_gets_a_remedy_that_works():
    y = fw.survival(np.minimum(Y["time"], 5), Y["event"] & (Y["time"] < 5))
    with refused("just before, such as 4.995"):
        fw.from_predictions(y, RISK, metric="brier@5")
    cut, whole = (fw.interval(fw.from_predictions(each, RISK, metric="brier@4.995")) for each in (y, Y))
    assert cut.estimate == close(whole.estimate)


def test_probabilities_keep_their_horizon_when_runs_are_combined():
    early, late = (
        fw.from_predictions(Y, {f"by {h}": risk_by(h, HAZARD)}, metric=[f"brier@{h}", "concordance"]) for h in (2, 5)
    )
    with refused("by 5, but 'by 2' gave that by 2"):
        fw.interval(early, metric="brier@5")
    with refused("brier@2|by 2"):
        fw.compare(fw.combine(early, late), "by 2", "by 5", metric="brier@2")


def test_predictions_without_a_horizon_are_doubted_only_where_they_miss_it_by_far():
    run = fw.from_predictions(Y, RISK, fold=FOLD)
    assert not codes(fw.interval(run, metric="brier@5"))
    assert codes(fw.interval(run, metric="brier@0.7")) == {"assumed-horizon"}


@pytest.mark.parametrize(
    ("given", "metric"), [(1 - RISK, "concordance"), (1 / HAZARD, "roc_auc@5"), (1 - RISK, "brier@5")]
)
def test_survival_probabilities_and_times_are_flagged_and_never_flipped(given, metric):
    run = fw.from_predictions(Y, given, fold=FOLD, metric=metric)
    assert codes(fw.interval(run)) == {"reversed-risks"}
    assert fw.interval(run, metric="concordance").estimate < 0.35


def test_a_useless_model_is_not_called_reversed():
    noise = np.random.default_rng(0).normal(size=(20, 400))
    assert not codes(fw.summarize(fw.from_predictions(Y, dict(enumerate(noise)), fold=FOLD)))


def test_few_events_and_few_at_risk_are_flagged():
    run, times = fw.from_predictions(Y, np.log(HAZARD)), np.sort(Y["time"])
    assert "few-at-risk" in codes(fw.interval(run, metric=fw.metrics.roc_auc(times[-5])))
    assert "few-at-risk" in codes(fw.interval(run, metric=fw.metrics.concordance(times[-1])))
    assert "few-events" in codes(fw.interval(run, metric=fw.metrics.roc_auc(times[15])))


def test_a_fold_without_events_is_named():
    fold = np.where(Y["event"], np.arange(400) % 4, np.arange(400) % 5)
    with refused(r"undefined in 1 of 5 folds \(fold 4\): such a fold has no event"):
        fw.interval(fw.from_predictions(Y, RISK, fold=fold))


def test_censoring_that_follows_the_risk_is_flagged_where_it_is_weighted_away():
    lost = np.random.default_rng(0).exponential(1 / HAZARD)
    y = fw.survival(np.minimum(Y["time"], lost), Y["event"] & (Y["time"] < lost))
    run = fw.from_predictions(y, np.log(HAZARD), fold=FOLD)
    assert "uneven-censoring" in codes(fw.interval(run, metric="roc_auc@3"))
    assert not codes(fw.interval(run))
