"""Small seeded versions of the coverage benchmarks, judged with binomial error."""

import metric_coverage
import pytest
import table_coverage
from scipy import stats


def is_consistent_with(coverage, samples, promised=0.95):
    return stats.binom.cdf(round(coverage * samples), samples, promised) > 0.005


@pytest.mark.parametrize("case", ["diabetes, ridge", "breast cancer, logistic"])
def test_the_default_covers_the_refit_on_a_real_table(case):
    for metric, coverage, width in table_coverage.measure(case, 80):
        assert is_consistent_with(coverage, 80), metric
        assert width < 1.9, metric


@pytest.mark.parametrize("scenario", ["balanced classes", "three classes", "weighted regression"])
def test_the_default_covers_other_metrics_and_their_differences(scenario, monkeypatch):
    monkeypatch.setattr(metric_coverage, "POPULATION", 4000)
    for metric, (alone, paired) in metric_coverage.measure(scenario, 100, 80).items():
        assert is_consistent_with(alone, 80), metric
        assert is_consistent_with(paired, 80), metric
