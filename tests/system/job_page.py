"""Reads and works the job view in a browser."""

import urllib.parse

from support import wait_for


def settle(page):
    """Waits until the timeline shows the answers to all that was asked of it."""
    page.locator(".stage[aria-busy=false]").waitFor()
    assert page.locator("[role=alert]").allTextContents() == []


def show(page, url):
    page.goto("about:blank")
    page.goto(url)
    page.locator(".findings .loading").waitFor({"state": "detached"})
    settle(page)


def choices(page):
    """The parameters in the URL."""
    query = page.evaluate("location.hash").partition("?")[2]
    return dict(urllib.parse.parse_qsl(query, keep_blank_values=True))


def window(page):
    found = choices(page)
    return (float(found["from"]), float(found["to"])) if "from" in found else None


def moved(page, action):
    """Does something that moves the window once, and gives the new one."""
    before = window(page)
    action()
    wait_for(lambda: window(page) != before, "another window in the URL")
    settle(page)
    return window(page)


def picture(page):
    return page.evaluate("document.querySelector('.plot').toDataURL()")


def spot(page, across, down):
    """The place at those fractions of the rows' width and height."""
    box = page.locator(".plot").boundingBox()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def tip_at(page, across, down):
    page.mouse.move(*spot(page, across, down))
    return page.locator(".tip").innerText()


def track_tip_at(page, across):
    """The tip of the first track."""
    page.mouse.move(spot(page, across, 0)[0], page.locator(".track .chart").first().boundingBox()["y"] + 20)
    return page.locator(".tip").innerText()


def colour_at(page, across, down):
    """As red, green, blue and opacity."""
    return page.evaluate(f"""((plot) => [...plot.getContext("2d").getImageData(
        {across} * plot.width, {down} * plot.height, 1, 1).data])(document.querySelector(".plot"))""")


def labels(page):
    return page.locator(".label > :first-child").allTextContents()


def open_tab(page, name):
    page.getByRole("tab", {"name": name}).click()


def download(page, text, path):
    page.locator(".menu summary").click()
    page.download(f".menu button:has-text('{text}')", path)
    return path
