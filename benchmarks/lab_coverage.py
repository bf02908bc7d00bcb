"""The table of docs/coverage.md: the lab's standard scenarios, with a column for each method."""

import argparse
from statistics import fmean, geometric_mean

from workloads import print_table

import foldwise as fw

SEED = 2026
QUICK = ["auto", "inflated", "corrected_t", "naive_t", "wald"]
COSTLY = ["nested", "conservative_z"]  # these get a fifth of the replicates


def percent(share):
    return f"{100 * share:.1f}"


def totals(rows):
    return {
        "fits": rows[0].fits,
        "93% or more, of 48": sum(row.refit >= 0.93 - 1e-9 for row in rows),
        "worst": percent(min(row.refit for row in rows)),
        "width": f"{geometric_mean(row.width for row in rows if row.width):.3f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--n-jobs", type=int, default=-1)
    options = parser.parse_args()

    def columns(methods, replicates, **more):
        settings = {"replicates": replicates, "random_state": SEED, "n_jobs": options.n_jobs}
        rows = fw.simulate("standard", methods=methods, **settings, **more).rows
        return {method: [row for row in rows if row.method == method] for method in methods}

    found = columns(QUICK, options.replicates)
    print(f"auto: {totals(found['auto'])}, plain mean of widths {fmean(row.width for row in found['auto']):.3f}\n")
    found |= columns(["repeated_t"], options.replicates // 2, scores_only=True)
    found |= columns(COSTLY, options.replicates // 5)
    summaries = list(map(totals, found.values()))
    lines = [[f"**{name}**", *(f"**{each[name]}**" for each in summaries)] for name in summaries[0]]
    others = [{row.scenario: percent(row.refit) for row in rows} for rows in list(found.values())[1:]]
    for default in found["auto"]:
        own = f"{percent(default.refit)} ({default.width:.2f})"
        lines.append([default.scenario, own, *(column.get(default.scenario, "-") for column in others)])
    print_table(["scenario", *(f"`{method}`" for method in found)], lines)


if __name__ == "__main__":
    main()
