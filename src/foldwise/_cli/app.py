"""The `foldwise` command, and its exit statuses."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from foldwise._cli.output import Output
from foldwise._core.errors import FoldwiseError, FoldwiseWarning
from foldwise._core.words import inert

BAD_INPUT = 2
UNEXPECTED = 4
INTERRUPTED = 130

# Each is the function of that name in the module of that name, imported only when it is needed.
COMMANDS = (
    "evaluate",
    "folds",
    "inspect",
    "summarize",
    "compare",
    "added-value",
    "learning-curve",
    "select",
    "rank",
    "pool",
    "path",
    "gate",
    "simulate",
    "report",
    "decision-curve",
)

app = App(
    name="foldwise",
    help="Honest uncertainty in cross-validation.",
    version=lambda: version("foldwise"),
    default_parameter=Parameter(negative=()),
)
for _command in COMMANDS:
    app.command("foldwise._cli.{0}:{0}".format(_command.replace("-", "_")), name=_command)


def _complain(kind: str, message: object) -> None:
    print(f"foldwise: {kind}: {inert(' '.join(str(message).splitlines()))}", file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _complain("warning", message)


def _refuse_fractions(words: Sequence[str]) -> None:
    """cyclopts would round 2.5 folds to 2."""
    parts = [part for word in words for part in word.split("=", 1)]
    for flag, value in pairwise(parts):
        if flag.startswith("--") and re.fullmatch(r"[-+]?\d*\.\d*[1-9]\d*", value):
            arguments = app.parse_commands(words)[1][-1].assemble_argument_collection()
            if any(flag in each.names and each.hint in (int, list[int]) for each in arguments):
                raise FoldwiseError(f"{flag} takes a whole number; got {value}.")


def _run(arguments: Sequence[str] | None) -> int | None:
    command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    _refuse_fractions(sys.argv[1:] if arguments is None else arguments)
    if isinstance(output := bound.arguments.get("output"), Output):  # before any long work
        output.check([*bound.args, bound.kwargs.get("save"), bound.kwargs.get("checkpoint")])
    status: int | None = command(*bound.args, **bound.kwargs)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. A command returns its exit status, or None for 0."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.simplefilter("ignore", FoldwiseWarning)  # the result prints it as a diagnostic
            status = _run(arguments)
            sys.stdout.flush()
        return status or 0
    except CycloptsError as error:
        _complain("error", f"{error} See foldwise --help.")
        return BAD_INPUT
    except FoldwiseError as error:
        _complain("error", error)
        return BAD_INPUT
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        traceback.print_exc()
        _complain("unexpected error", "this is a fault in foldwise. Please report it with the lines above.")
        return UNEXPECTED
