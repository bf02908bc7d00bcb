"""Where a command's run comes from: files, or scores typed on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

import foldwise as fw
from foldwise._errors import FoldwiseError
from foldwise._run import Run


def numbers(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError as error:
        raise FoldwiseError(f"{option} takes numbers between commas, such as 8,10,9; {error}.") from error


@Parameter(name="*", group="Source")
@dataclass(frozen=True, kw_only=True)
class Source:
    scores: Annotated[
        list[str] | None,
        Parameter(
            help="Fold scores in place of a file: 8,10,9 or NAME=8,10,9. Repeat it for more models.",
            allow_leading_hyphen=True,
        ),
    ] = None
    folds: Annotated[int | None, Parameter(help="Folds per repeat.")] = None
    repeats: Annotated[int | None, Parameter(help="Repeats of the CV; scores lie repeat by repeat.")] = None
    test_sizes: Annotated[str | None, Parameter(help="The rows of each fold, such as 41,41,40.")] = None
    test_fraction: Annotated[float | None, Parameter(help="The splits are random subsamples of this share.")] = None
    higher_is_better: Annotated[
        bool | None,
        Parameter(help="The direction of a metric that foldwise does not know.", negative="--lower-is-better"),
    ] = None

    def split(self, words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
        """The files, and the names of models that follow them."""
        count = 0 if self.scores else 1
        return words[:count], words[count:]

    def run(self, files: Sequence[str], metric: str | None) -> Run:
        if bool(files) == bool(self.scores):
            raise FoldwiseError("Give either a file or --scores, as in --scores 8,10,9,13,10.")
        return self._typed(metric) if self.scores else fw.read(files[0])

    def _typed(self, metric: str | None) -> Run:
        entries = [entry.rpartition("=") for entry in self.scores or ()]
        scores = {name or "model": numbers(values, "--scores") for name, _, values in entries}
        if len(scores) < len(entries):
            raise FoldwiseError("Several --scores need a name each, as in --scores a=8,10,9 --scores b=7,9,9.")
        return fw.from_scores(
            scores,
            metric=metric or "loss",
            folds=self.folds,
            repeats=1 if self.repeats is None else self.repeats,
            test_sizes=self.test_sizes and numbers(self.test_sizes, "--test-sizes"),
            test_fraction=self.test_fraction,
            higher_is_better=self.higher_is_better,
        )


AS_FOUND = Source()
