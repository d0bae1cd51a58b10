"""Chromium for the tests, through playwright-core.

A page has Playwright's own methods, under their JavaScript names and with options as a dict:

    page.goto(url); page.locator("td", {"hasText": "n1"}).first().click(); page.mouse.wheel(0, -100)

It also has download(selector, path), which clicks and saves; requested(), the URLs asked for so far; and
faults(), its exceptions, dialogs, breaches of its policy and requests to other hosts.
"""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import PATIENCE, need, wait_for

WEB = Path(__file__).resolve().parents[2] / "web"

# Markup and script, as a name. If it became an element, the page would have an <img>.
HOSTILE = "</script><img src=x onerror=alert(1)>&amp;\"'<!--"


class Remote:
    """An object in web/driver.js, or a member of one."""

    def __init__(self, driver, number, path=()):
        self._driver, self._number, self._path = driver, number, path

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return Remote(self._driver, self._number, (*self._path, name))

    def __call__(self, *args):
        call = {"object": self._number, "path": self._path, "args": args}
        print(json.dumps(call, default=os.fspath), file=self._driver.stdin, flush=True)
        line = self._driver.stdout.readline()
        assert line, "the browser's driver has ended"
        return self._result(json.loads(line))

    def _result(self, answer):
        assert "error" not in answer, answer["error"]
        if "items" in answer:
            return [self._result(item) for item in answer["items"]]
        return Remote(self._driver, answer["object"]) if "object" in answer else answer["value"]


@contextlib.contextmanager
def started_chromium():
    """Gives open_page(**options), which takes those of Playwright's newPage, such as colorScheme="dark"."""
    need("node")
    need("chromium")
    if not (WEB / "node_modules/playwright-core").exists():
        pytest.skip(f"playwright-core is not installed; run 'npm ci' in {WEB}")
    with subprocess.Popen(["node", WEB / "driver.js", shutil.which("chromium")], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, encoding="utf-8") as driver:
        usual = {"viewport": {"width": 1400, "height": 900}, "timezoneId": "UTC", "locale": "en-US"}
        yield lambda **options: Remote(driver, 0).openPage({**usual, **options}, PATIENCE * 1000)


@pytest.fixture(scope="session")
def chromium():
    with started_chromium() as open_page:
        yield open_page


@pytest.fixture
def open_page(chromium):
    """As chromium(), but each page is closed after the test, which fails if one had faults."""
    pages = []

    def start(**options):
        pages.append(chromium(**options))
        return pages[-1]

    yield start
    faults = [fault for each in pages for fault in each.faults()]
    for each in pages:
        each.close()
    assert not faults


@pytest.fixture
def page(open_page):
    return open_page()


def await_text(page, selector, text):
    """Waits until an element that matches holds the text, and gives the first."""
    found = page.locator(selector, {"hasText": text}).first()
    found.waitFor()
    return found


def await_url(page, text):
    """The URL follows the view a moment later. Gives it once it holds the text."""
    return wait_for(lambda: text in (url := page.evaluate("location.href")) and url, f"{text} in the URL")
