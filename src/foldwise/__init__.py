"""Honest uncertainty in cross-validation."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from foldwise import designs as designs
    from foldwise import metrics as metrics
    from foldwise._diagnostics import Diagnostic as Diagnostic
    from foldwise._engine.evaluate import evaluate as evaluate
    from foldwise._errors import FoldwiseError as FoldwiseError
    from foldwise._errors import FoldwiseWarning as FoldwiseWarning
    from foldwise._inference.compare import compare as compare
    from foldwise._inference.compare import compare_all as compare_all
    from foldwise._inference.gate import gate as gate
    from foldwise._inference.interval import interval as interval
    from foldwise._inference.selection.select import select as select
    from foldwise._inference.summary import summarize as summarize
    from foldwise._intake.combine import combine as combine
    from foldwise._intake.losses import from_losses as from_losses
    from foldwise._intake.predictions import from_predictions as from_predictions
    from foldwise._intake.scores import from_scores as from_scores
    from foldwise._io.export import export as export
    from foldwise._io.read import read as read
    from foldwise._io.saved import save as save
    from foldwise._lab.simulate import simulate as simulate
    from foldwise._path.estimator import ElasticNetPathCV as ElasticNetPathCV
    from foldwise._path.fit import elastic_net_path as elastic_net_path
    from foldwise._plots.plot import plot as plot
    from foldwise._report.page import report as report
    from foldwise._report.paragraph import methods_paragraph as methods_paragraph
    from foldwise._results.gate import Gate as Gate
    from foldwise._results.interval import Comparison as Comparison
    from foldwise._results.interval import Comparisons as Comparisons
    from foldwise._results.interval import Interval as Interval
    from foldwise._results.path import ElasticNetPath as ElasticNetPath
    from foldwise._results.selection import Selection as Selection
    from foldwise._results.stability import Stability as Stability
    from foldwise._results.summary import Summary as Summary
    from foldwise._run import Run as Run
    from foldwise._stability import stability as stability

# Names load on first use: importing scikit-learn takes over a second, and reading a file should not pay that.
_HOMES = {
    "FoldwiseError": "_errors",
    "FoldwiseWarning": "_errors",
    "Diagnostic": "_diagnostics",
    "Run": "_run",
    "evaluate": "_engine.evaluate",
    "from_scores": "_intake.scores",
    "from_losses": "_intake.losses",
    "from_predictions": "_intake.predictions",
    "combine": "_intake.combine",
    "read": "_io.read",
    "save": "_io.saved",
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
    "stability": "_stability",
    "Stability": "_results.stability",
    "gate": "_inference.gate",
    "Gate": "_results.gate",
    "export": "_io.export",
    "elastic_net_path": "_path.fit",
    "ElasticNetPath": "_results.path",
    "ElasticNetPathCV": "_path.estimator",
    "simulate": "_lab.simulate",
    "plot": "_plots.plot",
    "report": "_report.page",
    "methods_paragraph": "_report.paragraph",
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
