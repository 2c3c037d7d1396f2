"""Scoring agrees with scikit-learn, and the learners do about as well on its bundled data sets."""

import functools
import json

import numpy
import pytest
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.ensemble import (GradientBoostingClassifier, GradientBoostingRegressor,
                              RandomForestClassifier, RandomForestRegressor)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import pmml

LABELLED = ["iris", "wine", "breast_cancer", "digits"]
POINTS = 0.03


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@functools.cache
def data(name):
    """Shuffled, since some of the sets are sorted by class."""
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    order = numpy.random.RandomState(1).permutation(len(y))
    return x[order], y[order]


def store(db, x, y):
    db.execute(f"""DROP TABLE IF EXISTS t; CREATE TABLE t (
                     i int, x float8[], y {"float8" if y.dtype.kind == "f" else "int"})""")
    with db.session.cursor().copy("COPY t FROM STDIN") as copy:
        for row in zip(range(len(y)), x.tolist(), y.tolist()):
            copy.write_row(row)


def scored_both_ways(db, document, x):
    """A continuous view takes the features as a row, and plain SQL as jsonb."""
    names = [f"x{i}" for i in range(x.shape[1])]
    db.execute("SELECT weir.load_model('m', %s)", [document])
    db.execute(f"""CREATE STREAM s (i int, {", ".join(f"{name} float8" for name in names)});
                   CREATE CONTINUOUS VIEW v AS SELECT i, weir.predict('m', s) FROM s""")
    rows = json.dumps([{"i": i, **dict(zip(names, row))} for i, row in enumerate(x.tolist())])
    db.execute("INSERT INTO s SELECT * FROM jsonb_populate_recordset(NULL::s, %s)", [rows])
    db.sync()
    plain = db.rows("SELECT weir.predict('m', r) FROM jsonb_array_elements(%s) r", [rows])
    assert db.rows("SELECT predict FROM v ORDER BY i") == plain
    db.execute("DROP STREAM s CASCADE")
    return [result for (result,) in plain]


def check_agrees(db, model, document, x, x_for_model=None):
    results = scored_both_ways(db, document, x)
    x = x if x_for_model is None else x_for_model
    predicted = [float(each["value"]) for each in results]
    if hasattr(model, "predict_proba"):
        ours = [[each["probabilities"][str(label)] for label in model.classes_] for each in results]
        numpy.testing.assert_allclose(ours, model.predict_proba(x), rtol=1e-7, atol=1e-12)
        # Rounding decides between classes that are equally likely.
        second, first = numpy.sort(ours)[:, -2:].T
        assert ((predicted == model.predict(x)) | (first - second < 1e-12)).all()
    else:
        numpy.testing.assert_allclose(predicted, model.predict(x), rtol=1e-9)
    if hasattr(model, "cluster_centers_"):
        assert [each["distance"] for each in results] == pytest.approx(model.transform(x).min(1))


def test_scores_of_trained_models(db):
    few = {"n_estimators": 15, "random_state": 1}
    for name, model, write in [
        ("diabetes", LinearRegression(), pmml.of_linear),
        ("iris", LogisticRegression(max_iter=500), pmml.of_linear),
        ("diabetes", DecisionTreeRegressor(random_state=1), pmml.of_tree),
        ("digits", DecisionTreeClassifier(min_samples_leaf=3, random_state=1), pmml.of_tree),
        ("diabetes", RandomForestRegressor(**few, max_depth=6), pmml.of_forest),
        ("wine", RandomForestClassifier(**few, min_samples_leaf=4), pmml.of_forest),
        ("diabetes", GradientBoostingRegressor(**few, init="zero"), pmml.of_boosted),
        ("breast_cancer", GradientBoostingClassifier(**few, init="zero"), pmml.of_boosted),
        ("wine", GradientBoostingClassifier(**few, init="zero"), pmml.of_boosted),
        ("wine", KMeans(4, n_init=1, random_state=1), pmml.of_kmeans),
        ("breast_cancer", GaussianNB(), pmml.of_naive_bayes),
        ("digits", CategoricalNB(min_categories=17), pmml.of_naive_bayes),
    ]:
        print(name, model)
        x, y = (each[:600] for each in data(name))
        model.fit(x[::2], y[::2])
        check_agrees(db, model, write(model), x)


def test_scores_of_a_scaled_binary_logistic_regression(db):
    x, y = data("breast_cancer")
    scaler = StandardScaler().fit(x)
    model = LogisticRegression().fit(scaler.transform(x), y)
    check_agrees(db, model, pmml.of_linear(model, scaler), x, scaler.transform(x))


def accuracies(db, name, aggregate, theirs):
    """Of both, over three folds. Ours sees each training row once."""
    x, y = data(name)
    store(db, x, y)
    hits = numpy.zeros(2)
    for train, test in KFold(3).split(x):
        ours = db.value(f"""
            SELECT count(*) FROM t, (SELECT weir.{aggregate}(y, x ORDER BY i) FROM t
                                     WHERE i NOT BETWEEN {test[0]} AND {test[-1]}) learnt (model)
            WHERE i BETWEEN {test[0]} AND {test[-1]}
              AND (weir.predict(model, x) -> 'value')::int = y""")
        hits += [ours, (theirs.fit(x[train], y[train]).predict(x[test]) == y[test]).sum()]
    print(name, aggregate, hits / len(y))
    return hits / len(y)


def test_logistic_regression(db):
    for name in LABELLED:
        theirs = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
        ours, theirs = accuracies(db, name, "logistic_regression", theirs)
        assert ours >= theirs - POINTS, name


def test_hoeffding_tree(db):
    for name in LABELLED:
        theirs = DecisionTreeClassifier(random_state=1)
        ours, theirs = accuracies(db, name, "hoeffding_tree", theirs)
        assert ours >= theirs - POINTS, name


def test_linear_regression(db):
    x, y = data("diabetes")
    store(db, x, y)
    ours = db.value("""SELECT array_agg((weir.predict(model, x) -> 'value')::float8 ORDER BY i)
                       FROM t, (SELECT weir.linear_regression(y, x) FROM t) learnt (model)""")
    assert ours == pytest.approx(LinearRegression().fit(x, y).predict(x), rel=1e-9)


def purity(clusters, y):
    """The accuracy of giving each cluster its commonest class."""
    return sum(numpy.bincount(y[clusters == each]).max() for each in set(clusters)) / len(y)


def test_kmeans(db):
    for name in LABELLED:
        x, y = data(name)
        store(db, x, y)
        k = len(set(y))
        theirs = KMeans(k, n_init=10, random_state=1).fit(x)
        results = db.value(f"""SELECT jsonb_agg(weir.predict(model, x) ORDER BY i)
                               FROM t, (SELECT weir.kmeans(x, {k} ORDER BY i) FROM t) l (model)""")
        ours = purity(numpy.array([each["value"] for each in results]), y)
        inertia = sum(each["distance"] ** 2 for each in results)
        print(name, "kmeans", ours, purity(theirs.labels_, y), inertia / theirs.inertia_)
        assert ours >= purity(theirs.labels_, y) - POINTS, name
        assert inertia <= theirs.inertia_ * (1 + POINTS), name
