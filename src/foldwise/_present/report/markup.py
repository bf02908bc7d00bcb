"""Blocks and figures as parts of the page."""

from collections.abc import Iterable
from dataclasses import replace

from markupsafe import Markup

from foldwise._core.errors import FoldwiseError
from foldwise._present.blocks import Block, Text, as_html
from foldwise._present.plots.canvas import inline_svg
from foldwise._present.plots.plot import plot
from foldwise._results.base import FoldwiseResult

_HEAD = 12  # lines of a long table that show at first


def html_of(blocks: Iterable[Block]) -> Markup:
    """A long table shows its head, and the rest on request."""

    def rendered(block: Block) -> Markup:
        if isinstance(block, Text) or len(block.rows) <= 2 * _HEAD or block.bold:
            return Markup(as_html([block]))  # as_html escapes every text
        head, rest = (Markup(as_html([replace(block, rows=rows)])) for rows in (block.rows[:_HEAD], block.rows[_HEAD:]))
        more = Markup("<details><summary>{:,} more lines</summary>{}</details>")
        return head + more.format(len(block.rows) - _HEAD, rest)

    return Markup("").join(map(rendered, blocks))


def figure_of(result: FoldwiseResult, kind: str | None = None) -> list[Markup]:
    """Nothing, where the evidence does not allow this figure."""
    try:
        ax = plot(result, kind=kind)
    except FoldwiseError:
        return []
    label = " ".join(ax.get_title("left").replace(r"\$", "$").split())
    return [Markup('<figure aria-label="{}">{}</figure>').format(label, Markup(inline_svg(ax)))]
