"""After a grid search on generated data: who could be the best, and may the winner ship?"""

from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw

X, y = make_classification(600, n_features=10, n_informative=5, flip_y=0.1, random_state=0)
grid = {"max_depth": [1, 2, 4, 8, 30, None], "min_samples_leaf": [1, 10, 40]}
search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid).fit(X, y)

# Replaying the candidates gives a prediction per row, which says far more than cv_results_ does.
candidates = fw.evaluate(search, X, y, cv=fw.designs.kfold(5, repeats=4))
choice = fw.select(candidates)
print(choice)

in_service = fw.evaluate({"in service": LogisticRegression()}, X, y, cv=list(candidates.splits()))
print(f"\n{fw.gate(fw.combine(candidates, in_service), choice.best, 'in service', margin=0.02)}")
print("\nThe winner was picked on these same rows, which flatters it. Gate on fresh rows where you have them.")
