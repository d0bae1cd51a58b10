from browser import *


def test_smoke(collector, page):
    page.goto(collector.url)
    await_text(page, "h3", "No node has reported yet")
    assert page.locator("nav a").allTextContents() == ["Cluster", "Jobs"]
