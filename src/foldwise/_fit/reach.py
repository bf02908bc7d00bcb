"""All that a function depends on, as far as its code shows: the user's own code and settings, and libraries."""

import dis
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from numbers import Number
from os import PathLike
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._fit.digest import INSTALLED

_CHANGING = {"append", "extend", "add", "update", "insert", "pop", "setdefault", "clear"}
_TABLES = ("pandas", "polars", "pyarrow")


def _is_installed(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in (*sys.builtin_module_names, "foldwise") or file.startswith(INSTALLED)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _rebound(steps: list[dis.Instruction]) -> set[str]:
    return {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}


def _changed(steps: list[dis.Instruction]) -> set[str]:
    """The names of containers that the code changes: `log.append(...)`, `log[key] = ...` or `log[key] += ...`."""
    names = set()
    for at, step in enumerate(steps[:-1]):
        after = [each.opname for each in steps[at + 1 : at + 4]]
        calls = after[0] in ("LOAD_ATTR", "LOAD_METHOD") and steps[at + 1].argval in _CHANGING
        if isinstance(step.argval, str) and (calls or after[1:2] == ["STORE_SUBSCR"] or after[1:] == ["COPY"] * 2):
            names.add(step.argval)
    return names


class Reach:
    """`description` changes when the function is edited, and `modules` are those that it names."""

    def __init__(self, function: Any) -> None:
        self.modules: set[str] = set()
        self._met: dict[int, Any] = {}  # holds the objects, so that no id is used again
        self.description = self._describe(function)

    def _describe(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """`names` are those that the code at hand may look up in a module."""
        if value is None or isinstance(value, str | bytes | Number | np.generic | np.ndarray | PathLike | range):
            return value
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if isinstance(value, list | tuple | set | frozenset) and all(isinstance(each, str | Number) for each in value):
            return list(value) if isinstance(value, list | tuple) else set(value)
        if isinstance(value, tuple):
            return [self._describe(each) for each in value]
        if id(value) in self._met:
            return "met before"
        self._met[id(value)] = value
        if isinstance(value, list):
            return [self._describe(each) for each in value]
        if isinstance(value, dict):
            return [(self._describe(key), self._describe(each)) for key, each in value.items()]
        return self._object(value)

    def _object(self, value: Any) -> Any:
        if isinstance(value, partial):
            return self._describe((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self._describe((value.__func__, value.__self__))
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        kind = type(value)
        if sparse.issparse(value) or (kind.__module__.partition(".")[0] in _TABLES and hasattr(value, "__array__")):
            return value
        if hasattr(value, "get_params"):
            return self._describe((kind, value.get_params(deep=False)))
        if kind.__name__.endswith("Namespace") or not _is_installed(kind.__module__):
            return self._describe((kind, getattr(value, "__dict__", None)))
        # The state of a library's object, such as a generator or an open file, differs in every process.
        return self._describe((kind, inspect.getattr_static(value, "__wrapped__", None)))

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> Any:
        self.modules.add(module.__name__)
        if _is_installed(module.__name__):
            return module.__name__
        found = {name: vars(module)[name] for name in names if name in vars(module)}
        return [(name, self._describe(each)) for name, each in found.items()]

    def _definition(self, value: FunctionType | type) -> Any:
        self.modules.add(module := str(value.__module__))
        if isinstance(value, FunctionType):
            if not value.__code__.co_filename.startswith(INSTALLED):
                return self._function(value)
            return module, value.__qualname__, self._describe(vars(value).get("__wrapped__"))
        if _is_installed(module):
            return module, value.__qualname__
        members = {
            name: getattr(member, "__func__", getattr(member, "fget", member))
            for name, member in vars(value).items()
            if isinstance(member, FunctionType) or not name.startswith("_")
        }
        return value.__qualname__, self._describe((value.__bases__, members))

    def _function(self, function: FunctionType) -> Any:
        code = function.__code__
        steps = [step for each in _codes(code) for step in dis.get_instructions(each)]
        names = tuple(dict.fromkeys(name for each in _codes(code) for name in each.co_names))
        self.modules.update(step.argval for step in steps if step.opname == "IMPORT_NAME")
        outer: dict[str, Any] = {
            step.argval: function.__globals__[step.argval]
            for step in steps
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__
        }
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                outer[name] = cell.cell_contents
        # A log or a counter that the function itself writes is no setting.
        rebound, changed = _rebound(steps), _changed(steps)
        used = [
            (name, self._describe(value, names))
            for name, value in outer.items()
            if not (name in rebound or (name in changed and isinstance(value, list | set | Mapping)))
        ]
        return code, self._describe((function.__defaults__, function.__kwdefaults__)), used
