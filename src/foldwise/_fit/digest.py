"""A hash of models or data that is the same in every process."""

import hashlib
import pickle
import site
import sys
import sysconfig
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def _importable(value: Any) -> bool:
    return getattr(sys.modules.get(value.__module__), value.__qualname__, None) is value


def _function(value: FunctionType) -> tuple[Any, ...]:
    cells = () if _importable(value) else value.__closure__ or ()
    enclosed = [content for cell in cells if (content := cell.cell_contents) is not value]
    return value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__, enclosed


def _own_methods(kind: type) -> list[CodeType]:
    """The code that the user wrote, and so may have edited since."""
    members = (member for base in kind.__mro__ for member in vars(base).values())
    codes = (member.__code__ for member in members if isinstance(member, FunctionType))
    return [code for code in codes if not code.co_filename.startswith(_INSTALLED)]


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
        return sorted(map(digest, value))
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
    def persistent_id(self, obj: Any) -> Any:
        return None if type(obj) in (str, int, float, bytes, tuple, list) else _contents(obj)


def digest(value: Any) -> str:
    found = hashlib.sha256()
    hasher = _Hasher(SimpleNamespace(write=found.update), protocol=4)
    hasher.fast = True  # no memo, so it does not matter which equal objects are one object
    hasher.dump(value)
    return found.hexdigest()
