"""Which column of a home-made table of predictions holds the truth. Its values outrank a name such as "label"."""

import re

import numpy as np

from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.types import Array
from foldwise._load.reader.layouts.prediction_columns import is_share, says_prediction
from foldwise._load.reader.layouts.score_columns import correlation, sampled
from foldwise._load.reader.names import SURE_TRUTH, holds_fractions, named_for
from foldwise._load.reader.proposal import AmbiguityError, Proposal
from foldwise._load.reader.table import SourceTable

_MOST_CLASSES, _FEWEST_ROWS = 20, 20
_LIKELIEST = ("y", "target", "obs", "outcome", "gt")


def _codes(table: SourceTable, column: str) -> Array:
    return np.asarray(sampled(table, column, ranks=True) - 1, int)


def _cut_from(table: SourceTable, column: str, scores: list[str]) -> tuple[str, bool] | None:
    """The score that fixes `column` by a threshold or by being the largest, and whether classes come close there."""
    if table.height < _FEWEST_ROWS or table[column].has_nulls() or holds_fractions(table, column):
        return None
    codes = _codes(table, column)
    if codes.max() == 1:
        for name in scores:
            low, high = sorted((sampled(table, name)[codes == code] for code in (0, 1)), key=np.mean)
            if low.max() <= high.min() and min(len(low), len(high)) > 3:
                return name, bool(high.min() - low.max() < 0.1 * (high.max() - low.min()))
    shares = [name for name in scores if is_share(table, name)]
    if 1 < codes.max() == len(shares) - 1:
        largest = np.argmax([sampled(table, name) for name in shares], axis=0)
        if len(set(zip(largest, codes, strict=True))) == len(set(largest)) == len(shares):
            return shares[0], False
    return None


def _instead_of(proposal: Proposal, label: str, scores: list[str]) -> str | None:
    """The truth, if `label` is only a score cut at a threshold."""
    table = proposal.table
    if (cut := _cut_from(table, label, scores)) is None:
        return None
    keys = {name for role in ("fold", "repeat", "seed", "model", "row") for name in named_for(table, role)}
    usable = [it for it in proposal.free if it not in (label, *keys, *scores) and not says_prediction(it)]
    usable = [it for it in usable if not (table[it].dtype.is_nested() or table[it].has_nulls())]
    alike = [
        it for it in usable if table[it].n_unique() == table[label].n_unique() and not _cut_from(table, it, scores)
    ]
    score, chance = sampled(table, cut[0]), 3 / np.sqrt(len(sampled(table, cut[0])))
    related = [it for it in alike if abs(correlation(_codes(table, it).astype(float), score)) > chance]
    found = [it for it in alike if it in named_for(table, "target")] or related or alike
    problem = f"{label!r} follows exactly from {cut[0]!r}, as a predicted class does."
    if (
        len(found) == 1
        and found[0] in related
        and cut[1]
        and set(table.distinct(found[0])) == set(table.distinct(label))
    ):
        message = f"{problem} So the truth is taken to be {found[0]!r}. Confirm it with target=."
        proposal.doubt("assumed-columns", message)
        return found[0]
    if found and (cut[1] or related or table[label].n_unique() > 2):
        readings = {f"the truth is {name!r}": {"target": name} for name in (*found[:4], label)}
        raise AmbiguityError(f"{table.name}: {problem}", readings)
    if cut[1]:
        raise AmbiguityError(
            f"{table.name}: {problem} Add a column of true values.", {"the model is never wrong": {"target": label}}
        )
    return None


def take_truth(proposal: Proposal) -> str:
    if truth := proposal.one("target"):
        return truth
    table = proposal.table
    named = [name for name in named_for(table, "target") if name in proposal.free]
    if not named:
        raise FoldwiseError(f"{table.name}: name the column of true values with target=: {listing(table.columns)}.")
    sure = [name for name in named if re.fullmatch(SURE_TRUTH, table.keys[name])]
    scores = [name for name in (*proposal.free, *proposal.chosen) if holds_fractions(table, name)]
    if len(named := sure or named) > 1:  # beside classes, fractions are probabilities
        classes = [name for name in named if name not in scores and table[name].n_unique() <= _MOST_CLASSES]
        named = classes if classes and all(is_share(table, it) for it in named if it in scores) else named
        named = [name for name in named if not _cut_from(table, name, scores)] or named
        named.sort(key=lambda name: ((*_LIKELIEST, table.keys[name]).index(table.keys[name]), table.keys[name]))
    others = [name for name in named[1:] if table.is_numeric(name) == table.is_numeric(named[0])]
    if others := [name for name in others if not table[name].equals(table[named[0]])]:
        message = f"The truth is taken to be {named[0]!r}, not {listing(map(repr, others))}. Confirm it with target=."
        proposal.doubt("assumed-columns", message, *({"target": name} for name in others))
    if other := None if sure else _instead_of(proposal, named[0], scores):
        proposal.give(other, "target", "values")
        proposal.ignore(named[:1], "values")
    else:
        proposal.give(named[0], "target", "name")
    return other or named[0]
