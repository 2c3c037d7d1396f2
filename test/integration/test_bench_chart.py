"""The manual's chart, as drawn from the benchmark's saved runs."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bench.chart import draw
from bench.results import Figure, Run, comparison
from harness.project import HarnessError


def run(what, ours, rivals, **changes):
    figures = list(comparison(what, ours, rivals, {}))
    return replace(Run("A & B", "", 1000, 3, [1], False, figures), **changes)


def test_partial_runs_make_one_chart(tmp_path):
    runs = [run("W2", 1e6, {"heap": 2e6}), run("W1", 9e6, {"heap": 9e6}),
            run("W1", 4e6, {"heap": 1e6}),
            run("W1", 5e6, {"DuckDB": 10e6}, beside_peers=True, events=4000)]
    files = [tmp_path / f"{number}.json" for number in range(len(runs))]
    for each, file in zip(runs, files):
        each.save(file)
    svg = ElementTree.fromstring(draw(list(map(Run.load, files))))

    _background, *bars = svg.findall("{*}rect")
    assert [float(bar.get("width")) for bar in bars] == [400, 100, 100, 200, 200, 400]
    texts = [text.text for text in svg.findall("{*}text")]
    assert texts[1:6] == ["W1", "pg_weir", "4", "heap", "1 (pg_weir is 4.00×)"]
    assert texts[-1] == "A & B"


@pytest.mark.parametrize("changes, message", [({"machine": "C"}, "different machines"),
                                              ({"events": 10}, "number of events")])
def test_unlike_runs_are_refused(changes, message):
    with pytest.raises(HarnessError, match=message):
        draw([run("W1", 1, {"heap": 1}), run("W2", 1, {"heap": 1}, **changes)])


def test_runs_with_nothing_to_draw_are_refused():
    with pytest.raises(HarnessError, match="none of w1 to w5"):
        draw([run("W1", 1, {}, figures=[Figure("Delay", 1, "{} ms")])])


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"figures": []}'])
def test_a_file_that_is_no_run_is_refused(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(HarnessError, match="cannot read a run"):
        Run.load(tmp_path / "run.json")
