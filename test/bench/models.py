"""The rate at which a view catches up if it scores each event with a model, or learns from each."""

from collections.abc import Iterator
from dataclasses import replace

from bench.results import RATE, Figure
from bench.session import Session
from bench.windows import Case, rates
from bench.workloads import Workload

# Powers of two, so that plain SQL gets exactly the same sums.
_WEIGHTS = {"user_id": 0.125, "region_id": -2.5, "amount": 0.75}
_PMML = f"""
    <PMML version="4.4"><DataDictionary>
      {"".join(f'<DataField name="{name}" optype="continuous" dataType="double"/>'
               for name in _WEIGHTS)}
    </DataDictionary><RegressionModel functionName="regression">
      <MiningSchema>{"".join(f'<MiningField name="{name}"/>' for name in _WEIGHTS)}</MiningSchema>
      <RegressionTable intercept="4">
        {"".join(f'<NumericPredictor name="{name}" coefficient="{weight}"/>'
                 for name, weight in _WEIGHTS.items())}
      </RegressionTable></RegressionModel></PMML>"""
_BY_HAND = "4 + " + " + ".join(f"{name} * {weight}::float8" for name, weight in _WEIGHTS.items())


class _WithModel(Workload):
    def continuous(self) -> list[str]:
        return [*super().continuous(), f"SELECT weir.load_model('line', '{_PMML}')"]


_EVENTS = _WithModel("models", [])
_FEWER = replace(_EVENTS, name="learners", input_divisor=5)


def _scoring(what: str, features: str) -> Case:
    select = "SELECT region_id, count(*) AS events, sum({}) FROM {} GROUP BY 1"
    return Case(f"Regression model, given {what}",
                select.format(f"(weir.predict('line', {features}) ->> 'value')::float8", "events"),
                select.format(_BY_HAND, "plain"))


def _learning(what: str, call: str) -> Case:
    select = "SELECT count(*) AS events, md5(weir.{}::text) FROM {}"
    return Case(f"Learning {what}", select.format(call.format(""), "events"),
                select.format(call.format("ORDER BY ts"), "plain"))


_FEATURES = "ARRAY[user_id, region_id, amount]::float8[]"
_SCORING = [_scoring("a row", "events"),
            _scoring("jsonb_build_object()", "jsonb_build_object({})".format(
                ", ".join(f"'{name}', {name}" for name in _WEIGHTS)))]
_LEARNING = [
    _learning("a linear regression", f"linear_regression(user_id % 7, {_FEATURES} {{}})"),
    _learning("a logistic regression",
              f"logistic_regression(amount + user_id % 500 > 700, {_FEATURES} {{}})"),
    _learning("a Hoeffding tree", f"hoeffding_tree(amount > 9 * region_id, {_FEATURES} {{}})"),
    _learning("5 means", f"kmeans({_FEATURES}, 5 {{}})"),
    _learning("drift", "drift(amount {})")]


def catch_up(session: Session) -> Iterator[Figure]:
    with session.workers(1):
        found = rates(session, _EVENTS, _SCORING) | rates(session, _FEWER, _LEARNING)
    for case, rate in found.items():
        aim = 1e6 if case in _SCORING else None
        yield Figure(f"{case.what}, catch-up", rate, RATE, at_least=aim)
