"""From a file of 10,000 series by 100 dates by 5 models to all comparisons, as a command."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

SERIES, DATES, HORIZON, MODELS = 10_000, 100, 10, 5


def write_forecasts(path):
    rng, start = np.random.default_rng(0), np.datetime64("2024-01-01")
    step, y = np.tile(np.arange(DATES), SERIES), rng.normal(size=SERIES * DATES)
    keys = {
        "unique_id": np.repeat([f"shop_{n}" for n in range(SERIES)], DATES),
        "ds": start + 1 + step,
        "cutoff": start + step // HORIZON * HORIZON,
    }
    forecasts = {f"m{n}": y + rng.normal(0, 1 + n / 100, len(y)) for n in range(MODELS)}
    pl.DataFrame(keys | {"y": y} | forecasts).write_csv(path, float_precision=5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_forecasts(path := Path(folder, "forecasts.csv"))
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "foldwise", "compare", path], check=True, stdout=subprocess.DEVNULL)
        seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{seconds:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 2**20:.2f} GB at most")
