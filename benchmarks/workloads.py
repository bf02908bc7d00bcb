"""What the benchmarks share: their data, a clock, a memory gauge and a table."""

import cProfile
import pstats
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

CORRELATION = 0.5
SIGNALS = 10


def _features_and_signal(rows, columns, rng):
    X = rng.standard_normal((columns, rows))
    for column in range(1, columns):
        X[column] = CORRELATION * X[column - 1] + np.sqrt(1 - CORRELATION**2) * X[column]
    active = rng.choice(columns, min(SIGNALS, columns), replace=False)
    return np.ascontiguousarray(X.T), rng.choice([-1.0, 1.0], len(active)) @ X[active]


def regression(rows, columns, seed=0):
    """AR(1) Gaussian features, ten coefficients of +-1, and as much noise as signal."""
    rng = np.random.default_rng(seed)
    X, signal = _features_and_signal(rows, columns, rng)
    return X, signal + signal.std() * rng.standard_normal(rows)


def classification(rows, columns, seed=0):
    """The same features, and labels 0 and 1 whose logit has a standard deviation of 2."""
    rng = np.random.default_rng(seed)
    X, signal = _features_and_signal(rows, columns, rng)
    return X, (rng.random(rows) < expit(2 * signal / signal.std())).astype(int)


def best_of(times, call, clock=time.perf_counter):
    """The shortest time of `call` in seconds, on one thread, and what it last returned."""
    seconds = []
    with threadpool_limits(1):
        for _ in range(times):
            started = clock()
            result = call()
            seconds.append(clock() - started)
    return min(seconds), result


def profile(call, times=3, most=8):
    """The functions that take most of the CPU time of `call`, each with its share, not counting those that it calls."""
    profiler = cProfile.Profile(time.process_time)
    for _ in range(times):
        profiler.runcall(call)
    own = sorted(((entry[2], Path(file).stem, name) for (file, _, name), entry in pstats.Stats(profiler).stats.items()))
    total = sum(seconds for seconds, *_ in own)
    return ", ".join(f"{file}.{name} {seconds / total:.0%}" for seconds, file, name in own[: -most - 1 : -1])


def peak_memory(call):
    """The most bytes that Python and numpy hold during `call`, above those held before it."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_table(header, rows):
    """A Markdown table. Floats get three significant digits."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |")
    print()
