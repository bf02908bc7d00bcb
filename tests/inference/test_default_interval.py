"""The default recipes against slow, obvious versions of their formulas."""

import numpy as np
import pytest
from scipy import stats
from support import close, codes, refused, repeated_folds

import foldwise as fw

N, FOLDS, REPEATS = 60, 5, 4
LINES = repeated_folds(N, FOLDS, REPEATS)
FOLD = LINES["fold"].reshape(REPEATS, N)


def losses(seed, fold=FOLD):
    """Light-tailed losses with an effect of the row and one of the fold."""
    rng = np.random.default_rng(seed)
    by_fold = np.take_along_axis(rng.random((REPEATS, FOLDS)), fold, axis=1)
    return 3 * rng.random(fold.shape[1]) + 0.3 * by_fold + 0.2 * rng.random(fold.shape)


def by_hand(table, fold=FOLD):
    """The mean, its variance, the rows' means and the degrees of freedom."""
    count, u = table.shape[1], table.mean(axis=0)
    moved = table - u
    within = (moved**2).sum() / (count * (REPEATS - 1))
    between = sum(moved[r][fold[r] == k].sum() ** 2 for r in range(REPEATS) for k in range(FOLDS))
    between /= count * (REPEATS - 1)
    variance = (table.var(axis=1, ddof=1).mean() + max(0, FOLDS * (between - within))) / count
    df = min(count - 1, 2 * count / (stats.kurtosis(u, fisher=False) - (count - 3) / (count - 1)))
    return table.mean(), variance, u, df


def log_limits(mean, variance, u, df):
    t, step = stats.t.ppf(0.975, df), (u.max() - mean) / len(u)
    high = (mean + step) * np.exp(t * np.sqrt(variance + step**2) / (mean + step))
    return mean * np.exp(-t * np.sqrt(variance) / mean), high


def wilson(share, size, count):
    t = stats.t.ppf(0.975, count - 1)
    return sorted(np.roots([1 + t**2 / size, -(2 * share + t**2 / size), share**2]))


def limits(result):
    return result.low, result.high


def test_a_positive_loss_gets_the_log_shape():
    table = losses(1)
    result = fw.interval(fw.from_losses(table.ravel(), **LINES))
    assert (result.method, result.target, result.heuristic) == ("covariance", "refit", True)
    assert result.standard_error**2 == close(by_hand(table)[1])
    assert result.standard_error**2 > table.var(axis=1, ddof=1).mean() / N
    assert limits(result) == close(log_limits(*by_hand(table)))


def test_rmse_limits_are_the_roots_of_those_of_mse():
    run = fw.from_losses(losses(1).ravel(), metric="mse", **LINES)
    assert limits(fw.interval(run, metric="rmse")) == close(np.sqrt(limits(fw.interval(run))))


def test_a_zero_one_loss_gets_wilsons_shape():
    table = 1.0 * (losses(2) > 2.5)
    mean, variance, *_ = by_hand(table)
    run = fw.from_losses(table.ravel(), metric="error_rate", **LINES)
    low, high = wilson(mean, mean * (1 - mean) / variance, N)
    assert limits(fw.interval(run)) == close((low, high))
    assert limits(fw.interval(run, metric="accuracy")) == close((1 - high, 1 - low))


def test_differences_are_symmetric_and_zero_one_ones_stay_open():
    a, b = losses(3), losses(4)
    mean, variance, _, df = by_hand(a - b)
    result = fw.compare(fw.from_losses({"a": a.ravel(), "b": b.ravel()}, **LINES), "a", "b")
    assert limits(result) == close(stats.t.interval(0.95, df, mean, variance**0.5))
    assert result.p_value == close(2 * stats.t.sf(abs(mean) / variance**0.5, df))
    a, b = 1.0 * (a > 2.5), 1.0 * (b > 2.5)
    mean, variance, *_ = by_hand(a - b)
    result = fw.compare(fw.from_losses({"a": a.ravel(), "b": b.ravel()}, **LINES), "a", "b")
    assert limits(result) == close(stats.t.interval(0.95, N - 1, mean, (variance + 1 / N**2) ** 0.5))


def test_groups_are_the_unit():
    groups = np.repeat(np.arange(N), np.resize([1, 2, 3], N))
    table = losses(5, FOLD[:, groups])
    mean = table.mean()
    merged = mean + N / len(groups) * np.stack([np.bincount(groups, repeat - mean) for repeat in table])
    repeat = np.repeat(np.arange(REPEATS), len(groups))
    run = fw.from_losses(table.ravel(), fold=FOLD[:, groups].ravel(), repeat=repeat, groups=np.tile(groups, REPEATS))
    assert limits(fw.interval(run)) == close(log_limits(*by_hand(merged)))


@pytest.mark.parametrize(("zero_one", "paired", "factor"), [(True, False, 1.25), (False, False, 1.5), (False, True, 2)])
def test_one_run_is_inflated(zero_one, paired, factor):
    a, b = losses(6)[0], losses(7)[0]
    a = 1.0 * (a > 2) if zero_one else a
    run = fw.from_losses({"a": a, "b": b}, fold=FOLD[0])
    result = fw.compare(run, "a", "b") if paired else fw.interval(run, "a")
    assert result.method == "inflated"
    assert result.standard_error**2 == close(factor * np.var(a - b if paired else a, ddof=1) / N)


def test_auc_gets_wilsons_lower_limit_with_a_floor_and_an_upper_one_that_does_not_lean():
    y = np.arange(N) % 2
    scores = np.round(y + losses(8), 1)
    table = np.empty((REPEATS, N))
    for r, k in np.ndindex(REPEATS, FOLDS):
        positive, negative = ((FOLD[r] == k) & (y == label) for label in (1, 0))
        wins = np.sign(scores[r, positive][:, None] - scores[r, negative]) / 2 + 0.5
        table[r, positive] = wins.mean() + (wins.mean(axis=1) - wins.mean()) / 0.5
        table[r, negative] = wins.mean() + (wins.mean(axis=0) - wins.mean()) / 0.5
    mean, variance, *_ = by_hand(table)
    floor = 30 * 30 / (1 + 29 * ((1 - mean) / (2 - mean) + mean / (1 + mean)))
    result = fw.interval(fw.from_predictions(np.tile(y, REPEATS), scores.ravel(), metric="roc_auc", **LINES))
    trials = min(mean * (1 - mean) / (variance * 30 / (30 - FOLDS)), floor)
    assert result.low == close(wilson(mean, trials, N)[0])
    assert result.high == close(mean + stats.t.ppf(0.975, N - 1) * (mean * (1 - mean) / trials) ** 0.5)


def test_time_blocks():
    series = losses(9)[0]
    u = series.reshape(10, -1).mean(axis=1)
    df = min(9, 20 / (stats.kurtosis(u, fisher=False) - 7 / 9))
    result = fw.interval(fw.from_losses(series, time=np.arange(N)))
    assert result.method == "blocks"
    assert limits(result) == close(log_limits(u.mean(), 1.5 * u.var(ddof=1) / 10, u, df))


def test_copies_of_one_run_count_once_even_with_other_fold_labels():
    once = fw.interval(fw.from_losses(losses(1)[0], fold=FOLD[0]))
    fold = np.concatenate([(FOLD[0] + shift) % FOLDS for shift in range(10)])
    copied = fw.interval(fw.from_losses(np.tile(losses(1)[0], 10), fold=fold, repeat=np.repeat(np.arange(10), N)))
    assert (copied.method, limits(copied)) == ("inflated", limits(once))
    assert "copied-repeats" in codes(copied)
    scores = [8, 10, 9, 13, 10]
    assert limits(fw.interval(fw.from_scores(scores * 10, repeats=10))) == limits(fw.interval(fw.from_scores(scores)))


def test_corrected_t_on_repeats_says_that_it_tends_to_be_too_short():
    repeated = fw.from_scores([8, 10, 9, 13, 10, 9, 11, 9, 12, 10], repeats=2)
    assert "too-short" in codes(fw.interval(repeated, method="corrected_t"))
    single = fw.interval(fw.from_scores([8, 10, 9, 13, 10]))
    assert (single.method, single.diagnostics) == ("corrected_t", ())


@pytest.mark.parametrize("method", ["auto", "wald", "naive_t"])
def test_no_errors_never_give_an_interval_of_zero_width(method):
    result = fw.interval(fw.from_losses(np.zeros(N), fold=FOLD[0], metric="error_rate"), method=method)
    assert limits(result) == close(wilson(0, N, N))


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1@0.5", "mcc@0.5"])
def test_perfect_predictions_leave_room_for_doubt(metric):
    y = np.arange(N) % 2
    result = fw.interval(fw.from_predictions(y, 0.1 + 0.8 * y, fold=FOLD[0], metric=metric))
    assert result.low < 0.97
    assert result.high == pytest.approx(1)


def test_a_constant_loss_is_refused():
    with refused("throughout"):
        fw.interval(fw.from_losses(np.full(N, 0.3), fold=FOLD[0]))


def test_a_bounded_metric_stays_in_range_but_its_difference_is_not_clipped():
    run = fw.from_scores({"a": [1, 1, 0.9, 1], "b": [1, 0.95, 1, 0.99]}, metric="accuracy")
    assert fw.interval(run, "a").high == 1
    assert fw.compare(run, "a", "b").low < 0
