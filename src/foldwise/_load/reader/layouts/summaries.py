"""Tables with a mean and an SD per model: "0.72 ± 0.07" in a cell, or in two columns."""

import re

import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.layouts.candidates import labels_and_settings, model_names, varying
from foldwise._load.reader.layouts.fold_labels import fold_columns, folds_in_title
from foldwise._load.reader.layouts.fold_rows import metric_of_title
from foldwise._load.reader.metric_names import metric_in
from foldwise._load.reader.moments import Moments
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, is_bookkeeping, is_cost_or_training, model_columns, names_metrics
from foldwise._load.reader.table import SourceTable, key

_NUMBER = r"[-+\N{MINUS SIGN}]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"
_PAIR = re.compile(rf"({_NUMBER})\s*(%?)\s*(?:\(?\s*(?:±|\+/-|\+-|\$?\\pm\$?)|\()\s*({_NUMBER})\s*(%?)\s*\)?\s*(%?)")
_SD = re.compile(
    r"(?i)(?<![a-z])(?:std[ _.]?dev|standard deviation|stdev|std|sd)(?![a-z])(?![ _.]?err)|(?<=\w)(?-i:SD)$"
)
_MEAN = re.compile(r"(?i)(?<![a-z])(?:mean|average|avg)(?![a-z])(?![ _](?:squared|absolute))")

Pairs = list[tuple[float, float]]


def _written_columns(table: SourceTable) -> list[str]:
    texts = [column for column in table.columns if table[column].dtype == pl.String and not is_cost_or_training(column)]
    tops = {column: table[column].head(100).drop_nulls().to_list() for column in texts}
    return [column for column, top in tops.items() if 2 * sum(bool(_PAIR.fullmatch(cell)) for cell in top) > len(top)]


def _column_pairs(table: SourceTable) -> dict[str, str]:
    """Each column of means, with that of its SDs."""
    numeric = [column for column in table.columns if table.holds_numbers(column)]
    spreads = {key(_SD.sub("", name)): name for name in numeric if _SD.search(name)}
    means = [name for name in numeric if name not in spreads.values() and not is_bookkeeping(table, name)]
    pairs = {name: spreads[stem] for name in means if (stem := key(_MEAN.sub("", name))) in spreads}
    scored = [name for name in means if metric_in(name) or _MEAN.search(name)]
    return pairs or ({scored[0]: spreads[""]} if "" in spreads and len(scored) == 1 else {})


def recognizes(table: SourceTable, options: Options) -> bool:
    if not (_written_columns(table) or _column_pairs(table)):
        return False
    found = fold_columns(table, options)
    return not (found.fold and table[found.fold].n_unique() > 1) and not found.repeat


def _written_pairs(table: SourceTable, column: str) -> Pairs:
    pairs = []
    for row, text in enumerate(table.texts(column)):
        found = _PAIR.fullmatch(text)
        if text and found is None:
            raise FoldwiseError(f"{table.place(row, column)}: {text[:60]!r} is not a mean ± SD. Correct that cell.")
        scale = 0.01 if "%" in text and "%" not in column else 1.0
        numbers = (found[1], found[3]) if found else ("nan", "nan")
        mean, sd = (scale * float(number.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for number in numbers)
        pairs.append((mean, sd))
    return pairs


def _name(column: str) -> str:
    return re.sub(r"\(\W*\)|±|\+/-", "", _MEAN.sub("", _SD.sub("", column))).strip(" _.-")


def read(table: SourceTable, options: Options) -> Moments:
    paired = _column_pairs(table)
    cells = {column: _written_pairs(table, column) for column in _written_columns(table)} | {
        mean: list(zip(table.numbers(mean).tolist(), table.numbers(sd).tolist(), strict=True))
        for mean, sd in paired.items()
    }
    others = [name for name in table.columns if name not in (*cells, *paired.values())]
    by_metric = column_for(table, "metric", options)
    texts = [name for name in others if not table.holds_numbers(name) and name != by_metric]
    if not by_metric and texts and names_metrics(table, texts[0]):
        by_metric = texts.pop(0)
    settings = [
        name for name in varying(table, others) if name not in (*table.unnamed, by_metric) and not metric_in(name)
    ]
    labels = model_columns(table, options) or texts[:1] or settings
    models = model_names(table, *labels_and_settings(table, labels))
    if not by_metric and len(set(models)) < len(models) and not options.model:
        models = model_names(table, *labels_and_settings(table, list(dict.fromkeys(labels + settings))))
    values: dict[str, dict[str, tuple[float, float]]] = {}
    for column, pairs in cells.items():
        name = _name(column)
        for row, pair in enumerate(pairs):
            metric = str(table[by_metric][row]) if by_metric else name or metric_of_title(table)
            model = name if by_metric and not labels and name else models[row]
            if model in values.setdefault(metric, {}):
                raise FoldwiseError(
                    f"{table.place(row)}: a duplicate {metric} of {model!r}. Remove it, or pass model=."
                )
            values[metric][model] = pair
    is_caret = bool(paired) and all(sd == f"{mean}SD" for mean, sd in paired.items())
    return Moments(table, values, folds=folds_in_title(table.title), ddof=1 if is_caret else None)
