"""A run's figures: as the lines of its report, and as a file."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.project import HarnessError

RATE = "{:,.0f} events/s"
OURS = "pg_weir"


@dataclass(frozen=True)
class Figure:
    """A line of the report."""

    what: str
    value: float
    # A format with one field, such as "{:.2f} ms".
    form: str
    at_least: float | None = None
    under: float | None = None
    # The rates of the other ways to do the same work, which the chart draws beside this one.
    rivals: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        line = f"{self.what:<52}{self.form.format(self.value):>24}"
        if self.at_least is not None:
            met, aim = self.value >= self.at_least, f">= {self.form.format(self.at_least)}"
        elif self.under is not None:
            met, aim = self.value < self.under, f"< {self.form.format(self.under)}"
        else:
            return line
        return f"{line}   {'met' if met else 'SHORT':<6} {aim}"


def comparison(what: str, ours: float, rivals: dict[str, float],
               reach: Mapping[str, float]) -> Iterator[Figure]:
    """pg_weir's rate, and its ratio to each rival's, beside the least that it aims at."""
    yield Figure(what, ours, RATE, rivals=rivals)
    for rival, rate in rivals.items():
        yield Figure(f"{what} to {rival} at {RATE.format(rate)}", ours / rate, "{:.2f}x",
                     at_least=reach.get(rival))


@dataclass
class Run:
    machine: str
    settings: str
    events: int
    repeat: int
    connections: list[int]
    beside_peers: bool
    figures: list[Figure] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join([
            self.machine, self.settings,
            f"{self.events:,} events; the median of {self.repeat}; the best of "
            f"{' and '.join(map(str, self.connections))} connections",
            "", *map(str, self.figures)])

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, file: Path) -> "Run":
        try:
            fields = json.loads(file.read_text())
            fields["figures"] = [Figure(**each) for each in fields["figures"]]
            return cls(**fields)
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise HarnessError(f"cannot read a run of the benchmark from {file}: {error}") from None
