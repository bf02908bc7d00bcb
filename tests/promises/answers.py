"""Asking a run a question, and finding what an answer has lost against its record."""

import hashlib
import json
import math
from pathlib import Path

import foldwise as fw

RELEASES = Path(__file__).parents[1] / "data" / "releases"


def recorded(name):
    """One file of every release's record, by commit."""
    return {
        path.parent.name: json.loads(path.read_text(encoding="utf-8")) for path in sorted(RELEASES.glob(f"*/{name}"))
    }


def splits_hash(run):
    return hashlib.sha256(str([(train.tolist(), test.tolist()) for train, test in run.splits()]).encode()).hexdigest()


def ask(question, run):
    """The JSON answer to a question, which is an expression as a user would write it."""
    answer = eval(question, {"fw": fw, "run": run, "splits_hash": splits_hash})
    answer = answer.to_dict() if hasattr(answer, "to_dict") else answer
    return json.loads(json.dumps(answer, allow_nan=False), object_hook=_without_messages)


def _without_messages(entries):
    if "diagnostics" in entries:
        entries["diagnostics"] = {item["code"]: True for item in entries["diagnostics"]}
    return entries


def keys_of(value):
    """The keys of a JSON value at every depth, without the values. The items of a list pool theirs."""
    if isinstance(value, dict):
        return {key: keys_of(item) for key, item in value.items()}
    if isinstance(value, list):
        return {"[]": pooled(map(keys_of, value))}
    return {}


def pooled(trees):
    trees = list(trees)
    keys = dict.fromkeys(key for tree in trees for key in tree)
    return {key: pooled(tree[key] for tree in trees if key in tree) for key in keys}


def lost(then, now, where=""):
    """A line for each recorded key or value that `now` lacks. Keys may be added."""
    if isinstance(then, dict) and isinstance(now, dict):
        gone = [f"{where}/{key} is gone" for key in then if key not in now]
        return gone + [line for key in then if key in now for line in lost(then[key], now[key], f"{where}/{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [line for place, item in enumerate(then) for line in lost(item, now[place], f"{where}/{place}")]
    if isinstance(then, float) and type(now) in (int, float):
        same = math.isclose(then, now, rel_tol=1e-9, abs_tol=1e-12)
    else:
        same = type(then) is type(now) and then == now
    return [] if same else [f"{where} was {then!r} and is {now!r}"]
