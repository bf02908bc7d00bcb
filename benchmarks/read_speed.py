"""From a file of out-of-fold losses to an interval per model, beside pandas reading the same file and no more.

Each figure comes from a fresh process, imports included, on all cores. Memory is that process's peak.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import print_table

MODELS, REPEATS, FOLDS = 10, 10, 5
WRITE = f"""
import sys, numpy as np, polars as pl
rows, rng = int(sys.argv[2]) // {MODELS * REPEATS}, np.random.default_rng(0)
shared = dict(
    repeat=np.repeat(np.arange({REPEATS}), rows),
    fold=np.concatenate([rng.permutation(rows) % {FOLDS} for _ in range({REPEATS})]),
    row=np.tile(np.arange(rows), {REPEATS}),
)
errors = np.tile(rng.normal(size=rows), {REPEATS})
table = pl.concat(
    pl.DataFrame(shared).select(pl.lit(f"model_{{m}}").alias("model"), pl.all())
    .with_columns(loss=(errors + rng.normal(0, 0.3, len(errors))) ** 2)
    for m in range({MODELS})
)
table.write_csv(sys.argv[1] + ".csv")
table.write_parquet(sys.argv[1] + ".parquet")
"""
FOLDWISE = "import sys, foldwise as fw; assert all(row.interval for row in fw.summarize(fw.read(sys.argv[1])).rows)"
PANDAS = "import sys, pandas; (pandas.read_csv if sys.argv[1].endswith('csv') else pandas.read_parquet)(sys.argv[1])"


def measure(program, *arguments):
    """Seconds on the clock, CPU seconds, and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("A measured program failed.")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, round(peak)


def main(sizes):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        stem = Path(folder, "losses")
        for size in sizes:
            measure(WRITE, stem, size)
            for suffix in ("parquet", "csv"):
                path = f"{stem}.{suffix}"
                rows.append([f"{size:,}", suffix, *measure(FOLDWISE, path), *measure(PANDAS, path)])
    header = ["rows", "format", "to intervals, s", "CPU s", "MB", "pandas reading alone, s", "CPU s", "MB"]
    print_table(header, rows)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000_000, 10_000_000])
