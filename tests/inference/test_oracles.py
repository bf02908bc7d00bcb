"""The published methods against the stored outputs of the programs that define them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.svm import SVC
from support import close, codes, oracle, oracle_table

import foldwise as fw

MEASURES = {"regr.mse": "mse", "regr.rmse": "rmse", "regr.mae": "mae", "classif.ce": "error_rate"}


def check_mlr3(case, make_run, method):
    table, design, runs = oracle(case)
    binding = [(settings, output) for settings, output in runs if settings["within_range"]]
    assert binding
    for settings, output in binding:
        options = {"bias": settings["bias"]} if "bias" in settings else {}
        if "variance" in settings:
            options["variance"] = settings["variance"].replace("-", "_")
        run = make_run(table, design, MEASURES[settings["measure"]])
        result = fw.interval(run, method=method, level=1 - settings["alpha"], **options)
        assert (result.estimate, result.low, result.high) == close(
            (output["estimate"], output["lower"], output["upper"])
        )


@pytest.mark.parametrize("case", ["wald_squared", "wald_zero_one", "wald_loo"])
def test_wald_equals_mlr3inferr(case):
    check_mlr3(case, lambda t, _, metric: fw.from_losses(t.loss, fold=t.fold, row=t.row, metric=metric), "wald")


def test_holdout_equals_mlr3inferr():
    check_mlr3("holdout", lambda t, _, metric: fw.from_losses(t.loss, row=t.row, metric=metric), "holdout")


def test_corrected_t_equals_mlr3inferr_from_losses_and_from_scores():
    def from_losses(t, design, metric):
        return fw.from_losses(t.loss, repeat=t.split, row=t.row, n_rows=design["n"], metric=metric)

    def from_scores(t, design, metric):
        scores = t.groupby("split").loss.mean() ** (0.5 if metric == "rmse" else 1)
        return fw.from_scores(scores, test_fraction=1 - design["ratio"], metric=metric)

    check_mlr3("corrected_t", from_losses, "corrected_t")
    check_mlr3("corrected_t", from_scores, "corrected_t")


def test_conservative_z_equals_mlr3inferr():
    def make_run(t, design, metric):
        return fw.from_losses(
            t.loss, repeat=t.halving, half=t.half, fold=t.split, row=t.row, n_rows=design["n"], metric=metric
        )

    check_mlr3("conservative_z", make_run, "conservative_z")


def nested_run(t, design, metric="mse"):
    return fw.from_losses(
        t.loss, repeat=t["repeat"], fold=t.fold, inner_fold=t.inner_fold, row=t.row, n_rows=design["n"], metric=metric
    )


@pytest.mark.parametrize("place", ["interior", "floor", "cap"])
def test_nested_equals_mlr3inferr_and_says_when_clipped(place):
    check_mlr3(f"ncv_mlr3_{place}", nested_run, "nested")
    result = fw.interval(nested_run(*oracle(f"ncv_mlr3_{place}")[:2]), method="nested")
    assert ("se-clipped" in codes(result)) == (place != "interior")


@pytest.mark.parametrize("place", ["interior", "floor", "cap"])
def test_nested_equals_the_authors_package(place):
    table, design, runs = oracle(f"ncv_bates_{place}")
    plain = oracle_table(f"ncv_bates_{place}", "plain_cv.csv")
    plain = plain.assign(inner_fold=0, repeat=plain["repeat"] + design["repeats"])
    run = nested_run(pd.concat([table, plain]), design)
    for settings, output in runs:
        bias = settings["bias_reps"] > 0
        result = fw.interval(run, method="nested", variant="authors", bias=bias, level=1 - settings["alpha"])
        details = result.details
        assert details.get("unclipped_estimate", result.estimate) == close(output["err_hat"])
        assert (result.low, result.high) == close((max(0, output["ci_lo"]), output["ci_hi"]))
        assert ("out-of-range" in codes(result)) == (output["err_hat"] < 0)
        ours = [details[key] for key in ("inflation", "inner_mean", "bias", "inner_sd")]
        assert ours == close([output[key] for key in ("sd_infl", "raw_mean", "bias_est", "sd")])


def test_wald_and_naive_t_equal_bayle():
    t, _, runs = oracle("wald_bayle")
    run = fw.from_losses({"a": t.loss_a, "b": t.loss_b}, fold=t.fold, row=t.row)
    for settings, output in runs:
        options = {"method": "wald", "variance": settings["method"].replace("-", "_")}
        options = {"method": "naive_t"} if "naive" in settings["method"] else options
        paired = "-" in settings["values"]
        result = fw.compare(run, "a", "b", **options) if paired else fw.interval(run, "a", **options)
        assert (result.estimate, result.low, result.high) == close(
            (output["estimate"], output["lower"], output["upper"])
        )


def test_five_by_two_equals_mlxtend():
    t, _, [(_, output)] = oracle("five_by_two")
    run = fw.from_scores({"a": t.score_a, "b": t.score_b}, repeats=5, metric="accuracy")
    for test in ("t", "f"):
        result = fw.compare(run, "a", "b", method=f"5x2_{test}")
        assert (result.statistic, result.p_value) == close((output[test], output[f"p_{test}"]))


def test_bayesian_t_equals_baycomp():
    t, _, runs = oracle("bayes_correlated_t")
    run = fw.from_scores(t[["rbf", "linear", "poly3", "poly2"]], repeats=10, metric="roc_auc")
    for settings, output in runs:
        result = fw.compare(run, settings["y"], settings["x"], method="bayesian_t", margin=settings["rope"])
        ours = (result.estimate, result.standard_error**2, result.p_worse, result.p_equivalent, result.p_better)
        assert ours == close([output[key] for key in ("mean", "var", "p_left", "p_rope", "p_right")])


def auc_interval(table, level):
    run = fw.from_predictions(table.label, table.score, fold=table.fold, groups=table.get("group"), metric="roc_auc")
    return run, fw.interval(run, method="wald", level=level)


@pytest.mark.parametrize("case", ["cvauc", "cvauc_clustered"])
def test_auc_equals_cvauc(case):
    table, _, runs = oracle(case)
    for settings, output in runs:
        run, result = auc_interval(table, settings["confidence"])
        ours = (result.estimate, result.standard_error, result.low, result.high)
        assert ours == close([output[key] for key in ("cvAUC", "se", "lower", "upper")])
        assert fw.summarize(run)["model"].fold_scores == close(output["fold_auc"])


def test_auc_departs_from_cvauc_by_counting_ties_half_in_the_variance():
    table, _, runs = oracle("cvauc_ties")
    result = auc_interval(table, 0.95)[1]
    share, squares = table.label.mean(), []
    for _, fold in table.groupby("fold"):
        positive, negative = (fold.score[fold.label == label].to_numpy() for label in (1, 0))
        wins = (positive[:, None] > negative) + 0.5 * (positive[:, None] == negative)
        phi = np.r_[(wins.mean(axis=1) - wins.mean()) / share, (wins.mean(axis=0) - wins.mean()) / (1 - share)]
        squares.append(np.mean(phi**2))
    assert result.estimate == close(runs[0][1]["cvAUC"])
    assert result.standard_error == close(np.sqrt(np.mean(squares) / len(table)))
    assert (round(result.standard_error, 4), round(runs[0][1]["se"], 4)) == (0.0362, 0.0475)


@pytest.mark.parametrize("case", ["delta_regression", "delta_binary", "delta_multiclass"])
def test_influence_values_equal_numerical_derivatives(case):
    t, _, runs = oracle(case)
    for settings, output in runs:
        result = fw.interval(fw.from_predictions(t.y, t.pred, fold=t.fold, metric=settings["metric"]), method="wald")
        assert (result.estimate, result.standard_error) == close((output["estimate"], output["se"]), 1e-8)


def test_groups_equal_statsmodels():
    t, _, runs = oracle("cluster")
    run = fw.from_losses(t.loss, fold=t.fold, groups=t.group)
    for settings, output in runs:
        result = fw.interval(run, method="wald", level=1 - settings["alpha"])
        ours = (result.estimate, result.standard_error, result.degrees_of_freedom, result.low, result.high)
        assert ours == close([output[key] for key in ("estimate", "se", "df", "lower", "upper")])


def test_hac_equals_statsmodels():
    t, _, runs = oracle("hac")
    for settings, output in runs:
        options = {} if settings["lags"] == "default" else {"lags": settings["lags"]}
        result = fw.interval(fw.from_losses(t.loss_a, time=t.time), method="hac", **options)
        ours = {"estimate": result.estimate, "se": result.standard_error, "lower": result.low, "upper": result.high}
        ours |= result.details
        assert {key: ours[key] for key in output} == close(output)


def test_diebold_mariano_equals_forecast():
    t, _, runs = oracle("diebold_mariano")
    run = fw.from_losses({"a": t.loss_a, "b": t.loss_b}, time=t.time)
    for settings, output in runs:
        if settings["variance"] == "bartlett" or settings["h"] == 1:
            result = fw.compare(run, "a", "b", method="diebold_mariano", horizon=settings["h"])
            assert (result.statistic, result.p_value) == close((output["statistic"], output["p"]))


def test_scikit_learns_published_comparison_of_kernels():
    X, y = make_moons(100, noise=0.352, random_state=1)
    models = {"rbf": SVC(), "linear": SVC(kernel="linear")}
    models |= {f"poly{degree}": SVC(kernel="poly", degree=degree) for degree in (3, 2)}
    cv = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    run = fw.evaluate(models, X, y, metric="roc_auc", cv=cv)

    def tested(a, b, method="corrected_t", times=1):
        result = fw.compare(run, a, b, method=method)
        return round(result.statistic, 3), round(min(1, times * result.p_value / 2), 3)

    assert tested("rbf", "linear") == (0.750, 0.227)
    assert tested("rbf", "linear", "naive_t") == (2.611, 0.005)
    assert round(fw.compare(run, "rbf", "linear", method="bayesian_t").p_better, 3) == 0.773
    assert round(fw.compare(run, "rbf", "linear", method="bayesian_t", margin=0.01).p_equivalent, 3) == 0.432
    credible = {0.5: (0.000977, 0.019023), 0.75: (-0.005422, 0.025422), 0.95: (-0.016445, 0.036445)}
    for level, limits in credible.items():
        result = fw.compare(run, "rbf", "linear", method="bayesian_t", level=level)
        assert (round(result.low, 6), round(result.high, 6)) == limits
    assert tested("rbf", "poly3", times=6) == (1.657, 0.302)
    assert tested("rbf", "poly2", times=6) == (4.565, 0.000)
    assert tested("linear", "poly3", times=6) == (1.111, 0.807)
    assert tested("linear", "poly2", times=6) == (4.276, 0.000)
    assert tested("poly3", "poly2", times=6) == (3.851, 0.001)
