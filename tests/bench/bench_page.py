"""Times the job view in Chromium, with 1,024 ranks and 10^7 and 10^8 events.

A time runs from the navigation or the wheel's event until the frame after the one in which the rows
and all tracks are drawn in their final form. The rows are asked for at each zoom; a track is not if
the page has all its samples. --seconds scales the events down from its default of 30.
"""

import pathlib
import statistics
import sys

import bench_timeline
import measure

FIRST_MOST, ZOOM_MOST, GROWTH_MOST = 1, 0.2, 2
WINDOW = {"width": 1920, "height": 1080}
DOUBLINGS = 10
WHEEL_OF_A_DOUBLING = 200

STOPWATCH = """
window.laps = [];
let began = 0;
addEventListener("wheel", (event) => (began = event.timeStamp), true);
new MutationObserver((changes) => {
  if (changes.at(-1).target.getAttribute("aria-busy") === "false")
    requestAnimationFrame(() => laps.push((performance.now() - began) / 1000));
}).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
window.lap = async () => {
  while (!laps.length || document.querySelector("[aria-busy=true]"))
    await new Promise((go) => setTimeout(go, 50));
  return laps.splice(0).at(-1);
};
"""


def visit(open_page, url):
    """Gives the time to the first picture, that of each zoom in and out again, and what was drawn."""
    page = open_page(viewport=WINDOW)
    page.addInitScript(STOPWATCH)
    page.goto(url)
    first, zooms = page.evaluate("lap()"), []
    drawn = page.locator(".remarks").textContent()
    page.locator(".plot").hover()
    for direction in [-1] * DOUBLINGS + [1] * DOUBLINGS:
        page.mouse.wheel(0, direction * WHEEL_OF_A_DOUBLING)
        zooms.append(page.evaluate("lap()"))
    if page.faults() or page.locator(".stage [role=alert]").count() or "longest routine" not in drawn:
        raise measure.Failure(f"the page failed: {page.faults()} {page.locator('main').innerText()}")
    page.close()
    return first, zooms, drawn


def time_page(open_page, url, rounds):
    """The medians of the first picture and of the slowest zoom."""
    firsts, zooms, drawn = zip(*(visit(open_page, url) for _ in range(rounds)))
    first, by_step = statistics.median(firsts), [statistics.median(step) for step in zip(*zooms)]
    print(f"  {drawn[0]}\n  first picture: {first * 1000:.0f} ms; zooms, in ms:",
          *(f"{time * 1000:.0f}" for time in by_step))
    return first, max(by_step)


def run(options, folder):
    measure.peer("chromium", "chromium")
    sys.path.append(str(pathlib.Path(__file__).parents[1] / "system"))
    import browser

    times = []
    with bench_timeline.viewed_job(folder) as (_, site, key, _, put), browser.started_chromium() as open_page:
        for power in 7, 8:
            put(bench_timeline.scaled(options, 10**power))
            times.append(time_page(open_page, f"{site}#/job/{key}", options.rounds))
    (first, zoom), (later_first, later_zoom) = times
    return all([measure.verdict("The first picture, in seconds", first, FIRST_MOST),
                measure.verdict("The slowest zoom", zoom, ZOOM_MOST),
                measure.verdict("The first picture at ten times the events, as a multiple",
                                later_first / first, GROWTH_MOST),
                measure.verdict("The slowest zoom, likewise", later_zoom / zoom, GROWTH_MOST)])
