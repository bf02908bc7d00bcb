"""What is said of runs that have no folds: test sets, and bootstrap resamples."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from support import regression, run_command

import foldwise as fw

RNG = np.random.default_rng(0)
Y = RNG.normal(size=120)
OF_FITTING = re.compile(r"refit|\bfolds?\b|\bsplits?\b|cross-validation", re.IGNORECASE)


def noisy(*sds):
    return {seed: Y + RNG.normal(0, sd, len(Y)) for seed, sd in enumerate(sds)}


RUNS = {
    "fixed": fw.from_test_set(Y > 0, {"a": Y > 0.3, "b": Y > 0.5, "c": Y > 1}),
    "seeds": fw.from_test_set(Y, {"a": noisy(0.5, 1, 2), "b": noisy(0.6, 1, 2)}, groups=np.arange(120) // 3),
    "time": fw.from_test_set(Y, {"a": noisy(1)[0], "b": noisy(2)[0]}, time=np.arange(120)),
    "scores": fw.from_scores({"a": {0: 0.9, 1: 0.92}, "b": {0: 0.89, 1: 0.93}}, metric="accuracy"),
}


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_models_on_a_test_set_are_never_said_to_be_fitted(run):
    results = [fw.interval(run, "a"), fw.compare_all(run), fw.gate(run, "a", "b", margin=0), fw.select(run)]
    texts = [*map(str, (run, fw.summarize(run), *results)), fw.methods_paragraph(run)]
    assert not OF_FITTING.findall(" ".join(texts))


def test_nor_does_the_report_or_any_of_its_figures_say_so(tmp_path):
    fw.report(RUNS["seeds"], tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    skipped_checks = re.compile(r'<ul class="[^"]*skipped.*?</ul>|<style.*?</style>', re.DOTALL)
    assert not OF_FITTING.findall(skipped_checks.sub("", page))
    assert "each seed on its own" in page
    assert "trained with 3 random seeds" in page


def test_the_printout_says_whether_to_buy_rows_or_seeds():
    assert "More seeds would shorten" in str(fw.compare(RUNS["seeds"], "a", "b"))
    assert "it takes more seeds" in str(fw.gate(RUNS["seeds"], "a", "b", margin=0))
    steady = {seed: Y + noisy(1)[0] / 100 + np.sin(np.arange(120)) for seed in range(5)}
    assert "More rows would shorten" in str(fw.summarize(fw.from_test_set(Y, {"a": steady})))


@pytest.mark.parametrize(("method", "words"), [("optimism", "Harrell"), ("632_plus", "Efron and Tibshirani")])
def test_a_bootstrap_is_described_as_one(method, words):
    run = fw.evaluate({"a": LinearRegression(), "b": Ridge(9)}, *regression(), cv=fw.designs.bootstrap(12))
    paragraph, summary = fw.methods_paragraph(run, method=method), fw.summarize(run, method=method)
    assert words in paragraph
    assert "12 resamples" in paragraph
    assert "drawn with replacement" in paragraph
    assert f"{summary['a'].interval.details['apparent']:.4g}" in str(summary)
    assert not re.search(r"\bfolds?\b|held-out", f"{paragraph} {summary} {fw.select(run, method=method)}")


def test_the_command_line_draws_the_resamples_that_its_method_needs(tmp_path, capsys):
    X, y = regression()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    flags = ["--target", "y", "--model", "linear", "--method", "optimism", "--draws", "12", "--json"]
    (row,) = json.loads(run_command(capsys, "evaluate", tmp_path / "data.csv", *flags)[1])["rows"]
    expected = fw.interval(fw.evaluate(LinearRegression(), X, y, cv=fw.designs.bootstrap(12)), method="optimism")
    assert row["interval"]["details"] == pytest.approx(dict(expected.details))
