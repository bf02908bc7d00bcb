"""A checkpoint resumes the call that made it, and no other."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fitting_models import Logged, die_once_at_the_sixth_fit, fitted_by, same_numbers, warn
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from support import classification, codes, refused, regression, run_command

import foldwise as fw
from foldwise._fit.digest import digest

X, Y = regression()
NESTED = fw.designs.nested(3, 2)  # 12 fits
KILLED_CALL = """
import sys, numpy as np, foldwise as fw, fitting_models as m
model = m.Logged(sys.argv[1] + "/log", m.die_once_at_the_sixth_fit)
data = np.load(sys.argv[1] + "/data.npz")
fw.evaluate(model, data["X"], data["y"], cv=fw.designs.nested(3, 2), checkpoint=sys.argv[1] + "/kept")
"""


def pieces(folder):
    return sorted(folder.glob("foldwise-fit-*"))


def test_after_a_kill_only_unfinished_fits_are_redone(tmp_path):
    np.savez(tmp_path / "data.npz", X=X, y=Y)
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    killed = subprocess.run([sys.executable, "-c", KILLED_CALL, tmp_path], env=os.environ | {"PYTHONPATH": path})
    assert killed.returncode != 0
    assert len(fitted_by(tmp_path / "log")) == 6

    model = Logged(f"{tmp_path}/log", die_once_at_the_sixth_fit)
    resumed = fw.evaluate(model, X, Y, cv=NESTED, checkpoint=tmp_path / "kept")
    assert fitted_by(tmp_path / "log").count(os.getpid()) == 12 - 5
    assert same_numbers(resumed, fw.evaluate(model, X, Y, cv=NESTED))


def test_damaged_pieces_are_redone_and_other_files_are_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    options = {"cv": NESTED, "metric": ["mse", "explained_variance"], "checkpoint": tmp_path}
    model = Logged(tmp_path / "log")
    first = fw.evaluate(model, X, Y, **options)
    half, empty, flipped, pickled, *_ = pieces(tmp_path)
    half.write_bytes(half.read_bytes()[:600])
    empty.write_bytes(b"")
    content = bytearray(flipped.read_bytes())
    content[content.rindex(b"NUMPY") + 150] ^= 1  # in the predictions
    flipped.write_bytes(content)
    np.savez(pickled, header=np.array([{}], dtype=object))
    (tmp_path / "foldwise-checkpoint.json").write_text("{")

    assert same_numbers(first, fw.evaluate(model, X, Y, **options))
    assert len(fitted_by(tmp_path / "log")) == 12 + 4
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_resumed_run_keeps_its_doubts(tmp_path):
    for _ in range(2):
        with pytest.warns(ConvergenceWarning):
            run = fw.evaluate(Logged(tmp_path / "log", warn), X, Y, cv=3, checkpoint=tmp_path)
        assert "not-converged" in codes(run)
    assert len(fitted_by(tmp_path / "log")) == 3


def test_class_responses_are_kept(tmp_path):
    data = classification(labels=("a", "b", "c"))
    first, second = (fw.evaluate(DecisionTreeClassifier(), *data, cv=3, checkpoint=tmp_path) for _ in range(2))
    assert same_numbers(first, second)


CHANGES = [
    ("data", {"X": np.where(X.max() == X, 0, X)}),
    ("data", {"y": Y + 1e-9}),
    ("data", {"sample_weight": np.arange(len(Y))}),
    ("models", {"models": Ridge(2.0)}),
    ("models", {"models": {"renamed": Ridge()}}),
    ("folds", {"cv": 4}),
    ("folds or random_state", {"random_state": 1}),
    ("metrics", {"metric": "mae"}),
]


@pytest.mark.parametrize(("what", "change"), CHANGES)
@pytest.mark.parametrize("fast", [True, False])
def test_another_call_is_refused_and_nothing_is_lost(tmp_path, what, change, fast):
    call = {"models": Ridge(), "X": X, "y": Y, "cv": 3, "checkpoint": tmp_path, "fast": fast}
    fw.evaluate(**call)
    if not fast:
        (tmp_path / "foldwise-checkpoint.json").unlink()  # the pieces alone must tell
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with refused(f"made with other {what}"):
        fw.evaluate(**call | change)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def shifted(by):
    return make_pipeline(FunctionTransformer(lambda values: values + by), Ridge())


@pytest.mark.parametrize(
    "make",
    [
        shifted,
        lambda value: pd.DataFrame({"a": [1.0, value], "b": pd.Categorical(["x", None])}),
        lambda value: pl.DataFrame({"a": ["x", str(value), None]}),
        lambda value: sparse.csr_array([[0, value]]),
        lambda value: np.array([["x", value]], dtype=object),
        lambda value: {"a", "b", value},
    ],
)
def test_a_digest_follows_the_contents(make):
    assert digest(make(1)) == digest(make(1)) != digest(make(2))


def test_unusable_settings(tmp_path):
    (tmp_path / "file").write_text("mine")
    with refused("Cannot keep a checkpoint"):
        fw.evaluate(Ridge(), X, Y, checkpoint=tmp_path / "file")
    with refused("path of a folder"):
        fw.evaluate(Ridge(), X, Y, checkpoint=True)
    with refused("random_state=None"):
        fw.evaluate(Ridge(), X, Y, checkpoint=tmp_path, random_state=None)


def test_the_command_keeps_the_fits_of_the_general_path(tmp_path, capsys):
    command = ("evaluate", "--example", "diabetes", "--model", "linear", "--folds", 3, "--repeats", 2)
    fast = run_command(capsys, *command, "--checkpoint", tmp_path)
    assert (fast[0], pieces(tmp_path)) == (0, [])
    assert run_command(capsys, *command, "--checkpoint", tmp_path, "--no-fast") == fast
    assert len(pieces(tmp_path)) == 6


def test_an_edited_class_is_another_model():
    def before():
        return type("Own", (Ridge,), {"predict": lambda self, X: X[:, 0]})()

    after = type("Own", (Ridge,), {"predict": lambda self, X: X[:, 1]})()
    assert digest(before()) == digest(before()) != digest(after)
