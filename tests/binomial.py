"""Judging a simulated coverage by its binomial error."""

from scipy import stats

SAMPLES = 400  # about the fewest that tell 95% from 90%


def assert_covers(share, samples, promised=0.95, label=""):
    """Fails a share that the promised coverage would give once in a hundred times, or less often.

    It also fails a simulation so small that a fall of five points would pass more than once in ten times.
    """
    least = stats.binom.ppf(0.01, samples, promised)
    assert stats.binom.sf(least - 1, samples, promised - 0.05) <= 0.1, f"{samples} samples are too few to judge"
    assert round(share * samples) >= least, f"{label} covered {share:.1%}, under {least / samples:.1%}"
