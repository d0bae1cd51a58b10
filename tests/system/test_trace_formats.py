"""Each format as its producers write it: whole, with their quirks, cut off and damaged."""

import collections
import gzip
import json
import re
import resource
import struct

import otf2
import pytest

from otf2_traces import contents, write_trace
from support import assert_refused, need, rankmon, rankmon_json, run, shared_data
from trace_files import (EPOCH, TAU_DEFINITIONS, call, convert, json_calls, json_events, load, of_kinds,
                         printed, tau_bytes, tau_message, tau_records, write_tau)

CARRIED = ("ENTER", "LEAVE", "MPI_SEND", "MPI_RECV", "MPI_COLLECTIVE_BEGIN", "MPI_COLLECTIVE_END", "METRIC")


def both_ways(source, folder):
    """The events of the OTF2 that it becomes, once the way through JSON has given the same."""
    convert(source, folder / "direct")
    convert(source, folder / "middle.json")
    assert re.fullmatch("(.* or arguments: \\d+)?", convert(folder / "middle.json", folder / "back"))
    convert(folder / "direct", folder / "again.json.gz")
    assert json_calls(folder / "again.json.gz") == json_calls(folder / "middle.json")
    direct, back = printed(folder / "direct/traces.otf2"), printed(folder / "back/traces.otf2")
    rate = int(re.search(r"Seconds: (\d+)", run("otf2-print", "-G", folder / "direct/traces.otf2").stdout)[1])
    assert [event[:2] for event in back] == [(kind, (tick * 10**9 + rate // 2) // rate) for kind, tick,
                                             _ in direct]
    assert sorted(e[2] for e in back if e[0] != "METRIC") == sorted(e[2] for e in direct if e[0] != "METRIC")
    return direct


@pytest.mark.parametrize("name", ["scorep-pingpong", "scorep-mi300-async-metrics"])
def test_score_p(name, tmp_path):
    source = shared_data("traces/" + name)
    expected = of_kinds(printed(source / "traces.otf2", strict=False), *CARRIED)
    assert of_kinds(both_ways(source, tmp_path), *CARRIED) == expected != []


def test_eztrace_whose_last_calls_overlap(tmp_path):
    source = shared_data("traces/eztrace-openmpi")
    expected = of_kinds(printed(source / "eztrace_log.otf2", strict=False), *CARRIED)
    expected.remove(("LEAVE", 172099557, 'Region: "EZTrace finalize"'))
    expected.append(("LEAVE", 172099137, 'Region: "EZTrace finalize"'))
    assert of_kinds(both_ways(source, tmp_path), *CARRIED) == sorted(expected)


@pytest.mark.parametrize("name", ["kineto-2rank-sampled", "kineto-cpu-only"])
def test_pytorch(name, tmp_path):
    source = shared_data("traces/" + name)
    expected = []
    for trace in map(load, source.glob("*.gz")):
        base = trace.get("baseTimeNanoseconds", 0)
        expected += [(trace["distributedInfo"]["rank"], e["name"], base + int(e["ts"] * 1000),
                      base + int((e["ts"] + e["dur"]) * 1000)) for e in trace["traceEvents"]
                     if e["ph"] == "X"]
    both_ways(source, tmp_path)
    assert json_calls(tmp_path / "middle.json") == sorted(expected)


def test_real_tau(tmp_path):
    source = shared_data("traces/tau-trc-hecatoncheir")
    calls = re.findall(r"^(\d+) .*EntryExit$", (source / "events.0.edf").read_text(), re.M)
    records = list(struct.iter_unpack("<iHHqQ", (source / "tautrace.0.0.0.trc").read_bytes()))
    events = both_ways(source, tmp_path)
    calls.remove("1")  # TAU's own root, which is left but never entered
    assert convert(source, tmp_path / "quiet") == ""
    for kind, sign in ("ENTER", 1), ("LEAVE", -1):
        assert [e[1] for e in of_kinds(events, kind)] == [r[4] for r in records
                                                          if str(r[0]) in calls and r[3] == sign]
    assert (len(of_kinds(events, "MPI_SEND")), len(of_kinds(events, "MPI_RECV"))) == (8, 9)
    assert '"rank":0,"pid":602370,"host":"vm1"' in (tmp_path / "middle.json").read_text()


def skip_without_otf(source, folder):
    if "built without" in rankmon("convert", source, "-o", folder / "probe", check=False).stderr:
        pytest.skip("built without OTF 1")


def test_real_otf(tmp_path):
    need("otfprint")
    source = shared_data("traces/otf1-hello-world/hello_world.otf")
    skip_without_otf(source, tmp_path)
    expected = re.findall(r"\t(\d+) (Enter|Leave|Counter|Marker):", run("otfprint", source).stdout)
    kinds = {"ENTER": "Enter", "LEAVE": "Leave", "METRIC": "Counter"}
    found = [(str(tick), kinds[kind]) for kind, tick, _ in both_ways(source, tmp_path)]
    found += [(str(e["ns"] // 1000), "Marker") for e in json_events(tmp_path / "again.json.gz")
              if e["ph"] == "i"]
    assert sorted(found) == sorted(expected)


@pytest.fixture
def vampirtrace(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "a.otf").write_text("1:1\n2:2\n")
    (folder / "a.0.def").write_text(
        f'DTRf4240\nDCMT" Start: some day ({EPOCH})"\nDP1NM"P0"\nDP2NM"P1"\nDPG9M1,NM"n1"\nDPGaM2,NM"n2"\n'
        'DPGbM1,2,NM"MPI_COMM_WORLD"\nDFG1NM"Application"\nDF1G1NM"main"\n')
    (folder / "a.1.events").write_text("a\n*1\nE1\n14\n*1\nS2L8T7Cb\n28\n*1\nL0\n")
    (folder / "a.2.events").write_text("a\n*2\nE1\n1e\n*2\nR1L8T7Cb\n32\n*2\nL1\n")
    skip_without_otf(folder, tmp_path)
    return folder


def test_otf_has_hosts_a_date_and_messages(vampirtrace, tmp_path):
    assert convert(vampirtrace, tmp_path / "o.json") == ""
    start = EPOCH * 1000
    assert json_calls(tmp_path / "o.json") == [(0, "main", start, start + 30_000),
                                               (1, "main", start, start + 40_000)]
    assert re.findall(r'"host":"(\w+)"', (tmp_path / "o.json").read_text()) == ["n1", "n2"]
    assert [e["ph"] for e in json_events(tmp_path / "o.json") if e["name"] == "message"] == ["s", "f"]


def test_otf_cut_off_or_lacking_a_stream(vampirtrace, tmp_path):
    (vampirtrace / "a.1.events").write_text("a\n*1\nE1\n14\n*1\nS2L8T7Cb\n28\n*")
    (vampirtrace / "a.2.events").unlink()
    warnings = convert(vampirtrace, tmp_path / "o.json")
    assert "a.1.events is cut off" in warnings and "a.2.events are missing" in warnings
    assert [found[:2] for found in json_calls(tmp_path / "o.json")] == [(0, "main")]


@pytest.mark.parametrize("layout", ["<iHHqQ", ">iHHqQ", "<qHH4xqQ", ">qHH4xqQ"])
@pytest.mark.parametrize("merged", [False, True])
def test_tau_layouts(layout, merged, tmp_path):
    source = write_tau(tmp_path / "in", 0 if merged else 2, layout)
    if merged:
        records = sorted(tau_records(0, 2) + tau_records(1, 2), key=lambda record: record[3])
        (source / "tau.trc").write_bytes(tau_bytes(records, layout))
        (source / "tau.edf").write_text(TAU_DEFINITIONS.format(rank=0))
    assert convert(source, tmp_path / "o.json") == ""
    assert json_calls(tmp_path / "o.json") == [
        (rank, name, (EPOCH + start) * 1000, (EPOCH + end) * 1000)
        for rank in (0, 1) for name, start, end in [("main", 10, 70), ('say "hi"()', 20, 50)]]
    assert [(e["args"]["to"], e["args"]["tag"], e["args"]["bytes"]) for e in json_events(tmp_path / "o.json")
            if e["name"] == "send"] == [(1, 700, 100_000), (0, 700, 100_000)]


def test_tau_cut_off_and_lacking_a_rank(tmp_path):
    source = write_tau(tmp_path / "in", 3)
    (source / "tautrace.1.0.0.trc").unlink()
    (source / "tautrace.2.0.0.trc").write_bytes(tau_bytes(tau_records(2, 3))[:24 * 4 + 5])
    warnings = convert(source, tmp_path / "out")
    assert "tautrace.2.0.0.trc is cut off after 4" in warnings and "lacks the file of rank 1" in warnings
    events = printed(tmp_path / "out/traces.otf2")
    assert len(of_kinds(events, "ENTER")) == len(of_kinds(events, "LEAVE")) == 4
    (source / "events.0.edf").write_text("1 dynamic_trace_events\nnonsense\n")
    assert_refused(rankmon("convert", source, "-o", tmp_path / "no", check=False), 1, "events.0.edf, line 2")


def test_more_ranks_than_open_files(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    assert convert(write_tau(tmp_path / "in", 300), tmp_path / "out", preexec_fn=limit) == ""
    assert convert(tmp_path / "out", tmp_path / "o.json", preexec_fn=limit) == ""
    phases = collections.Counter(event["ph"] for event in json_events(tmp_path / "o.json"))
    assert (phases["B"], phases["s"], phases["f"]) == (600, 300, 300)


A, B = json.dumps(call("a", 1, 9)), json.dumps(call("b", 2, 3))


@pytest.mark.parametrize("text", [
    f'{{"traceEvents": [{A}, {B}], "more": {{"x": [1]}}}}', f"[{B}, {A}]", f"[{A}, {B},]",
    f"[,{A} {B}, {{}}]",
    f"{A}\n{B}\n", f"\ufeff[{A},\r\n{B}]\r\n", f"[{A[:-1]},}}, {B}]", f"[{A}][{B}]",
    f'[{A}, {json.dumps(call("b", "2e0", "3.0000", pid="7"))}]',
    f'[{A}, {{"ph":"E","ts":5,"pid":7,"tid":7}}, {{"ph":"B","name":"b","ts":2,"pid":7,"tid":7}}]'])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_as_tools_write_it(text, pack, tmp_path):
    (tmp_path / "in").write_bytes(pack(text.encode()))
    assert convert(tmp_path / "in", tmp_path / "o.json") == ""
    assert json_calls(tmp_path / "o.json") == [(0, "a", 1000, 10_000), (0, "b", 2000, 5000)]


def test_json_keeps_digits_names_arguments_and_foreign_records(tmp_path):
    (tmp_path / "in").write_bytes(
        b'[{"ph":"X","name":"\\ud83d\\ude00 "q" \xff\\n","ts":1700000000123456.789,"dur":0.001,'
        b'"args":{"k":[1]}},'
        b'{"ph":"b","name":"async","id":4,"ts":1700000000123457,"args":{"loss":NaN}}]')
    convert(tmp_path / "in", tmp_path / "o.json")
    assert json_calls(tmp_path / "o.json") == [
        (0, '\U0001f600 "q" \ufffd\n', 1700000000123456789, 1700000000123456790)]
    begin, _, foreign = json_events(tmp_path / "o.json")
    assert (begin["args"], foreign["ph"], foreign["id"]) == ({"k": [1]}, "b", 4)
    warnings = convert(tmp_path / "in", tmp_path / "out")
    assert "does not carry: 1" in warnings and "or arguments: 1" in warnings


def test_json_calls_that_overlap_lose_the_least(tmp_path):
    (tmp_path / "in").write_text(json.dumps([call("a", 0, 10), call("b", 9, 11), call("c", 15, 6)]))
    assert "so that they nest: 2" in convert(tmp_path / "in", tmp_path / "o.json")
    assert json_calls(tmp_path / "o.json") == [
        (0, "a", 0, 9000), (0, "b", 9000, 20_000), (0, "c", 15_000, 20_000)]


def test_stray_leaves_deep_in_a_stack_are_counted(tmp_path):
    depth = 200_000
    with open(tmp_path / "in", "w") as file:
        file.writelines(f'{{"ph":"X","name":"f","ts":{i},"dur":{3 * depth - 2 * i}}}\n' for i in range(depth))
        file.write(f'{{"ph":"E","ts":{depth}}}\n' * depth)
    assert f": {depth}" in convert(tmp_path / "in", tmp_path / "o.json")
    assert (tmp_path / "o.json").read_text().count('"ph":"B"') == depth


def test_json_too_large_to_sort_in_memory(tmp_path):
    count = 500_000
    with open(tmp_path / "in", "w") as file:
        file.writelines(f'{{"ph":"X","name":"f","ts":{i * 7919 % count * 2},"dur":1}}\n'
                        for i in range(count))
    assert convert(tmp_path / "in", tmp_path / "o.json") == ""
    assert re.findall(r'"ts":(\d+)', (tmp_path / "o.json").read_text()) == [str(i) for i in range(2 * count)]
    done = rankmon("convert", tmp_path / "in", "-o", tmp_path / "no",
                   env={"TMPDIR": "/nonexistent"}, check=False)
    assert_refused(done, 1, "TMPDIR")


@pytest.mark.parametrize("pack", [lambda text: text[:-30], lambda text: gzip.compress(text, 0)[:-38]])
def test_json_folder_cut_off_and_lacking_a_rank(pack, tmp_path):
    (tmp_path / "in").mkdir()
    for rank, form in (0, bytes), (2, pack):
        trace = {"distributedInfo": {"rank": rank, "world_size": 4}, "traceEvents": [call("a", 1, 2)],
                 "baseTimeNanoseconds": EPOCH * 1000}
        (tmp_path / f"in/{9 - rank}.json").write_bytes(form(json.dumps(trace).encode()))
    warnings = convert(tmp_path / "in", tmp_path / "o.json")
    assert "7.json is cut off" in warnings and "lacks the file of rank 1,3" in warnings
    assert json_calls(tmp_path / "o.json") == [
        (rank, "a", EPOCH * 1000 + 1000, EPOCH * 1000 + 3000) for rank in (0, 2)]


@pytest.mark.parametrize("text, words", [
    (f"[{A},\n{B[:-1]},\n{A}]", "line 2"), (f'[{A},\n\n{json.dumps(call("b", "soon", 1))}]', "line 3"),
    (f"[{A}, what]", "byte 67"), ("plain words", "not a trace"), ("", "is empty"), ('{"a": 1}', "no events")])
def test_damage_is_an_error_with_its_place(text, words, tmp_path):
    (tmp_path / "in").write_text(text)
    assert_refused(rankmon("convert", tmp_path / "in", "-o", tmp_path / "out", check=False), 1,
                   tmp_path / "in", words)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_otf2_cut_at_any_byte_or_lacking_a_rank(tmp_path):
    source = write_trace(tmp_path / "in", ["n1", "n1", "n2"], 100, 200)
    (source / "traces/2.evt").unlink()
    whole = (source / "traces/1.evt").read_bytes()
    ends = []
    for size in range(len(whole)):
        (source / "traces/1.evt").write_bytes(whole[:size])
        before = contents(source)
        warnings = convert(source, tmp_path / "o.json", "--force")
        assert "1.evt is cut short" in warnings and "2.evt" in warnings and contents(source) == before
        first, *rest = json_calls(tmp_path / "o.json")
        assert first == (0, "work", 100, 200)
        ends.append(rest[0][3] if rest else 0)
    assert ends == sorted(ends) and set(ends) == {0, 100, 200}


def test_otf2_whose_local_definitions_are_cut_off_or_lost(tmp_path):
    source = write_trace(tmp_path / "in", ["n1"] * 3, 100, 200)
    (source / "traces/2.def").unlink()
    assert convert(source, tmp_path / "plain.json") == ""

    # Rank 0 gets a definition, which makes it a writer that needs them: the string "x".
    empty = (source / "traces/0.def").read_bytes()
    (source / "traces/0.def").write_bytes(empty[:-2] + b"\x0a\x03\x00x\x00" + empty[-2:])
    (source / "traces/1.def").write_bytes(empty[:9])
    warnings = convert(source, tmp_path / "o.json")
    assert "1.def is cut short" in warnings and "2.def (1 such in all)" in warnings
    assert json_calls(tmp_path / "o.json") == [(0, "work", 100, 200), (2, "work", 100, 200)]


def test_attributes_that_are_left_out_are_counted(tmp_path):
    with otf2.writer.open(str(tmp_path / "in"), timer_resolution=10**9) as trace:
        define = trace.definitions
        group = define.location_group("rank 0", system_tree_parent=define.system_tree_node("n1"))
        events, work = trace.event_writer("main", group=group), define.region("work")
        events.enter(1, work, attributes={define.attribute("size", type=otf2.Type.UINT64): 5})
        events.leave(2, work)
    assert "without their attributes or arguments: 1" in convert(tmp_path / "in", tmp_path / "out")
    assert rankmon("profile", tmp_path / "in").stderr == ""


def test_a_file_that_is_there_packed_and_unpacked_counts_once(tmp_path):
    text = json.dumps({"distributedInfo": {"rank": 0}, "traceEvents": [call("a", 1, 2)]}).encode()
    (tmp_path / "in").mkdir()
    (tmp_path / "in/r.json").write_bytes(text)
    (tmp_path / "in/r.json.gz").write_bytes(gzip.compress(text))
    assert "r.json.gz is left out" in convert(tmp_path / "in", tmp_path / "o.json")
    assert json_calls(tmp_path / "o.json") == [(0, "a", 1000, 3000)]
    assert convert(tmp_path / "in/r.json.gz", tmp_path / "alone.json") == ""


def test_tau_lacking_its_last_ranks_which_no_message_names(tmp_path):
    source = write_tau(tmp_path / "in", 3)
    (source / "tautrace.0.0.0.trc").write_bytes(tau_bytes(tau_records(0, 1)))
    (source / "tautrace.1.0.0.trc").write_bytes(tau_bytes(tau_records(1, 3))[:10])
    (source / "tautrace.2.0.0.trc").unlink()
    warnings = convert(source, tmp_path / "o.json")
    assert "1.0.0.trc is cut off in its first" in warnings and "lacks the file of rank 1-2" in warnings


def test_calls_that_only_begin_do_not_take_all_memory(tmp_path):
    source = write_tau(tmp_path / "in", 1)
    start, enter = (tau_bytes([record]) for record in tau_records(0, 1)[:2])
    (source / "tautrace.0.0.0.trc").write_bytes(start + enter * (2**20 + 1))
    assert_refused(rankmon("profile", source, check=False), 1, "calls of rank 0 are open at once")


def test_a_pair_has_the_most_that_either_end_recorded(tmp_path):
    source = write_tau(tmp_path / "in", 1)
    story = [(60000, 3), (60007, tau_message(0, 0, 90)), *[(60008, tau_message(0, 0, 1))] * 2, (60003, 0)]
    (source / "tautrace.0.0.0.trc").write_bytes(tau_bytes((kind, 0, bits, EPOCH) for kind, bits in story))
    assert [(row["count"], row["bytes"]) for row in rankmon_json("profile", source)["messages"]] == [(2, 90)]
