"""The model, training seed, metric and split that each line belongs to."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from foldwise._load.arrays.seeds import Seeds, training_name
from foldwise._load.limits import check_models
from foldwise._load.reader.builder.splits import Split, plain, split_of
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable, whole

Training: TypeAlias = tuple[str, str]  # a model, and its seed or ""


def labels_of(proposal: Proposal, role: str) -> list[str]:
    """One for each line; "" where no column has that role."""
    column = proposal.one(role)
    return proposal.table.labels(column) if column else [""] * proposal.table.height


def model_columns(proposal: Proposal) -> list[str]:
    return ["(model)"] if "(model)" in proposal.roles else proposal.having("model") + proposal.having("setting")


def model_names(proposal: Proposal, table: SourceTable | None = None) -> list[str]:
    """For each line, a name such as "ridge alpha=0.1". A setting may be missing."""
    table, columns = table or proposal.table, model_columns(proposal)
    check_models(table.name, table.frame.n_unique(columns) if columns else 1)
    labels = [table.labels(column) for column in columns if proposal.roles[column].name == "model"]
    settings = [[text and f"{name}={text}" for text in table.texts(name)] for name in columns[len(labels) :]]
    return [
        " ".join([*(part[row] for part in labels), ", ".join(part[row] for part in settings if part[row])]).strip()
        or "model"
        for row in range(table.height)
    ]


def seeds_of(proposal: Proposal, table: SourceTable | None = None) -> list[str]:
    """A model that draws no random numbers may lack one."""
    table, column = table or proposal.table, proposal.one("seed")
    return ["" if seed is None else str(seed) for seed in whole(table[column])] if column else [""] * table.height


def series_of(proposal: Proposal) -> list[tuple[str, str, str]]:
    """Each line's model, seed and metric."""
    return list(zip(model_names(proposal), seeds_of(proposal), labels_of(proposal, "metric"), strict=True))


def splits_of(proposal: Proposal) -> list[Split]:
    """Without a column of folds, the lines of a model are counted. A lone repeat is then a split."""
    repeats = labels_of(proposal, "repeat")
    if proposal.one("fold"):
        return [split_of(fold, it or None) for fold, it in zip(labels_of(proposal, "fold"), repeats, strict=True)]
    seen, splits = Counter[object](), []
    for line in zip(series_of(proposal), repeats, strict=True):
        seen[line] += 1
        splits.append((plain(line[1]), str(seen[line])))
    return [("", repeat) for repeat, _ in splits] if any(repeats) and max(seen.values()) == 1 else splits


def name_of(training: Training) -> str:
    return training_name(*training) if training[1] else training[0]


def as_seeds(trainings: Iterable[Training]) -> Seeds:
    every = list(trainings)
    counts = Counter(model for model, _ in every)
    return {name_of(training): training for training in every if training[1] or counts[training[0]] > 1}
