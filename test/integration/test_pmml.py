"""PMML's rules, each on a small model whose scores are worked out here, and its refusals."""

import json
import math
import random
import struct

import pytest
from psycopg import errors

from pmml import (array, compare, counts, document, ensemble, field, line, regression, schema,
                  table, tag, values)

INVALID = errors.InvalidParameterValue
XY = [field("x"), field("y")]
COLOUR = field("c", values("red", "green", "blue"), type="string", optype="ordinal")
LABEL = field("label", values("a", "b", "c"), type="string")


def predict(db, pmml, **features):
    return db.value("SELECT weir.predict(%s::weir.model, %s::jsonb)", [pmml, json.dumps(features)])


def check(db, pmml, *cases, read=lambda result: result["value"]):
    """A case is the features and what comes of them, which may be an error."""
    for features, expected in cases:
        if expected is INVALID:
            with pytest.raises(INVALID):
                predict(db, pmml, **features)
        else:
            assert read(predict(db, pmml, **features)) == pytest.approx(expected), (pmml, features)


def check_x(db, pmml, cases, **options):
    check(db, pmml, *(({"x": x}, expected) for x, expected in cases.items()), **options)


def shares(result):
    return result["probabilities"]


def test_missing_invalid_and_outlying_values(db):
    def identity(*declared, type="double", **treatment):
        return document([field("x", *declared, type=type)], regression(
            schema(tag("MiningField", name="x", **treatment)), table(0, x=1)))

    ranges = (tag("Interval", closure="closedOpen", leftMargin=0, rightMargin=10)
              + tag("Interval", closure="openClosed", leftMargin=20)
              + values(-1, "NA", property="missing") + values(5, property="invalid"))
    check_x(db, identity(ranges), {0: 0, 9.5: 9.5, "7": 7, 21: 21, None: None, -1: None, "NA": None,
                                   10: INVALID, 20: INVALID, 5: INVALID, "n/a": INVALID})
    check_x(db, identity(ranges, missingValueReplacement=3), {None: 3, "NA": 3, 10: INVALID})
    check_x(db, identity(ranges, invalidValueTreatment="asIs"), {10: 10, "n/a": INVALID})
    check_x(db, identity(ranges, invalidValueTreatment="asMissing", missingValueReplacement=3),
            {10: 3, "n/a": 3})
    check_x(db, identity(ranges, invalidValueTreatment="asValue", invalidValueReplacement=4),
            {10: 4, None: None})
    check_x(db, identity(missingValueTreatment="returnInvalid"), {1: 1, None: INVALID})
    check_x(db, identity(outliers="asExtremeValues", lowValue=1, highValue=2),
            {0: 1, 1.5: 1.5, 9: 2, None: None})
    check_x(db, identity(outliers="asMissingValues", highValue=2, missingValueReplacement=-7),
            {2: 2, 9: -7})
    check_x(db, identity(type="integer"), {2: 2, 2.5: INVALID})
    check_x(db, identity(type="boolean"), {True: 1, "false": 0, 2: INVALID})
    assert predict(db, identity(type="float"), x=0.1)["value"] == 0.10000000149011612


def ref(name, **attributes):
    return tag("FieldRef", field=name, **attributes)


def apply(function, *operands, **attributes):
    return tag("Apply", *(each if str(each).startswith("<") else tag("Constant", str(each))
                          for each in operands), function=function, **attributes)


def derived(expression, type=None):
    """A model that shows a derived field among its outputs."""
    return document(
        [*XY, field("c", type="string")],
        tag("TransformationDictionary", tag("DerivedField", ref("inner"), name="outer"),
            tag("DerivedField", expression, name="inner", dataType=type)),
        regression(schema("x", "y", "c"), tag("Output", tag(
            "OutputField", ref("outer"), name="it", feature="transformedValue")), table(0)))


def it(result):
    return result["outputs"]["it"]


def test_derived_fields(db):
    points = [tag("LinearNorm", orig=orig, norm=norm) for orig, norm in ((0, 0), (10, 1), (20, 5))]
    bins = [tag("DiscretizeBin", tag("Interval", closure="openClosed", rightMargin=0),
                binValue="low"),
            tag("DiscretizeBin", tag("Interval", closure="closedOpen", leftMargin=5),
                binValue="high")]
    x = ref("x")
    for expression, cases in [
        (tag("NormContinuous", *points, field="x"), {5: 0.5, 15: 3, -10: -1, 30: 9, None: None}),
        (tag("NormContinuous", *points, field="x", outliers="asExtremeValues", mapMissingTo=2),
         {-10: 0, 30: 5, None: 2}),
        (tag("NormContinuous", *points, field="x", outliers="asMissingValues"), {20: 5, 21: None}),
        (tag("NormDiscrete", field="x", value=2, mapMissingTo=-1), {2: 1, 3: 0, None: -1}),
        (tag("Discretize", *bins, field="x", defaultValue="mid", mapMissingTo="none"),
         {0: "low", 5: "high", 1: "mid", None: "none"}),
        (ref("x", mapMissingTo=4), {1: 1, None: 4}),
        (apply("/", 6, x), {4: 1.5, 0: INVALID, None: None}),
        (apply("/", 6, x, invalidValueTreatment="asMissing", defaultValue=8), {0: 8, None: 8}),
        (apply("sqrt", x, mapMissingTo=-1), {9: 3, None: -1, -1: INVALID}),
        (apply("modulo", x, 3), {7: 1, -7: 2}),
        (apply("round", x), {2.5: 3, -2.5: -2, 0.49999999999999994: 0}),
        (apply("avg", x, 1, 2), {6: 3, None: 1.5}),
        (apply("median", x, 1, 2, 9), {6: 4, None: 2}),
        (apply("threshold", x, 2), {2: 0, 3: 1}),
        (apply("isMissing", x), {1: False, None: True}),
        (apply("or", apply("lessThan", x, 0), apply("isIn", x, 4, 5)),
         {-1: True, 5: True, 3: False}),
        # The branch that a row does not take raises no error.
        (apply("if", apply("greaterOrEqual", x, 0), apply("sqrt", x), -1),
         {4: 2, -4: -1, None: None}),
        (apply("if", apply("equal", x, 1), "one"), {1: "one", 2: None}),
    ]:
        check_x(db, derived(expression), cases, read=it)
    for name, function in {"ln": math.log, "log10": math.log10, "exp": math.exp, "ln1p": math.log1p,
                           "floor": math.floor, "ceil": math.ceil, "tanh": math.tanh}.items():
        check_x(db, derived(apply(name, x)), {2.5: function(2.5)}, read=it)
    check_x(db, derived(x, "integer"), {2: 2, 2.5: INVALID}, read=it)
    check_x(db, derived(x, "string"), {2: "2", 2.5: "2.5"}, read=it)
    check(db, derived(ref("c"), "double"), ({"c": "1e2"}, 100), ({"c": "many"}, INVALID), read=it)
    check(db, derived(ref("c")), ({"c": "never seen"}, "never seen"), read=it)
    mapped = tag("MapValues", tag("FieldColumnPair", field="c", column="colour"),
                 tag("FieldColumnPair", field="x", column="data:size"),
                 '<InlineTable xmlns:data="urn:example"><row><colour>red</colour>'
                 "<data:size>1.0</data:size><out>7</out><note/></row></InlineTable>",
                 outputColumn="out", dataType="double", defaultValue=0, mapMissingTo=-1)
    check(db, derived(mapped), ({"c": "red", "x": 1}, 7), ({"c": "red", "x": 2}, 0),
          ({"c": "red"}, -1), read=it)


def sigmoid(y):
    return 1 / (1 + math.exp(-y))


def test_regression(db):
    terms = table(1, tag("NumericPredictor", name="x", exponent=2, coefficient=3),
                  tag("CategoricalPredictor", name="c", value="red", coefficient=100),
                  tag("PredictorTerm", ref("x"), ref("y"), coefficient=10))
    check(db, document([*XY, COLOUR], regression(schema("x", "y", "c"), terms)),
          ({"x": 2, "y": 5, "c": "red"}, 213), ({"x": 2, "y": 5, "c": "blue"}, 113),
          ({"x": 2, "y": 5}, 113), ({"x": 2, "c": "red"}, None), ({"c": "pink"}, INVALID),
          ({"x": 1e200, "y": 1}, INVALID))
    rescale = tag("Targets", tag("Target", tag("TargetValue", defaultValue=-1), min=0, max=10,
                                 rescaleFactor=1.5, rescaleConstant=100, castInteger="floor"))
    check_x(db, document(XY, regression(schema("x"), rescale, table(0, x=1))),
            {-5: 100, 3: 104, 50: 115, None: -1})

    def classifier(link, *tables, label=LABEL, more=""):
        return document([*XY, label], regression(schema("x", target="label"), more, *tables,
                                                 function="classification", link=link))

    a, b, c = table(0, category="a", x=1), table(0.25, category="b"), table(0.5, category="c")
    for link, p in {"none": 0.3, "logit": sigmoid(0.3), "probit": (1 + math.erf(0.3 / 2**0.5)) / 2,
                    "cloglog": 1 - math.exp(-math.exp(0.3)), "loglog": math.exp(-math.exp(-0.3)),
                    "cauchit": 0.5 + math.atan(0.3) / math.pi}.items():
        check_x(db, document(XY, regression(schema("x"), table(0, x=1), link=link)), {0.3: p})
        check_x(db, classifier(link, a, b), {0.3: {"a": p, "b": 1 - p, "c": 0}}, read=shares)
    check_x(db, classifier("simplemax", a, b, c), {0.25: {"a": 0.25, "b": 0.25, "c": 0.5}},
            read=shares)
    check_x(db, classifier("softmax", a, b, c), {5000: {"a": 1, "b": 0, "c": 0}}, read=shares)
    ordered = field("label", values("a", "b", "c"), type="string", optype="ordinal")
    check_x(db, classifier("logit", a, b, c, label=ordered),
            {-1: {"a": sigmoid(-1), "b": sigmoid(0.25) - sigmoid(-1), "c": 1 - sigmoid(0.25)}},
            read=shares)
    priors = tag("Targets", tag("Target", tag("TargetValue", value="a", priorProbability=0.1),
                                tag("TargetValue", value="b", priorProbability=0.9)))
    outputs = tag("Output", tag("OutputField", name="best", feature="predictedValue"),
                  tag("OutputField", name="sure", feature="probability"),
                  tag("OutputField", name="of_a", feature="probability", value="a"))
    assert predict(db, classifier("logit", a, b, more=priors + outputs)) == {
        "value": "b", "probabilities": {"a": 0.1, "b": 0.9, "c": 0},
        "outputs": {"best": "b", "sure": 0.9, "of_a": 0.1}}


def test_general_regression(db):
    def model(betas, label=field("label"), function="regression", **attributes):
        cells = [("x", "slope", 1), ("c", "red", "red"), ("c", "both", "red"), ("x", "both", 2)]
        return document([*XY, COLOUR, label], tag(
            "GeneralRegressionModel", schema("x", "c", target="label"),
            tag("ParameterList", *(tag("Parameter", name=name, label=name)
                                   for name in ("one", "slope", "red", "both"))),
            tag("FactorList", tag("Predictor", name="c")),
            tag("CovariateList", tag("Predictor", name="x")),
            tag("PPMatrix", *(tag("PPCell", predictorName=name, parameterName=parameter,
                                  value=value) for name, parameter, value in cells)),
            tag("ParamMatrix", *(tag("PCell", targetCategory=category, parameterName=name,
                                     beta=beta, df=1) for category, name, beta in betas)),
            functionName=function, **attributes))

    betas = [(None, "one", 1), (None, "slope", 2), (None, "red", 10), (None, "both", 100)]
    check(db, model(betas, modelType="generalLinear"), ({"x": 3, "c": "red"}, 917),
          ({"x": 3, "c": "blue"}, 7), ({"x": 3}, None))
    check(db, model(betas, modelType="generalizedLinear", linkFunction="log", offsetValue=-5,
                    distribution="poisson"), ({"x": 3, "c": "blue"}, math.exp(2)))
    blue = {"x": 1, "c": "blue"}
    check(db, model([("b", "slope", 2)], field("label", values("a", "b"), type="string"),
                    "classification", modelType="generalizedLinear", linkFunction="logit"),
          (blue, {"a": sigmoid(-2), "b": sigmoid(2)}), read=shares)
    check(db, model([("a", "one", math.log(2)), ("c", "slope", math.log(5))], LABEL,
                    "classification", modelType="multinomialLogistic"),
          (blue, {"a": 2 / 8, "b": 1 / 8, "c": 5 / 8}), read=shares)


def tree(*nodes, function="regression", target=None, **attributes):
    return tag("TreeModel", schema("x", "y", "c", target=target), *nodes, functionName=function,
               **attributes)


def test_trees(db):
    root = tag("Node", "<True/>", tag("Node", compare("x", "lessThan", 0), score=1, id="low"),
               tag("Node", compare("y", "greaterThan", 0), score=2, id="high"),
               score=9, defaultChild="low")
    for strategy, unknown in {"none": 2, "lastPrediction": 9, "nullPrediction": None,
                              "defaultChild": 1}.items():
        check(db, document([*XY, COLOUR], tree(root, missingValueStrategy=strategy)),
              ({"y": 1}, unknown), ({"x": -1}, 1), ({"x": 1, "y": 1}, 2), ({"x": 1, "y": 0}, None))
    check(db, document([*XY, COLOUR], tree(root, noTrueChildStrategy="returnLastPrediction")),
          ({"x": 1, "y": 0}, 9))

    def truth(predicate):
        """1 if true, 0 if false, and missing if unknown."""
        return document([*XY, COLOUR], tree(
            tag("Node", "<True/>", tag("Node", predicate, score=1),
                tag("Node", "<True/>", score=0)),
            missingValueStrategy="nullPrediction"))

    pairs = [(1, 1), (1, 0), (0, 0), (1, None), (None, 0), (None, None)]
    for operator, outcomes in {"and": [1, 0, 0, None, 0, None], "or": [1, 1, 0, 1, None, None],
                               "xor": [0, 1, 0, None, None, None],
                               "surrogate": [1, 1, 0, 1, 0, None]}.items():
        both = tag("CompoundPredicate", compare("x", "equal", 1), compare("y", "notEqual", 0),
                   booleanOperator=operator)
        check(db, truth(both), *(({"x": x, "y": y}, to) for (x, y), to in zip(pairs, outcomes)))
    check_x(db, truth(compare("x", "isMissing")), {None: 1, 0: 0})
    check_x(db, truth(compare("x", "greaterOrEqual", 2)), {1: 0, 2: 1, 3: 1})
    listed = tag("SimpleSetPredicate", tag("Array", r'red  "a \"b" "blue"', type="string", n=3),
                 field="c", booleanOperator="isNotIn")
    for predicate, outcomes in {listed: [0, 1, 0, None],
                                compare("c", "greaterThan", "red"): [0, 1, 1, None]}.items():
        check(db, truth(predicate),
              *(({"c": c}, to) for c, to in zip(["red", "green", "blue", None], outcomes)))


def test_ensembles(db):
    def whole(method, models, **options):
        return document([*XY, LABEL], ensemble(method, models, schema("x", "y"), **options))

    parts = [regression(schema("x"), table(0, x=1)), regression(schema(), table(2)),
             regression(schema(), table(9))]
    for method, value in {"sum": 12, "weightedSum": 32, "average": 4, "weightedAverage": 32 / 6,
                          "median": 2, "selectFirst": 1, "modelChain": 9}.items():
        check_x(db, whole(method, parts, weights=[1, 2, 3]),
                {1: value, None: 9 if method == "modelChain" else None})
    skip = {"missingPredictionTreatment": "skipSegment"}
    check_x(db, whole("median", parts, **skip), {None: 5.5})
    check_x(db, whole("selectFirst", parts, **skip), {None: 2})
    check_x(db, whole("average", parts, **skip, missingThreshold=0.3), {None: None})
    check_x(db, whole("modelChain", parts, missingPredictionTreatment="returnMissing"),
            {None: None})
    # A segment's rule for a field is its own.
    replaced = regression(schema(tag("MiningField", name="x", missingValueReplacement=5)),
                          table(0, x=1))
    check_x(db, whole("sum", [replaced, parts[0]], **skip), {None: 5, 1: 2})
    check_x(db, whole("selectFirst", [(compare("x", "lessThan", 0), parts[1]),
                                      (compare("x", "lessThan", 5), parts[2])]),
            {-1: 2, 1: 9, 5: None, None: None})

    # A chain shows the outputs of its last model, unless it has one of the same name.
    def shows(**constants):
        return tag("Output", *(tag("OutputField", tag("Constant", str(value)), name=name,
                                   feature="transformedValue")
                               for name, value in constants.items()))

    chain = ensemble("modelChain", [regression(schema(), shows(a=1, b=2), table(0))], schema(),
                     shows(b=3))
    assert predict(db, document(XY, chain))["outputs"] == {"a": 1, "b": 3}

    def voter(label, predicate="<True/>"):
        return tag("TreeModel", schema("x"), tag("Node", predicate, score=label),
                   functionName="classification")

    voters = 2 * [voter("a", compare("x", "equal", 1))] + [voter("b")]
    vote = whole("majorityVote", voters, function="classification")
    check_x(db, vote, {1: {"a": 2 / 3, "b": 1 / 3}}, read=shares)
    check_x(db, vote, {0: None})
    check_x(db, whole("weightedMajorityVote", voters, function="classification", weights=[1, 1, 3]),
            {1: "b", 0: "b"})


def clustering(measure, *more, kind="distance"):
    return document(XY, tag(
        "ClusteringModel", schema("x", "y"), tag("ComparisonMeasure", measure, kind=kind),
        tag("ClusteringField", field="x"), tag("ClusteringField", field="y", fieldWeight=2), *more,
        tag("Cluster", array([50, 50])), tag("Cluster", array([0, 0])),
        functionName="clustering", modelClass="centerBased", numberOfClusters=2))


def test_clustering(db):
    for measure, distance in {"<squaredEuclidean/>": 41, "<euclidean/>": 41**0.5,
                              "<cityBlock/>": 11, "<chebychev/>": 8,
                              '<minkowski p-parameter="3"/>': 155**(1 / 3)}.items():
        assert predict(db, clustering(measure), x=3, y=-4) == {
            "value": "2", "distance": pytest.approx(distance)}
    assert predict(db, clustering("<cityBlock/>"), x=3)["distance"] == 6
    shared = tag("MissingValueWeights", array([1, 3]))
    assert predict(db, clustering("<cityBlock/>", shared), x=3)["distance"] == 12
    assert predict(db, clustering("<cityBlock/>")) == {"value": None}


def test_naive_bayes(db):
    sign = tag("DerivedField", tag("Discretize", tag(
        "DiscretizeBin", tag("Interval", closure="openOpen", rightMargin=0), binValue="-"),
        field="x", defaultValue="+"), optype="categorical", dataType="string")
    model = document([*XY, COLOUR, field("label", type="string")], tag(
        "NaiveBayesModel", schema("x", "c", target="label"), tag(
            "BayesInputs",
            tag("BayesInput", tag("PairCounts", counts([("a", 3), ("b", 0)]), value="red"),
                tag("PairCounts", counts([("a", 1), ("b", 5)]), value="blue"), fieldName="c"),
            tag("BayesInput", sign, tag("PairCounts", counts([("a", 1), ("b", 3)]), value="-"),
                tag("PairCounts", counts([("a", 4), ("b", 2)]), value="+"), fieldName="x")),
        tag("BayesOutput", counts([("a", 6), ("b", 5)]), fieldName="label"),
        functionName="classification", threshold=0.01))
    for features, (a, b) in [({}, (6, 5)), ({"c": "red"}, (6 * 3 / 4, 5 * 0.01)),
                             ({"c": "blue", "x": -2}, (6 / 4 / 5, 5 * 3 / 5))]:
        check(db, model, (features, {"a": a / (a + b), "b": b / (a + b)}), read=shares)


def test_a_result_has_the_digits_of_its_double(db):
    rng = random.Random(1)
    numbers = [0.0, 5e-324, 1.7976931348623157e308, *(10.0**e for e in range(-300, 300, 7)),
               *(rng.randrange(10**rng.randrange(1, 16)) / 10**rng.randrange(9)
                 for _ in range(500)),
               *(x for (x,) in struct.iter_unpack("d", rng.randbytes(4000)) if math.isfinite(x))]
    rows = db.rows("""SELECT x, p::text, p = jsonb_build_object('value', (p ->> 'value')::numeric)
                      FROM unnest(%s::float8[]) x, weir.predict(%s::weir.model, ROW(x)) p""",
                   [numbers, line(0, x=1)])
    assert [(float(json.loads(text)["value"]), same) for _, text, same in rows] == [
        (x, True) for x in numbers]


def refusal(db, kind, pmml):
    with pytest.raises(kind) as caught:
        db.execute("SELECT weir.load_model('m', %s)", [pmml])
    return caught.value.diag.message_primary


def test_what_is_not_implemented_is_refused_by_name(db):
    good = line(0, x=1)
    leaf = tag("Node", "<True/>", score=1)
    for name, pmml in {
        "NeuralNetwork": document(XY, tag("NeuralNetwork", functionName="regression")),
        "Scorecard": document(XY, ensemble("sum", [tag("Scorecard")], schema())),
        "TextIndex": derived(tag("TextIndex", textField="c")),
        "Lag": document(XY, tag("TransformationDictionary", tag(
            "DerivedField", tag("Lag", field="y"), name="unused")), regression(schema(), table(0))),
        "TableLocator": derived(tag("MapValues", tag("TableLocator"), outputColumn="o")),
        "DefineFunction": document(XY, tag("TransformationDictionary", tag("DefineFunction")),
                                   regression(schema(), table(0))),
        "formatNumber": derived(apply("formatNumber", 1, "%d")),
        "ModelVerification": document(XY, regression(schema(), table(0), tag("ModelVerification"))),
        "Taxonomy": document([*XY, tag("Taxonomy")], regression(schema(), table(0))),
        "Regression ": document([*XY, COLOUR], tree(tag("Node", "<True/>", tag("Regression")))),
        "aggregateNodes": document([*XY, COLOUR],
                                   tree(leaf, missingValueStrategy="aggregateNodes")),
        "selectAll": document(XY, ensemble("selectAll", [], schema())),
        "VariableWeight": document(XY, ensemble("sum", [("<True/>", regression(schema(), table(0)),
                                                         tag("VariableWeight"))], schema())),
        "jaccard": clustering("<jaccard/>"),
        "similarity": clustering("<cityBlock/>", kind="similarity"),
        "residual": document(XY, regression(schema(), tag("Output", tag(
            "OutputField", name="r", feature="residual")), table(0))),
        "dateTime": good.replace('"double"', '"dateTime"'),
        "isScorable": good.replace("<RegressionModel", '<RegressionModel isScorable="false"'),
        "novelty": good.replace("<NumericPredictor", '<NumericPredictor novelty="1"'),
        "3.2": good.replace('"4.4"', '"3.2"'),
        "TreeModel": good.replace("</PMML>", "<TreeModel/></PMML>"),
    }.items():
        assert name in refusal(db, errors.FeatureNotSupported, pmml)
    described = good.replace("<MiningSchema>", "<Extension><Any/></Extension><ModelStats/>"
                                               "<MiningSchema><Extension/>")
    assert predict(db, "<?xml version='1.0'?><!-- note -->" + described, x=2) == {"value": 2}


def test_malformed_documents(db, tmp_path):
    good = line(0, x=1)
    (tmp_path / "one").write_text("1")
    for words, pmml in {
        "line 1": good[:-3],
        "no element": "",
        "is not PMML": "<html/>",
        "lacks a model": document(XY),
        "lacks the attribute intercept": good.replace('intercept="0"', ""),
        '"one", which is not a number': good.replace('coefficient="1"', 'coefficient="one"'),
        "not in the DataDictionary": document([], regression(schema("x"), table(0))),
        "not active in the MiningSchema": document(XY, regression(schema("x"), table(0, y=1))),
        "needs a number": document([COLOUR], regression(schema("c"), table(0, c=1))),
        "a second time": document(XY + XY, regression(schema(), table(0))),
        "depends on itself": derived(ref("outer")),
        "wrong number of operands": derived(apply("+", 1)),
        "as many items": clustering("<cityBlock/>").replace('n="2"', 'n="3"'),
        "external": f'<!DOCTYPE PMML [<!ENTITY e SYSTEM "file://{tmp_path}/one">]>'
                    + derived(tag("Constant", "&e;")),
    }.items():
        assert words in refusal(db, errors.InvalidXmlDocument, pmml)


def test_limits(db):
    def chain(length):
        fields = (tag("DerivedField", ref(f"d{i + 1}" if i < length else "x"), name=f"d{i}")
                  for i in range(length + 1))
        return document(XY, tag("TransformationDictionary", *fields),
                        regression(schema("x"), table(0, d0=1)))

    def deep(levels):
        nodes = '<Node score="1"><True/>' * levels + "</Node>" * levels
        return document([*XY, COLOUR], tree(nodes))

    assert predict(db, chain(190), x=3) == {"value": 3}
    assert predict(db, deep(500)) == {"value": 1}
    many = document([field("label", values(*range(1001)), type="string")], regression(
        schema(target="label"), function="classification"))
    for words, pmml in {"200 deep": chain(5000), "512": deep(600), "1000 classes": many}.items():
        assert words in refusal(db, errors.ProgramLimitExceeded, pmml)
