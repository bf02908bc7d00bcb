"""What the name of a metric means, as tools and people spell it."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from foldwise._core.metrics.table import METRICS
from foldwise._core.types import Array
from foldwise._load.reader.table import key, words

_SPELLINGS = {
    "mse": "meansquarederror meansquareerror",
    "rmse": "rootmeansquarederror rootmeansquareerror",
    "mae": "meanabsoluteerror meanabserror",
    "r2": "rsquare coefficientofdetermination",
    "poisson_deviance": "meanpoissondeviance",
    "gamma_deviance": "meangammadeviance",
    "accuracy": "acc",
    "error_rate": "ce err mmce misclassification misclassificationrate misclassificationerror classificationerror",
    "log_loss": "mnlogloss mlogloss binarylogloss multilogloss crossentropy",
    "brier": "bbrier brierclass brierscore brierscoreloss",
    "roc_auc": "auc roc aucroc auroc",
    "precision": "prec ppv pospredvalue",
    "recall": "rec",
    "sensitivity": "sens tpr",
    "specificity": "spec tnr",
    "f1": "f1score fmeas fmeasure fscore",
    "f1_macro": "macrof1 meanf1",
    "precision_macro": "macroprecision",
    "recall_macro": "macrorecall",
    "balanced_accuracy": "bacc balacc balaccuracy balancedacc",
    "mcc": "matthewscorrcoef matthewscorrelation",
}
_BUILT_IN = {name.replace("_", ""): name for name in METRICS} | {
    spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
# These have no built-in twin. Rsquared and rsq are squared correlations; areas under the PR curve are interpolated;
# mbrier is twice our Brier score on two classes.
_HIGHER = (
    "rsquared rsq rsqtrad kappa kap cohenkappa qwk prauc aucpr auprc ap npv negpredvalue f2 f05 fbeta jaccard iou "
    "f0point5 miou dice gini gmean lift lifttopgroup jindex ccc cindex concordance pearson spearman correlation "
    "explainedvariance ndcg map mrr bleu rouge meanperclassaccuracy "
    # The share of a loss that the model removes.
    "d2score d2absoluteerror d2brier d2brierscore d2logloss d2pinball d2tweedie devianceexplained explaineddeviance "
    "skill skillscore brierskill brierskillscore scaledbrier scaledbrierscore"
)
_LOWER = (
    "loss error errcount mape smape mase wape msle rmsle medae rae rse rrse maxerror deviance residualdeviance "
    "meanresidualdeviance nulldeviance meanperclasserror maxperclasserror medianabsoluteerror meanpinballloss "
    "meanabsolutepercentageerror meansquaredlogerror rootmeansquaredlogerror huberloss nll ece crps perplexity "
    "aic bic wer fpr fnr mbrier"
)
_DIRECTIONS = (
    dict.fromkeys(_HIGHER.split(), True)
    | dict.fromkeys(_LOWER.split(), False)
    | {spelling: METRICS[name].higher_is_better for spelling, name in _BUILT_IN.items()}
)
_UNBOUNDED = {"lift", "lifttopgroup", "aic", "bic", "nll", "loss", "error"}
_SIGNED = re.compile(r".*(kap|qwk|gini|jindex|ccc|pearson|spearman|correlation|explained|d2|skill|scaled|trad).*")
_LONGEST = 5  # words in a spelling
_NOISE = {"test", "val", "va", "valid", "validation", "cv", "oof", "fold", "outer", "eval", "classif", "regr"}
_NOISE |= {"score", "scores"}
# Beside a metric's name, these may turn it round.
_TURNS = {
    *("minus", "inverse", "inv", "complement", "ratio", "gain", "reduction", "improvement", "drop", "gap"),
    *("decrease", "delta", "diff", "difference", "change", "regret"),
}
_ONE_LESS = re.compile(r"(1|100)\s*[-\N{MINUS SIGN}]\s*\(?")
_NEGATIONS = {"neg", "negative", "negated"}
_AVERAGES = {"macro", "micro", "weighted", "samples", "ovr", "ovo"}
_VARIANTS = {
    *(*_AVERAGES, "class", "top", "at", "adj", "adjusted", "mean"),
    *("avg", "median", "max", "min", "best", "inner", "relative", "normalized", "percent", "pct"),
}
_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|%)$")


@dataclass(frozen=True)
class MetricName:
    """The metric inside a name such as "ridge_test_rmse"."""

    spelling: str  # in lower case without punctuation
    written: str  # as the name has it
    rest: str  # what else the name says: a model, or a variant of the metric
    averaging: str  # the words, such as "weighted", that `written` has beyond the spelling
    negated: bool
    turned: bool  # as in "1 - AUC" or "error reduction"

    @property
    def higher_is_better(self) -> bool | None:
        return None if self.turned else _DIRECTIONS[self.spelling]

    @property
    def built_in(self) -> str | None:
        return None if self.rest or self.averaging else _BUILT_IN.get(self.spelling)

    def bounds_around(self, values: Array) -> tuple[float, float]:
        """The range of the metric, in percent if `values` are. An end that they pass is none."""
        low, high = (-math.inf if _SIGNED.fullmatch(self.spelling) else 0.0), 1.0 if self.higher_is_better else math.inf
        if self.spelling in _BUILT_IN:
            low, high = METRICS[_BUILT_IN[self.spelling]].bounds
        if self.spelling in _UNBOUNDED or values.min() < low or values.max() > 100 * high:
            return -math.inf, math.inf
        return (low, high) if values.max() <= high else (100 * low, 100 * high)

    @property
    def model(self) -> str | None:
        rest = words(self.rest)
        is_variant = all(word in _VARIANTS or word.isdigit() for word in rest) or rest in (["k"], ["top", "k"])
        return None if is_variant else self.rest


@lru_cache(maxsize=2**15)
def metric_in(name: str) -> MetricName | None:
    """The longest run of words that spells a metric; of equals, the last."""
    name = unicodedata.normalize("NFKC", name)
    unit = None if key(name) in _DIRECTIONS else _UNIT.search(name)
    return (unit and _search(name[: unit.start()], unit[0])) or _search(name, "")


def _search(name: str, unit: str) -> MetricName | None:
    parts = list(re.finditer(r"[^\W_]+", name[:300]))
    keys = [key(part[0]) for part in parts]
    spans = [(a, b) for a in range(len(keys)) for b in range(a + 1, min(a + _LONGEST, len(keys)) + 1)]
    found = [(a, b) for a, b in spans if "".join(keys[a:b]) in _DIRECTIONS]
    found = [(a, b) for a, b in found if len(keys[a]) > 1 or (a + 1, b) not in found]  # model b's acc is no bacc
    if not found:
        spaced = " ".join(words(name))
        return _search(spaced, unit) if len(spaced.split()) > len(parts) else None  # as in "valAccuracy"
    a, b = max(found, key=lambda span: (len("".join(keys[span[0] : span[1]])), span))
    spelling, spelled = "".join(keys[a:b]), range(a, b)
    while a > 0 and keys[a - 1] in _AVERAGES:
        a -= 1
    while b < len(keys) and keys[b] in _AVERAGES:
        b += 1
    averaging = "".join(keys[at] for at in range(a, b) if at not in spelled)
    negated = a > 0 and keys[a - 1] in _NEGATIONS
    first = a - negated
    before, after = (
        [part for part, word in zip(parts[side], keys[side], strict=True) if word not in _NOISE]
        for side in (slice(first), slice(b, None))
    )
    rest = " ".join(name[side[0].start() : side[-1].end()] for side in (before, after) if side)
    rest += ")" * (rest.count("(") - rest.count(")"))
    if set(words(unit)) & (_VARIANTS - {"percent", "pct", "min"}):
        rest = f"{rest} {unit.strip(' ()[]')}".strip()
    start = parts[first].start()
    is_shortfall = _DIRECTIONS[spelling] and {"loss", "error", "distance"} & set(keys[b:])
    turned = bool(is_shortfall or _TURNS & set(words(rest)) or _ONE_LESS.fullmatch(name[:start]))
    return MetricName(spelling, name[start : parts[b - 1].end()] + unit, rest, averaging, negated, turned)


def is_metric_alone(name: str) -> bool:
    """Whether it names a metric, and no model."""
    found = metric_in(name)
    return found is not None and not found.model


def built_in_name(name: str) -> str:
    """The id of the built-in metric that `name` spells, or else `name`."""
    found = metric_in(name)
    return (found and found.built_in) or name
