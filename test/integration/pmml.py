"""Writes PMML: from parts, and from the models that scikit-learn has trained.

The features of those are called x0, x1 and so on, and the target y.
"""

from xml.sax.saxutils import quoteattr

import numpy


def tag(element, /, *children, **attributes):
    """An underscore in an attribute's name stands for a hyphen, and None leaves it out."""
    spelled = "".join(f" {name.replace('_', '-')}={quoteattr(str(value))}"
                      for name, value in attributes.items() if value is not None)
    return f"<{element}{spelled}>{''.join(children)}</{element}>"


def field(name, *children, type="double", optype=None):
    optype = optype or ("categorical" if type in ("string", "boolean") else "continuous")
    return tag("DataField", *children, name=name, optype=optype, dataType=type)


def values(*listed, property=None):
    return "".join(tag("Value", value=each, property=property) for each in listed)


def schema(*names, target=None):
    """A name may also be a whole MiningField."""
    fields = [each if each.startswith("<") else tag("MiningField", name=each) for each in names]
    return tag("MiningSchema", *fields,
               tag("MiningField", name=target, usageType="target") if target else "")


def document(fields, *rest):
    return tag("PMML", tag("Header"), tag("DataDictionary", *fields), *rest,
               xmlns="http://www.dmg.org/PMML-4_4", version="4.4")


def table(intercept, *more, category=None, **weights):
    return tag("RegressionTable", *(tag("NumericPredictor", name=name, coefficient=weight)
                                    for name, weight in weights.items()),
               *more, intercept=intercept, targetCategory=category)


def regression(*parts, function="regression", link=None):
    return tag("RegressionModel", *parts, functionName=function, normalizationMethod=link)


def line(intercept, **weights):
    """A whole document."""
    return document(map(field, weights), regression(schema(*weights), table(intercept, **weights)))


def ensemble(method, models, *parts, function="regression", weights=None, **attributes):
    """A model may also be a pair of a predicate and a model."""
    pairs = [each if isinstance(each, tuple) else ("<True/>", each) for each in models]
    segments = [tag("Segment", *pair, weight=weights and weights[i])
                for i, pair in enumerate(pairs)]
    return tag("MiningModel", *parts,
               tag("Segmentation", *segments, multipleModelMethod=method, **attributes),
               functionName=function)


def compare(name, operator, value=None):
    return tag("SimplePredicate", field=name, operator=operator, value=value)


def array(items):
    return tag("Array", " ".join(map(str, items)), type="real", n=len(items))


def _names(model):
    return [f"x{i}" for i in range(model.n_features_in_)]


def _classes(model):
    return list(getattr(model, "classes_", []))


def _function(model):
    return "classification" if _classes(model) else "regression"


def _whole(model, *rest, type="double"):
    target = (field("y", values(*_classes(model)), type="integer", optype="categorical")
              if _classes(model) else field("y"))
    return document([*(field(name, type=type) for name in _names(model)), target], *rest)


def of_linear(model, scaler=None):
    names, derived = _names(model), ""
    if scaler is not None:
        derived = tag("LocalTransformations", *(
            tag("DerivedField", tag("NormContinuous", tag("LinearNorm", orig=mean, norm=0),
                                    tag("LinearNorm", orig=mean + scale, norm=1), field=name),
                name=f"z{name}", optype="continuous", dataType="double")
            for name, mean, scale in zip(names, scaler.mean_, scaler.scale_)))
        names = [f"z{name}" for name in names]
    classes = _classes(model) or [None]
    rows = zip(numpy.atleast_1d(model.intercept_), numpy.atleast_2d(model.coef_),
               classes[::-1] if len(classes) == 2 else classes)
    tables = [table(intercept, category=label, **dict(zip(names, weights)))
              for intercept, weights, label in rows]
    if len(classes) == 2:
        tables.append(table(0, category=classes[0]))
    link = {1: None, 2: "logit"}.get(len(classes), "softmax")
    return _whole(model, regression(schema(*_names(model), target="y"), derived, *tables,
                                    function=_function(model), link=link))


def _tree(estimator, classes, target=None):
    """scikit-learn rounds a feature to a float, and compares that with a double."""
    tree = estimator.tree_

    def node(index, predicate):
        if tree.children_left[index] >= 0:
            test = compare(f"d{tree.feature[index]}", "lessOrEqual", tree.threshold[index])
            return tag("Node", predicate, node(tree.children_left[index], test),
                       node(tree.children_right[index], "<True/>"))
        if not classes:
            return tag("Node", predicate, score=tree.value[index][0][0])
        return tag("Node", predicate, *(tag("ScoreDistribution", value=label, recordCount=count)
                                        for label, count in zip(classes, tree.value[index][0])))

    return tag("TreeModel", schema(*_names(estimator), target=target), node(0, "<True/>"),
               functionName="classification" if classes else "regression")


def _of_trees(model, body):
    doubles = tag("TransformationDictionary", *(
        tag("DerivedField", tag("FieldRef", field=f"x{i}"), name=f"d{i}", optype="continuous",
            dataType="double") for i in range(model.n_features_in_)))
    return _whole(model, doubles, body, type="float")


def of_tree(model):
    return _of_trees(model, _tree(model, _classes(model), "y"))


def of_forest(model):
    trees = [_tree(each, _classes(model)) for each in model.estimators_]
    return _of_trees(model, ensemble("average", trees, schema(*_names(model), target="y"),
                                     function=_function(model)))


def of_boosted(model):
    """It must have been trained with init='zero'."""
    def stage(column, *parts):
        rescale = tag("Targets", tag("Target", rescaleFactor=model.learning_rate))
        return ensemble("sum", [_tree(each, []) for each in model.estimators_[:, column]],
                        schema(*_names(model)), *parts, rescale)

    classes = _classes(model)
    if not classes:
        return _of_trees(model, stage(0))
    sums = [f"sum{column}" for column in range(model.estimators_.shape[1])]
    stages = [stage(column, tag("Output", tag("OutputField", name=name, isFinalResult="false")))
              for column, name in enumerate(sums)]
    if len(classes) == 2:
        tables = [table(0, category=classes[1], sum0=1), table(0, category=classes[0])]
    else:
        tables = [table(0, category=label, **{name: 1}) for label, name in zip(classes, sums)]
    last = regression(schema(*sums, target="y"), *tables, function="classification",
                      link="logit" if len(classes) == 2 else "softmax")
    return _of_trees(model, ensemble("modelChain", [*stages, last],
                                     schema(*_names(model), target="y"), function="classification"))


def of_kmeans(model):
    return _whole(model, tag(
        "ClusteringModel", schema(*_names(model)),
        tag("ComparisonMeasure", "<euclidean/>", kind="distance"),
        *(tag("ClusteringField", field=name) for name in _names(model)),
        *(tag("Cluster", array(centre), id=i) for i, centre in enumerate(model.cluster_centers_)),
        functionName="clustering", modelClass="centerBased", numberOfClusters=model.n_clusters))


def counts(by_class):
    return tag("TargetValueCounts", *(tag("TargetValueCount", value=label, count=count)
                                      for label, count in by_class))


def of_naive_bayes(model):
    def bells(i):
        return tag("TargetValueStats", *(
            tag("TargetValueStat", tag("GaussianDistribution", mean=mean, variance=variance),
                value=label)
            for label, mean, variance in zip(model.classes_, model.theta_[:, i], model.var_[:, i])))

    def pairs(i):
        return "".join(tag("PairCounts", counts(zip(model.classes_, column + model.alpha)),
                           value=value) for value, column in enumerate(model.category_count_[i].T))

    describe = bells if hasattr(model, "theta_") else pairs
    return _whole(model, tag(
        "NaiveBayesModel", schema(*_names(model), target="y"),
        tag("BayesInputs", *(tag("BayesInput", describe(i), fieldName=name)
                             for i, name in enumerate(_names(model)))),
        tag("BayesOutput", counts(zip(model.classes_, model.class_count_)), fieldName="y"),
        functionName="classification", threshold=0))
