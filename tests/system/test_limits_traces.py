"""Goes past the limits of reading, profiling and importing a trace."""

import json
import re

import pytest

from api_rig import write_config
from support import assert_refused, rankmon, rankmon_json
from test_timeline import START, add_job, put, site, stored, timeline, upload, write_json  # noqa: F401
from test_waits import caused, report_of, write  # noqa: F401
from trace_files import EPOCH, call, convert, json_events, tau_bytes, write_tau

MIB = 2**20
DAY = 86400 * 10**6


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_arguments(folder, arguments):
    (folder / "in").write_text(json.dumps([call("f", 0, 1, args={"a": None})]).replace("null", arguments))
    return folder / "in"


@pytest.mark.slow
def test_a_json_event_that_is_too_deep_or_too_large(tmp_path):
    convert(with_arguments(tmp_path, "[" * 1022 + "]" * 1022), "deep.json")
    assert_refused(rankmon("profile", with_arguments(tmp_path, "[" * 1023 + "]" * 1023), check=False), 1,
                   "line 1", "1024 levels")
    assert "are left out" in convert(with_arguments(tmp_path, f'"{"x" * 16 * MIB}"'), "large.json")
    assert [event.get("args") for event in json_events(tmp_path / "large.json")] == [None, None]
    assert_refused(rankmon("profile", with_arguments(tmp_path, f'"{"x" * 128 * MIB}"'), check=False), 1,
                   "line 1", "128 MiB")
    (tmp_path / "in").unlink()


def write_story(folder, story):
    """A TAU trace of one rank, from (event, parameter)."""
    records = [(event, 0, parameter, EPOCH + i) for i, (event, parameter) in enumerate([(60000, 3), *story])]
    (write_tau(folder, 1) / "tautrace.0.0.0.trc").write_bytes(tau_bytes(records))
    return folder


@pytest.mark.parametrize("inside, ends_them", [(4095, True), (4096, False)])
def test_a_leave_ends_only_so_many_calls_inside_its_own(tmp_path, inside, ends_them):
    story = [(1, 1), *[(2, 1)] * inside, (1, -1), (4, 42), (60003, 0)]
    convert(write_story(tmp_path / "in", story), "o.json")
    phases = "".join(event["ph"] for event in json_events(tmp_path / "o.json"))
    assert phases.endswith("EC") == ends_them and phases.count("E") == inside + 1


def test_only_the_first_warnings_are_told(tmp_path):
    folder = write_tau(tmp_path / "in", 25)
    for path in folder.glob("*.trc"):
        path.write_bytes(path.read_bytes()[:-5])
    warnings = convert(folder, "o.json").splitlines()
    assert sum(".trc" in line for line in warnings) == 20 and re.search(r"\b5$", warnings[-1]), warnings


def test_a_long_name_is_cut_in_a_graph_and_in_an_import(site, tmp_path):  # noqa: F811
    trace = write_json(tmp_path / "t.json", [call("x" * 2000, 0, 1)])
    assert f'"{"x" * 200}...\\n' in rankmon("profile", trace, "--dot").stdout
    assert rankmon_json("profile", trace)["routines"][0]["name"] == "x" * 2000
    put(site, trace)
    assert timeline(site)["routines"][0]["name"] == "x" * 1024


@pytest.mark.slow
def test_tracks_of_too_many_values_are_read_in_longer_steps(tmp_path):
    values = [json.dumps({f"t{number}": value for number in range(100)}) for value in (10, 30)]
    with open("in", "w") as file:
        file.write(json.dumps(call("f", 0, 200_090)) + "\n")
        file.writelines(f'{{"ph":"C","name":"c","pid":7,"ts":{10 * i},"args":{values[i % 2]}}}\n'
                        for i in range(20_010))
    done = rankmon("profile", "in", "--json")
    assert "are read in steps of" in done.stderr
    assert [row["mean"] for row in json.loads(done.stdout)["tracks"]] == pytest.approx([20] * 100, rel=0.01)


def named_calls(count, size=1024, ranks=1):
    heads = [{"ph": "M", "name": "process_name", "pid": 7 + i, "args": {"rank": i}} for i in range(ranks)]
    return heads + [call(str(i).ljust(size, "x"), i, 1, pid=7 + i % ranks) for i in range(count)]


def named_threads(count):
    return [event for i in range(count) for event in (
        call("f", 0, 1, tid=i),
        {"ph": "M", "name": "thread_name", "pid": 7, "tid": i, "args": {"name": str(i).ljust(1024, "x")}})]


TOO_LARGE = {
    "length": (lambda: [call("f", 0, 209 * DAY)], "too large or too long"),
    "profile": (lambda: named_calls(8400), "profile, with its 8400 names, is too large"),
    "names": (lambda: named_threads(33_000), "too large or too long"),
    "routines": (lambda: named_calls(2**18 + 1, size=0, ranks=8), "too large or too long"),
    "threads": (lambda: [call("f", 0, 1, tid=i) for i in range(2**18 + 1)], "too large or too long"),
}


@pytest.mark.parametrize("what", ["length", "profile", *(pytest.param(what, marks=pytest.mark.slow)
                                                         for what in ("names", "routines", "threads"))])
def test_a_trace_that_is_too_large_is_not_imported(site, tmp_path, what):  # noqa: F811
    events, words = TOO_LARGE[what]
    done = rankmon("import", write_json(tmp_path / "t.json", events()), "--url", site.url, "--job", 7,
                   "--launch", 0, "--start", START, check=False)
    assert done.returncode == 1 and words in done.stderr.splitlines()[-1] and not stored(site.data)


def test_an_upload_past_the_size_or_the_number_of_traces_is_refused(start_collector, tmp_path):
    config = write_config(tmp_path / "conf", collector={"retention_size": "16M"})
    site = add_job(start_collector("--config", config))  # noqa: F811
    assert upload(site, "1" * 16, b"x", size=2**34 + 1) == (400, "bad_parameter")
    assert upload(site, "1" * 16, b"x", size=2 * MIB + 1) == (413, "quota_exceeded")
    assert upload(site, "1" * 16, b"x", size=2 * MIB - 200) is None
    first, = stored(site.data)
    for number in range(4094):
        first.with_name(first.name.replace("1" * 16, f"{number:016x}")).touch()
    assert upload(site, "2" * 16, b"x", size=100) is None
    assert upload(site, "3" * 16, b"x", size=100) == (413, "quota_exceeded")


def test_a_timeline_that_is_too_wide_is_refused(site, tmp_path):  # noqa: F811
    put(site, write_json(tmp_path / "t.json", [call("f", 0, 2**24 // 1000, tid=i) for i in range(513)]))
    assert "16384" in site.ask("jobs/7/timeline", width=16385)[1]["error"]["message"]
    assert site.ask("jobs/7/timeline", width=16384)[1]["error"]["code"] == "too_many_points"
    assert len(timeline(site, width=16384, threads="main")["threads"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("others, seconds", [(65535, 2), (65536, 0)])
def test_the_wait_for_a_send_past_the_open_requests_is_not_charged(report_of, tmp_path, others,  # noqa: F811
                                                                   seconds):
    def story(script):
        with script.call(0, "MPI_Startall", 0.5, 0.5) as (events, time, _):
            for request in range(others):
                events.mpi_irecv_request(time, request)
            events.mpi_isend(time, 1, script.world, 0, 8, others)
        with script.call(0, "MPI_Wait", 1, 3) as (events, _, time):
            events.mpi_isend_complete(time, others)
        script.receive(1, 0, 3, 3)

    assert caused(report_of(write(tmp_path / "trace", story)))[1] == pytest.approx(seconds, abs=0.001)


def left_out_of_the_page(collector):
    page = rankmon("report", 7, "--url", collector.url, "--html", "-").stdout
    assert len(page.encode()) < 16 * MIB
    return set(json.loads(re.search(r'id="data">([^<]*)<', page)[1])["partial"])


@pytest.mark.slow
def test_a_page_says_what_it_leaves_out(site, tmp_path):  # noqa: F811
    story = [(1, 1), *[(60007, 1), (60008, 1)] * 15001, (1, -1), (60003, 0)]
    put(site, write_story(tmp_path / "messages", story), "--host", "n0=n1")
    assert left_out_of_the_page(site) == {"messages"}
    threads = [call("f", 0, 1, tid=i) for i in range(513)]
    put(site, write_json(tmp_path / "t.json", named_calls(1100) + threads))
    assert left_out_of_the_page(site) >= {"profile", "threads"}
