"""What a recogniser proposes: a role for each column, with its basis. The builder makes the run from this alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.schema import Basis
from foldwise._load.reader.options import ONE_COLUMN, Options
from foldwise._load.reader.table import SourceTable

Choice = Mapping[str, Any]  # options of `read`


@dataclass(frozen=True)
class Guess(Diagnostic):
    """A doubt about the reading, with the options of each other reading that fits."""

    rivals: Sequence[Choice] = field(default=(), compare=False)


def written(choice: Choice) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in choice.items())


class AmbiguityError(FoldwiseError):
    """Several readings fit. Each comes with the options that pick it."""

    def __init__(self, problem: str, readings: Mapping[str, Choice] | None = None) -> None:
        self.readings = readings or {}
        ways = (f"If {reading}, pass {written(choice)}." for reading, choice in self.readings.items())
        super().__init__(" ".join([problem, *ways]))


@dataclass(frozen=True)
class Role:
    """docs/files.md lists the names. Where a column of values leaves a field None, a column of that role gives it."""

    name: str
    basis: Basis
    model: str | None = None
    metric: str | None = None
    fold: str | None = None
    seed: str | None = None
    label: str | None = None  # the class that a probability is about


@dataclass(eq=False)
class Proposal:
    """A draft that recognisers fill in. The user's options are in it from the start, and nothing overrides them."""

    table: SourceTable  # the lines to read
    options: Options
    layout: str = ""
    roles: dict[str, Role] = field(default_factory=dict)
    lines: str = ""  # what they are, if the roles do not show it, such as "boosting rounds"
    scheme: str = "folds"  # one of SCHEMES, or the vaguer "folds", "splits" or "resamples"
    folds: int | None = None  # per repeat
    test_fraction: float | None = None
    ddof: int | None = None
    maximizes: bool = False  # the tool turns every loss into a score to maximize, as scikit-learn does
    zero_on_failure: bool = False  # the tool may write 0 for a fit that failed
    meanings: dict[str, str | None] = field(default_factory=dict)  # a metric's true name; None: unlike its namesake
    main_metric: str | None = None
    directions: dict[str, bool] = field(default_factory=dict)  # whether higher is better, where only the tool says
    classes: Sequence[str] = ()  # in order, where columns are per class
    positive: str | None = None
    simplicity: Sequence[str] = ()  # the models, simplest first, where that is known
    where: dict[str, Any] = field(default_factory=dict)  # the lines that were picked without being asked

    def __post_init__(self) -> None:
        table, options = self.table, self.options
        self.source_columns = table.columns
        self.stated = {role: table.column(getattr(options, role)) for role in options.given(*ONE_COLUMN)}
        self.chosen = [table.column(name) for name in (*options.values, *options.predictions)]
        for role, column in self.stated.items():
            self.roles.setdefault(column, Role(role, "option"))
        self.give_models([table.column(name) for name in options.model], "option")

    @property
    def free(self) -> list[str]:
        taken = {*self.roles, *self.chosen}
        return [column for column in self.table.columns if column not in taken]

    def having(self, *roles: str) -> list[str]:
        return [column for column, role in self.roles.items() if role.name in roles]

    def one(self, role: str) -> str | None:
        return self.stated.get(role) or next(iter(self.having(role)), None)

    def give(self, column: str | None, role: str, basis: Basis, **about: Any) -> None:
        """Nothing happens if the column has a role, or if only one column can have this role and one does."""
        if column is not None and column not in self.roles and not (role in ONE_COLUMN and self.one(role)):
            self.roles[column] = Role(role, "option" if column in self.chosen else basis, **about)

    def ignore(self, columns: Iterable[str | None], basis: Basis) -> None:
        for column in columns:
            self.give(column, "ignored", basis)

    def give_models(self, columns: Sequence[str], basis: Basis) -> None:
        """Text names a model by itself. A number, or any later column, is a setting, such as "alpha=0.1"."""
        for column in columns:
            is_label = not (self.having("model") or self.table.is_numeric(column))
            self.roles[column] = Role("model" if is_label else "setting", basis)

    def derive(self, role: str, values: Any) -> None:
        """A column that is worked out from others. Derived model names stand in for all model and setting columns."""
        self.table = replace(self.table, frame=self.table.frame.with_columns(pl.Series(f"({role})", values)))
        self.roles[f"({role})"] = Role(role, "layout")

    def turn(self, table: SourceTable, header: str, others: str) -> None:
        """Read `table`, the source transposed. Its column `header` held the names, and the rest have role `others`."""
        self.table = replace(table, notes=self.table.notes)
        for column in self.source_columns:
            self.roles[column] = Role("header" if column == header else others, "layout")

    def remark(self, sentence: str) -> None:
        self.table = self.table.remarking(sentence)

    def doubt(self, code: str, message: str, *rivals: Choice) -> None:
        self.table = self.table.noting(Guess(code, message, rivals))
