"""What a peer is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.workloads import View

# Computes the view once, writes its rows to the task's result file, and returns its seconds.
Trial = Callable[[], float]


@dataclass(frozen=True)
class Task:
    view: View
    events: list[Path]
    # For the files below and the peer's own. It is removed afterwards.
    folder: Path

    @property
    def joins_users(self) -> bool:
        return "JOIN users" in self.view.rest

    @property
    def users(self) -> Path:
        """CSV of id and country, if the view joins them."""
        return self.folder / "users.csv"

    @property
    def result(self) -> Path:
        return self.folder / "result.csv"


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
