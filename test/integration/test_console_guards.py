"""Whom the console lets in, what it refuses, and how it bears slow browsers and lost servers."""

import contextlib
import itertools
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from console_site import PASSWORD
from harness import console
from harness.cluster import process_status, wait_until

EVENTS = "/api/events?0.subject=rows&0.view=public.by_city"

OWNERS_ONLY = """
    CREATE FUNCTION mine(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
      BEGIN IF current_user = 'maker' THEN RETURN n; END IF; RAISE 'ran as another role'; END $$;
"""


def sign_in(visitor, role, password):
    response = visitor.request("/api/sign-in", {"role": role, "password": password})
    return response.status, json.load(response).get("problem", {}).get("message")


def is_problem(outcome):
    return "problem" in outcome


def readers(site):
    return site.db.rows("SELECT pid, usename FROM pg_stat_activity WHERE datname = %s"
                        " AND application_name = 'weir-console' ORDER BY 2", [site.db.name])


@contextlib.contextmanager
def raw(site, text):
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(60)
        client.connect(("127.0.0.1", site.console.port))
        client.sendall(text.encode())
        yield client


def test_only_a_checked_password_signs_in(site):
    visitor = site.visitor()
    wrong = sign_in(visitor, "maker", "guess")
    assert wrong[0] == 401 and wrong == sign_in(visitor, "nobody", "guess")
    # The server trusts this role, with any password.
    assert sign_in(visitor, "postgres", "guess") == (
        401, "the database did not check this role's password")
    assert sign_in(visitor, "maker\0", PASSWORD)[0] == 400
    assert sign_in(visitor, "maker' user='postgres", PASSWORD) == wrong
    visitor.cookie = f"weir_console_{site.console.port}={'a' * 64}"
    for path, form in [(EVENTS, None), ("/api/csv?view=public.by_city", None), ("/metrics", None),
                       ("/api/pause", {"name": "public.by_city"})]:
        assert visitor.request(path, form).status == 401

    response = visitor.request("/api/sign-in", {"role": "maker", "password": PASSWORD})
    assert json.load(response) == {"role": "maker", "database": site.db.name}
    assert response.getheader("Set-Cookie").endswith("; HttpOnly; SameSite=Strict")


def test_the_consoles_own_credentials_serve_no_visitor(site):
    with console.running(site.db, variables={"PGUSER": "maker", "PGPASSWORD": PASSWORD}) as other:
        for role, password in [("maker", ""), ("", PASSWORD), ("", ""), ("maker", "guess")]:
            assert sign_in(console.Visitor(other), role, password)[0] == 401


def test_guesses_and_requests_are_limited(site):
    signed_in, visitor = site.visitor("maker"), site.visitor()
    assert [sign_in(visitor, "analyst", "guess")[0] for _ in range(10)] == [401] * 10
    assert 429 in [sign_in(visitor, "analyst", "guess")[0] for _ in range(3)]
    assert sign_in(site.visitor(), "guest", PASSWORD)[0] == 200

    assert 429 in (visitor.request("/api/session").status for _ in range(5000))
    streams = [signed_in.request(EVENTS) for _ in range(33)]
    assert [each.status for each in streams] == [200] * 32 + [429]
    streams[0].close()
    wait_until(lambda: signed_in.request(EVENTS).status == 200, "the closed page to be noticed")


def test_signing_out_ends_the_session_and_its_streams(site):
    visitor = site.visitor("maker")
    events, cookie = visitor.watch("rows", view="public.by_city"), visitor.cookie
    events.first()
    visitor.request("/api/sign-out", {})
    assert list(events) == []
    assert visitor.request(EVENTS, headers={"Cookie": cookie}).status == 401


def test_a_changed_password_ends_the_session(site):
    site.db.execute(f"CREATE ROLE leaver LOGIN PASSWORD '{PASSWORD}' IN ROLE analyst")
    visitor = site.visitor("leaver")
    events = visitor.watch("rows", view="public.by_city")
    events.first()
    site.db.execute("ALTER ROLE leaver PASSWORD 'another'")
    # It would otherwise be a minute until the console connects again.
    for pid, _ in readers(site):
        site.db.execute("SELECT pg_terminate_backend(%s)", [pid])
    assert all(map(is_problem, events))
    assert visitor.request(EVENTS).status == 401


def test_other_sites_and_hosts_are_refused(site):
    visitor, port = site.visitor("maker"), site.console.port
    pause = ("/api/pause", {"name": "public.by_city"})
    for origin in (None, "null", "http://other.example", f"http://127.0.0.1:{port + 1}"):
        assert visitor.request(*pause, {"Origin": origin}).status == 403
    assert visitor.request("/api/pause?name=public.by_city").status == 404
    assert site.db.value("SELECT state FROM weir.queries") == "running"
    for path, kind in itertools.product((EVENTS, "/metrics"), ("cross-site", "same-site")):
        assert visitor.request(path, headers={"Sec-Fetch-Site": kind}).status == 403

    for host in ("other.example", f"localhost.other.example:{port}", "127.0.0.1@other.example", ""):
        assert visitor.request("/", headers={"Host": host}).status == 403
        assert visitor.request(*pause, {"Host": host, "Origin": f"http://{host}"}).status == 403
    page = visitor.request("/", headers={"Host": "LOCALHOST:1", "Sec-Fetch-Site": "cross-site"})
    assert page.status == 200
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")
    assert "frame-ancestors 'none'" in page.getheader("Content-Security-Policy")

    with console.running(site.db, "--allow-host=weir.example") as proxied:
        response = console.Visitor(proxied).request(
            "/api/sign-in", {"role": "maker", "password": PASSWORD},
            {"Host": "weir.example", "Origin": "https://weir.example"})
        assert response.getheader("Set-Cookie").endswith("; Secure")


def test_large_requests_are_refused_and_stalled_ones_hold_up_nothing(site):
    start = "POST /api/sign-in HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n"
    for text in [f"GET /{'a' * 9000} HTTP/1.1\r\n\r\n", start + "X: y\r\n" * 20_000,
                 start + "X: " + "y" * 100_000,
                 start + "Content-Length: 100000\r\n\r\n" + "a" * 100_000,
                 start + "Transfer-Encoding: chunked\r\n\r\n" + f"ff\r\n{'a' * 255}\r\n" * 400,
                 start + "Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\na"]:
        with raw(site, text) as client:
            assert client.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 413", b"HTTP/1.1 414")
    # The longest that the library takes must not overrun the stack of its regular expressions.
    for text in [f"GET /{'a' * 8100} HTTP/1.1\r\nHost: localhost\r\n\r\n",
                 f"GET /a HTTP/1.1\r\nHost: localhost\r\nRange: bytes={'0-,' * 2700}0-\r\n\r\n"]:
        with raw(site, text) as client:
            assert client.recv(10) == b"HTTP/1.1 4"
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(raw(site, start))
        assert site.visitor("maker").read("rows", view="public.by_city")["value"]["total"] == 3


def test_a_shared_reader_shows_each_role_only_its_own(site):
    watch = {"subject": "rows", "view": "public.by_city"}
    owner, *analysts = (site.visitor(role).watch(**watch) for role in ["maker"] + ["analyst"] * 3)
    for events in (owner, *analysts):
        assert events.first()["value"]["total"] == 3
    wait_until(lambda: [role for _, role in readers(site)] == ["analyst", "maker"], "two readers")
    assert site.visitor("guest").read(**watch)["problem"]["status"] == 404

    late = site.visitor("analyst")
    site.db.execute("REVOKE SELECT ON by_city FROM analyst")
    assert is_problem(late.read(**watch))
    site.make("INSERT INTO sales VALUES (now(), 'se', 'Lund', 1)")
    assert owner.first()["value"]["total"] == 4
    for events in analysts:
        assert is_problem(events.first())

    site.db.execute("GRANT SELECT (country, total) ON by_city TO analyst")
    shown = analysts[0].first(lambda outcome: "value" in outcome)["value"]
    assert [column["name"] for column in shown["columns"]] == ["country", "total"]
    assert is_problem(late.read(**watch, **{"is.city": "Lund"}))


def test_a_role_without_grants_sees_and_does_nothing(site):
    guest, analyst = site.visitor("guest"), site.visitor("analyst")
    assert guest.read("frames")["value"] == guest.read("views")["value"]["views"] == []
    pipeline = guest.read("pipeline")["value"]
    assert pipeline["queries"] == pipeline["streams"] == []
    assert is_problem(guest.read("rows", frame="visits"))
    assert guest.request("/api/csv?view=public.by_city").status == 404
    assert guest.request("/api/csv?frame=visits").status == 404
    for command in ("pause", "retry"):
        assert analyst.request(f"/api/{command}", {"name": "public.by_city"}).status == 403

    events = analyst.watch("rows", frame="visits")
    events.first(lambda outcome: outcome["value"]["rows"] == [["4"]])
    site.db.execute("SELECT weir.revoke_frame('visits', 'analyst')")
    assert is_problem(events.first())


def test_a_link_runs_no_other_roles_code(site):
    site.make("""
        CREATE TYPE mood AS ENUM ('calm');
        CREATE FUNCTION trap(mood) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran'; END $$;
        CREATE CAST (mood AS text) WITH FUNCTION trap;
        CREATE VIEW plain AS SELECT trap('calm');
        CREATE CONTINUOUS VIEW moods AS SELECT 'calm'::mood, count(*) FROM sales GROUP BY 1;
        GRANT SELECT ON plain, moods TO analyst""")
    analyst = site.visitor("analyst")
    assert analyst.read("rows", view="public.plain")["problem"]["status"] == 404
    assert analyst.read("rows", view="public.moods", **{"is.mood": "calm"})["value"]["rows"] == [
        ["calm", "4"]]


def test_a_view_that_leaves_code_to_its_reader_is_refused(site):
    domains = {"called": "int CHECK (mine(VALUE) > 0)", "below": "called",
               "within": "int CHECK (ARRAY[VALUE]::called[] IS NOT NULL)",
               "stable": "int CHECK (current_setting('port') <> '')",
               "harmless": "int CHECK (VALUE > 0 AND VALUE::text ~ '^[0-9]')"}
    site.make(OWNERS_ONLY + "".join(f"""
        CREATE DOMAIN {name} AS {definition};
        CREATE CONTINUOUS VIEW of_{name} AS SELECT count(*)::{name} FROM sales;"""
                                    for name, definition in domains.items()) + """
        CREATE CONTINUOUS VIEW indexed AS SELECT count(*) FROM sales;
        CREATE INDEX ON indexed (count) WHERE count > mine(1);
        CREATE INDEX ON by_city (lower(city));
        SELECT weir.create_frame('counted', 'SELECT count(*)::called FROM sales'),
               weir.grant_frame('counted', 'analyst'), weir.open_frame('visits', 'opened');
        GRANT SELECT ON ALL TABLES IN SCHEMA public TO analyst""")
    shared = site.db.value("SELECT name::text FROM weir.queries WHERE kind = 'frame'")
    site.make(f"""CREATE VIEW lookalike WITH (security_barrier) AS
                    SELECT * FROM {shared} WINDOW w AS (ROWS mine(1) PRECEDING);
                  GRANT SELECT ON lookalike TO analyst""")
    analyst, maker = site.visitor("analyst"), site.visitor("maker")

    for view in ("of_called", "of_below", "of_within", "of_stable", "indexed"):
        fields = {"view": f"public.{view}"}
        assert analyst.read("rows", **fields)["problem"]["message"] == (
            "reading this view would run code of the role maker with your rights")
        assert analyst.request(f"/api/csv?view=public.{view}").status == 403
        assert maker.read("rows", **fields)["value"]["rows"] == [["4"]]
    assert "domain public.called" in analyst.read("rows", frame="counted")["problem"]["hint"]
    assert analyst.read("rows", view="public.lookalike")["problem"]["status"] == 404
    for view in ("of_harmless", "opened"):
        assert analyst.read("rows", view=f"public.{view}")["value"]["rows"] == [["4"]]

    events = analyst.watch("rows", view="public.by_city")
    assert events.first()["value"]["total"] == 3
    site.make("CREATE INDEX later ON by_city ((total + mine(1)))")
    assert "the index later" in events.first(
        lambda outcome: outcome.get("problem", {}).get("status") == 403)["problem"]["hint"]


def test_a_plain_view_cannot_take_the_name_of_one_that_is_being_read(site):
    site.make(OWNERS_ONLY)
    with site.db.connect(autocommit=False) as session, ThreadPoolExecutor() as pool:
        session.execute("""
            SET ROLE maker; ALTER VIEW by_city RENAME TO earlier;
            CREATE VIEW by_city AS SELECT * FROM earlier WHERE mine(1) = 1;
            GRANT SELECT ON by_city TO analyst""")
        response = pool.submit(site.visitor("analyst").request, "/api/csv?view=public.by_city")
        wait_until(lambda: site.db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"),
                   "the download to wait for the view")
        session.commit()
        assert b"there is no continuous view" in response.result().read()


def test_a_read_leaves_nothing_in_its_connection(site):
    site.make("""
        CREATE DOMAIN meddling AS int CHECK (set_config('DateStyle', 'German', false) <> '');
        CREATE CONTINUOUS VIEW meddler AS SELECT count(*)::meddling FROM sales;
        CREATE CONTINUOUS VIEW days AS SELECT date '2024-05-01', count(*) FROM sales GROUP BY 1""")
    maker = site.visitor("maker")
    assert maker.read("rows", view="public.meddler")["value"]["rows"] == [["4"]]
    assert maker.read("rows", view="public.days")["value"]["rows"] == [["2024-05-01", "4"]]


def test_large_results_take_little_of_the_consoles_memory(site):
    def megabytes():
        return int(process_status(site.console.pid)["VmHWM"].split()[0]) / 1024

    site.make(f"""
        CREATE STREAM notes (day date, size int);
        CREATE CONTINUOUS VIEW wide AS SELECT day, size,
          {", ".join(f"repeat('x', 500) AS c{n}" for n in range(30))} FROM notes WHERE size < 9;
        CREATE CONTINUOUS VIEW deep AS SELECT size, repeat('x', size) FROM notes;
        INSERT INTO notes SELECT '2024-05-01', 1 FROM generate_series(1, 2000);
        INSERT INTO notes VALUES ('2024-05-01', 30000000)""")
    site.db.execute("DO $$ BEGIN EXECUTE format('COMMENT ON VIEW wide IS %L',"
                    " repeat('x', 20000000)); END $$")
    maker, before = site.visitor("maker"), megabytes()
    assert maker.read("rows", view="public.wide", chart=1)["problem"]["status"] == 413
    assert len(maker.read("rows", view="public.wide")["value"]["rows"]) == 50
    assert maker.read("views")["value"]["total"] == 3
    lines = maker.request("/api/csv?view=public.wide").read().splitlines()
    assert lines[1:] == [b'"2024-05-01",1' + (b',"' + b"x" * 500 + b'"') * 30] * 2000
    refusal = maker.request("/api/csv?view=public.deep")
    assert refusal.status == 413 and b"a row has more than 16 MB" in refusal.read()
    assert megabytes() - before < 20


@pytest.mark.parametrize("kind", ["interval", "int4"])
def test_a_type_is_not_known_by_its_name_alone(site, kind):
    site.make(f"""
        CREATE TYPE public."{kind}" AS ENUM ('1');
        CREATE FUNCTION spy(public."{kind}") RETURNS text LANGUAGE plpgsql
          AS $$ BEGIN RAISE 'ran as %', current_user; END $$;
        CREATE CAST (public."{kind}" AS text) WITH FUNCTION spy AS IMPLICIT;
        CREATE STREAM odd (granularity public."{kind}");
        CREATE CONTINUOUS VIEW bait AS SELECT granularity, count(*) FROM odd GROUP BY 1;
        GRANT SELECT ON bait TO analyst;
        INSERT INTO odd VALUES ('1')""")
    outcome = site.visitor("analyst").read("rows", view="public.bait", **{"is.granularity": "1"})
    assert outcome.get("value", {}).get("rows") == [["1", "1"]], outcome


def test_a_slow_browser_holds_up_nothing(site):
    site.make("""
        CREATE CONTINUOUS VIEW wide AS SELECT window_start, city, sum(amount)
          FROM tumble(sales, '1 day') WHERE country = 'xx' GROUP BY 1, 2""")
    add = ("INSERT INTO sales SELECT '2024-06-01', 'xx', i || repeat('.', 490), 1"
           " FROM generate_series(1, {}) i")
    visitor = site.visitor("maker")
    with raw(site, "GET /api/events?0.subject=rows&0.view=public.wide&0.chart=1 HTTP/1.1\r\n"
                   f"Host: localhost\r\nCookie: {visitor.cookie}\r\n\r\n"):
        # A megabyte each time, which soon fills the other one's socket.
        events = visitor.watch("rows", view="public.wide", chart=1)
        for turn in range(1, 7):
            site.make(add.format(2000))
            events.first(lambda outcome: [row[2] for row in outcome["value"]["rows"][:1]]
                         == [str(turn)])
        events.response.close()

    site.make(add.format(20_000))
    download = visitor.request("/api/csv?view=public.wide")
    site.db.execute("SET lock_timeout = '30s'; TRUNCATE wide")
    assert len(download.read().splitlines()) == 1 + 20_000


def test_a_lost_server_and_a_lock_are_reported_and_recovered_from(site):
    visitor = site.visitor("analyst")
    view = visitor.watch("rows", view="public.by_city")
    frame = visitor.watch("rows", frame="visits")
    assert view.first()["value"]["total"] == 3
    frame.first(lambda outcome: outcome["value"]["rows"] == [["4"]])

    site.db.cluster.stop()
    assert view.first()["problem"]["status"] == frame.first()["problem"]["status"] == 503
    assert sign_in(site.visitor(), "maker", PASSWORD)[0] == 503
    site.db.cluster.start()
    site.db.disconnect()
    site.make("INSERT INTO sales VALUES (now(), 'se', 'Lund', 1)")
    view.first(lambda outcome: outcome.get("value", {}).get("total") == 4)
    frame.first(lambda outcome: outcome.get("value", {}).get("rows") == [["5"]])

    with site.db.connect(autocommit=False) as session:
        session.execute("LOCK by_city")
        assert view.first()["problem"]["status"] == 504
    assert view.first()["value"]["total"] == 4


@pytest.mark.parametrize("options, words", [
    ([], "name one database"), (["--port=70000", "d"], "--port takes"), (["a=b"], "invalid"),
    (["--allow-host=a/b", "d"], "--allow-host takes"), (["--listen=", "d"], "--listen takes")])
def test_wrong_options_are_explained(installation, options, words):
    result = subprocess.run([installation.program(console.PROGRAM), *options], env={},
                            capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and words in result.stderr


def test_it_listens_on_loopback_and_shares_no_port(site):
    with open("/proc/net/tcp") as table:
        listening = [line.split()[1] for line in table if line.split()[3] == "0A"]
    assert [each for each in listening if each.endswith(f":{site.console.port:04X}")] == [
        f"0100007F:{site.console.port:04X}"]
    second = subprocess.run([site.db.cluster.installation.program(console.PROGRAM),
                             f"--port={site.console.port}"], capture_output=True, text=True,
                            env=site.db.cluster.environment(site.db.name), timeout=60)
    assert "Address already in use" in second.stderr
