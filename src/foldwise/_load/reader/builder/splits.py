"""From the labels of folds and repeats in a file to a Plan."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import encode_in_natural_order
from foldwise._core.plan import Plan
from foldwise._load.arrays.fixed_models import plan_of_test_set
from foldwise._load.arrays.scores import plan_of_scores
from foldwise._load.reader.proposal import Guess, Proposal

Split: TypeAlias = tuple[str, str]  # the repeat, or "" where the file has none, and the fold

_FOLD = re.compile(r"(?<![a-z])(?:fold|split|cv|f|k)[\W_]*(\d+)", re.IGNORECASE)
_REPEAT = re.compile(r"(?<![a-z])(?:repeat|repetition|rep|run|seed|r)[\W_]*(\d+)", re.IGNORECASE)
_SCHEME_OF_LABEL = {"resamples": ("resample",), "bootstrap": ("boot",), "forward": ("slice", "training", "window")}
# Up to these counts, splits are taken for one K-fold run without a doubt: scikit-learn's default, and the usual most.
_USUAL_SPLITS = {"splits": 5, "folds": 10}


def plain(label: str) -> str:
    """The number in a label such as "Fold03", or else the label."""
    found = re.fullmatch(r"[^\W\d]*[\W_]*?0*(\d+)", label)
    return found[1] if found and not label.startswith("-") else label


def names_a_fold(label: str) -> bool:
    is_plain = re.match(r"(?i)(fold|split|cv|run|iteration|trial|window)[\W_]*\d|\d+\w{0,2} fold$", label)
    return bool(is_plain or (_REPEAT.match(label) and _FOLD.search(label)))


@lru_cache(maxsize=2**12)
def split_of(fold: str, repeat: str | None = None) -> Split:
    """A fold's label may hold its repeat too, as "Fold03.Rep2" does."""
    both = _REPEAT.search(fold), _FOLD.search(fold)
    if repeat is None and both[0] and both[1]:
        return plain(both[0][1]), plain(both[1][1])
    return plain(repeat or ""), plain(fold)


def scheme_of(labels: Sequence[str]) -> str:
    first = labels[0].lower()
    return next((scheme for scheme, start in _SCHEME_OF_LABEL.items() if first.startswith(start)), "folds")


def name_split(split: Split, noun: str = "fold") -> str:
    return f"{noun} {split[1]}" + (f" of repeat {split[0]}" if split[0] else "")


def _in_order(labels: set[str]) -> list[str]:
    return list(labels) if len(labels) == 1 else encode_in_natural_order(sorted(labels), "fold")[0].tolist()


def all_splits(seen: set[Split], source: str, fill_gaps: bool) -> list[Split]:
    """Repeat by repeat, with the folds that the others imply but no model has."""
    repeats, folds = _in_order({repeat for repeat, _ in seen}), _in_order({fold for _, fold in seen})
    if len(repeats) > 1 and len(folds) == len(seen):  # the fold numbers run on across repeats
        counts = Counter(repeat for repeat, _ in seen)
        if len(set(counts.values())) > 1:
            raise FoldwiseError(
                f"{source}: repeat {min(counts, key=counts.__getitem__)} has fewer folds than repeat "
                f"{max(counts, key=counts.__getitem__)}. Add the missing rows, or remove that repeat."
            )
        repeat_at, fold_at = ({label: at for at, label in enumerate(labels)} for labels in (repeats, folds))
        return sorted(seen, key=lambda split: (repeat_at[split[0]], fold_at[split[1]]))
    if fill_gaps and folds[0] in ("0", "1") and all(fold.isdecimal() and len(fold) < 9 for fold in folds):
        numbers = range(int(folds[0]), int(folds[-1]) + 1)
        folds = list(map(str, numbers)) if len(numbers) <= 1.5 * len(folds) else folds
    if len(repeats) * len(folds) > 2 * len(seen):
        raise FoldwiseError(f"{source}: the repeats have different folds. Name the columns with fold= and repeat=.")
    return [(repeat, fold) for repeat in repeats for fold in folds]


def scheme_note(scheme: str) -> tuple[Diagnostic, ...]:
    """For a scheme that the file shows and the user has not confirmed."""
    if scheme == "forward":
        message = (
            "The splits are read as time windows in the order of their labels, so no K-fold correction applies. "
            "If they are folds, pass scheme='kfold'."
        )
        return (Diagnostic("time-windows", message),)
    if scheme in ("resamples", "bootstrap"):
        message = (
            "The splits are bootstrap samples or random subsamples, not K-fold CV, so no K-fold correction applies. "
            "Pass scheme='bootstrap', or test_fraction= for subsamples, or scheme='kfold' if they are folds."
        )
        return (Diagnostic("not-kfold", message),)
    return ()


def _kfold(splits: list[Split], proposal: Proposal, sizes: Any) -> tuple[Plan, tuple[Diagnostic, ...]]:
    options = proposal.options
    count, labelled = len(splits), len({repeat for repeat, _ in splits})
    if labelled > 1:
        if options.repeats not in (None, labelled) or options.folds not in (None, count // labelled):
            raise FoldwiseError(
                f"The file's own labels give {count // labelled} folds x {labelled} repeats, which folds= and "
                "repeats= contradict. Leave them out, or name other columns with fold= and repeat=."
            )
        return plan_of_scores(count, None, labelled, sizes), ()
    folds = options.folds or (proposal.folds if options.repeats is None else None)
    plan = plan_of_scores(count, folds, options.repeats or max(count // (folds or count), 1), sizes)
    if folds or options.repeats or options.scheme or count <= _USUAL_SPLITS.get(proposal.scheme, count):
        return plan, ()
    message = (
        f"The {count} splits are taken to be one run of {count}-fold CV; the file does not say. If so, pass "
        f"folds={count}. For repeated CV pass repeats=, and for random subsamples test_fraction=."
    )
    rivals = [{"folds": folds} for folds in (3, 5, 10) if count % folds == 0 and folds < count]
    return plan, (Guess("assumed-folds", message, rivals),)


def plan_of_splits(splits: list[Split], proposal: Proposal, sizes: Any = None) -> tuple[Plan, tuple[Diagnostic, ...]]:
    """The user's word goes before the file's."""
    count, options = len(splits), proposal.options
    sizes = sizes if options.test_sizes is None else options.test_sizes
    says_kfold = (options.folds or options.repeats) and proposal.scheme not in ("forward", "repeat-means")
    scheme = options.scheme or ("kfold" if says_kfold else proposal.scheme)
    fraction = options.test_fraction or (proposal.test_fraction if scheme == "subsampling" else None)
    notes: tuple[Diagnostic, ...] = ()
    if scheme == "test-set":
        options.refuse(("folds", "repeats", "test_sizes"), "a test set", "no folds")
        return plan_of_test_set(), ()
    if fraction is not None:
        plan = plan_of_scores(count, options.folds, options.repeats or 1, sizes, fraction)
    elif scheme == "subsampling":
        raise FoldwiseError("Random subsamples need the share of rows that each one tests. Pass test_fraction=.")
    elif scheme in ("forward", "bootstrap", "resamples", "repeat-means"):
        if scheme == "forward" and len({repeat for repeat, _ in splits}) > 1:
            raise FoldwiseError("Repeats of the same time windows are not more windows. Choose one with where=.")
        plan = plan_of_scores(count, 1, count, sizes)
        if scheme != "repeat-means":
            kind: Any = "forward" if scheme == "forward" else "resamples"
            plan = Plan.of(kind, np.ones(count), stated_test_sizes=plan.stated_test_sizes)
        notes = () if options.scheme else scheme_note(scheme)
    else:
        plan, notes = _kfold(splits, proposal, np.ones(count) if scheme == "leave-one-out" else sizes)
    noun = plan.traits.split_noun
    return replace(plan, split_names=tuple(name_split(split, noun) for split in splits)), notes
