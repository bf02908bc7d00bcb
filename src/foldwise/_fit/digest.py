"""A hash of models or data that is the same in every process, and in every release of foldwise."""

import hashlib
import inspect
import pickle
import site
import sys
import sysconfig
from functools import partial
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from foldwise._core.designs import Design
from foldwise._core.metrics.base import Metric
from foldwise._fit.scorers import Scorer

INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


class Digest(NamedTuple):
    text: str
    holds_foldwise: bool  # whether it met an object of foldwise's


def _of_foldwise(value: Any) -> bool:
    return str(value.__module__).partition(".")[0] == "foldwise"


def _public_face(value: Any) -> Any:
    """What counts of an object of foldwise's: what the user gave, never our modules, fields or code."""
    if isinstance(value, type | FunctionType):
        return ("foldwise", value.__name__) if _of_foldwise(value) else None
    if isinstance(value, Scorer):
        return "scorer", value.function, value.sign
    if isinstance(value, Design):
        return "design", repr(value)
    if isinstance(value, Metric):  # the name of a built-in one holds its setting
        loss = value.row_loss.args[0] if isinstance(value.row_loss, partial) and not value.built_in else None
        return "metric", value.name, loss, loss and (value.needs, value.bounds)
    if isinstance(value, BaseEstimator) and (ours := next(filter(_of_foldwise, type(value).__mro__), None)):
        # Without defaults, so that a further parameter changes nothing. `coef_` stands for a fitted `path_`.
        defaults = {name: repr(each.default) for name, each in inspect.signature(ours).parameters.items()}
        given = {
            name: part for name, part in vars(value).items() if name != "path_" and defaults.get(name) != repr(part)
        }
        return type(value), sorted(given.items())
    return None


def _importable(value: Any) -> bool:
    return getattr(sys.modules.get(value.__module__), value.__qualname__, None) is value


def _function(value: FunctionType) -> tuple[Any, ...]:
    cells = () if _importable(value) else value.__closure__ or ()
    enclosed = [content for cell in cells if (content := cell.cell_contents) is not value]
    return value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__, enclosed


def _own_methods(kind: type) -> list[CodeType]:
    """The code that the user wrote, and so may have edited since."""
    members = (member for base in kind.__mro__ if not _of_foldwise(base) for member in vars(base).values())
    codes = (member.__code__ for member in members if isinstance(member, FunctionType))
    return [code for code in codes if not code.co_filename.startswith(INSTALLED)]


def _contents(value: Any) -> Any:
    """What counts of an object whose pickle is impossible or varies; None for any other."""
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return value.tolist()
        return (
            str(value.dtype),
            value.shape,
            hashlib.sha256(np.ascontiguousarray(value).ravel().view("u1").data).digest(),
        )
    if sparse.issparse(value):
        cells = value.tocoo(copy=True)
        cells.sum_duplicates()
        return cells.shape, cells.row, cells.col, cells.data
    if isinstance(value, type):
        return value.__module__, value.__qualname__, _own_methods(value)
    if isinstance(value, FunctionType):
        return _function(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, set | frozenset):
        return sorted(digest(member).text for member in value)
    if type(value).__module__.partition(".")[0] in ("pandas", "polars", "pyarrow") and hasattr(value, "__array__"):
        return _frame(value)
    return None


def _frame(value: Any) -> tuple[Any, ...]:
    import narwhals.stable.v2 as nw

    frame = nw.from_native(value, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return (np.asarray(value),)
    return tuple((column.name, str(column.dtype), column.to_numpy()) for column in frame.iter_columns())


class _Hasher(pickle.Pickler):
    holds_foldwise = False

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) in (str, int, float, bytes, tuple, list):
            return None
        face = _public_face(obj)
        self.holds_foldwise |= face is not None
        return face or _contents(obj)


def digest(value: Any) -> Digest:
    found = hashlib.sha256()
    hasher = _Hasher(SimpleNamespace(write=found.update), protocol=4)
    hasher.fast = True  # no memo, so it does not matter which equal objects are one object
    hasher.dump(value)
    return Digest(found.hexdigest(), hasher.holds_foldwise)
