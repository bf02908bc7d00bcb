"""The fits that a plan needs, running a batch of them, and putting their results in cell order."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise._engine.data import Dataset
from foldwise._engine.learner import Learner, Tested
from foldwise._plan import Plan, Role
from foldwise._run import Evidence

_SEED_LIMIT = 2**31 - 1000  # room for an offset per part of an estimator


@dataclass(frozen=True)
class Fit:
    """One training set, with every split that it serves."""

    splits: tuple[int, ...]
    seed: int


def fits_of(plan: Plan, random_state: int) -> list[Fit]:
    """In nested CV, inner fold l of fold k and inner fold k of fold l share one fit."""
    seeds = np.random.default_rng([random_state, 1]).integers(_SEED_LIMIT, size=plan.n_splits).tolist()
    served: dict[object, list[int]] = {}
    for split, draw in enumerate(plan.split_draw.tolist()):
        key: object = split
        if plan.role[draw] == Role.INNER:
            left_out = frozenset({int(plan.outer_fold[draw]), split - int(plan.split_start[draw])})
            if len(left_out) == 1:
                continue
            key = (int(plan.repeat[draw]), left_out)
        served.setdefault(key, []).append(split)
    return [Fit(tuple(splits), seeds[splits[0]]) for splits in served.values()]


@dataclass(frozen=True)
class Failure:
    message: str  # names the model and the fold
    cause: Exception


@dataclass(frozen=True)
class Batch:
    """What some fits of one model gave. A failure ends the batch."""

    tested: dict[int, Tested]  # by split
    warnings: list[tuple[type[Warning], str]]
    failure: Failure | None = None


def run_batch(learner: Learner, data: Dataset, plan: Plan, fits: Sequence[Fit]) -> Batch:
    tested, failure = {}, None
    with warnings.catch_warnings(record=True) as caught:
        for fit in fits:
            try:
                train = plan.train_rows(fit.splits[0])
                fitted = learner.fit(data, train, fit.seed)
                for split in fit.splits:
                    tested[split] = learner.test(fitted, data, train, plan.test_rows(split))
            except Exception as error:
                cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0].rstrip('.')}"
                where = plan.name_split(fit.splits[0])
                failure = Failure(f"Model {learner.name!r} failed in {where}: {cause}.", error)
                break
    return Batch(tested, list(dict.fromkeys((item.category, str(item.message)) for item in caught)), failure)


def assemble(plan: Plan, batches: Iterable[Batch]) -> Evidence:
    """The evidence of one model. It keeps the kinds of response that every fit gave."""
    tested = {split: result for batch in batches for split, result in batch.tested.items()}
    first = next(iter(tested.values()))
    responses = {}
    for kind, example in first.responses.items():
        if all(kind in result.responses for result in tested.values()):
            responses[kind] = np.empty((plan.n_cells, *example.shape[1:]), example.dtype)
            for split, result in tested.items():
                responses[kind][plan.split_cells[split]] = result.responses[kind]
    scores = {name: np.full(plan.n_splits, np.nan) for name in first.scores}
    for split, result in tested.items():
        for name, score in result.scores.items():
            scores[name][split] = score
    return Evidence(responses=responses, scores=scores)
