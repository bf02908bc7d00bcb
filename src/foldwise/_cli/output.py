"""How a command shows its result."""

import json
import sys
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from foldwise._results.base import Result


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    json: Annotated[bool, Parameter(help="Print the result as JSON, and nothing else.")] = False

    @property
    def is_text(self) -> bool:
        return not self.json

    def show(self, result: Result) -> None:
        write(json.dumps(result.to_dict(), indent=2, allow_nan=False) if self.json else str(result))


def write(text: str) -> None:
    """A terminal that lacks a character gets its escape, not an error."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


PLAIN = Output()
