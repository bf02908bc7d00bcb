"""The answer of a report, and the tables and figures behind it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup

from foldwise._core.display import Block, Text, TextTable, as_html, inert, number
from foldwise._core.errors import FoldwiseError, listing
from foldwise._present.plots.canvas import inline_svg
from foldwise._present.plots.plot import plot
from foldwise._present.plots.shown_models import best_first, value_of
from foldwise._present.report.findings import MOST_COMPARED, Findings
from foldwise._results.base import Result
from foldwise._results.interval import Comparisons, p_in_words, target_in_words
from foldwise._results.selection import Selection
from foldwise._results.summary import Summary, SummaryRow

_HEAD = 12  # lines of a long table that show at first


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Markup]


def _html(blocks: Sequence[Block]) -> Markup:
    """A long table shows its head, and the rest on request."""

    def rendered(block: Block) -> Markup:
        if isinstance(block, Text) or len(block.rows) <= 2 * _HEAD:
            return Markup(as_html([block]))  # as_html escapes every text
        head, rest = (Markup(as_html([replace(block, rows=rows)])) for rows in (block.rows[:_HEAD], block.rows[_HEAD:]))
        more = Markup("<details><summary>{:,} more lines</summary>{}</details>")
        return head + more.format(len(block.rows) - _HEAD, rest)

    return Markup("").join(map(rendered, blocks))


def _figure(result: Result, kind: str | None = None) -> list[Markup]:
    """Nothing, where the evidence does not allow this figure."""
    try:
        ax = plot(result, kind=kind)
    except FoldwiseError:
        return []
    label = " ".join(ax.get_title("left").replace(r"\$", "$").split())
    return [Markup('<figure aria-label="{}">{}</figure>').format(label, Markup(inline_svg(ax)))]


def _score(findings: Findings, row: SummaryRow) -> str:
    if row.interval is not None:
        return row.interval._sentence(row.model)
    value = f"{number(value_of(row))}{' in the folds that have a score' if row.partial else ''}"
    return f"{row.model}, {findings.metric.describe()}: {'undefined' if value_of(row) is None else value}, no interval"


def _quoted(models: Sequence[str]) -> str:
    """The names of a search hold commas of their own."""
    return listing((f"“{model}”" for model in models), MOST_COMPARED)


def _answer(findings: Findings) -> Iterator[Block]:
    rows, selection = best_first(findings.summary, findings.metric), findings.selection
    shown = [row.interval for row in rows if row.interval]
    if selection is not None:
        members = [item.model for item in selection.candidates if item.in_set]
        yield from selection._winner()
        yield from selection._set() if findings.has_set else ()
        if len(members) > 1:
            yield Text(f"Could be the best: {_quoted(members)}.")
        if selection.not_ranked:
            yield Text(f"Not ranked, for lack of scores: {_quoted(selection.not_ranked)}.")
    elif findings.pairs is not None and len(findings.pairs) == 1:
        difference, verdict, *more = findings.pairs[0]._answer()
        assert isinstance(difference, Text)
        yield from (verdict, replace(difference, role="plain"), *more)
        yield from (Text(_score(findings, row)) for row in rows)
    else:
        if findings.obstacles:
            yield Text("This evidence cannot say which model is better.", "answer")
        yield from map(Text, findings.obstacles)
        for row in rows[:MOST_COMPARED]:
            yield Text(_score(findings, row), "plain" if findings.obstacles else "answer")
    if selection is not None:
        about = target_in_words(selection.target, findings.run, True)
        yield Text(f"About: {about} (method: {selection.method}).", "note")
    elif shown:
        yield Text(f"About: {target_in_words(shown[0].target, findings.run, len(rows) > 1)}.", "note")


def answer(findings: Findings) -> Markup:
    return _html(list(_answer(findings)))


def _performance(summary: Summary) -> Iterator[Markup]:
    whole = replace(summary, subgroups=())
    for metric in summary._metrics:
        _, *table = whole._intervals(metric)
        if any(row.metric == metric.name for row in summary.rows):
            yield Markup("<h3>{}</h3>").format(inert(metric.describe()))
            yield _html(table)
            if metric is summary._metrics[0]:
                yield from _figure(whole, "intervals")
    yield _html(summary._about())


def _subgroups(summary: Summary) -> Iterator[Markup]:
    for metric in summary._metrics if summary.subgroups else ():
        yield Markup("<h3>{}</h3>").format(inert(metric.describe()))
        yield _html([block for block in replace(summary, rows=())._intervals(metric) if isinstance(block, TextTable)])
        if metric is summary._metrics[0]:
            yield from _figure(summary, "subgroups")


def _candidates(selection: Selection) -> list[Markup]:
    lines = [
        [name, "yes" if item.in_set else "no", number(item.estimate), p_in_words(item.p_value)]
        for item in selection.candidates
        for name in (item.model, *(f"{twin} (same as {item.model})" for twin in item.duplicates))
    ]
    note = (
        "p tests that a model is the best, from its paired differences with all the others. It assumes that the "
        "models were fixed before any score was seen."
    )
    table = TextTable(["model", "could be best", "score", "p"], lines, 2)
    return [*_figure(selection), _html([table, Text(note, "note"), *selection._one_se()])]


def _differences(pairs: Comparisons) -> list[Markup]:
    """The design has a section of its own."""
    result = pairs[0] if len(pairs) == 1 else pairs
    return [_html([block for block in result._body() if block != pairs[0]._design()]), *_figure(result)]


def sections(findings: Findings) -> list[Section]:
    """Those that have anything to show."""
    summary, pairs, selection = findings.summary, findings.pairs, findings.selection
    place = {row.model: rank for rank, row in enumerate(best_first(summary, findings.metric))}
    names = [metric.name for metric in summary._metrics]
    rows = sorted(summary.rows, key=lambda row: (names.index(row.metric), place.get(row.model, len(place))))
    summary = replace(summary, rows=tuple(rows))
    parts = {
        "How good is each model?" if len(summary) > 1 else "How good is the model?": list(_performance(summary)),
        "Which could be the best?": _candidates(selection) if selection is not None and findings.has_set else [],
        "Do the models differ?": [] if pairs is None else _differences(pairs),
        "Subgroups": list(_subgroups(summary)),
        "Discrimination": _figure(summary, "roc"),
        "Calibration": _figure(summary, "calibration"),
        "Over time": _figure(summary, "cumulative"),
        "The fold scores, described": [_html([*summary._descriptions(), *summary._overlap()])],
    }
    return [Section(title, found) for title, found in parts.items() if found]
