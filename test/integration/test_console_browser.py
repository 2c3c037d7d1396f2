"""The console's page, in Chromium."""

import json
import os
import shutil
import signal
from urllib.parse import quote

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from console_site import PASSWORD
from harness.cluster import wait_until
from harness.project import HarnessError

_FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
          "--disable-component-update --disable-sync --window-size=1280,800 --lang=en-US").split()

# Finding and using an element are one step, since the page may redraw at any time.
_FIND = """const found = [...document.querySelectorAll(arguments[0])]
                           .find((each) => each.textContent.includes(arguments[1]));"""


class Page:
    def __init__(self, driver, url):
        self.driver = driver
        self.url = url

    def wait(self, script, *arguments):
        try:
            wait_until(lambda: self.driver.execute_script(script, *arguments), repr(arguments))
        except HarnessError:
            print(self.driver.page_source)
            raise

    def see(self, selector, text=""):
        self.wait(_FIND + "return !!found", selector, text)

    def see_no(self, selector, text=""):
        self.wait(_FIND + "return !found", selector, text)

    def click(self, selector, text=""):
        self.wait(_FIND + "found?.click(); return !!found", selector, text)

    def type(self, selector, keys):
        self.see(selector)
        field = self.driver.find_element("css selector", selector)
        if field.tag_name == "input":
            field.clear()
        field.send_keys(keys)

    def see_chart(self, summary):
        self.see(f'canvas[aria-label="{summary}"]')

    def picture(self):
        return self.driver.execute_script("return document.querySelector('canvas').toDataURL()")

    def open(self, page, state):
        self.driver.get(f"{self.url}#/{page}/{quote(json.dumps(state), safe='')}")

    def sign_in(self, role, password=PASSWORD):
        self.type("[name=role]", role)
        self.type("[name=password]", password + "\n")
        if password == PASSWORD:
            self.see(".who", role)


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    # Chromium's sandbox does not run as root.
    for flag in _FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def page(driver, site):
    """Fails on any error of a script or breach of the page's policy."""
    driver.get(site.console.url)
    yield Page(driver, site.console.url)
    driver.get("about:blank")
    assert [each for each in driver.get_log("browser") if each["source"] != "network"] == []


def test_a_frame_is_found_filled_in_and_watched(site, page):
    page.sign_in("analyst", "guess")
    page.see(".trouble", "The role or the password is wrong")
    page.sign_in("analyst")
    page.see(".listing a", "How many customers")
    page.type("[type=search]", "purchase")
    page.see_no(".listing a", "How many customers")
    page.click(".listing a", "Large sales")
    page.type("[name=least]", "0\n")
    page.see(".trouble", 'Parameter "least" takes')
    page.type("[name=least]", "20\n")
    page.see_chart("Bar chart. fr: 80")

    before = page.picture()
    site.db.execute("INSERT INTO sales VALUES (now(), 'no', 'Oslo', 100)")
    page.see_chart("Bar chart. no: 100, fr: 80")
    assert page.picture() != before

    page.type("[name=place]", "city")
    page.see_chart("Bar chart. Oslo: 100, Lyon: 60, Paris: 20")
    site.db.execute("SELECT weir.revoke_frame('large_sales', 'analyst')")
    page.see(".trouble")
    page.see_no("canvas")


def test_a_typed_time_is_in_the_browsers_zone_and_a_frame_has_one_stage(site, page):
    site.make("""SELECT weir.create_frame('since', 'SELECT count(*) FROM sales WHERE ts >= {{t}}',
                                          '{"t": {"type": "timestamptz"}}');
                 SELECT weir.open_frame('since', 'lately', '{"t": "2024-05-01 10:01Z"}')""")
    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    page.sign_in("maker")
    page.click(".listing a", "Since")
    page.type("[name=t]", "2024-05-01 15:31\n")
    page.see(".figures dd", "2")
    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})

    site.make("ALTER CONTINUOUS VIEW lately PAUSE")
    page.click(".warning a", "Show in pipeline")
    page.see(".details h2", "lately")
    assert len(page.driver.find_elements("css selector", ".stage[data-state=paused]")) == 1


def test_a_shared_dashboard_shows_each_role_what_it_may_see(site, page):
    page.sign_in("maker")
    page.click(".listing a", "Visits")
    page.click("button", "Pin")
    page.click("nav a", "Views")
    page.click(".listing a", "by_city")
    page.click(".switch button", "city")
    page.see_chart("Bar chart. fr: 90, no: 5")
    page.click("button", "Pin")
    page.click("nav a", "Dashboard")
    page.click("button", "Share")
    page.see("[name=link]")
    link = page.driver.find_element("name", "link").get_property("value")

    page.click("button", "Sign out")
    page.driver.get(link)
    page.sign_in("analyst")
    page.see(".figures dd", "4")
    page.see_chart("Bar chart. fr: 90, no: 5")

    page.click("button", "Sign out")
    page.sign_in("guest")
    page.see(".trouble", "There is no frame")
    page.see(".trouble", "There is no continuous view")
    page.see_no("canvas, .figures")
    for tab, words in [("Frames", "No frames"), ("Views", "No continuous views"),
                       ("Dashboard", "Nothing is pinned"), ("Pipeline", "No streams")]:
        page.click("nav a", tab)
        page.see(".empty", words)


def test_lines_tables_and_markup(site, page):
    markup = "<img src=x onerror=alert(1)>"
    site.make(f"""
        CREATE CONTINUOUS VIEW tilted AS SELECT granularity, window_start, country, sum(amount)
          FROM tilt(sales, levels => ARRAY['1 min', '1 hour']) WHERE amount > 0 GROUP BY 1, 2, 3;
        INSERT INTO sales SELECT '2024-05-01 10:02Z', 'xx', '{markup}' || i, -i
          FROM generate_series(1, 60) i""")
    page.sign_in("maker")
    page.open("views", {"view": "public.tilted"})
    page.see_chart("Line chart. Latest fr: 60, no: 5")
    page.click(".switch button", "1 hour")
    page.see_chart("Line chart. Latest fr: 90, no: 5")

    page.open("views", {"view": "public.by_city", "table": True, "filters": 7, "without": [{}]})
    page.see(".pager", "1–50 of 63")
    page.click("th button", "total")
    page.see("tbody tr:first-child", markup + "60")
    page.see_no("main img")
    page.click("button", "Next")
    page.see("tbody tr:last-child", "Lyon")
    page.click("td button", "fr")
    page.see_no("tbody tr:nth-child(3)")

    page.driver.set_window_size(500, 800)
    page.wait("return innerWidth <= 500 && document.documentElement.scrollWidth <= innerWidth")
    page.driver.set_window_size(1280, 800)


def test_an_operator_pauses_retries_and_outlasts_a_restart(site, page):
    share = "CREATE OR REPLACE FUNCTION share(int) RETURNS int LANGUAGE sql RETURN 100 / ({})"
    site.make(f"""
        {share.format("$1 - 5")};
        CREATE TABLE shares (n int);
        CREATE CONTINUOUS TRANSFORM sharer AS INSERT INTO shares SELECT share(amount) FROM sales""")
    page.sign_in("maker")
    page.click("nav a", "Pipeline")
    page.see(".stage", "shares")
    assert len(page.driver.find_elements("css selector", ".arrows path")) == 3
    page.click(".stage", "sharer")
    page.see(".letters li", "division by zero")
    site.make(share.format("$1"))
    page.click("button", "Retry 1 error")
    page.see_no(".letters li")
    assert site.db.value("SELECT count(*) FROM shares") == 4

    page.click(".details button", "Pause")
    page.see(".stage[data-state=paused]", "sharer")
    page.click(".details button", "Resume")
    page.see(".stage[data-state=running]", "sharer")

    site.db.cluster.stop()
    page.see(".banner", "The connection to the database is lost")
    site.db.cluster.start()
    site.db.disconnect()
    site.db.execute("REVOKE INSERT ON shares FROM maker;"
                    "INSERT INTO sales VALUES (now(), 'se', 'Lund', 1)")
    page.see(".details .trouble", "permission denied")
    page.see_no(".banner")


def test_lag_is_shown_while_no_worker_runs(site, page):
    page.sign_in("maker")
    page.click("nav a", "Pipeline")
    page.see(".stage", "lag 0 ms")
    worker = site.db.value("SELECT pid FROM weir.workers WHERE database = current_database()")
    os.kill(worker, signal.SIGSTOP)
    try:
        site.db.execute("INSERT INTO sales VALUES (now(), 'se', 'Lund', 1)")
        page.see(".stage small", " s · ")
        assert site.db.value("SELECT lag = '0' FROM weir.queries")
    finally:
        os.kill(worker, signal.SIGCONT)
    page.see(".stage", "lag 0 ms")
