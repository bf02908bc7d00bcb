"""The run that predictions or losses per row make."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import encode_in_natural_order
from foldwise._core.metrics.resolve import resolve_all
from foldwise._core.plan import Plan
from foldwise._core.rows import check_rows
from foldwise._core.run import Evidence, Run
from foldwise._core.types import Array
from foldwise._core.view import ModelView
from foldwise._load.arrays.cells import Labels
from foldwise._load.arrays.losses import from_losses
from foldwise._load.arrays.predictions import responses_of, run_of_responses
from foldwise._load.reader.lines import Lines, Part, pair, to_numpy
from foldwise._load.reader.metric_names import built_in_name, metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.splits import scheme_note, split_of

_FACTS = ("groups", "time", "sample_weight")
_LABELS = ("fold", "repeat", "row", "inner_fold", "half", "n_rows")
_SPLIT_SCHEMES = ("resamples", "bootstrap", "subsampling")
_ALSO = {"mse": ("rmse", "mae"), "accuracy": ("roc_auc", "brier")}  # metrics to show beside the default one


def _with_splits(facts: dict[str, Any], scheme: str, options: Options) -> dict[str, Any]:
    """The labels as `arrange` takes them."""
    fold, count = facts.get("fold"), len(next(iter(facts.values())))
    if scheme == "leave-one-out" and fold is None:
        return facts | {"fold": facts.get("row", np.arange(count))}
    if scheme in (*_SPLIT_SCHEMES, "forward") and fold is None and "repeat" not in facts:
        raise FoldwiseError(f"The scheme {scheme} needs a column that names each row's split. Pass fold=.")
    if fold is None:
        return facts
    labels, codes = encode_in_natural_order(fold, "fold")
    if scheme == "forward":
        return {"time": codes} | facts
    if scheme in _SPLIT_SCHEMES:
        return facts | {"fold": None, "repeat": codes}
    if "repeat" in facts:
        return facts
    splits = np.array([split_of(str(label)) for label in labels.tolist()])
    if all(splits[:, 0]):
        return facts | {"repeat": splits[codes, 0], "fold": splits[codes, 1]}
    folds = options.folds or len(labels) // (options.repeats or 1)
    return facts | {"repeat": codes // folds} if 0 < folds < len(labels) else facts


def _of_predictions(found: Lines, parts: Mapping[str, Part], facts: dict[str, Any], options: Options) -> Run:
    metrics = () if options.metric is None else resolve_all(built_in_name(options.metric))
    truth = facts["target"]
    lines = check_rows(len(truth), **{name: facts.get(name) for name in _FACTS})
    columns = {model: part.values for model, part in parts.items()}
    classes = options.classes if found.classes is None else found.classes
    positive = found.positive if options.pos_label is None else options.pos_label
    lines, responses = responses_of(truth, columns, lines, metrics, classes, positive)
    for model, part in parts.items():
        if part.labels is not None and lines.target.classes:
            responses[model]["label"] = lines.target.read_responses({model: part.labels}, truth)[model]["label"]
    run = run_of_responses(lines, Labels(**{name: facts.get(name) for name in _LABELS}), responses, metrics)
    if metrics or any(kinds.keys() <= {"label", "score"} for kinds in responses.values()):
        return run
    names = ["log_loss"] if len(lines.target.classes) > 2 else _ALSO.get(run.metrics[0].name, ())
    also = [
        metric
        for metric in map(run.find_metric, names)
        if all(ModelView(run, metric, model).is_available for model in run.models)
        and not (metric.per_fold and run.plan.n_splits == run.plan.n_cells)
    ]
    return replace(run, metrics=(*run.metrics, *also))


def with_main_metric(run: Run, metric: str | None) -> Run:
    if metric is None:
        return run
    main = run.find_metric(metric)
    for model in run.models:
        ModelView(run, main, model).require_evidence()
    return replace(run, metrics=(main, *(other for other in run.metrics if other.name != main.name)))


def _of_losses(found: Lines, parts: Mapping[str, Part], facts: dict[str, Any], options: Options) -> Run:
    wanted = options.metric and built_in_name(options.metric)
    name = wanted or "loss" if found.loss == "loss" else found.loss
    direction, known = options.higher_is_better, metric_in(name or "")
    if direction is None and known and known.higher_is_better:
        direction = True
    run = from_losses(
        {model: part.values for model, part in parts.items()},
        metric=name,
        higher_is_better=direction,
        **{name: facts.get(name) for name in (*_FACTS, *_LABELS)},
    )
    return with_main_metric(run, wanted)


def _scores_only(run: Run) -> Run:
    """Without a known share of test rows, no method can use the rows."""
    evidence = {
        model: Evidence(scores={metric.name: ModelView(run, metric, model).scores for metric in run.metrics})
        for model in run.models
    }
    plan = Plan.of("resamples", run.plan.folds, stated_test_sizes=run.plan.test_sizes)
    return replace(run, plan=plan, rows=None, evidence=evidence)


def _check_shape(plan: Plan, scheme: str, options: Options) -> None:
    if scheme == "forward" and not plan.traits.ordered:
        raise FoldwiseError("The folds are not windows that follow each other in time. Leave scheme= out.")
    stated = options.folds in (None, plan.folds.max()) and options.repeats in (None, plan.n_repeats)
    if not stated and not plan.traits.ordered:
        raise FoldwiseError(f"The rows show {plan.describe()}, not what folds= and repeats= say. Check fold=.")


def _run(found: Lines, parts: Mapping[str, Part], facts: dict[str, Any], options: Options) -> Run:
    scheme = options.scheme or ("subsampling" if options.test_fraction else found.scheme)
    facts = _with_splits(facts, scheme, options)
    if scheme in _SPLIT_SCHEMES:
        if "row" not in facts or (scheme == "subsampling" and options.test_fraction is None):
            raise FoldwiseError("Resampled rows need their ids, and subsamples their share. Pass row=, test_fraction=.")
        tested = len(facts["row"]) / len(np.unique(facts["repeat"]))
        facts["n_rows"] = max(len(np.unique(facts["row"])), round(tested / (options.test_fraction or 1)))
    run = (_of_predictions if found.loss is None else _of_losses)(found, parts, facts, options)
    _check_shape(run.plan, scheme, options)
    notes = list(() if options.scheme else scheme_note(scheme))
    if scheme == "leave-one-out" and not options.scheme:
        message = "No column names the folds, so this is taken to be leave-one-out CV. Confirm it with scheme=."
        notes.append(Diagnostic("assumed-folds", message))
    run = _scores_only(run) if scheme in ("resamples", "bootstrap") else run
    return replace(run, diagnostics=distinct(notes, run.diagnostics))


def run_of_lines(found: Lines, options: Options) -> tuple[Run, Array | None]:
    """The run, and each line's subgroup if the user named a column of them."""
    source = found.table.name
    unused = ("pos_label", "classes") if found.loss else ("higher_is_better",)
    options.refuse(("test_sizes", "ddof", "percent", *unused), source, f"{'losses' if found.loss else 'predictions'}")
    parts, notes = pair(found)
    facts = {column.name: to_numpy(column) for column in next(iter(parts.values())).facts.get_columns()}
    try:
        run = _run(found, parts, facts, options)
    except FoldwiseError as error:
        raise FoldwiseError(f"{source}: {error}") from error
    asked = {options.metric: run.metrics[0].name} if options.metric else {}
    names = {other: name for other, name in {**found.spellings, **asked}.items() if other != name}
    return replace(run, diagnostics=(*notes, *run.diagnostics), metric_aliases=names), facts.get("by")
