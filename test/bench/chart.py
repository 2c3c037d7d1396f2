"""Draws the manual's chart from saved runs. A workload's bars are from the last run that has it."""

import argparse
from collections.abc import Iterator
from html import escape
from pathlib import Path

from bench.results import OURS, Figure, Run
from harness.project import ROOT, HarnessError, run_tool

_WIDTH, _MARGIN = 760, 16
# Where the bars start, and the length of a panel's longest.
_AXIS, _LONGEST = 170, 400
_ROW, _BAR, _GAP = 18, 14, 10
_INK, _FAINT, _OUR_BAR, _OTHER_BAR = "#1f2328", "#59636e", "#1f6fb5", "#b4bcc6"


def _panels(runs: list[Run]) -> Iterator[tuple[str, list[Figure]]]:
    """The title and the workloads of each part that has a scale of its own."""
    for beside_peers, title in ((False, "Beside plain PostgreSQL"), (True, "Beside other engines")):
        latest = {figure.what: (figure, run.events)
                  for run in runs if run.beside_peers == beside_peers
                  for figure in run.figures if figure.rivals}
        sizes = {events for _, events in latest.values()}
        if len(sizes) > 1:
            raise HarnessError(f"the runs differ in their number of events: {sorted(sizes)}")
        if latest:
            yield title, [latest[what][0] for what in sorted(latest)]


class _Drawing:
    """SVG elements, added from the top down."""

    def __init__(self) -> None:
        self._elements: list[str] = []
        self._top = _MARGIN

    def panel(self, title: str, figures: list[Figure]) -> None:
        self._text(_MARGIN, f"{title}, in millions of events a second",
                   'font-size="15" font-weight="bold"')
        self._top += _ROW + _GAP
        fastest = max(max(figure.value, *figure.rivals.values()) for figure in figures)
        for figure in figures:
            self._workload(figure, _LONGEST / fastest)
        self._top += _GAP

    def note(self, text: str) -> None:
        self._text(_MARGIN, text, f'fill="{_FAINT}"')
        self._top += _ROW

    def svg(self) -> str:
        size = f'width="{_WIDTH}" height="{self._top + _MARGIN}"'
        return "\n".join([
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
            f'viewBox="0 0 {_WIDTH} {self._top + _MARGIN}" role="img" '
            f'font-family="sans-serif" font-size="12" fill="{_INK}">',
            f"<title>The speed of {OURS}, and of other ways to do the same work</title>",
            f'<rect {size} fill="#ffffff"/>', *self._elements, "</svg>\n"])

    def _workload(self, figure: Figure, scale: float) -> None:
        self._text(_MARGIN, figure.what, 'font-weight="bold"')
        for way, rate in {OURS: figure.value, **figure.rivals}.items():
            label = f"{rate / 1e6:.3g}"
            if way != OURS:
                label += f" ({OURS} is {figure.value / rate:.2f}×)"
            self._text(_AXIS - 8, way, 'text-anchor="end"')
            self._elements.append(
                f'<rect x="{_AXIS}" y="{self._top}" width="{rate * scale:.1f}" height="{_BAR}" '
                f'fill="{_OUR_BAR if way == OURS else _OTHER_BAR}"/>')
            self._text(_AXIS + rate * scale + 6, label,
                       'font-weight="bold"' if way == OURS else f'fill="{_FAINT}"')
            self._top += _ROW
        self._top += _GAP

    def _text(self, x: float, text: str, style: str) -> None:
        self._elements.append(
            f'<text x="{x:.0f}" y="{self._top + _BAR - 3}" {style}>{escape(text)}</text>')


def draw(runs: list[Run]) -> str:
    machines = {run.machine for run in runs}
    if len(machines) > 1:
        raise HarnessError(f"the runs are from different machines: {'; '.join(sorted(machines))}")
    panels = list(_panels(runs))
    if not panels:
        raise HarnessError("the runs have none of w1 to w5, which are what the chart shows")
    drawing = _Drawing()
    for title, figures in panels:
        drawing.panel(title, figures)
    drawing.note(machines.pop())
    return drawing.svg()


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-chart", description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="FILE",
                        help="as saved by `make bench` or `make bench-peers`")
    parser.add_argument("--output", type=Path, default=ROOT / "contrib_docs/performance.svg",
                        help="(default contrib_docs/performance.svg)")
    options = parser.parse_args()
    options.output.write_text(draw(list(map(Run.load, options.runs))), encoding="utf-8")
    print(f"Wrote {options.output}")
    return 0


if __name__ == "__main__":
    run_tool(main)
