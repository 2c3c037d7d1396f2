"""A stream's clock and watermark, as weir.streams shows them."""

import random
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from harness.cluster import wait_until
from harness.database import Database

EPOCH = datetime(2020, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)


def at(seconds: float) -> datetime:
    return EPOCH + seconds * SECOND


def create(db: Database, options: str = "") -> None:
    db.execute(f"CREATE STREAM s (n int, ts timestamptz) WITH (event_time = 'ts'{options})")


def write(db: Database, *times: datetime | str) -> None:
    db.execute("INSERT INTO s (ts) SELECT unnest(%s::timestamptz[])", [list(map(str, times))])


def advance(db: Database, time: datetime) -> None:
    db.execute("SELECT weir.advance('s', %s)", [time])


def now(db: Database) -> datetime:
    time: datetime = db.value("SELECT clock_timestamp()")
    return time


def shown(db: Database) -> tuple[datetime, ...]:
    return db.rows("SELECT clock, watermark FROM weir.streams")[0]


def settled(db: Database) -> tuple[datetime, ...]:
    db.sync()
    return shown(db)


@pytest.mark.parametrize("seed", range(3))
def test_transactions_and_savepoints_against_a_model(db: Database, seed: int) -> None:
    create(db)
    write(db, at(0))
    dice = random.Random(seed)
    saved = [(at(0), at(-5), 1)]
    for number in range(40):
        db.execute("BEGIN")
        saved = [saved[0], saved[0]]
        for _ in range(dice.randrange(1, 8)):
            clock, watermark, events = saved[-1]
            time = at(10 * number + dice.randrange(-30, 30))
            action = dice.choice(["write", "write", "advance", "save", "undo", "release"])
            if action == "write":
                filler = [at(0)] * dice.choice([0, 3, 5000])
                write(db, *filler, time, *dice.sample(["infinity", "-infinity", "2999-01-01"], 1))
                saved[-1] = (max(clock, time), max(watermark, time - 5 * SECOND),
                             events + len(filler) + 2)
            elif action == "advance":
                advance(db, time)
                saved[-1] = (max(clock, time), max(watermark, time), events)
            elif action == "save":
                db.execute("SAVEPOINT p")
                saved.append(saved[-1])
            elif len(saved) > 2:
                db.execute("ROLLBACK TO p; RELEASE p" if action == "undo" else "RELEASE p")
                del saved[-1 if action == "undo" else -2]
        assert db.value("SELECT count(*) FROM s") == saved[-1][2]
        ending = dice.choice(["COMMIT", "COMMIT", "ROLLBACK", f"PREPARE TRANSACTION '{db.name}'"])
        db.execute(ending)
        if ending.startswith("PREPARE"):
            assert settled(db) == saved[0][:2]
            db.execute(f"COMMIT PREPARED '{db.name}'")
        if ending != "ROLLBACK":
            saved[0] = saved[-1]
        assert shown(db) == saved[0][:2]
    assert settled(db) == saved[0][:2]
    assert db.value("SELECT count(*) FROM s") == saved[0][2]
    assert db.value("SELECT events FROM weir.streams") == saved[0][2]


def test_the_watermark_stays_behind_arrival_and_rises_with_it(db: Database) -> None:
    create(db, ", lateness = '1 s'")
    ahead = now(db) + 2 * SECOND
    write(db, ahead)
    clock, watermark = settled(db)
    assert clock == ahead
    assert watermark <= now(db) - SECOND
    wait_until(lambda: now(db) > ahead, "the wall clock")
    assert shown(db) == (ahead, ahead - SECOND)


def test_on_arrival_time_both_are_the_wall_clock(db: Database) -> None:
    db.execute("CREATE STREAM s (n int)")
    before = now(db)
    clock, watermark = shown(db)
    assert before <= clock == watermark <= now(db)
    advance(db, before + 3600 * SECOND)
    db.execute("INSERT INTO s VALUES (1)")
    assert settled(db) == (before + 3600 * SECOND,) * 2


def test_an_idle_clock_runs_on_and_keeps_what_it_has_gained(db: Database) -> None:
    create(db, ", idle_timeout = '200 ms'")
    assert db.rows("SELECT clock, watermark FROM weir.streams, pg_sleep(0.3)") == [(None, None)]
    began = now(db)
    write(db, at(0))
    wait_until(lambda: shown(db)[0] > at(0.3), "the clock to run")
    write(db, at(0))
    clock, watermark = settled(db)
    assert at(0.3) < clock <= EPOCH + (now(db) - began) - 0.2 * SECOND
    assert watermark == clock - 5 * SECOND

    db.execute("ALTER STREAM s RESET (idle_timeout)")
    stopped = settled(db)
    assert stopped[0] >= clock
    db.execute("SELECT pg_sleep(0.3)")
    assert settled(db) == stopped


def test_a_worker_that_was_held_up_does_not_take_that_for_idleness(db: Database) -> None:
    create(db, ", idle_timeout = '2 s'")
    write(db, at(0))
    db.sync()
    blocker = db.connect(autocommit=False)
    blocker.execute("LOCK weir_data._sequencer IN SHARE MODE")
    for _ in range(30):
        write(db, at(0))
        db.execute("SELECT pg_sleep(0.1)")
    blocker.commit()
    assert settled(db) == (at(0), at(-5))


def test_the_time_outlasts_a_restart_truncation_and_a_dump(own_db: Database) -> None:
    db = own_db
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    db.execute("CREATE STREAM s (gone int, ts timestamp) WITH (event_time = 'ts')")
    db.execute("ALTER STREAM s DROP gone")
    db.execute("INSERT INTO s VALUES ('2020-01-01 09:01')")
    advance(db, at(58))
    db.execute("TRUNCATE s")
    db.cluster.restart()
    db.disconnect()
    assert settled(db) == (at(60), at(58))

    target = Database.create(db.cluster, "restored", extension=False)
    target.psql(db.cluster.run("pg_dump", database=db.name))
    assert settled(target) == (at(60), at(58))
    target.execute("INSERT INTO s VALUES ('2020-01-01 09:02'), ('2999-01-01')")
    assert settled(target) == (at(120), at(115))
    target.disconnect()


def test_a_timestamp_is_compared_with_arrival_in_the_zone_of_the_create(db: Database) -> None:
    db.execute("SET TimeZone = 'America/Los_Angeles'")
    db.execute("CREATE STREAM s (ts timestamp) WITH (event_time = 'ts')")
    db.execute("RESET TimeZone")
    time = now(db)
    db.execute("INSERT INTO s SELECT %s AT TIME ZONE unnest(ARRAY['America/Los_Angeles', 'UTC'])",
               [time])
    assert settled(db) == (time, time - 5 * SECOND)


def test_options_and_events_in_one_transaction(db: Database) -> None:
    create(db)
    write(db, at(0))
    with db.session.transaction():
        db.execute("ALTER STREAM s SET (lateness = '1 s')")
        write(db, at(10))
    assert settled(db) == (at(10), at(9))


def test_the_time_shows_only_to_those_who_may_read_its_column(db: Database) -> None:
    create(db)
    write(db, at(0))
    with db.session.transaction(force_rollback=True):
        db.execute(f"CREATE ROLE {db.name}_reader")
        for column, time in [("n", (None, None)), ("ts", (at(0), at(-5)))]:
            db.execute(f"RESET ROLE; GRANT SELECT ({column}) ON s TO {db.name}_reader;"
                       f"SET ROLE {db.name}_reader")
            assert shown(db) == time


def test_sync_refuses_an_uncommitted_punctuation(db: Database) -> None:
    create(db)
    with pytest.raises(psycopg.errors.InvalidTransactionState):
        db.execute("SELECT weir.advance('s', now()); SELECT weir.sync()")
