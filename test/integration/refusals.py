"""Checks a statement that must fail."""

import psycopg
import pytest

from harness.database import Database


def assert_refused(db: Database, marked: str, sqlstate: str, words: str) -> None:
    """If the statement has a ^, the error must point at what follows it."""
    with pytest.raises(psycopg.Error) as caught:
        db.execute(marked.replace("^", ""))
    error = caught.value.diag
    assert error.sqlstate == sqlstate and words in str(error.message_primary), error.message_primary
    assert error.message_hint or sqlstate != "0A000"
    if "^" in marked:
        assert error.statement_position == str(marked.index("^") + 1)
