"""The page's frame and its Cluster, Node and Jobs views, in Chromium against a real collector."""

import base64
import hashlib
import re
import signal
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest

from api_rig import OTHER, make_token, reload, send, write_config
from browser import HOSTILE, await_text, await_url
from browser_scene import INTERVAL, OWNER, Scene, cpu_columns, crowd
from simulated import EPOCH, Node, chunk
from simulated_jobs import Job, during
from support import RANKMON, rankmon, wait_for

TILES = ".tiles canvas"


@pytest.fixture
def scene(collector):
    return Scene(collector, HOSTILE)


def await_column(page, heading, texts):
    cells = """heading => {
        const at = [...document.querySelectorAll("th")].findIndex((th) => th.textContent === heading);
        const rows = document.querySelectorAll(".table:not([hidden]) tbody tr");
        return [...rows].map((row) => row.cells[at]?.textContent);
    }"""
    wait_for(lambda: page.evaluate(f"({cells})({heading!r})") == texts, f"{texts} under {heading}")


def await_highest(page, texts):
    wait_for(lambda: page.locator(".highest li").allTextContents() == texts, f"the highest to be {texts}")


def point_at(page, selector, across, down=0.5):
    """Moves the pointer to those fractions of an element."""
    page.locator(selector).scrollIntoViewIfNeeded()
    box = page.locator(selector).boundingBox()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])


def inked(page, chart, across):
    """Whether a chart has any of its series' colour at that fraction of its time."""
    return page.evaluate("""((chart, across) => {
        const [canvas, over] = ["canvas", ".u-over"].map((it) => document.querySelector(`${chart} ${it}`));
        const x = over.offsetLeft + across * over.offsetWidth;
        const { data } = canvas.getContext("2d").getImageData(x, 0, 1, over.offsetTop + over.offsetHeight);
        return data.some((blue, i) => i %% 4 === 2 && blue - data[i - 2] > 80);
    })(%r, %f)""" % (chart, across))


def test_the_page_is_one_document_under_a_strict_policy(collector):
    response = send(collector, "/")
    text = response.read().decode()
    policy = dict(rule.split(" ", 1) for rule in response.headers["Content-Security-Policy"].split("; "))
    assert response.headers["Content-Type"] == "text/html; charset=utf-8"
    for tag in "script", "style":
        code, = re.findall(f"<{tag}>(.*?)</{tag}>", text, re.DOTALL)
        digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
        assert policy.pop(f"{tag}-src") == f"'sha256-{digest}'"
    assert policy == {"default-src": "'none'", "img-src": "data:", "connect-src": "'self'",
                      "base-uri": "'none'", "form-action": "'none'", "frame-ancestors": "'none'",
                      "require-trusted-types-for": "'script'"}
    assert "default-src 'none'" in send(collector, "health").headers["Content-Security-Policy"]


def test_the_cluster_is_live_from_its_first_node_to_the_collectors_end(collector, start_daemon, page):
    page.goto(collector.url)
    await_text(page, ".empty", "Start rankmond on a node")
    daemon = start_daemon()
    await_text(page, ".highest li", "n1")
    daemon.stop()
    await_text(page, ".summary", "1 down")
    assert page.locator(".highest").count() == 0, "a node that is down has no value"
    assert all(url.startswith(collector.url + "/api/v1/") for url in page.requested()[1:])
    collector.stop()
    await_text(page, ".notice", "Not up to date; trying again. Check that the collector")
    page.click("nav a:text('Jobs')")
    await_text(page, ".notice", "Check that the collector")


def test_the_heat_map_shows_values_and_troubles_and_keeps_its_view_in_the_url(scene, page):
    page.goto(scene.collector.url)
    await_highest(page, ["n180 %", "n230 %", "n35 %"])
    assert page.locator(".troubles li").allTextContents() == [
        "n10✕ down", "n2▲ failing source", "n3● clock off"]
    page.focus(TILES)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    assert page.textContent(".tip") == f"n2cpu_usr30 %▲ failing source disk: {HOSTILE}"
    page.click(".summary button:has-text('clock off')")
    await_highest(page, ["n35 %"])
    page.goBack()

    page.selectOption("[name=track]", "task_cpu_usr")
    await_highest(page, ["n1135 %"])
    page.selectOption("[name=track]", "cpu_usr")
    page.goto(f"{scene.collector.url}/#/cluster?at={scene.start + INTERVAL}")
    await_highest(page, ["n1090 %", "n250 %", "n110 %", "n35 %"])
    page.fill("[name=find]", "n1")
    page.selectOption("[name=order]", "value")
    await_url(page, "order=value")
    page.reload()
    await_highest(page, ["n1090 %", "n110 %"])
    page.click(TILES, {"position": {"x": 20, "y": 20}, "force": True})
    await_text(page, "h1", "n10")
    await_url(page, f"#/node/n10?at={scene.start + INTERVAL}")
    assert page.locator("img").count() == 0


def test_ten_thousand_nodes_fit_the_screen_and_one_that_is_down_stands_out(scene, page):
    # The list is made up, since 10,000 connections need more open files than many hosts allow.
    page.addInitScript("""{
        const real = fetch;
        window.fetch = async (url, options) => {
            if (url.startsWith("api/v1/query?")) return real(url.replace(/&node=[^&]*/, ""), options);
            if (!url.startsWith("api/v1/nodes?")) return real(url, options);
            const [node] = (await (await real(url, options)).json()).nodes;
            const nodes = [...Array(10000).keys()].map((i) => ({ ...node, name: `n${i}`, up: i !== 7777 }));
            return Response.json({ nodes, next: null });
        };
    }""")
    page.goto(scene.collector.url)
    await_text(page, ".troubles li", "n7777")
    box = page.locator(TILES).boundingBox()
    assert box["y"] + box["height"] <= page.viewportSize()["height"]
    red = page.evaluate("""(() => {
        const canvas = document.querySelector(".tiles canvas"), found = [];
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        for (let i = 0; i < data.length; i += 4)
            if (data[i] - data[i + 2] > 100)
                found.push([i / 4 % canvas.width, Math.floor(i / 4 / canvas.width)]);
        return found;
    })()""")
    assert 20 <= len(red) <= 100
    x, y = red[len(red) // 2]
    page.mouse.move(box["x"] + x, box["y"] + y)
    await_text(page, ".tip h4", "n7777")


def test_a_large_cluster_is_asked_in_parts_and_its_course_is_that_of_a_sample(collector, page):
    nodes = crowd(collector, [{0: 91, 500: 93, 1099: 92}.get(number, 20) for number in range(1100)])
    page.goto(collector.url)
    await_highest(page, ["n50093 %", "n109992 %", "n091 %", "n120 %", "n220 %"])
    await_text(page, ".legend", "of the 1,100 nodes")
    queries = [parse_qs(urlsplit(url).query) for url in page.requested() if "/query?" in url]
    assert all(len(query["node"][0].split(",")) <= 500 for query in queries)
    assert len({name for query in queries for name in query["node"][0].split(",")}) == len(nodes)


def test_troubles_and_a_sample_show_although_the_collector_refuses_the_rest(scene, page):
    page.addInitScript("""{
        const real = fetch, error = { code: "too_much_work", message: "it is too much" };
        window.fetch = async (url, options) => url.includes("query?") && !url.includes("&node=")
            ? Response.json({ error }, { status: 400 }) : real(url, options);
    }""")
    page.goto(scene.collector.url)
    await_text(page, ".notice", "is too much")
    await_text(page, ".troubles li", "n10")
    await_text(page, ".legend", "a sample of 2 of the 4 nodes")
    assert page.locator(".loading").count() == 0


def test_a_mean_weighs_each_moment_of_the_stretch_alike(collector, page):
    # Steps are 10 s, and the first has only one second of the stretch.
    Node(collector, "n1").send(chunk(cpu_columns([100] * 10 + [0] * 50)))
    page.goto(f"{collector.url}/#/cluster?from={EPOCH + 9}&to={EPOCH + 59}")
    await_highest(page, ["n12 %"])


def test_a_node_has_charts_with_units_and_gaps_and_its_tasks_at_any_moment(scene, page):
    page.goto(f"{scene.collector.url}/#/node/n1")
    await_column(page, "Name", ["solver", "solver", HOSTILE, "kswapd0"])
    await_column(page, "Kind", ["process", "process", "LWP", "kernel"])
    await_column(page, "Rank", ["1", "0", "1", "–"])
    page.selectOption("[name=kind]", "kthread")
    await_column(page, "CPU %", ["12.0"])

    page.goto(f"{scene.collector.url}/#/node/n1?from={scene.start}&to={scene.start + 4 * INTERVAL}")
    load = "[data-chart=load1]"
    await_text(page, "[data-chart=disk_io-device] .legend", HOSTILE)
    wait_for(lambda: page.locator(f"{load} .u-over").count() and inked(page, load, 0.9), "the load's line")
    assert [inked(page, load, at) for at in (0.2, 0.3, 0.45, 0.55)] == [True, False, False, True]
    for chart, across, down, text in [("load1", 0.4, 0.5, "no sample"), ("load1", 0.9, 0.5, "3 tasks"),
                                      ("disk_io-device", 0.9, 0.5, f"{HOSTILE}1 MiB/s"),
                                      ("cpu_usr-cpu", 0.9, 0.75, "CPU 160 %")]:
        point_at(page, f"[data-chart={chart}] .u-over", across, down)
        await_text(page, ".tip", text)

    point_at(page, f"{load} .u-over", 0.1)
    page.mouse.down()
    page.mouse.up()
    await_text(page, ".tasks h2 + span", "at 20")
    await_column(page, "Name", ["solver", "backup", "solver", HOSTILE, "kswapd0"])
    page.mouse.down()
    point_at(page, f"{load} .u-over", 0.5)
    page.mouse.up()
    page.selectOption("[name=add]", "task_cpu_usr")
    page.click("[aria-label='Remove load1']")
    page.click("th button:text('TID')")
    url = await_url(page, "sort=-tid")
    assert abs(float(re.search(r"to=([\d.]+)", url)[1]) - (scene.start + 2 * INTERVAL)) < 3
    page.reload()
    await_text(page, "[data-chart=task_cpu_usr] .legend", "job 7 rank 1")
    assert page.locator(load).count() == 0 and page.locator("img").count() == 0
    page.click("td a:text('7')")
    await_url(page, "#/job/")


def test_jobs_are_searched_sorted_and_filtered(scene, page):
    page.goto(f"{scene.collector.url}/#/jobs")
    await_column(page, "Name", [HOSTILE, "earlier"])
    page.click("th button:text('Start')")
    await_column(page, "Job", ["8", "7"])
    page.fill("[name=search]", "EARL")
    await_column(page, "Ran for", ["5 min"])
    page.fill("[name=user]", str(OWNER))
    await_text(page, ".empty", "No job matches")
    page.fill("[name=search]", "")
    await_column(page, "Job", ["7"])
    await_url(page, f"#/jobs?sort=start&user={OWNER}")
    page.reload()
    await_column(page, "Findings", ["running"])
    for filters, jobs in [(f"to={scene.start - 700}", ["8"]), (f"from={scene.start}", ["7"]),
                          ("node=n2", ["8"]), ("state=running", ["7"])]:
        page.goto(f"{scene.collector.url}/#/jobs?{filters}")
        await_column(page, "Job", jobs)
    page.selectOption("[name=finding]", "hang")
    await_text(page, ".empty", "No job matches")
    assert page.locator("img").count() == 0


def test_the_findings_of_jobs_are_shown_sorted_and_filtered(collector, page):
    for number, taken in (7, 0.3), (8, 0), (9, 0.6):
        job = Job(id=str(number))
        host = job[f"n{number}"]
        host.rank(0, 0, running=during(5, 15, 1 - taken, 1), waiting=during(5, 15, taken))
        host.thread(900, HOSTILE, 0, during(5, 15, taken))
        job.send(collector)
    wait_for(lambda: all(job["findings"] is not None for job in collector.get("jobs")["jobs"]), "findings")
    page.goto(f"{collector.url}/#/jobs")
    page.click("th button:text('Lost')")
    await_column(page, "Job", ["9", "7", "8"])
    await_column(page, "Findings", ["interference", "interference", "none"])
    await_column(page, "Lost", ["6 s", "3 s", "–"])
    assert "onerror" in page.locator("td .badge").first().getAttribute("title")
    for finding, jobs in ("none", ["8"]), ("interference", ["9", "7"]):
        page.selectOption("[name=finding]", finding)
        await_column(page, "Job", jobs)
    assert page.locator("img").count() == 0


def test_a_stranger_is_asked_to_sign_in_and_sees_what_the_token_allows(start_collector, tmp_path, page):
    config = write_config(tmp_path / "rankmon.conf")
    collector = start_collector("--config", config)
    Scene(collector, "secret")
    others, owners = (make_token(collector, user=user)["token"] for user in (OTHER, OWNER))
    write_config(config, collector={"trust_loopback": "no"})
    reload(collector)

    def sign_in(token):
        page.fill("[name=token]", token)
        page.keyboard.press("Enter")

    page.goto(f"{collector.url}/#/node/n1")
    await_column(page, "Name", ["another user's"] * 3 + ["kswapd0"])
    page.click("nav a:text('Jobs')")
    await_text(page, ".sign-in", "rankmon token make")
    sign_in("wrong")
    await_text(page, ".sign-in .notice", "unknown to this collector")
    sign_in(others)
    await_text(page, ".empty", "No jobs yet")
    page.click("button:text('Sign out')")
    write_config(config, collector={"trust_loopback": "no", "strangers": "no"})
    reload(collector)
    page.reload()
    sign_in(owners)
    await_column(page, "Name", ["secret"])
    page.reload()
    await_column(page, "Name", ["secret"])
    assert not any(owners in url for url in page.requested())


def test_wrong_links_say_what_to_do(scene, page):
    for link, advice in [("node/n99", "'rankmon nodes'"), ("nowhere", "choose Cluster or Jobs"),
                         ("cluster?track=%3Cimg%3E", "Nodes have no track <img>"),
                         ("node/n1?charts=nothing", "nothing"), ("jobs?from=soon", "from")]:
        page.goto(f"{scene.collector.url}/#/{link}")
        await_text(page, ".state, .notice", advice)


def test_the_theme_follows_the_system_until_the_user_chooses(collector, open_page):
    page = open_page(colorScheme="dark")

    def lightness():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    page.goto(collector.url)
    assert lightness() < 50
    page.click(".theme")
    page.reload()
    assert lightness() > 200


def test_view_opens_a_run_folder_at_its_job_and_misses_no_node(tmp_path, background, page):
    rankmon("run", "-o", tmp_path / "out", "--", "sleep", "0.5")
    viewer = background([RANKMON, "view", "--port", "0", tmp_path / "out"], stdout=subprocess.PIPE)
    page.goto(viewer.popen.stdout.readline().decode().strip())
    await_url(page, "#/job/")
    page.click("nav a:text('Jobs')")
    await_column(page, "Findings", ["see the job"])
    page.click("nav a:text('Cluster')")
    await_text(page, ".highest li", "%")
    assert "down" not in page.textContent(".summary")
    page.click(".highest a")
    await_text(page, ".tasks td", "sleep")
    assert viewer.stop(signal.SIGINT) == 0
