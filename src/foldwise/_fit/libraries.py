"""The installed packages that some modules belong to."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import packages_distributions, version

_KNOWN = {"sklearn": "scikit-learn", "numpy": "numpy", "scipy": "scipy", "foldwise": "foldwise"}


@cache
def _distributions() -> Mapping[str, list[str]]:
    """It reads every installed package's list of files, so the usual ones are known without it."""
    return packages_distributions()


def library_versions(modules: Iterable[str]) -> dict[str, str]:
    """By the name that is imported, which is the same for xgboost and xgboost-cpu."""
    versions = {}
    for name in sorted({module.partition(".")[0] for module in modules} - {*sys.stdlib_module_names, *_KNOWN}):
        stated = vars(sys.modules.get(name, sys)).get("__version__")
        if isinstance(stated, str):
            versions[name] = str(stated)
        elif name != "__main__" and name in _distributions():
            versions[name] = version(_distributions()[name][0])
    return versions
