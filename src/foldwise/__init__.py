"""Honest uncertainty in cross-validation."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from foldwise import designs as designs
    from foldwise import metrics as metrics
    from foldwise._core.diagnostics import Diagnostic as Diagnostic
    from foldwise._core.errors import FoldwiseError as FoldwiseError
    from foldwise._core.errors import FoldwiseWarning as FoldwiseWarning
    from foldwise._core.run import Run as Run
    from foldwise._fit.evaluate import evaluate as evaluate
    from foldwise._fit.path.estimator import ElasticNetPathCV as ElasticNetPathCV
    from foldwise._fit.path.fit import elastic_net_path as elastic_net_path
    from foldwise._fit.stability import stability as stability
    from foldwise._inference.compare import compare as compare
    from foldwise._inference.compare import compare_all as compare_all
    from foldwise._inference.gate import gate as gate
    from foldwise._inference.interval import interval as interval
    from foldwise._inference.selection.select import select as select
    from foldwise._inference.summary import summarize as summarize
    from foldwise._lab.simulate import simulate as simulate
    from foldwise._load.arrays.losses import from_losses as from_losses
    from foldwise._load.arrays.predictions import from_predictions as from_predictions
    from foldwise._load.arrays.scores import from_scores as from_scores
    from foldwise._load.combine import combine as combine
    from foldwise._load.reader.read import read as read
    from foldwise._load.saved.archive import save as save
    from foldwise._present.export import export as export
    from foldwise._present.plots.plot import plot as plot
    from foldwise._present.report.page import report as report
    from foldwise._present.report.paragraph import methods_paragraph as methods_paragraph
    from foldwise._results.gate import Gate as Gate
    from foldwise._results.interval import Comparison as Comparison
    from foldwise._results.interval import Comparisons as Comparisons
    from foldwise._results.interval import Interval as Interval
    from foldwise._results.path import ElasticNetPath as ElasticNetPath
    from foldwise._results.selection import Selection as Selection
    from foldwise._results.stability import Stability as Stability
    from foldwise._results.summary import Summary as Summary

# Names load on first use: importing scikit-learn takes over a second, and reading a file should not pay that.
_HOMES = {
    "FoldwiseError": "_core.errors",
    "FoldwiseWarning": "_core.errors",
    "Diagnostic": "_core.diagnostics",
    "Run": "_core.run",
    "evaluate": "_fit.evaluate",
    "from_scores": "_load.arrays.scores",
    "from_losses": "_load.arrays.losses",
    "from_predictions": "_load.arrays.predictions",
    "combine": "_load.combine",
    "read": "_load.reader.read",
    "save": "_load.saved.archive",
    "summarize": "_inference.summary",
    "interval": "_inference.interval",
    "compare": "_inference.compare",
    "compare_all": "_inference.compare",
    "Summary": "_results.summary",
    "Interval": "_results.interval",
    "Comparison": "_results.interval",
    "Comparisons": "_results.interval",
    "select": "_inference.selection.select",
    "Selection": "_results.selection",
    "stability": "_fit.stability",
    "Stability": "_results.stability",
    "gate": "_inference.gate",
    "Gate": "_results.gate",
    "export": "_present.export",
    "elastic_net_path": "_fit.path.fit",
    "ElasticNetPath": "_results.path",
    "ElasticNetPathCV": "_fit.path.estimator",
    "simulate": "_lab.simulate",
    "plot": "_present.plots.plot",
    "report": "_present.report.page",
    "methods_paragraph": "_present.report.paragraph",
}
_MODULES = ("designs", "metrics")

if not _typing.TYPE_CHECKING:
    __all__ = sorted([*_HOMES, *_MODULES])

    def __getattr__(name: str) -> _typing.Any:
        if name == "__version__":
            return _importlib.import_module("importlib.metadata").version(__name__)
        if name in _MODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
