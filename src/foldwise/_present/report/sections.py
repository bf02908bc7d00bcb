"""The tables and figures behind the answer of a report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from markupsafe import Markup

from foldwise._core.metrics.base import Metric
from foldwise._core.words import inert
from foldwise._present.blocks import Block, Text, TextTable
from foldwise._present.numbers import number, p_value
from foldwise._present.plots.shown_models import best_first
from foldwise._present.printouts import printout
from foldwise._present.printouts.baseline import beside_doing_nothing
from foldwise._present.printouts.selection import one_se_choices
from foldwise._present.printouts.summary import about_intervals, descriptions, interval_table, subgroup_table
from foldwise._present.report import places, validation
from foldwise._present.report.findings import Findings
from foldwise._present.report.markup import figure_of, html_of
from foldwise._present.wording import how_good
from foldwise._results.selection import Selection
from foldwise._results.summary import Summary


def _of_metric(summary: Summary, metric: Metric, table: Iterable[Block], figure: str) -> Iterator[Markup]:
    """Only the first metric has a figure."""
    yield Markup("<h3>{}</h3>").format(inert(metric.describe()))
    yield html_of(table)
    if metric is summary._metrics[0]:
        yield from figure_of(summary, figure)


def _performance(summary: Summary) -> Iterator[Markup]:
    for metric in summary._metrics:
        if any(row.metric == metric.name for row in summary.rows):
            yield from _of_metric(summary, metric, interval_table(summary, metric), "intervals")
    yield html_of(about_intervals(summary))


def _subgroups(summary: Summary) -> Iterator[Markup]:
    for metric in summary._metrics if summary.subgroups else ():
        yield from _of_metric(summary, metric, subgroup_table(summary, metric), "subgroups")


def _candidates(selection: Selection) -> list[Markup]:
    lines = [
        [name, "yes" if item.in_set else "no", number(item.estimate), p_value(item.p_value)]
        for item in selection.candidates
        for name in (item.model, *(f"{twin} (same as {item.model})" for twin in item.duplicates))
    ]
    note = (
        "p tests that a model is the best, from its paired differences with all the others. It assumes that the "
        "models were fixed before any score was seen."
    )
    table = TextTable(["model", "could be best", "score", "p"], lines, 2)
    return [*figure_of(selection), html_of([table, Text(note, "note"), *one_se_choices(selection)])]


def _differences(findings: Findings) -> Iterator[Markup]:
    """For each metric that allows them. The design has a section of its own, and only the first has a figure."""
    for pairs in findings.pairs_by_metric:
        result, is_main = pairs[0] if len(pairs) == 1 else pairs, pairs is findings.pairs
        hidden = ("footer",) if is_main else ("footer", "detail", "note")
        if len(findings.pairs_by_metric) > 1:
            yield Markup("<h3>{}</h3>").format(inert(pairs[0]._metric.describe()))
        yield html_of(block for block in printout(result) if not (isinstance(block, Text) and block.role in hidden))
        yield from figure_of(result) if is_main else ()


def sections(findings: Findings) -> dict[str, list[Markup]]:
    """The parts of each section that has any, by its heading. A section is one line here."""
    summary, selection = findings.summary, findings.selection
    place = {row.model: rank for rank, row in enumerate(best_first(summary, findings.metric))}
    names = [metric.name for metric in summary._metrics]
    rows = sorted(summary.rows, key=lambda row: (names.index(row.metric), place.get(row.model, len(place))))
    summary = replace(summary, rows=tuple(rows))
    baseline = list(beside_doing_nothing(findings.run, findings.metric, summary.level))
    parts = {
        how_good(len(summary)): list(_performance(summary)),
        "Which could be the best?": _candidates(selection) if selection is not None and findings.has_set else [],
        "Do the models differ?": list(_differences(findings)),
        "Better than doing nothing?": [html_of(baseline)] if baseline else [],
        "Subgroups": list(_subgroups(summary)),
        "Centre by centre": list(places.centres(findings)),
        "Discrimination": figure_of(summary, "roc"),
        "Calibration": validation.calibration(findings),
        "Net benefit": validation.net_benefit(findings),
        "Lift": validation.lift(findings),
        "Over time": figure_of(summary, "cumulative"),
        "The scores, described": [html_of(described)] if (described := list(descriptions(summary))) else [],
    }
    return {heading: found for heading, found in parts.items() if found}
