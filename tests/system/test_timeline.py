"""rankmon import, and the routes traces, timeline and profile."""

import collections
import json
import os
import random
import re
import struct
import subprocess
import zlib
from decimal import Decimal
from pathlib import Path

import pytest

from api_rig import OWNER, reload, send, write_config
from simulated import EPOCH, Node, chunk, job, launch, of_node, rank
from support import (COLLECTOR, RANKMON, assert_refused, fetch, mpirun, rankmon, rankmon_json, run,
                     shared_data, wait_for)
from trace_files import TAU_DEFINITIONS, call, convert, json_calls, tau_bytes, tau_message

START = EPOCH + 10
NS = 10**9


def add_job(collector):
    """Job 7 on n1 for 100 s: a launch of three ranks, and then a short one. The load is the time."""
    Node(collector, "n1").send(chunk({of_node("load1"): [None, *range(100, 10100, 100)]}, records=[
        job(1, "7", 0, 100, uid=OWNER), launch(2, 1, 0, 90, size=3), *(rank(2, i, 0, 90) for i in range(3)),
        launch(3, 1, 91, 99, token="u"), rank(3, 0, 91, 99)]))
    return collector


@pytest.fixture
def site(collector):
    return add_job(collector)


def put(site, trace, *flags, start=START, launch=0):
    return rankmon_json("import", trace, "--url", site.url, "--job", 7, "--launch", launch, "--start", start,
                        *flags)


def timeline(site, **parameters):
    query = "&".join(f"{name.rstrip('_')}={value}" for name, value in {"track": "", **parameters}.items())
    response = send(site, f"jobs/7/timeline?{query}")
    assert response.status == 200, response.read()
    return json.load(response, parse_float=Decimal)


def at(nanoseconds):
    return f"{START + Decimal(nanoseconds) / NS:f}"


def cells(answer, thread):
    names = {0: None, **{routine["state"]: routine["name"] for routine in answer["routines"]}}
    runs = thread["runs"]
    return [names[state] for length, state in zip(runs[::2], runs[1::2]) for _ in range(length)]


def write_json(path, events):
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def small_trace(folder, name="solve"):
    return write_json(folder / "small.json", [call(name, 0, 1000), call("wait", 250, 500)])


def long_names(folder, count, letter="x"):
    names = [f"{i:04}" + letter * 996 for i in range(count)]
    return write_json(folder / "long.json", [call(name, i, 1) for i, name in enumerate(names)]), names


def stored(store):
    return sorted(path for path in Path(store, "traces").rglob("*") if path.is_file())


def ids(site):
    return [trace["id"] for trace in site.get("jobs/7/traces")["traces"]]


def test_every_zoom_gives_the_routine_that_held_longest_in_each_cell(site, tmp_path):
    chance, events, pieces = random.Random(1), [], collections.defaultdict(list)
    for tid, count in (7, 5000), (8, 1000):
        now = 0
        for i in range(count):
            scale = 2 ** (i // 1000 * 5 % 12)
            before, inner, after, pause = (chance.randint(1, 4 * scale) for _ in range(4))
            outer = chance.choice("abc") if tid == 7 else f"e{chance.randrange(200)}"
            events += [call(outer, now, before + inner + after, tid=tid),
                       call("d", now + before, inner, tid=tid)]
            for name, length in (outer, before), ("d", inner), (outer, after), (None, pause):
                pieces[tid].append((now * 1000, (now + length) * 1000, name))
                now += length
        pieces[tid].pop()
    put(site, write_json(tmp_path / "calls.json", events))

    end = pieces[7][-1][1]
    windows = [(0, end, 1000), (0, end, 1), (0, end, 7), (-end // 3, 2 * end, 300), (1500, 1600, 100)]
    for zoom in range(1, 24, 2):
        begin = chance.choice(pieces[7])[0]
        windows.append((begin, begin + (end >> zoom), chance.randint(200, 900)))
    for begin, until, width in windows:
        answer = timeline(site, from_=at(begin), to=at(until), width=width)
        zero, step = int((answer["start"] - START) * NS), int(answer["step"] * NS)
        stop = zero + answer["cells"] * step
        assert answer["cells"] <= width and zero <= max(begin, 0) and stop >= min(until, end)
        assert step <= max(4 * (until - begin) // width, 1)
        assert [(each["tid"], each["main"]) for each in answer["threads"]] == [(7, True), (8, False)]
        for thread in answer["threads"]:
            held = [collections.Counter() for _ in range(answer["cells"])]
            for first, last, name in pieces[thread["tid"]]:
                first, last = max(first, zero) - zero, min(last, stop) - zero
                for cell in range(first // step, -(-last // step) if last > first else 0):
                    held[cell][name] += min(last, (cell + 1) * step) - max(first, cell * step)
            for name, times in zip(cells(answer, thread), held, strict=True):
                assert times[name] == max(times.values()) if times else name is None
    assert [each["tid"] for each in timeline(site, threads="main")["threads"]] == [7]
    assert timeline(site, from_=at(2 * end), to=at(3 * end))["cells"] == 0


def test_messages_show_once_few_enough_are_in_the_window(site, tmp_path):
    expected = []
    for own in range(3):
        story = [(60000, own, 3, 0)]
        for turn in range(700):
            sent, size = 100 * turn + own, 1000 * own + turn
            story += [(60007, own, tau_message((own + 1) % 3, turn % 5, size), sent),
                      (60008, own, tau_message((own - 1) % 3, turn % 5, 0), 100 * turn + 40 + own)]
            expected.append((sent, 100 * turn + 40 + (own + 1) % 3, own, (own + 1) % 3, size, turn % 5))
        (tmp_path / "tau").mkdir(exist_ok=True)
        (tmp_path / f"tau/events.{own}.edf").write_text(TAU_DEFINITIONS.format(rank=1))
        (tmp_path / f"tau/tautrace.{own}.0.0.trc").write_bytes(tau_bytes(
            (*record, EPOCH * 10**6 + time) for *record, time in [*story, (60003, own, 0, 70000)]))
    assert put(site, tmp_path / "tau")["messages"] == 2100

    assert timeline(site, width=524)["messages"] is None
    for begin, until, ranks in [(0, 70000, "0,1,2"), (25620, 38401, "0,1,2"), (12801, 12942, "1"),
                                (50, 60, "0")]:
        answer = timeline(site, from_=at(begin * 1000), to=at(until * 1000), ranks=ranks, width=525)
        assert ",".join(str(thread["rank"]) for thread in answer["threads"]) == ranks
        assert [(*(round((answer["start"] - START + m[end]) * 10**6, 4) for end in ("sent", "received")),
                 m["sender"], m["receiver"], m["bytes"], m["tag"]) for m in answer["messages"]] == sorted(
            m for m in expected
            if any(begin <= m[end] < until and str(m[2 + end]) in ranks for end in (0, 1)))


def test_tracks_follow_the_window_and_the_width_with_or_without_a_trace(site, tmp_path):
    answer = timeline(site, track="load1", width=11)
    assert (answer["trace"], answer["threads"], answer["launch"], answer["from"]) == (None, [], 0, EPOCH)
    assert answer["series"][0]["v"][:2] == [Decimal("5.5"), Decimal("15.5")]
    assert len(answer["series"][0]["t"]) <= 11 and answer["series_step"] == 10
    assert timeline(site, track="load1", width=101)["series_step"] is None
    assert site.ask("jobs/7/profile")[1]["error"]["code"] == "unknown_trace"
    put(site, small_trace(tmp_path), start=START + 0.5)
    series, = timeline(site, track="load1")["series"]
    assert (series["start"], series["t"], series["v"]) == (START, [START + 1], [11])


def test_runs_as_text_say_the_same_as_pairs(site, tmp_path):
    def state_of(letters):
        return sum((ord(letter) - ord("a")) * 26**place for place, letter in enumerate(letters.lower()[::-1]))

    put(site, write_json(tmp_path / "t.json", [call(f"r{i}", i * i, i + 1) for i in range(700)]))
    pairs, = timeline(site, width=16384)["threads"]
    text, = timeline(site, width=16384, runs="text")["threads"]
    runs = pairs.pop("runs")
    assert max(runs[1::2]) > 26**2 and {1, 2, 10} < set(runs[::2])
    assert runs == [number for length, letters in re.findall(r"(\d*)(\D*?[A-Z])", text.pop("runs_text"))
                    for number in (int(length or 1), state_of(letters))]
    assert text == pairs
    assert timeline(site, runs="text", from_=START + 5, to=START + 6)["threads"][0]["runs_text"] == ""
    assert "pairs or text" in site.ask("jobs/7/timeline", runs="short")[1]["error"]["message"]


def test_importing_twice_replaces_and_each_launch_has_its_own(site, tmp_path):
    first = put(site, small_trace(tmp_path))["id"]
    assert put(site, small_trace(tmp_path), start=START + 5)["id"] == first
    assert timeline(site)["trace"]["start"] == START + 5
    second = put(site, small_trace(tmp_path, "<b>\x1b\"é"), start=EPOCH + 92, launch=1)["id"]
    assert ids(site) == [first, second] and len(stored(site.data)) == 2
    page = site.get("jobs/7/traces", limit=1)
    assert site.get("jobs/7/traces", cursor=page["next"])["traces"][0]["id"] == second
    assert timeline(site)["trace"]["id"] == first
    for choice in {"launch": 1}, {"trace": second}:
        assert [each["name"] for each in timeline(site, **choice)["routines"]] == ["<b>\x1b\"é", "wait"]

    rankmon("import", "--remove", first, "--job", 7, "--url", site.url)
    assert ids(site) == [second]
    assert_refused(rankmon("import", "--remove", first, "--job", 7, "--url", site.url, check=False), 1,
                   "no such trace")
    for wrong, status in [({"width": 0}, 400), ({"threads": "x"}, 400), ({"trace": "../x"}, 400),
                          ({"ranks": "a"}, 400), ({"track": "x"}, 400), ({"from": 9, "to": 8}, 400),
                          ({"launch": 2}, 404), ({"trace": first}, 404)]:
        assert site.ask("jobs/7/timeline", **wrong)[0] == status, wrong


@pytest.mark.parametrize("name, host", [
    ("eztrace-openmpi", None), ("kineto-2rank-sampled", None), ("kineto-cpu-only", None),
    ("otf1-hello-world", None), ("scorep-mi300-async-metrics", "faraday"), ("scorep-pingpong", "quartz10"),
    ("tau-trc-hecatoncheir", "vm1")])
def test_other_tools_traces(collector, tmp_path, name, host):
    source = shared_data("traces/" + name)
    done = rankmon("profile", source, "--json", check=False)
    if "built without" in done.stderr:
        pytest.skip(done.stderr)
    profile = json.loads(done.stdout)
    convert(source, tmp_path / "calls.json")
    calls = json_calls(tmp_path / "calls.json")
    size = max(each[0] or 0 for each in calls) + 1
    Node(collector, "n1").send(chunk({of_node("load1"): [None, 1, 1]}, interval=50, records=[
        job(1, "7", 0, 100), launch(2, 1, 0, 100, size=size), *(rank(2, i, 0, 100) for i in range(size))]))
    put(collector, source, *(["--host", f"{host}=n1"] if host else []))

    assert collector.get("jobs/7/profile") == profile
    assert collector.get("jobs/7/profile", ranks=size - 1) == rankmon_json("profile", source,
                                                                           "--ranks", size - 1)
    answer = timeline(collector, width=16384)
    assert all(len(cells(answer, thread)) == answer["cells"] for thread in answer["threads"])
    shown = {each["name"]: float(each["cells"] * answer["step"]) for each in answer["routines"]}
    longest = max(profile["routines"], key=lambda routine: routine["exclusive"]["total"])
    assert shown.keys() <= {each[1][:1024] for each in calls}
    assert shown[longest["name"]] == pytest.approx(longest["exclusive"]["total"], rel=0.05)


def upload(site, id, body, offset=0, size=None):
    target = f"jobs/7/traces?id={id}&size={size or len(body)}&offset={offset}"
    response = send(site, target, "POST", body=body)
    answer = json.load(response)
    return answer["trace"] if response.status == 200 else (response.status, answer["error"]["code"])


def sealed(body):
    return body[:8] + struct.pack("<I", zlib.crc32(body[12:])) + body[12:]


def test_an_upload_counts_only_once_it_is_whole_and_sound(site, tmp_path):
    id = put(site, small_trace(tmp_path))["id"]
    good, before = stored(site.data)[0].read_bytes(), timeline(site)
    size = len(good)
    for bad in (good[:-1], good + b"x", b"x" * 100, good[:4] + b"\2" + good[5:], good[:-9] + b"x" + good[-8:],
                sealed(good[:56] + b"\xff" * 20 + good[76:])):
        assert upload(site, id, bad) == (400, "bad_trace")
    assert upload(site, "0" * 16, good) == (400, "bad_trace")
    assert upload(site, "../../../../x", good) == upload(site, id, good, size=60) == (400, "bad_parameter")
    assert upload(site, id, good[100:], 100, size) == (409, "no_upload")
    assert upload(site, id, good[:60], 0, size) is None
    assert upload(site, id, good[100:], 100, size) == (400, "bad_trace")
    assert timeline(site) == before and len(stored(site.data)) == 1

    chance = random.Random(2)
    for place in chance.sample(range(12, size), 100):
        outcome = upload(site, id, sealed(good[:place] + bytes([chance.randrange(256)]) + good[place + 1:]))
        assert outcome == (400, "bad_trace") or outcome["id"] == id
        assert site.ask("jobs/7/timeline", track="")[0] == site.ask("jobs/7/profile")[0] == 200

    rankmon("import", "--remove", id, "--job", 7, "--url", site.url)
    assert upload(site, id, good[:100], 0, size) is None
    assert ids(site) == [] and timeline(site)["trace"] is None
    assert upload(site, id, good[100:], 100, size)["id"] == id
    assert timeline(site)["threads"] == before["threads"]
    stored(site.data)[0].write_bytes(good[:-5])
    assert site.ask("jobs/7/timeline")[1]["error"]["code"] == "damaged_trace"


def test_a_trace_of_several_pieces(site, tmp_path):
    trace, names = long_names(tmp_path, 3000)
    assert put(site, trace)["bytes"] > 4 * 2**20
    assert [each["name"] for each in timeline(site, width=16384)["routines"]] == names


def test_a_users_quota_counts_unfinished_uploads_until_they_are_abandoned(start_collector, tmp_path):
    config = write_config(tmp_path / "conf", collector={"trace_quota": "64K"})
    site = add_job(start_collector("--config", config))
    assert upload(site, "1" * 16, b"x", size=65537) == (413, "quota_exceeded")
    assert upload(site, "1" * 16, b"x", size=65500) is None
    assert_refused(rankmon("import", small_trace(tmp_path), "--url", site.url, "--job", 7, "--launch", 0,
                           "--start", START, check=False), 1, "of 64 KiB", "--remove")
    os.utime(stored(site.data)[0], (EPOCH, EPOCH))
    reload(site)
    wait_for(lambda: not stored(site.data), "the upload to go")
    put(site, small_trace(tmp_path))


def test_traces_go_with_age_and_with_their_job_and_are_in_a_backup(start_collector, tmp_path):
    site = add_job(start_collector())
    old, new = (put(site, small_trace(tmp_path, name))["id"] for name in ("old", "new"))
    os.utime(next(path for path in stored(site.data) if old in path.name), (EPOCH, EPOCH))
    reload(site)
    wait_for(lambda: ids(site) == [new], "the old trace to go")
    before = timeline(site)
    run(COLLECTOR, "--data", site.data, "--backup", tmp_path / "backup")
    rankmon("delete-job", 7, "--url", site.url)
    wait_for(lambda: not stored(site.data), "the job's trace to go")
    site.stop()
    site.data.rename(tmp_path / "emptied")
    (tmp_path / "backup").rename(site.data)
    assert timeline(start_collector()) == before


def test_all_traces_together_keep_to_their_share_of_the_store(start_collector, tmp_path):
    site = add_job(start_collector("--config", write_config(tmp_path / "conf", collector={})))
    old, new = (put(site, long_names(tmp_path, 1000, letter)[0]) for letter in "ab")
    assert new["bytes"] < 4 * 2**20 < old["bytes"] + new["bytes"]
    wait_for(lambda: site.get("health")["store_bytes"] > old["bytes"] + new["bytes"], "the traces to count")
    write_config(tmp_path / "conf", collector={"retention_size": "16M"})
    reload(site)
    wait_for(lambda: ids(site) == [new["id"]], "the older trace to go")


def test_a_trace_without_a_job_is_refused(site, tmp_path):
    done = rankmon("import", small_trace(tmp_path), "--url", site.url, "--job", 8, check=False)
    assert_refused(done, 1, "'8'")
    assert_refused(rankmon("import", "--remove", "1" * 16, check=False), 2, "--job")
    assert stored(site.data) == []


def test_run_imports_its_trace_and_view_serves_it(tmp_path, background):
    def view():
        process = background([RANKMON, "view", "--port", 0, out], stdout=subprocess.PIPE, text=True)
        url = process.popen.stdout.readline().strip() + "api/v1/jobs"
        return url + "/" + fetch(url)[1]["jobs"][0]["key"]

    out = tmp_path / "out"
    launcher = mpirun(2)
    run("mpicc.openmpi", "-O1", "-o", tmp_path / "ring", Path(__file__).parents[2] / "examples/ring.c")
    done = rankmon("run", "-o", out, "--", *launcher, tmp_path / "ring")
    assert "warning" not in done.stderr
    file, = stored(out / "store")
    url = view()
    answer = fetch(url + "/timeline")[1]
    assert [thread["rank"] for thread in answer["threads"] if thread["main"]] == [0, 1]
    assert {"MPI_Init"} < {routine["name"] for routine in answer["routines"]}
    assert answer["trace"]["messages"] > 0 and "cpu_usr" in {series["track"] for series in answer["series"]}
    described = fetch(url)[1]
    assert described["start"] <= answer["from"] < answer["to"] <= described["end"]
    assert fetch(url + "/profile")[1] == rankmon_json("profile", out)
    rankmon("import", out)
    assert stored(out / "store") == [file]

    # As a run leaves a large trace.
    file.unlink()
    (out / "store/traces/waiting-0").touch()
    assert fetch(view() + "/timeline")[1]["threads"] == answer["threads"]
    assert stored(out / "store") == [file]
