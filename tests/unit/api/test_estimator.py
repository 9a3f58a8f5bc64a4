"""ResistanceClassifier as a scikit-learn estimator."""

import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import tbmodel
from tbmodel.errors import InputError


@pytest.mark.parametrize("labels", [{"R": "R", "S": "S"}, {"R": 1, "S": 0}, {"R": True, "S": False}])
def test_estimator_predicts_same_risks_as_trained_bundle(register, bundle, labels):
    X = register.drop(columns="flq")
    y = register.flq.map(labels)
    estimator = tbmodel.ResistanceClassifier(trade_off=4).fit(X, y)
    resistant_index = list(estimator.classes_).index(labels["R"])
    risks = estimator.predict_proba(X)[:, resistant_index]
    assert risks == pytest.approx(tbmodel.predict(bundle, X, 4).risk.to_numpy(), abs=1e-4)
    assert ((estimator.predict(X) == labels["R"]) == (risks >= 0.2)).all()


def test_estimator_supports_pipeline_grid_search_and_clone(register):
    transformers = [("select", "passthrough", ["age", "treatment_history"])]
    selector = ColumnTransformer(transformers, verbose_feature_names_out=False).set_output(transform="pandas")
    pipeline = Pipeline([("select", selector), ("model", tbmodel.ResistanceClassifier())])
    parameter_grid = {"model__pipeline": ["auto", "lr-l1"]}
    search = GridSearchCV(pipeline, parameter_grid, scoring="neg_brier_score", cv=2, error_score="raise")
    search.fit(register.drop(columns="flq"), register.flq == "R")
    assert -search.best_score_ < 0.2
    assert clone(pipeline).get_params()["model__trade_off"] == 2


def test_estimator_applies_selection_weights_for_untested_patients(register):
    is_untested = (register.treatment_history == "new") & (register.index % 3 > 0)
    X = register.drop(columns="flq")
    y = (register.flq == "R").astype(float).mask(is_untested)
    bundle = tbmodel.train(X.assign(flq=register.flq.where(y.notna())), bootstraps=2, cv_repeats=1, jobs=1)
    assert tbmodel.ResistanceClassifier().fit(X, y).model_.prevalence == bundle.model.prevalence


def test_estimator_rejects_invalid_input(register):
    X = register.drop(columns="flq")
    y = register.flq == "R"
    estimator = tbmodel.ResistanceClassifier()
    with pytest.raises(InputError, match="`X` must not contain FLQ results"):
        estimator.fit(register, y)
    with pytest.raises(InputError, match="`X` must be a DataFrame with named columns; got ndarray"):
        estimator.fit(X.to_numpy(), y)
    with pytest.raises(InputError, match="`y` must have exactly two classes"):
        estimator.fit(X, y + 1)
    with pytest.raises(InputError, match=r"one entry per row of `X` \(540\); got 539"):
        estimator.fit(X, y[1:])
    estimator.fit(X, y)
    with pytest.raises(InputError, match="not understood"):
        estimator.predict_proba(X.assign(sex="1"))
