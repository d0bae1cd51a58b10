"""The job view in Chromium, from a collector and from report.html."""

import csv
import json
import shutil
import subprocess

import pytest

from api_rig import OWNER
from browser import HOSTILE, await_text, await_url
from frames import JOB
from job_page import (choices, colour_at, download, labels, moved, open_tab, picture, settle, show, spot,
                      tip_at, track_tip_at)
from simulated import EPOCH, Node, chunk, job, launch, of_node, of_rank, rank, rising
from simulated_jobs import Job, during
from support import RANKMON, Process, fetch, mpirun, rankmon, rankmon_json, wait_for
from trace_files import call

PROGRAM = "<img src=x>"
FILE_SIZE_MOST = 16 * 2**20
CGROUP_CPU = 160  # As in lib/wire/catalogue.h.


@pytest.fixture(scope="module")
def traced(tmp_path_factory, build):
    """A real run of two ranks, of which rank 1 is late. Gives its folder, its page and its route."""
    folder = tmp_path_factory.mktemp("traced")
    program = shutil.copy(build("late-rank"), folder / PROGRAM)
    rankmon("run", "-o", folder / "out", "--", *mpirun(2), program)
    view = Process([RANKMON, "view", "--port", 0, folder / "out"], folder / "view.log",
                   stdout=subprocess.PIPE, text=True)
    site = view.popen.stdout.readline().strip().partition("#")[0]
    key = fetch(f"{site}api/v1/jobs")[1]["jobs"][0]["key"]
    yield folder / "out", f"{site}#/job/{key}", f"{site}api/v1/jobs/{key}"
    view.stop()


@pytest.fixture(params=["collector", "file"])
def source(request):
    return request.param


@pytest.fixture
def real(source, traced, page):
    """The page at the real run."""
    folder, url, _ = traced
    show(page, url if source == "collector" else (folder / "report.html").as_uri())
    yield page
    assert source == "collector" or not any(each.startswith("http") for each in page.requested())


@pytest.fixture
def show_job(source, collector, page, tmp_path):
    """show_job(PARAMETERS) gives the page at job 7 of the test's collector."""
    def visit(parameters=""):
        path = tmp_path / "report.html"
        if source == "file" and not path.exists():
            rankmon("report", "7", "--html", path, "--url", collector.url)
            assert path.stat().st_size < FILE_SIZE_MOST
        show(page, f"{path.as_uri() if source == 'file' else collector.url + '/'}#/job/7?{parameters}")
        return page
    return visit


def add_job(collector, ranks, columns=None, name="solver"):
    """Job 7 runs for ten seconds."""
    load = {of_node("load1"): [None, *range(100, 1100, 100)]}
    Node(collector, "n1").send(chunk({**load, **(columns or {})}, records=[
        job(1, "7", 0, 10, uid=OWNER, name=name), launch(2, 1, 0, 10, size=ranks),
        *(rank(2, i, 0, 10) for i in range(ranks))]))


def add_trace(collector, path, ranks, events):
    names = [{"ph": "M", "name": "process_name", "pid": i + 1, "args": {"name": f"rank {i}"}}
             for i in range(ranks)]
    path.write_text(json.dumps({"traceEvents": names + events}))
    rankmon("import", path, "--url", collector.url, "--job", 7, "--launch", 0, "--start", EPOCH + 1)


def test_a_real_job_opens_zooms_goes_to_a_finding_and_reloads(real, traced):
    whole = picture(real)
    assert labels(real) == ["Rank 0", "Rank 1"]
    assert "MPI_Recv" in real.locator(".routines").innerText()

    real.mouse.move(*spot(real, 0.5, 0.25))
    start, end = moved(real, lambda: real.mouse.wheel(0, -200))
    trace = fetch(traced[2] + "/traces")[1]["traces"][0]
    assert end - start == pytest.approx((trace["end"] - trace["start"]) / 2, rel=0.01)
    zoomed = picture(real)
    assert zoomed != whole
    real.reload()
    settle(real)
    assert picture(real) == zoomed

    # On a busy machine, other findings come before the late rank's.
    finding = fetch(traced[2] + "/report")[1]["findings"][0]
    assert finding["summary"].replace("`", "")[1:] in real.locator(".finding").first().innerText()
    real.locator(".finding > a").first().click()
    for _ in "clicked", "reloaded":
        real.locator(".finding[aria-current]").waitFor()
        settle(real)
        assert choices(real) == {"finding": "0"}
        band, plot = real.locator(".band").boundingBox(), real.locator(".plot").boundingBox()
        assert 0.85 * plot["width"] < band["width"] <= plot["width"] + 2
        real.reload()
    real.goBack()
    settle(real)
    assert picture(real) == zoomed


def test_a_real_jobs_threads_messages_profile_and_downloads(real, traced, tmp_path):
    real.locator("button.label").first().click()
    await_text(real, ".label", "Thread 1")
    assert len(labels(real)) == 3
    real.locator("button.label").first().click()

    assert download(real, "Trace Event JSON", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    sends, receives = ([event["ts"] / 1e6 for event in events if event["ph"] == phase] for phase in "sf")
    assert len(sends) == len(receives) == 20 and any(event["ph"] == "C" for event in events)
    saved, true = ({each["name"]: each["exclusive"]["total"] for each in profile["routines"]} for profile in
                   (rankmon_json("profile", tmp_path / "trace.json"), rankmon_json("profile", traced[0])))
    assert saved["MPI_Recv"] == pytest.approx(true["MPI_Recv"], rel=0.02)

    middle = (sends[5] + receives[5]) / 2
    reach = max(2 * (receives[5] - sends[5]), 0.002)
    show(real, real.url().partition("?")[0] + f"?from={middle - reach}&to={middle + reach}")
    tip = tip_at(real, 0.5, 0.5)
    assert "Message from 1 to 0" in tip and "4 B" in tip

    open_tab(real, "Profile")
    real.getByRole("button", {"name": "Calls"}).click()
    assert real.locator("tbody tr").first().locator("td").nth(4).innerText() == "20"
    with open(download(real, "Profile", tmp_path / "profile.csv")) as file:
        assert {row["name"]: float(row["exclusive"]) for row in csv.DictReader(file)} == pytest.approx(true)
    open_tab(real, "Messages")
    real.locator(".matrix").hover({"position": {"x": 80, "y": 130}})
    assert real.locator(".tip").innerText().split() == "From rank 1, to rank 0 Messages 20 Bytes 80".split()
    open_tab(real, "Ranks")
    await_text(real, "th", "Waiting for a CPU")
    assert real.locator("tbody tr").count() == 2 and real.locator("img").count() == 0


def test_keys_and_drags_move_one_axis_and_tips_give_its_values(collector, show_job, source, tmp_path):
    add_job(collector, 1, {of_node("disk_read"): rising(*range(1000, 11000, 1000)),
                           of_node("disk_write"): [0] * 11})
    add_trace(collector, tmp_path / "t.json", 1, [
        call("solve", 0, 8e6, pid=1), call("MPI_Wait", 2e6, 2e6, pid=1), call("brief", 6e6, 100, pid=1)])
    view = show_job("from=1&to=9&tracks=disk_io")
    assert "MPI_Wait" in tip_at(view, 0.4, 0.5) and "solve" in tip_at(view, 0.6, 0.5)
    assert colour_at(view, 0.1, 0.2) == colour_at(view, 0.6, 0.2) != colour_at(view, 0.4, 0.2)
    assert "3.90625 KiB/s" in track_tip_at(view, 0.3)
    track, cursor = view.locator(".track .chart").boundingBox(), view.locator(".cursor").boundingBox()
    assert cursor["y"] < spot(view, 0, 0)[1]
    assert cursor["y"] + cursor["height"] >= track["y"] + track["height"]

    view.mouse.move(0, 0)
    assert moved(view, lambda: view.keyboard.press("+")) == (3, 7)
    assert moved(view, lambda: view.keyboard.press("ArrowRight")) == (3.8, 7.8)

    def drag(start, end):
        view.mouse.move(*spot(view, start, 0.5))
        view.mouse.down()
        view.mouse.move(*spot(view, end, 0.5))
        view.mouse.up()

    assert moved(view, lambda: drag(0.25, 0.5)) == pytest.approx((2.8, 6.8), abs=0.01)
    view.keyboard.down("Shift")
    assert moved(view, lambda: drag(0.25, 0.75)) == pytest.approx((3.8, 5.8), abs=0.02)
    view.keyboard.up("Shift")
    assert moved(view, lambda: view.keyboard.press("0")) is None

    view.getByLabel("Add a track").selectOption("disk_io" if source == "file" else "load1")
    view.getByLabel("Remove disk_io").click()
    wait_for(lambda: choices(view).get("tracks") == ("" if source == "file" else "load1"), "other tracks")

    assert "brief" in tip_at(show_job("from=6.9999&to=7.0002"), 0.5, 0.5)
    open_tab(view, "Flame graph")
    widths = [await_text(view, ".flame button", name).boundingBox()["width"]
              for name in ("solve", "MPI_Wait")]
    assert widths[1] / widths[0] == pytest.approx(0.25, abs=0.01)
    view.locator(".flame button", {"hasText": "MPI_Wait"}).click()
    await_url(view, "path=")
    view.reload()
    assert await_text(view, ".flame button", "MPI_Wait").boundingBox()["width"] == widths[0]


def test_each_of_many_routines_has_its_own_place(collector, show_job, tmp_path):
    add_job(collector, 1)
    add_trace(collector, tmp_path / "t.json", 1, [call(f"r{i}.", i * 1e4, 5e3, pid=1) for i in range(800)])
    view = show_job("from=8.98&to=8.99")
    outside = colour_at(view, 0.75, 0.5)
    for i in 0, 30, 798:
        show_job(f"from={1 + i / 100}&to={1 + (i + 1) / 100}")
        assert f"r{i}." in tip_at(view, 0.45, 0.5) and "Outside" in tip_at(view, 0.55, 0.5)
        assert colour_at(view, 0.45, 0.1) != colour_at(view, 0.55, 0.1) == outside


def test_a_track_is_asked_for_again_only_if_a_window_can_show_more(collector, page):
    def asked_after(key):
        moved(page, lambda: page.keyboard.press(key))
        return sum("track=load1" in url for url in page.requested())

    add_job(collector, 1, {of_node("load1"): [None, 100, 200, 300, 400, *[None] * 6]})
    show(page, f"{collector.url}/#/job/7?from=0&to=8&tracks=load1")
    assert asked_after("+") == asked_after("+") == 1
    assert page.locator(".track .legend").innerText() == "n1"
    assert [asked_after("ArrowRight") for _ in range(3)] == [1, 1, 1]
    assert page.locator(".track .legend").innerText() == "No samples here"
    assert [asked_after("-") for _ in range(2)] == [1, 2]

    Node(collector, "n2").send(chunk({of_node("load1"): [None, *[100] * 2000]},
                                     records=[job(1, "8", 0, 2000, uid=OWNER)]))
    show(page, f"{collector.url}/#/job/8?tracks=load1")
    assert [asked_after("+") for _ in range(3)] == [4, 5, 5]


@pytest.mark.parametrize("track", ["task_cpu_usr", "cgroup_cpu"])
def test_a_zoom_refines_a_mean_or_sum_where_the_interval_was_shorter(collector, page, track):
    def columns(values):
        if track == "cgroup_cpu":
            return {(CGROUP_CPU, JOB, 0, 1, ""): values}
        return {of_rank("usr", 2, i): values for i in range(9)}

    # The interval falls from 10 s to 1 s, and only the 41st second is busy.
    records = [job(1, "7", 0, 80, uid=OWNER), launch(2, 1, 0, 80, size=9),
               *(rank(2, i, 0, 80) for i in range(9))]
    node = Node(collector, "n1")
    node.send(chunk(columns(rising(0)), interval=10, records=records))
    node.send(chunk(columns(rising(*[0] * 30, 10**6, *[0] * 39)), start=10, records=records))
    show(page, f"{collector.url}/#/job/7?tracks={track}")
    assert "10 %" in track_tip_at(page, 40.5 / 80)
    page.mouse.move(0, 0)
    assert moved(page, lambda: page.keyboard.press("+")) == (20, 60)
    assert "100 %" in track_tip_at(page, 20.5 / 40)


def test_other_ranks_get_their_tracks_as_fine_as_the_window_allows(collector, page):
    Node(collector, "n1").send(chunk(
        {of_rank("usr", 2, 0): rising(*[0] * 1000, 10**6, *[0] * 999)},
        records=[job(1, "7", 0, 2000, uid=OWNER), launch(2, 1, 0, 2000), rank(2, 0, 0, 2000)]))
    show(page, f"{collector.url}/#/job/7?tracks=task_cpu_usr&ranks=5")
    assert page.locator(".track .legend").innerText() == "No samples here"
    assert [moved(page, lambda: page.keyboard.press("+")) for _ in range(3)][-1] == (875, 1125)
    page.getByLabel("Ranks", {"exact": True}).fill("0")
    page.keyboard.press("Enter")
    await_text(page, ".track .legend", "rank 0")
    settle(page)
    assert "100 %" in track_tip_at(page, 125.5 / 250)


def test_a_job_without_a_trace_is_a_heat_map_with_gaps(collector, show_job):
    gapped = rising(*[250_000] * 10)
    add_job(collector, 2, {of_rank("usr", 2, 0): rising(*[10**6] * 10),
                           of_rank("usr", 2, 1): gapped[:6] + [None] * 5})
    view = show_job()
    assert labels(view) == ["Rank 0", "Rank 1"]
    assert "100 %" in tip_at(view, 0.25, 0.25) and "25 %" in tip_at(view, 0.25, 0.75)
    assert colour_at(view, 0.25, 0.25) != colour_at(view, 0.25, 0.75)
    assert "no sample" in tip_at(view, 0.75, 0.75) and colour_at(view, 0.75, 0.75)[3] == 0
    open_tab(view, "Profile")
    await_text(view, ".state", "rankmon import")


def test_a_finding_goes_to_its_rank_among_many_and_to_its_time(collector, show_job):
    job = Job()
    for number in range(600):
        if number == 417:
            job["n1"].rank(number, 1, running=during(5, 15, 0.5, 1), waiting=during(5, 15, 0.5))
        else:
            job["n2"].rank(number, number, mpi=during(5, 15, 0.55, 0.05))
    job["n1"].thread(812, "<img src=x>", 1, during(5, 15, 0.5), uid=0)
    job.send(collector)
    view = show_job("tracks=task_cpu_usr")
    assert "Rank 417" not in labels(view)
    await_text(view, ".finding > a", "<img src=x>").click()
    await_text(view, ".label.flagged", "Rank 417")
    settle(view)
    assert 15 < len(labels(view)) < 30
    await_text(view, ".remarks", "11.2 s in sight")
    await_text(view, ".track .legend", "rank 417")
    assert view.locator("img").count() == 0


def test_names_that_are_markup_or_formulas_stay_text(collector, show_job, tmp_path):
    add_job(collector, 1, name=HOSTILE)
    add_trace(collector, tmp_path / "t.json", 1, [
        call(HOSTILE, 0, 4e6, pid=1, tid=1), call("=1+1\u202e", 0, 4e6, pid=1, tid=2),
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": 2, "args": {"name": HOSTILE}}])
    view = show_job("unfold=0")
    for selector in "h1", ".routines button", ".label":
        await_text(view, selector, HOSTILE)
    assert HOSTILE in tip_at(view, 0.5, 0.25) and r"=1+1\xe2\x80\xae" in tip_at(view, 0.5, 0.75)
    with open(download(view, "Routines in sight", tmp_path / "states.csv")) as file:
        assert [row["routine"] for row in csv.DictReader(file)] == [HOSTILE, r"'=1+1\xe2\x80\xae"]
    assert view.locator("img").count() == 0
    for tab, selector in ("Profile", "td"), ("Flame graph", ".flame button"):
        open_tab(view, tab)
        await_text(view, selector, HOSTILE)
        assert view.locator("img").count() == 0


def test_the_file_runs_no_other_script_and_reaches_no_server(traced, chromium, tmp_path):
    text = (traced[0] / "report.html").read_text()
    (tmp_path / "changed.html").write_text(text.replace("<body>", "<body><script>ran = 1</script>", 1))
    view = chromium()
    show(view, (tmp_path / "changed.html").as_uri())
    assert view.evaluate("window.ran") is None
    assert view.evaluate(f"fetch('{traced[2]}', {{mode: 'no-cors'}}).then(() => 'yes', () => 'no')") == "no"
    view.close()


@pytest.mark.slow
def test_ten_thousand_ranks_are_thinned_and_each_can_be_reached(collector, show_job, source, tmp_path):
    add_job(collector, 10_000)
    add_trace(collector, tmp_path / "t.json", 10_000, [
        call(f"step {(i + k) % 7}", k * 1e6, 9e5, pid=i + 1) for i in range(10_000) for k in range(8)])
    view = show_job()
    if source == "file":
        await_text(view, "footer", "leaves out some ranks")
    else:
        await_text(view, ".remarks", "of 10,000 rows is drawn")
    view.mouse.move(*spot(view, 0.01, 0.999))
    for _ in range(12):
        view.keyboard.press("[")
    for _ in range(3):
        view.keyboard.press("PageDown")
    settle(view)
    assert 10 < len(labels(view)) < 20 and view.locator("main *").count() < 1000
    view.getByLabel("Ranks", {"exact": True}).fill("0,9982")
    view.keyboard.press("Enter")
    wait_for(lambda: labels(view) == ["Rank 0", "Rank 9982"], "the two ranks")
    settle(view)
    assert f"step {9982 % 7}" in tip_at(view, 0.01, 0.75)


def test_a_running_job_grows_and_an_unknown_one_says_what_to_do(collector, page):
    page.goto(f"{collector.url}/#/job/7")
    await_text(page, "[role=alert]", "rankmon jobs")
    node = Node(collector, "n1")
    node.send(chunk({of_node("load1"): [None, 100]}, records=[job(1, "7", 0, uid=OWNER)]))
    page.getByRole("button", {"name": "Try again"}).click()
    await_text(page, ".badge", "running")
    node.send(chunk({of_node("load1"): [None, 100]}, start=1, records=[job(1, "7", 0, 2, uid=OWNER)]))
    await_text(page, ".facts div", "Ran2 s")


def test_the_timeline_gives_listed_threads_and_the_profile_its_paths(collector, tmp_path):
    add_job(collector, 2)
    add_trace(collector, tmp_path / "t.json", 2, [
        call("a", 0, 4e6, pid=1, tid=1), call("b", 1e6, 1e6, pid=1, tid=1), call("a", 0, 1e6, pid=1, tid=2),
        call("b", 0, 3e6, pid=2, tid=3)])
    answer = collector.get("jobs/7/timeline", threads="1-9", track="")
    assert [(each["thread"], each["process_threads"]) for each in answer["threads"]] == [(1, 2), (2, 1)]
    assert answer["start_ns"] == f"{EPOCH + 1}000000000"
    assert collector.get("jobs/7/timeline", threads="")["threads"] == []
    assert [(each["parent"], each["name"], each["time"])
            for each in collector.get("jobs/7/profile", paths="true")["paths"]] == [
        (None, "a", 5), (None, "b", 3), (0, "b", 1)]
    for route, wrong in (("timeline", {"threads": "3-1"}), ("timeline", {"messages": -1}),
                         ("profile", {"paths": 1})):
        assert collector.ask(f"jobs/7/{route}", **wrong)[1]["error"]["code"] == "bad_parameter"
