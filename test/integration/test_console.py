"""What the console reads of views, frames and the pipeline, and its CSV and metrics."""

import base64
import contextlib
import csv
import io
import json
import re
import shutil
import subprocess
from urllib.parse import urlencode

from connectors import serve_files, wait_for
from console_site import PASSWORD
from harness import console
from harness.cluster import wait_until
from harness.kafka import MockCluster
from harness.project import BUILD, make_command, pg_config


def parts(shown):
    return " ".join(column["part"] for column in shown["columns"])


def download(visitor, **fields):
    response = visitor.request("/api/csv?" + urlencode(fields))
    assert response.status == 200, response.read()
    return list(csv.reader(io.StringIO(response.read().decode("utf-8-sig"), newline="")))


def scrape(site, role, password=PASSWORD):
    secret = base64.b64encode(f"{role}:{password}".encode()).decode()
    return site.visitor().request("/metrics", headers={"Authorization": f"Basic {secret}"})


def test_drilling_gives_what_sql_does(site):
    site.make("""
        INSERT INTO sales VALUES ('2024-05-01 10:02:00Z', NULL, '', 7);
        CREATE CONTINUOUS VIEW tilted AS
          SELECT granularity, window_start, window_end, length(city) AS letters, count(*),
                 round(avg(amount)) AS rounded
          FROM tilt(sales, levels => ARRAY['1 min', '1 hour']) GROUP BY 1, 2, 3, 4;
        CREATE CONTINUOUS VIEW mixed AS SELECT md5(city)::uuid, amount, count(*) + 1 AS more
          FROM sales GROUP BY 1, amount HAVING count(*) < 3;
        CREATE CONTINUOUS VIEW amounts AS SELECT amount FROM sales;
        CREATE CONTINUOUS VIEW subtotals AS
          SELECT country, city, count(*) FROM sales GROUP BY ROLLUP (country, city)""")
    maker = site.visitor("maker")

    def read(view, **fields):
        return maker.read("rows", view=f"public.{view}", **fields)["value"]

    assert parts(read("by_city")) == "key key measure measure"
    assert read("by_city", without="city")["rows"] == list(map(list, site.db.rows(
        "SELECT country, sum(amount)::text, avg(amount)::text FROM sales GROUP BY 1 ORDER BY 1")))
    assert [row[0] for row in read("by_city", without=["city", "country"])["rows"]] == ["102"]
    assert [row[1] for row in read("by_city", chart=1, **{"is.country": "fr"})["rows"]] == [
        "Lyon", "Paris"]
    assert read("by_city", null="country")["total"] == 1
    assert read("by_city", **{"is.city": ""})["total"] == 1
    assert read("by_city", **{"is.country": ""})["total"] == 0

    finest = read("tilted")
    assert parts(finest) == "granularity time other key measure measure"
    assert (finest["granularities"], finest["total"]) == (["00:01:00", "01:00:00"], 4)
    assert read("tilted", granularity="1 hour", without="letters")["rows"] == [
        ["01:00:00", "2024-05-01 10:00:00+00", "2024-05-01 11:00:00+00", "5"]]

    assert parts(read("mixed")) == "key key measure"
    assert read("subtotals")["removable"] == []
    # With nothing to draw it is the table's first page, so the second follows from it.
    assert read("amounts", chart=1) == read("amounts")
    for view, fields in [("subtotals", {"without": "city"}), ("by_city", {"without": "total"}),
                         ("by_city", {"sort": "1; DROP TABLE t"}), ("by_city v --", {})]:
        assert "problem" in maker.read("rows", view=f"public.{view}", **fields)


def test_keys_of_any_type_are_paged_kept_and_matched(site):
    site.make("""
        CREATE STREAM parts (tags jsonb, size numeric, shop text, made date, sold date);
        CREATE CONTINUOUS VIEW tagged AS SELECT tags, count(*) FROM parts GROUP BY tags;
        CREATE CONTINUOUS VIEW sized AS
          SELECT made, sold, size, shop, count(*) FROM parts GROUP BY 1, 2, 3, 4;
        CREATE CONTINUOUS VIEW banded AS
          SELECT shop, floor(size / 10) AS band, tags > '9' AS is_late, count(*) FROM parts
          GROUP BY shop, floor(size / 10), tags > '9';
        INSERT INTO parts SELECT to_jsonb(i), (ARRAY[1.0, 1.00])[i % 2 + 1], i % 2, '2024-01-01',
          date '2024-01-01' + i / 151 FROM generate_series(1, 300) i""")
    maker = site.visitor("maker")

    def read(view, **fields):
        return maker.read("rows", view=f"public.{view}", **fields)["value"]["rows"]

    paged = [int(row[0]) for offset in range(0, 300, 50) for row in read("tagged", offset=offset)]
    assert sorted(paged) == list(range(1, 301))
    assert [row[-1] for row in read("sized", without="shop")] == ["150", "150"]
    assert [row[-1] for row in read("sized", **{"is.size": "1.0"})] == ["75"] * 4
    assert read("banded", without="is_late") == [["0", "0", "150"], ["1", "0", "150"]]


def test_a_large_view_is_paged_and_downloaded_whole(site):
    site.make("""
        CREATE STREAM numbers (n int);
        CREATE CONTINUOUS VIEW many AS SELECT n, sum(n % 3) FROM numbers GROUP BY n;
        INSERT INTO numbers SELECT generate_series(1, 30000)""")
    maker = site.visitor("maker")
    pages = [maker.read("rows", view="public.many", sort="sum", descending=1, offset=n)["value"]
             for n in (0, 50, 29_990)]
    expected = [[str(n), str(n % 3)] for n in sorted(range(1, 30_001), key=lambda n: -(n % 3))]
    assert [page["rows"] for page in pages] == [expected[:50], expected[50:100], expected[-10:]]
    assert {page["total"] for page in pages} == {30_000}
    assert len(maker.read("rows", view="public.many", chart=1)["value"]["rows"]) == 25
    assert download(maker, view="public.many", sort="sum", descending=1) == [
        ["n", "sum"], *expected]


def test_names_and_values_stay_text(site):
    texts = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " \r=1", "-5", 'a"b,\n\\é', "x" * 600]
    site.make("""
        CREATE CONTINUOUS VIEW "a""; b\n" AS SELECT city AS "=""k", -amount AS n,
          json_build_array(amount) AS j FROM sales WHERE country = 'xx'""")
    site.db.execute("INSERT INTO sales SELECT now(), 'xx', *"
                    " FROM unnest(%s::text[]) WITH ORDINALITY", [texts])
    site.db.sync()
    maker, fields = site.visitor("maker"), {"view": 'public."a""; b\n"', "sort": "j"}
    assert [row[0] for row in maker.read("rows", **fields)["value"]["rows"]] == [
        *texts[:-1], "x" * 500 + "..."]
    assert maker.read("rows", **fields, **{'is.="k': "x" * 500 + "..."})["value"]["total"] == 1
    assert download(maker, **fields) == [
        ["'=\"k", "n", "j"],
        *(["'" * (n <= 6) + text, str(-n), f"[{n}]"] for n, text in enumerate(texts, 1))]
    assert maker.request("/api/pause", {"name": fields["view"]}).status == 200
    assert site.db.value("SELECT count(*) FROM weir.queries WHERE state = 'paused'") == 1


def test_frames_are_shared_replaced_and_leave_nothing_behind(site):
    def running():
        return site.db.value("SELECT count(*) FROM weir.queries WHERE kind = 'frame'")

    fields = {"frame": "large_sales", "arguments": json.dumps({"least": "20"})}
    with console.running(site.db) as other:
        analyst, maker = (console.Visitor(other).sign_in(role, PASSWORD)
                          for role in ("analyst", "maker"))
        assert analyst.read("frames", words="purchase")["value"] == [
            {"name": "large_sales", "description": "Revenue from big purchases",
             "holes": ["place", "least"], "isComplete": False}]
        for events in [visitor.watch("rows", **fields) for visitor in (maker, analyst)]:
            events.first(lambda outcome: outcome["value"]["rows"] == [["fr", "80"]])
        assert running() == 1
        assert download(analyst, **fields) == [["country", "total"], ["fr", "80"]]
        assert [each["name"] for each in analyst.read("views")["value"]["views"]] == [
            "public.by_city"]
        wrong = analyst.read("rows", frame="large_sales", arguments='{"least": "0); --"}')
        assert 'parameter "least" takes' in wrong["problem"]["message"]

        site.make("""SELECT weir.create_frame('large_sales', 'SELECT {{least}} AS n, count(*)
                       FROM sales', '{"least": {"type": "int"}}', replace => true)""")
        events.first(lambda outcome: outcome.get("value", {}).get("rows") == [["20", "4"]])
    wait_until(lambda: running() == 0, "the frames to close with the console")


def test_a_frame_that_nobody_has_open_is_downloaded_whole(site):
    site.make("INSERT INTO sales SELECT now(), 'se', 'Lund', 100 FROM generate_series(1, 50000)")
    assert download(site.visitor("analyst"), frame="large_sales", arguments='{"least": 99}') == [
        ["country", "total"], ["se", "5000000"]]


def test_a_frame_is_opened_anew_when_its_text_means_something_else(site):
    create = "SELECT weir.create_frame('visits', 'SELECT count(*) FROM sales', replace => true)"
    events = site.visitor("analyst").watch("rows", frame="visits")
    events.first(lambda outcome: outcome["value"]["rows"] == [["4"]])
    site.make(f"""ALTER STREAM sales RENAME TO old; CREATE STREAM sales (n int); {create};
                  INSERT INTO sales VALUES (1)""")
    events.first(lambda outcome: outcome.get("value", {}).get("rows") == [["1"]])


def test_an_opened_frame_is_in_the_pipeline_and_the_metrics_once(site):
    site.db.execute("GRANT CREATE ON SCHEMA public TO analyst; SET ROLE analyst;"
                    "SELECT weir.open_frame('visits', 'a'), weir.open_frame('visits', 'b');"
                    "GRANT SELECT ON a TO maker;"
                    "CREATE CONTINUOUS VIEW after AS SELECT count(*) FROM changes(a); RESET ROLE")
    site.db.sync()
    running = site.db.value("SELECT name::text FROM weir.queries WHERE kind = 'frame'")
    for role, views in [("maker", ["public.a"]), ("analyst", ["public.a", "public.b"])]:
        pipeline = site.visitor(role).read("pipeline")["value"]
        queries = {each["name"]: each for each in pipeline["queries"]}
        assert pipeline["total"] == len(pipeline["queries"]) == 2 + (role == "analyst")
        assert [queries[running][key] for key in ("kind", "opened_as", "is_owned")] == [
            "frame", views, role == "maker"]
        counted = re.findall(r'weir_query_events_total{query="(.*)",kind="(.*)"}',
                             scrape(site, role).read().decode())
        assert sorted(counted) == sorted((name, each["kind"]) for name, each in queries.items())
    assert queries["public.after"]["sources"] == [running]


def test_a_connector_is_shown_paused_and_resumed(site):
    site.db.execute("""
        CREATE FUNCTION nothing(int) RETURNS TABLE (n int, m int)
          LANGUAGE sql AS 'SELECT 1, 2 WHERE false';
        CREATE SERVER calls FOREIGN DATA WRAPPER weir OPTIONS (connector 'function');
        GRANT USAGE ON FOREIGN SERVER calls TO maker""")
    site.make("CREATE STREAM fed (n int) SERVER calls WITH (function = nothing, cursor = n)")
    maker = site.visitor("maker")
    events = maker.watch("pipeline", words="fed")
    for command, state in [("pause", "paused"), ("resume", "running")]:
        assert maker.request(f"/api/{command}", {"name": "public.fed"}).status == 200
        events.first(lambda outcome: [(each["connector"], each["state"]) for each
                                      in outcome["value"]["streams"]] == [("function", state)])
    assert b'weir_connector_up{stream="public.fed",connector="function",direction="in"} 1' in (
        scrape(site, "maker").read())


def test_a_connectors_lag_has_its_unit(site, folder):
    (folder / "log").write_text("half")
    serve_files(site.db, folder)
    with contextlib.closing(MockCluster(1)) as bus:
        bus.create_topic("t", 1)
        site.db.execute(f"""
            CREATE SERVER bus FOREIGN DATA WRAPPER weir
              OPTIONS (connector 'kafka', brokers '{bus.brokers}');
            CREATE STREAM logged (n int) SERVER files WITH (path = 'log', format = 'csv');
            CREATE STREAM heard (n int) SERVER bus WITH (topic = 't', format = 'json');
            CREATE STREAM told (n int) SERVER bus
              WITH (topic = 't', format = 'json', direction = 'out', paused);
            INSERT INTO told VALUES (1), (2);
            GRANT SELECT ON logged, heard, told TO guest""")
        wait_for(site.db, "lag = 4", "logged")
        wait_for(site.db, "lag = 0", "heard")
        lag = "weir_connector_lag_"
        assert [line for line in checked_metrics(site, "guest") if line.startswith(lag)] == [
            lag + 'messages{stream="public.heard",connector="kafka",direction="in"} 0',
            lag + 'bytes{stream="public.logged",connector="file",direction="in"} 4',
            lag + 'events{stream="public.told",connector="kafka",direction="out"} 2']
        site.db.execute("DROP STREAM heard")


def promtool():
    """Debian's package would start a Prometheus, so it is unpacked instead of installed."""
    if installed := shutil.which("promtool"):
        return installed
    folder = BUILD / "promtool"
    if not (folder / "usr/bin/promtool").exists():
        folder.mkdir(exist_ok=True)
        # From Debian 13 on, it has a package of its own.
        subprocess.run("{ apt-get download promtool || apt-get download prometheus; } && "
                       "dpkg-deb --fsys-tarfile *.deb | tar -x ./usr/bin/promtool && rm *.deb",
                       shell=True, cwd=folder, check=True)
    return folder / "usr/bin/promtool"


def checked_metrics(site, role):
    text = scrape(site, role).read().decode()
    checked = subprocess.run([promtool(), "check", "metrics"], input=text, text=True,
                             capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    return text.splitlines()


def test_metrics_satisfy_promtool(site):
    site.make("""
        CREATE CONTINUOUS VIEW "odd""\\\n" AS SELECT sum(1 / (amount - 5)) FROM sales;
        SELECT weir.subscribe('client', 'sales');
        ALTER CONTINUOUS VIEW by_city PAUSE;
        INSERT INTO sales VALUES (now(), 'se', 'Lund', 1)""")

    assert set(checked_metrics(site, "maker")) >= {
        'weir_query_state{query="public.by_city",kind="view",state="paused"} 1',
        'weir_query_state{query="public.by_city",kind="view",state="running"} 0',
        'weir_query_events_total{query="public.by_city",kind="view"} 4',
        'weir_query_lag_events{query="public.by_city",kind="view"} 1',
        'weir_stream_events_total{stream="public.sales"} 5',
        r'weir_dead_letters{query="public.\"odd\"\"\\\n\"",stream="public.sales",reason="error"} 1'}
    assert all(line.startswith(b"#") for line in scrape(site, "guest"))
    assert scrape(site, "maker", "guess").status == scrape(site, "postgres").status == 401


def test_make_says_when_it_leaves_the_console_out(tmp_path):
    for name in ("sh", "sed", "find", "grep", "awk", "tr", "pkg-config", "make", "g++"):
        (tmp_path / name).symlink_to(shutil.which(name))
    command = make_command("console", f"BUILD={tmp_path / 'build'}",
                           f"PG_CONFIG={pg_config('bindir') / 'pg_config'}")
    result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 0
    assert "Leaving out weir-console, because there is no npm" in result.stderr
