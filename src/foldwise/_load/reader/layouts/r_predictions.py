"""What the tables of predictions from R's tools share."""

from collections.abc import Mapping

from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.builder.splits import scheme_of
from foldwise._load.reader.proposal import Proposal


def give_predictions(proposal: Proposal, guess: str | None, probabilities: Mapping[str, str]) -> None:
    """A prediction, and a column of probabilities by class. The first class is the event."""
    table, truth, fold = proposal.table, proposal.one("target"), proposal.one("fold")
    if truth is None or not (guess or probabilities):
        raise FoldwiseError(f"{table.name} has no column of predictions. Save the whole table.")
    for label, column in probabilities.items():
        proposal.give(column, "probability", "layout", label=label)
    proposal.give(guess, "predicted_class" if probabilities else "prediction", "layout")
    levels = proposal.classes = list(probabilities) or (
        [] if table.is_numeric(truth) else sorted(table.distinct(truth))
    )
    proposal.positive = levels[0] if len(levels) == 2 else None
    proposal.scheme = scheme_of(table.distinct(fold)) if fold else "folds"


def see_partition(proposal: Proposal) -> None:
    """Resamples that test each row once are folds, whatever their labels."""
    if proposal.scheme == "resamples" and proposal.one("row") and not proposal.options.test_fraction:
        keys = proposal.having("model", "setting", "repeat", "row")
        proposal.scheme = "folds" if proposal.table.frame.n_unique(keys) == proposal.table.height else "resamples"
