import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from support import classification, close, codes, refused, regression

import foldwise as fw

RIDGES = {"light": Ridge(1), "medium": Ridge(10), "heavy": Ridge(1e4)}


@pytest.mark.parametrize(
    ("cv", "method", "adjustment"),
    [
        (fw.designs.thorough(), "covariance", "bootstrap"),
        (fw.designs.nested(3, 2), "covariance", "bootstrap"),
        (fw.designs.forward(3), "blocks", "bootstrap"),
        (fw.designs.holdout(0.5), "holdout", "bootstrap"),
        (fw.designs.subsampling(10), "corrected_t", "holm"),
        (fw.designs.paired_halves(5, 5), "conservative_z", "holm"),
    ],
    ids=str,
)
def test_every_design_rules_out_a_poor_candidate(cv, method, adjustment):
    chosen = fw.select(fw.evaluate(RIDGES, *regression(600), cv=cv), simplicity=["heavy", "medium", "light"])
    assert (chosen.method, chosen.adjustment) == (method, adjustment)
    assert "heavy" not in chosen.confidence_set
    assert chosen.one_se == "medium"
    assert chosen.interval.low < chosen.estimate <= chosen.corrected_estimate < chosen.interval.high


def test_a_replayed_grid_search_keeps_its_winner_and_gains_a_correction():
    X, y = regression()
    grid = {"n_neighbors": [1, 7, 9], "leaf_size": [20, 30]}
    search = GridSearchCV(KNeighborsRegressor(), grid, scoring="neg_mean_squared_error", cv=KFold(4)).fit(X, y)
    chosen = fw.select(fw.evaluate(search, X, y))
    assert chosen.best == "leaf_size={leaf_size}, n_neighbors={n_neighbors}".format(**search.best_params_)
    assert chosen.estimate == close(-search.best_score_)
    assert chosen.corrected_estimate > chosen.estimate
    assert [len(item.duplicates) for item in chosen.candidates] == [1, 1, 1]


def test_a_replayed_random_search_keeps_its_scoring():
    X, y = classification()
    space = {"C": [0.001, 0.01, 0.1, 1, 10]}
    search = RandomizedSearchCV(LogisticRegression(), space, n_iter=3, scoring="roc_auc", random_state=0).fit(X, y)
    chosen = fw.select(fw.evaluate(search, X, y))
    assert (chosen.metric, chosen.estimate) == ("roc_auc", close(search.best_score_))


def test_a_failed_candidate_is_named_and_never_ranked_or_gated():
    models = {"broken": KNeighborsClassifier(500), "near": KNeighborsClassifier(), "linear": LogisticRegression()}
    with pytest.warns(fw.FoldwiseWarning):
        run = fw.evaluate(models, *classification(), cv=3, on_failure="drop")
    chosen = fw.select(run, simplicity=list(models))
    assert chosen.not_ranked == ("broken",)
    assert {item.model for item in chosen.candidates} == {"near", "linear"}
    assert "not-ranked" in codes(chosen)
    with refused("It was dropped"):
        fw.gate(run, "broken", "near", margin=1)


@pytest.mark.parametrize("cv", [None, fw.designs.kfold(7, repeats=3)], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_path_brings_its_own_order_and_agrees_on_both_choices(cv, weighted):
    X, y = regression(103, 8)
    path = fw.elastic_net_path(X, y, cv=cv, sample_weight=1 + X[:, 0] ** 2 if weighted else None)
    chosen, penalties = fw.select(path.run), dict(zip(path.run.models, path.lambdas, strict=True))
    assert (penalties[chosen.best], penalties[chosen.one_se]) == (path.lambda_min, path.lambda_1se)
    assert chosen.candidates[0].naive_se == close(path.naive_se[path.run.models.index(chosen.best)], 1e-9)
    assert path.lambda_min <= penalties[chosen.one_se_paired] <= path.lambda_1se


def test_a_replayed_search_keeps_the_positive_class_of_its_scorer():
    X, y = classification(labels=(1, 2))
    search = GridSearchCV(LogisticRegression(), {"C": [0.001, 1]}, scoring="recall", cv=3).fit(X, y)
    means = [row.mean for row in fw.summarize(fw.evaluate(search, X, y)).rows]
    assert means == close(search.cv_results_["mean_test_score"].tolist())
