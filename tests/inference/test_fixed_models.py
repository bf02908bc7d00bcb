"""Models that were trained elsewhere, on one test set."""

import numpy as np
import pytest
from support import close, codes, oracle, refused

import foldwise as fw

TABLE, _, RUNS = oracle("delong")
SCORES = {"a": TABLE.score_a, "b": TABLE.score_b}


@pytest.mark.parametrize(("settings", "expected"), RUNS)
def test_delong_matches_proc(settings, expected):
    run = fw.from_test_set(TABLE.y, SCORES, metric="roc_auc")
    results = {name: fw.interval(run, name, method="delong", **settings) for name in "ab"}
    results["diff"] = pair = fw.compare(run, "a", "b", method="delong", **settings)
    for name, result in results.items():
        wanted = [expected["diff" if name == "diff" else f"auc_{name}"]]
        wanted += [expected[f"{key}_{name}"] for key in ("se", "lower", "upper")]
        assert [result.estimate, result.standard_error, result.low, result.high] == close(wanted)
        assert (result.target, codes(result)) == ("fixed_model", set())
    assert (pair.statistic, pair.p_value) == close((expected["z"], expected["p"]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "average_precision"}, "ROC AUC of two classes"),
        ({"groups": np.arange(len(TABLE)) // 3}, "groups"),
        ({"sample_weight": 1 + TABLE.y}, "weights"),
        ({"time": np.arange(len(TABLE))}, "time order"),
    ],
)
def test_delong_refuses_what_it_cannot_allow_for(options, words):
    with refused(words):
        fw.interval(fw.from_test_set(TABLE.y, SCORES, **options), "a", method="delong")


def test_copying_each_row_into_a_group_adds_no_information():
    y, predicted = np.random.default_rng(0).normal(size=(2, 80))
    groups = np.repeat(np.arange(80), 3)
    rows, grouped = fw.from_test_set(y, predicted), fw.from_test_set(y[groups], predicted[groups], groups=groups)
    assert fw.interval(grouped).standard_error == close(fw.interval(rows).standard_error)
    assert codes(fw.interval(grouped)) == set()


def test_rows_in_time_order_are_taken_in_blocks_and_the_models_stay_fixed():
    y, predicted = np.random.default_rng(0).normal(size=(2, 200))
    result = fw.interval(fw.from_test_set(y, predicted, time=np.arange(200)))
    assert (result.method, result.target, codes(result)) == ("blocks", "fixed_model", set())


@pytest.mark.parametrize("method", ["inflated", "wald", "corrected_t", "seed_t"])
def test_methods_for_other_evidence_are_refused(method):
    with refused("one test set of 155 rows. Use method 'auto'"):
        fw.interval(fw.from_test_set(TABLE.y, SCORES), "a", method=method)
