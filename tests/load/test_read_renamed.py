"""What a model is called, and where its column stands, never changes a number in silence."""

import numpy as np
import pandas as pd
import pytest
from reading import grid, read_text

import foldwise as fw

WORDS = (
    *("loss", "time", "train", "std", "label", "error", "mean", "score", "target", "y", "fold", "seed", "n", "size"),
    *("weight", "weights", "group", "id", "test", "val", "auc", "sd", "se", "rank", "model", "metric", "value", "pred"),
    *("diff", "lower", "count", "epoch", "alpha", "name", "data", "run", "class", "split", "prob", "residual"),
)
MODELS = ("ridge", "forest", "net")


def fold_scores(rng):
    table = grid(model=MODELS, fold=range(1, 6))
    luck = np.tile(rng.normal(0, 0.02, 5), 3) + np.repeat(rng.uniform(0.65, 0.9, 3), 5)
    return table.assign(accuracy=(luck + rng.normal(0, 0.01, 15)).round(4))


def wide(rng):
    return fold_scores(rng).pivot(index="fold", columns="model", values="accuracy").reset_index(), "accuracy"


def long(rng):
    return fold_scores(rng), "accuracy"


def by_fold(rng):
    return fold_scores(rng).pivot(index="model", columns="fold", values="accuracy").add_prefix(
        "fold_"
    ).reset_index(), "accuracy"


def probabilities(rng):
    y = rng.integers(2, size=90)
    columns = {model: (0.3 * y + rng.uniform(0, 0.7, 90)).round(4) for model in MODELS}
    return pd.DataFrame({"row_id": range(90), "fold": np.arange(90) % 3, "y_true": y} | columns), "brier"


def measurements(rng):
    y = rng.normal(50, 10, 90).round(2)
    columns = {model: (y + rng.normal(0, 4, 90)).round(2) for model in MODELS}
    return pd.DataFrame({"row_id": range(90), "fold": np.arange(90) % 3, "y": y} | columns), "mse"


def disguised(table, rng):
    """The table with other names, another order and one more column; and the new names."""
    words = rng.choice([word for word in WORDS if word not in table.columns], 3, replace=False)
    patterns = rng.choice(["{word}", "{model}_{word}", "{word}_{model}", "{model}"], 3)
    names = {it: pattern.format(model=it, word=word) for it, word, pattern in zip(MODELS, words, patterns, strict=True)}
    extras = {
        "host": "node7",
        "gpu_hours": rng.uniform(20, 400, len(table)).round(1),
        "commit": rng.bytes(4).hex() + "z",
    }
    extra = rng.choice(list(extras))
    table = table.replace({"model": names}).rename(columns=names).assign(**{extra: extras[extra]})
    return table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])], names, extra


def means(run, metric):
    return {row.model: round(row.mean, 9) for row in fw.summarize(run, metric=metric).rows}


def silent_difference(write, seed):
    rng = np.random.default_rng(seed)
    table, metric = write(rng)
    expected = means(read_text(table, metric=metric), metric)
    other, names, extra = disguised(table, rng)
    try:
        run = read_text(other, metric=metric)
    except fw.FoldwiseError:
        return None
    found, said = means(run, metric), " ".join(doubt.message for doubt in run.diagnostics)
    if any(role == "sample_weight" and column in said for column, role in run.schema.columns.items()):
        return None  # the diagnostic names the column that changed every number
    wrong = [new for old, new in names.items() if expected[old] not in found.values() and new not in said]
    wrong += [extra] * (extra in found and extra not in said)
    return (list(other.columns), names, found, said) if wrong else None


@pytest.mark.parametrize("write", [wide, long, by_fold, probabilities, measurements])
def test_a_disguise_is_seen_through_or_named(write):
    assert [found for seed in range(40) if (found := silent_difference(write, seed))] == []
