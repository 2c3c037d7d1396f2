"""The connector `http`, against a server in this process."""

import base64
import contextlib
import email.utils
import gzip
import json
import threading
import time
from datetime import datetime, timezone

import pytest

from connectors import FAULTS, letters, shown, strike, wait_for, wait_for_error, wait_for_events
from harness.cluster import wait_until
from harness.database import Database
from peers import Site, make_certificate
from refusals import assert_refused
from roles import DENIED

FAST = "poll_interval = '20 ms'"


def serve(db, peer, options=""):
    db.execute("CREATE SERVER web FOREIGN DATA WRAPPER weir"
               f" OPTIONS (connector 'http', url '{peer.url}/api'{options})")


def create(db, options, columns="n int", name="s"):
    """The stream, and a table got_NAME of its events."""
    db.execute(f"CREATE STREAM {name} ({columns}) SERVER web WITH ({options});"
               f"CREATE CONTINUOUS VIEW got_{name} AS SELECT * FROM {name}")


def got(db, columns="n", name="s"):
    db.sync()
    return db.rows(f"SELECT {columns} FROM got_{name} ORDER BY 1")


def document(peer, body, etag, path="/api/s"):
    def route(exchange):
        if exchange.headers["If-None-Match"] == etag:
            return exchange.answer(status=304)
        exchange.answer(body, ETag=etag)
    peer.routes[path] = route


def posted(peer):
    return [json.loads(request.body)["n"] for request in peer.requests]


# Polling

def quakes(numbers):
    return json.dumps({"type": "FeatureCollection", "metadata": {"count": 2}, "features": [
        {"id": f"q{n}", "properties": {"mag": n / 2, "time": 1_500_000_000_000 + n, "felt": None},
         "geometry": {"coordinates": [-n, 34.5, 9]}} for n in numbers]})


def test_a_document_of_features_lands_as_typed_rows(db, peer):
    document(peer, quakes([1, 2]), '"a"')
    serve(db, peer)
    create(db, "url = 's', events = '$.features'", """
        id text, mag real OPTIONS (path '$.properties.mag'),
        at timestamptz OPTIONS (path '$.properties.time', epoch 'ms'),
        felt int OPTIONS (path '$.properties.felt'),
        longitude float8 OPTIONS (path '$.geometry.coordinates[0]'),
        url text OPTIONS (metadata 'source')""")
    wait_for_events(db, 2)
    assert got(db, "*") == [
        (f"q{n}", n / 2, datetime(2017, 7, 14, 2, 40, 0, n * 1000, timezone.utc), None, -n,
         f"{peer.url}/api/s") for n in (1, 2)]


def rss(numbers):
    items = "".join(f"<item><title>t</title><guid>q{n}</guid></item>" for n in numbers)
    return f"<rss version='2.0'><channel><title>c</title>{items}</channel></rss>"


def atom(numbers):
    entries = "".join(f"<entry><id>q{n}</id></entry>" for n in numbers)
    return f"<feed xmlns='http://www.w3.org/2005/Atom'><id>f</id>{entries}</feed>"


@pytest.mark.parametrize("feed, column, options", [
    (rss, "guid", "format = 'xml'"), (atom, "id", "format = 'xml'"),
    (quakes, "id", "events = '$.features'")])
def test_a_feed_that_changes_gives_each_key_once(db, peer, feed, column, options):
    document(peer, feed([2, 1]), '"a"')
    serve(db, peer)
    create(db, f"url = 's', {FAST}, dedup_key = '{column}', {options}", f"{column} text")
    wait_for_events(db, 2)
    document(peer, feed([4, 3, 2]), '"b"')
    wait_for(db, """position->>'etag' = '"b"'""")
    assert got(db, column) == [("q1",), ("q2",), ("q3",), ("q4",)]


def test_validators_outlast_a_pause_but_not_another_url(db, peer):
    then = "Mon, 01 Jan 2001 00:00:00 GMT"
    peer.routes["/api/dated"] = lambda exchange: (
        exchange.answer(status=304) if exchange.headers["If-Modified-Since"] == then
        else exchange.answer('{"n": 2}', Last_Modified=then))
    document(peer, '{"n": 1}', 'W/"100%\xe9"')
    serve(db, peer)
    create(db, f"url = 's', {FAST}")
    for path, count in [("/api/s", 1), ("/api/dated", 2)]:
        db.execute(f"ALTER STREAM s SET (url = '{peer.url}{path}')")
        wait_for_events(db, count)
        db.execute(f"ALTER STREAM s PAUSE; ALTER STREAM s SET (timeout = '{count} hours')")
        db.execute("ALTER STREAM s RESUME")
        peer.wait_for_more(path, 3)
    assert got(db) == [(1,), (2,)]
    assert "If-None-Match" not in peer.asked("/api/dated")[0].headers


def test_the_size_limit_applies_to_what_is_inflated(db, peer):
    bodies = [b'{"n": 1, "x": "' + b"x" * 20_000_000 + b'"}', b"{broken", b'{"n": 3}']
    peer.routes["/api/s"] = lambda exchange: (
        exchange.answer(gzip.compress(bodies.pop(0)), Content_Encoding="gzip") if bodies
        else exchange.answer(status=204))
    serve(db, peer)
    create(db, f"url = 's', {FAST}, max_message_size = '1MB'")
    wait_for_events(db, 1)
    large, broken = letters(db)
    assert large[1] == "the message is larger than max_message_size, which is 1048576 bytes"
    assert large[2]["bytes"] == '{"n": 1, "x": "'.ljust(65536, "x")
    assert broken[2] == {"bytes": "{broken", "source": f"{peer.url}/api/s", "offset": 0}
    assert got(db) == [(3,)]


# Long-lived responses

def test_lines_are_taken_as_they_come(db, peer):
    def route(exchange):
        exchange.begin("application/x-ndjson; charset=utf-8")
        for part in ['{"n": 1}\r\n\n{"n"', ': 2}\noops\n{"n": 3}\n{"n": 4']:
            exchange.chunk(part)
        exchange.stall()
    peer.routes["/api/s"] = route
    serve(db, peer)
    create(db, "url = 's'", "n int, place bigint OPTIONS (metadata 'offset')")
    wait_for_events(db, 3)
    peer.close()
    wait_for(db, "state = 'down'")
    assert got(db, "*") == [(1, 0), (2, 11), (3, 25)]
    assert [(event["bytes"], event["offset"]) for *_, event in letters(db)] == [("oops", 20)]


def test_compressed_lines_may_be_far_more_than_one_message(db, peer):
    body = gzip.compress("".join(f'{{"n": {n}, "x": "{"x" * 5000}"}}\n'
                                 for n in range(1000)).rstrip().encode())
    peer.routes["/api/s"] = lambda exchange: exchange.answer(body, Content_Encoding="gzip", ETag=1)
    serve(db, peer)
    create(db, "url = 's', framing = 'lines', max_message_size = '8kB'")
    wait_for(db, "position ? 'etag'")
    assert got(db) == [(n,) for n in range(1000)]


def test_a_line_that_may_be_cut_is_no_row(db, peer):
    def route(exchange):
        exchange.head(200, {"Connection": "close", "ETag": "a"})
        exchange.wfile.write(b'n\n100\n"20\n30\n4')
    peer.routes["/api/s"] = route
    serve(db, peer)
    create(db, "url = 's', framing = 'lines', format = 'csv', header = true")
    wait_for_events(db, 1)
    wait_until(lambda: letters(db), "the dead letter")
    assert got(db) == [(100,)] and shown(db, "position ? 'etag'") is False
    assert [(event["bytes"], event["offset"]) for *_, event in letters(db)] == [('"20\n30\n4', 6)]


@pytest.mark.parametrize("format_name, whole, cut_at", [
    ("csv", b"n\n100\n200\n", 8), ("json", b'{"n": 100}\n{"n": 200}', 18),
    ("xml", b"<r><e n='100'/><e n='200'/></r><!-- end -->", 20)])
def test_a_document_that_is_cut_is_asked_for_again(db, peer, format_name, whole, cut_at):
    body = whole[:cut_at]

    def route(exchange):
        if exchange.headers["If-None-Match"]:
            return exchange.answer(status=304)
        exchange.head(200, {"Connection": "close", "ETag": "a"})
        exchange.wfile.write(body)
    peer.routes["/api/s"] = route
    serve(db, peer)
    create(db, f"url = 's', {FAST}, format = {format_name}")
    wait_for_error(db, "the response has no length, and ends in the middle")
    body = whole
    wait_for_events(db, 2)
    assert got(db) == [(100,), (200,)] and letters(db) == []


def test_server_sent_events(db, peer):
    text = ("\ufeffretry: 1\n: hello\n\nid: é 1\nevent: tick\ndata: a\r\ndata\rdata:  b\n\n"
            f"data:c\nother: x\n\ndata:\n\nid: 2\ndata: {'x' * 2000}\n\n"
            "id: é 3\n\nid: 4\ndata: cut\n")

    def route(exchange):
        if "Last-Event-ID" in exchange.headers:
            return exchange.answer(status=204)
        exchange.begin("text/event-stream")
        for byte in text.encode():
            exchange.chunk(bytes([byte]))
        exchange.chunk("")
    peer.routes["/api/s"] = route
    serve(db, peer)
    create(db, "url = 's', format = 'raw', max_message_size = '1kB'",
           "data text, id text OPTIONS (metadata 'key'), h jsonb OPTIONS (metadata 'headers')")
    wait_until(lambda: len(peer.requests) == 2, "the second request", timeout=30)
    assert peer.requests[1].headers["Last-Event-ID"].encode("latin1").decode() == "é 3"
    assert got(db, "data, id, h->>'event'") == [("a\n\n b", "é 1", "tick"), ("c", None, "message")]
    ((_, message, event),) = letters(db)
    assert event["key"] == "2" and "larger" in message


# Out

def test_webhooks_are_retried_in_order_and_refusals_are_dead_letters(db, peer):
    answers = {1: [500, 401], 2: [422], 3: [302, 404, 307]}

    def route(exchange):
        left = answers.get(json.loads(exchange.body)["n"])
        exchange.answer("no good", left.pop(0) if left else 204 if left is None else 200,
                        Location="moved")
    peer.routes["/api/s"] = peer.routes["/api/moved"] = route
    serve(db, peer)
    create(db, "url = 's', direction = 'out'")
    db.execute("INSERT INTO s SELECT generate_series(1, 4)")
    wait_until(lambda: 4 in posted(peer), "the last event")
    wait_for(db, "lag = 0")
    assert posted(peer) == [1, 1, 1, 2, 3, 3, 3, 3, 4]
    assert [json.loads(request.body) for request in peer.asked("/api/moved")] == [{"n": 3}]
    assert {(request.method, request.headers["Content-Type"]) for request in peer.requests} == {
        ("POST", "application/json")}
    assert letters(db) == [("error", "the peer answered with HTTP status 422: no good", {"n": 2})]


def test_an_event_that_is_too_large_to_send_is_a_dead_letter(db, peer):
    peer.routes["/api/s"] = lambda exchange: exchange.answer()
    serve(db, peer)
    create(db, "url = 's', direction = 'out', max_message_size = '7 bytes'")
    db.execute("INSERT INTO s VALUES (10), (1)")
    wait_until(lambda: letters(db) and peer.requests, "the dead letter and the request")
    assert posted(peer) == [1] and letters(db) == [
        ("error", "the message is larger than max_message_size, which is 7 bytes", {"n": 10})]


def test_unsent_events_outlast_retention_and_count_as_backlog(db, peer):
    peer.routes["/api/s"] = lambda exchange: exchange.answer()
    serve(db, peer)
    create(db, "url = 's', direction = 'out', paused, retention = '0', max_backlog = 3")
    for n in (1, 2, 3):
        db.execute("INSERT INTO s VALUES (%s)", [n])
        db.sync()
    db.execute("SET weir.backlog_timeout = 0")
    assert_refused(db, "INSERT INTO s VALUES (-1)", "53400", "max_backlog")
    db.execute("TRUNCATE s")
    db.execute("ALTER STREAM s RESUME; RESET weir.backlog_timeout")
    db.execute("INSERT INTO s VALUES (4)")
    wait_until(lambda: 4 in posted(peer), "the last event")
    assert posted(peer) == [1, 2, 3, 4]
    wait_until(lambda: db.rows("TABLE s") == [], "retention")


def test_sending_goes_on_when_the_wal_ends_with_a_page(db, peer):
    may_answer = threading.Event()
    peer.routes["/api/s"] = lambda exchange: (may_answer.wait(), exchange.answer())
    serve(db, peer)
    create(db, "url = 's', direction = 'out'")
    db.execute("INSERT INTO s SELECT generate_series(1, 40)")
    db.sync()
    wait_until(lambda: peer.requests, "the first request")
    db.execute("SELECT pg_switch_wal()")
    may_answer.set()
    wait_for(db, "lag = 0")
    assert posted(peer) == list(range(1, 41))


@pytest.mark.parametrize("direction, as_date", [("in", True), ("out", False)])
def test_retry_after_is_honoured(db, peer, direction, as_date):
    def delay():
        return email.utils.formatdate(time.time() + 2, usegmt=True) if as_date else 1
    peer.routes["/api/s"] = lambda exchange: exchange.answer(status=429, Retry_After=delay())
    serve(db, peer)
    create(db, f"url = 's', direction = '{direction}'")
    db.execute("INSERT INTO s VALUES (1)")
    wait_for_error(db, "HTTP status 429")
    wait_until(lambda: len(peer.requests) >= 2, "the second request")
    assert peer.requests[1].time - peer.requests[0].time >= 0.99


# Faults

def test_a_peer_that_stalls_holds_up_nothing(own_db, peer):
    def half(exchange):
        exchange.head(200, {"Content_Length": 100})
        exchange.wfile.write(b'{"n": 1}')
        exchange.stall()
    peer.routes = {"/api/half": half, "/api/mute": lambda exchange: exchange.stall()}
    peer.routes["/api/large"] = lambda exchange: exchange.answer(
        **{f"X_{n}": "x" * 10_000 for n in range(27)})
    document(peer, '{"n": 1}', "a")
    db = own_db
    serve(db, peer)
    create(db, "url = 'mute', timeout = '1 hour'", name="patient")
    create(db, "url = 'half', timeout = '100 ms'", name="half")
    create(db, "url = 'mute', timeout = '100 ms', direction = 'out'", name="mute")
    create(db, "url = 'large'", name="large")
    create(db, "url = 's'")
    db.execute("INSERT INTO mute VALUES (1)")
    wait_for_error(db, "silent", "half")
    wait_for_error(db, "silent", "mute")
    wait_for_error(db, "headers", "large")
    wait_for_events(db, 1)
    assert got(db) == [(1,)] and got(db, name="half") == []
    db.disconnect()
    db.cluster.stop()


def test_each_promise_holds_through_faults(own_db, peer):
    """A document, server-sent events, lines and webhooks flow at once."""
    db, start, end = own_db, time.monotonic(), None

    def head():
        return end or int((time.monotonic() - start) * 100) + 1

    def flow(exchange, content_type, n, spell):
        exchange.begin(content_type)
        while True:
            for n in range(n + 1, head() + 1):
                exchange.chunk(spell(n))
            time.sleep(0.01)

    def poll(exchange):
        last = head()
        exchange.answer(json.dumps([{"n": n} for n in range(1, last + 1)]), ETag=last,
                        status=304 if exchange.headers["If-None-Match"] == str(last) else 200)

    peer.routes = {
        "/api/polled": poll,
        "/api/events": lambda exchange: flow(
            exchange, "text/event-stream", int(exchange.headers.get("Last-Event-ID", 0)),
            lambda n: f'id: {n}\ndata: {{"n": {n}}}\n\n'),
        "/api/lines": lambda exchange: flow(
            exchange, "application/jsonl", 0, lambda n: f'{{"n": {n}}}\n'),
        "/api/hook": lambda exchange: (time.sleep(0.002), exchange.answer())}
    serve(db, peer)
    create(db, "url = 'polled', poll_interval = '200 ms', dedup_key = 'n'", name="polled")
    create(db, "url = 'events'", name="events")
    create(db, "url = 'lines', dedup_key = 'n'", name="lines")
    create(db, "url = 'hook', direction = 'out'", name="hook")
    sent = 0
    for fault in [*FAULTS, "peer"]:
        db.execute("INSERT INTO hook SELECT generate_series(%s::int, %s)", [sent + 1, sent + 100])
        sent += 100
        peer.wait_for_more("/api/hook")
        wait_for_events(db, head(), "events")
        if fault != "peer":
            strike(db, fault)
    peer.close()
    wait_for(db, "state = 'down'", "events")
    end = head() + 10
    peer.start()
    for name in ("polled", "events", "lines"):
        wait_for_events(db, end, name)
        assert got(db, name=name) == [(n,) for n in range(1, end + 1)]
    wait_for(db, "lag = 0", "hook")
    hooks = [(json.loads(request.body)["n"], request.headers["Idempotency-Key"])
             for request in peer.asked("/api/hook")]
    assert [n for n, _ in dict.fromkeys(hooks)] == list(range(1, sent + 1))
    assert len({key for _, key in hooks}) == sent and letters(db) == []


# Privileges

def test_it_takes_a_role_to_define_a_server(team, peer):
    db, maker = team.db, team.maker
    db.execute("GRANT USAGE ON FOREIGN DATA WRAPPER weir TO maker; GRANT readers TO maker")
    with pytest.raises(DENIED):
        serve(maker, peer)
    db.execute("ALTER ROLE maker SET weir.connector_role = readers")
    serve(db.connect("maker"), peer)
    with pytest.raises(DENIED):
        maker.execute(f"ALTER SERVER web OPTIONS (SET url '{peer.url}')")


def test_no_url_leaves_the_base(db, peer):
    serve(db, peer)
    with contextlib.closing(Site()) as other:
        here = peer.url.removeprefix("http://")
        for url in ["..", "../api2", "a/../../b", "/", "/api2", "%2e%2e/b", ".%2E/b",
                    "a/..%2f..%2fb", f"{peer.url}/API",
                    "%252e%252e/b", "..\\b", "..;/b", "..%20/b", "..%00/b", "%c0%ae%c0%ae/b",
                    "%u002e%u002e/b", f"{peer.url}/api%2f..", f"{peer.url}/apiary",
                    f"{peer.url}/api/../b", f"https://{here}/api/s", f"{other.url}/api/s",
                    other.url.removeprefix("http:") + "/api/s", f"http://u:p@{here}/api/s",
                    f"{other.url}#@{here}/api/s", f"{other.url}\\@{here}/api/s",
                    f"ftp://{here}/api/s", "file:///api/s", "s\r\nHost: b", "s" * 20_000]:
            assert_refused(db, f"CREATE STREAM s (n int) SERVER web WITH (url = '{url}')", "22023",
                           "URL")
        assert peer.requests == other.requests == []
    for url in ["localhost", f"http://u:p@{here}", f"{peer.url}/?key=1", f"ftp://{here}"]:
        assert_refused(db, f"ALTER SERVER web OPTIONS (SET url '{url}')", "22023", "URL")
    create(db, "url = ''")
    for url, path in [("", "/api"), ("?a=../b", "/api?a=../b"), ("a/../b%2Fc#d", "/api/b%2Fc"),
                      ("/api/a..b", "/api/a..b"), ("é e", "/api/%C3%A9%20e")]:
        db.execute(f"ALTER STREAM s SET (url = '{url}')")
        wait_until(lambda: peer.asked(path), path, timeout=30)


def test_no_redirect_leaves_the_base(db, peer):
    serve(db, peer)
    db.execute("CREATE USER MAPPING FOR PUBLIC SERVER web OPTIONS (token 'sesame')")
    document(peer, '{"n": 1}', "a", "/api/b/c")
    with contextlib.closing(Site()) as other:
        locations = {"away": f"{other.url}/api/sesame", "up": "../b", "coded": "%2e%2e/b",
                     "ftp": other.url.replace("http", "ftp"), "loop": "loop", "s": "b/c"}
        for name, location in locations.items():
            peer.routes[f"/api/{name}"] = lambda exchange, to=location: exchange.answer(
                "moved", 302, Location=to)
            create(db, f"url = '{name}'", name=name)
        for name in list(locations)[:-1]:
            wait_for_error(db, "the peer redirects", name)
        wait_for_events(db, 1)
        assert other.sockets == []
    assert {request.path[5:] for request in peer.requests} == {*locations, "b/c"}
    assert peer.asked("/api/b/c")[0].headers["Authorization"] == "Bearer sesame"
    assert "sesame" not in str(db.rows("SELECT * FROM weir.streams"))


def test_credentials_are_sent_and_never_shown(db, peer):
    peer.routes["/api/s"] = lambda exchange: exchange.answer(str(exchange.headers), 400)
    serve(db, peer)
    db.execute("CREATE USER MAPPING FOR CURRENT_USER SERVER web"
               " OPTIONS (user 'me', password 'se:same', auth_header 'X-Key: sesame')")
    start = len(db.cluster.log())
    create(db, "url = 's', direction = 'out'")
    db.execute("INSERT INTO s VALUES (1)")
    wait_until(lambda: letters(db), "the refusal")
    assert letters(db)[0][1] == "the peer answered with HTTP status 400"
    headers = peer.requests[0].headers
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"me:se:same").decode()
    assert headers["X-Key"] == "sesame"
    for header, words in [("Host: sesame", "could redirect"), ("A: sesame\r\nB: 1", "one line")]:
        db.execute(f"ALTER USER MAPPING FOR USER SERVER web OPTIONS (SET auth_header '{header}')")
        wait_for_error(db, words, state="failed")
    assert "same" not in shown(db, "streams::text") + db.cluster.log()[start:]


def test_the_environment_names_no_proxy_and_no_password(make_cluster, peer, folder, monkeypatch):
    (folder / ".netrc").write_text("default login me password sesame\n")
    document(peer, '{"n": 1}', "a")
    with contextlib.closing(Site()) as proxy:
        for name, value in [("http_proxy", proxy.url), ("ALL_PROXY", proxy.url), ("no_proxy", ""),
                            ("NO_PROXY", ""), ("HOME", str(folder))]:
            monkeypatch.setenv(name, value)
        db = Database.create(make_cluster(), "test")
        serve(db, peer)
        create(db, "url = 's'")
        wait_for_events(db, 1)
        assert proxy.sockets == [] and "Authorization" not in peer.requests[0].headers
        db.disconnect()


def test_certificates_and_names_are_verified(db, folder):
    good = make_certificate(folder, "good")
    misnamed = make_certificate(folder, "misnamed", "DNS:other.invalid")
    with contextlib.closing(Site(good)) as peer, contextlib.closing(Site(misnamed)) as other:
        document(peer, '{"n": 1}', "a")
        serve(db, other, f", ca_file '{misnamed[0]}'")
        create(db, "url = 's'")
        wait_for_error(db, "subject name")
        db.execute(f"ALTER SERVER web OPTIONS (SET url '{peer.url}/api', DROP ca_file)")
        wait_for_error(db, "certificate problem")
        assert peer.requests == other.requests == []
        db.execute(f"ALTER SERVER web OPTIONS (ADD ca_file '{good[0]}')")
        wait_for_events(db, 1)
