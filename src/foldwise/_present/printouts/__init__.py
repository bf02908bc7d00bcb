"""What a run or a result prints, as blocks that the terminal, the notebook, exports and the report render.

A type defined in `_results/NAME.py` has its printout in `NAME.py` here, under `@printout.register`. That module
is loaded on first use, so there is no list to keep and a command pays only for what it prints.
"""

from collections.abc import Iterator
from functools import singledispatch
from importlib import import_module

from foldwise._core.display import Displayed
from foldwise._present.blocks import Block, Text, as_html, as_text
from foldwise._present.schema import schema_line
from foldwise._results.base import schema_of


@singledispatch
def printout(result: Displayed) -> Iterator[Block]:
    """The answer first. `blocks_of` adds how the table was read, and the diagnostics."""
    raise NotImplementedError(f"{type(result).__name__} has no printout.")


@singledispatch
def paper_table(result: Displayed) -> Iterator[Block]:
    """A table that is too long to print, with its caption. Exports and the report have it."""
    return iter(())


def blocks_of(result: Displayed) -> list[Block]:
    home = next(kind.__module__ for kind in type(result).__mro__ if kind.__module__.startswith("foldwise."))
    import_module(f"{__name__}.{home.rpartition('.')[2]}")
    schema = schema_of(result)
    doubts = (Text(f"{item.code}: {item.message}", "doubt") for item in result.diagnostics)
    return [*printout(result), *([Text(schema_line(schema), "note")] if schema else []), *doubts]


def rendered(result: Displayed, *, html: bool) -> str:
    return (as_html if html else as_text)(blocks_of(result))
