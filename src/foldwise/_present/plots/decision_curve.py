"""Net benefit against the threshold."""

import numpy as np
from matplotlib.axes import Axes

from foldwise._present.plots.bands import band_key, banded
from foldwise._present.plots.shown_models import class_in_words
from foldwise._present.plots.style import INK, REFERENCE, SERIES, Key, doubts_key, finish, short_names
from foldwise._results.decision_curve import DecisionCurve


def decision_curve(ax: Axes, curve: DecisionCurve) -> None:
    order = np.argsort(curve.thresholds)
    cuts, treat_all = np.array(curve.thresholds)[order], np.array(curve.treat_all)[order]
    models = sorted(curve.net_benefit, key=lambda model: -sum(curve.net_benefit[model]))[: len(SERIES)]
    names, top, bottom = short_names(list(curve.net_benefit), 70), treat_all.max(), 0.0
    key: Key = []
    for index, model in enumerate(models):
        gain, low, high = (np.array(by[model], float)[order] for by in (curve.net_benefit, curve.low, curve.high))
        key.append((banded(ax, index, cuts, gain, low, high), names[model]))
        top, bottom = np.nanmax([top, *gain, *high]), min(bottom, gain.max())
    key.append((ax.plot(cuts, treat_all, marker="_" * (len(cuts) == 1), **REFERENCE)[0], "treat all"))
    key.append((ax.axhline(0, color=INK, linestyle=":", linewidth=1), "treat none"))
    # Far below zero nobody would act, so the axis keeps its room for what lies above.
    span = (top - bottom) or 1
    ax.set_ylim(bottom - 0.2 * span, top + 0.05 * span)
    event = class_in_words(curve._run) if curve.horizon is None else f"the event by time {curve.horizon:g}"
    share = "" if len(models) == len(names) else f" ({len(models)} of {len(names):,} models)"
    key += [*band_key(curve.level, curve.target, curve.method), *doubts_key(curve)]
    finish(ax, f"Decision curve for {event}{share}", key, x="threshold probability", y="net benefit", height=3.4)
