"""Several trainings of one model. Each is read like a model of its own, and they are gathered afterwards."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import by_model
from foldwise._core.run import Evidence, Run

Seeds: TypeAlias = Mapping[str, tuple[str, str]]  # by the name of a training: its model and its seed


def training_name(model: str, seed: Any) -> str:
    return f"{model}, seed {seed}"


def by_training(values: Any, name: str) -> tuple[Any, Seeds]:
    """`{model: {seed: values}}` as one flat dict, and what `gather_seeds` needs to undo that."""
    if not isinstance(values, Mapping):
        return values, {}
    flat, seeds, count = {}, {}, 0
    for model, entry in by_model(values, name).items():
        if not isinstance(entry, Mapping):
            flat[model], count = entry, count + 1
            continue
        _require_same_rows(model, entry, name)
        for seed, training in entry.items():
            flat[training_name(model, seed)], count = training, count + 1
            seeds[training_name(model, seed)] = (model, str(seed))
    if len(flat) < count:
        raise FoldwiseError(f"{name} names a seed of one model twice. Give each seed a label of its own.")
    return flat, seeds


def _require_same_rows(model: str, trainings: Mapping[Any, Any], name: str) -> None:
    if not trainings:
        raise FoldwiseError(f"The {name} of {model!r} hold no seed. Give {{seed: values}}, or the values themselves.")
    (first_seed, first), *others = trainings.items()
    for seed, training in others:
        if (difference := _other_rows(first, training)) is not None:
            raise FoldwiseError(
                f"The {name} of {model!r} are for different rows under seeds {first_seed} and {seed}: {difference}. "
                "Score every seed on the same rows, in the same order."
            )


def _other_rows(a: Any, b: Any) -> str | None:
    if not all(hasattr(values, "__len__") and getattr(values, "ndim", 1) for values in (a, b)):
        return None
    if len(a) != len(b):
        return f"{len(a):,} values and {len(b):,}"
    indexed = all(hasattr(values, "iloc") for values in (a, b))
    return "their indexes differ" if indexed and not np.array_equal(a.index, b.index) else None


def gather_seeds(run: Run, seeds: Seeds) -> Run:
    """The run with each of its models that `seeds` names turned into a training of that entry's model."""
    if not seeds:
        return run
    gathered: dict[str, Any] = {}
    for name, entry in run.evidence.items():
        if name in seeds:
            model, seed = seeds[name]
            gathered.setdefault(model, {})[seed] = entry
        else:
            gathered[name] = entry
    evidence = {model: Evidence(seeds=entry) if isinstance(entry, dict) else entry for model, entry in gathered.items()}
    return replace(run, evidence=evidence)
