"""The collector keeps what it acknowledged, and survives what it should refuse."""

import random
import signal
import subprocess

import pytest

import frames
from databases import in_database
from simulated import EPOCH, Node, chunk, clocks, data, hello, job, of_node, points, record, rising
from support import COLLECTOR, assert_refused, run, wait_for

ALL = {"from_": EPOCH, "to": EPOCH + 1000}


def reads(*rises, start=0, **more):
    return chunk({of_node("disk_read"): rising(*rises)}, start=start, **more)


def stored(collector):
    return [points(series) for series in collector.series("disk_read", **ALL)]


def in_store(collector, statement, *values):
    return in_database(collector.data / "rankmon.db", statement, *values)


@pytest.mark.parametrize("how, status", [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_data_survives_a_restart_and_an_open_chunk_goes_on(start_collector, how, status):
    collector = start_collector()
    node = Node(collector, "n1").send(reads(1, records=[job(1, "7", 0, 1)]))
    *first, rest = reads(2, 3, start=1)
    node.send(first, chunk_id=99999, last=False)
    jobs = collector.get("jobs")
    assert collector.stop(how) == status

    collector = start_collector()
    assert stored(collector) == [[(1, 1), (2, 2)]]
    assert collector.get("jobs") == jobs
    assert not collector.get("nodes/n1")["up"]
    node = Node(collector, "n1").send(first, chunk_id=99999, last=False)
    node.send([rest], chunk_id=99999, index=1).send([rest], chunk_id=99999, index=1)
    assert stored(collector) == [[(1, 1), (2, 2), (3, 3)]], "what is sent again counts once"


def test_a_real_daemon_leaves_no_gap_across_a_crash(start_collector, start_daemon):
    collector = start_collector()
    start_daemon()
    collector.await_samples("n1")
    collector.stop(signal.SIGKILL)
    collector = start_collector()
    collector.await_samples("n1")
    series, = collector.series("mem_used")
    assert None not in series["v"]
    assert series["t"] == sorted(set(series["t"]))


def test_a_frame_whose_chunk_is_unknown_is_counted_and_dropped(collector):
    Node(collector, "n1").send(reads(1)[-1:], index=5).send(reads(4))
    assert stored(collector) == [[(1, 4)]]
    assert collector.get("health")["frames_dropped"] == 1


def flipped(frame):
    return frame[:-1] + bytes([frame[-1] ^ 1])


NOT_FRAMES = {
    "not a rankmon frame": b"GET / HTTP/1.1\r\n\r\n",
    "checksum": hello("n2") + flipped(data(reads(1))),
    "version 2": b"RKMF\2" + bytes(11),
    "over the limit": b"RKMF\1\2\0\0\xff\xff\xff\xff\0\0\0\0",
    "before a greeting": data(reads(1)),
    "not a node name": hello("../n2"),
    "already connected": hello("n1"),
    "two nodes": hello("n2") + hello("n3"),
}
BAD_RECORDS = {
    "exactly one head": reads(1)[1:],
    "no column declares": [reads(1)[0], reads(1)[2]],
    "malformed": reads(1) + [b"\3\x7f"],
    "limit of columns, ticks": reads(*[0] * 4097),
}


def test_a_frame_that_can_never_be_stored_is_acknowledged_and_told_so_that_its_node_goes_on(collector):
    node = Node(collector, "n1")
    for reason, records in BAD_RECORDS.items():
        node.send(records)
        refusal, = collector.get("health")["refusals"]
        assert refusal["node"] == "n1" and reason in refusal["reason"]
    node.send(reads(2, start=1))
    assert stored(collector) == [[(2, 2)]]
    assert collector.get("health")["frames_dropped"] == len(BAD_RECORDS)


def test_bytes_that_are_not_a_frame_close_that_one_connection(collector):
    good = Node(collector, "n1").send(reads(1))
    for reason, sent in NOT_FRAMES.items():
        bad = Node(collector)
        bad.socket.sendall(sent)
        assert reason in bad.refusal()
    good.send(reads(2, start=1))
    assert stored(collector) == [[(1, 1), (2, 2)]]
    assert collector.get("health")["connections_refused"] == len(NOT_FRAMES)


def test_frames_records_and_fields_of_a_later_version_are_passed_over(collector):
    node = Node(collector, "n1")
    node.socket.sendall(frames.pack(200, b"news"))
    node.send(reads(5) + [b"\x70\4news", record("anchor", tail=b"news", **clocks(0))])
    assert stored(collector) == [[(1, 5)]]
    assert len(collector.get("nodes/n1/anchors")["anchors"]) == 1


def test_garbled_records_under_a_good_checksum_never_bring_it_down(collector):
    chance = random.Random(1)
    sound = b"".join(reads(1, 300, 70000, records=[job(1, "7", 0)]))
    nodes = [Node(collector, f"n{number}") for number in range(300)]
    for node in nodes:
        garbled = bytearray(sound)
        garbled[chance.randrange(len(sound))] = chance.randrange(256)
        node.socket.sendall(data([bytes(garbled)]))
    assert {node.reply()[0] for node in nodes} == {frames.ACK}
    assert 0 < collector.get("health")["frames_dropped"] < len(nodes)
    assert collector.series("disk_read", from_=0, to=4 * 10**9)
    assert collector.get("jobs")["jobs"]
    assert collector.stop() == 0


def test_nothing_is_acknowledged_while_the_store_cannot_be_written(collector):
    node = Node(collector, "n1").send(reads(1))
    in_store(collector, "CREATE TRIGGER broken BEFORE INSERT ON chunks"
                        " BEGIN SELECT RAISE(ABORT, 'out of order'); END")
    node.socket.sendall(data(reads(2, start=1)))
    assert "out of order" in node.refusal()
    wait_for(lambda: collector.get("health")["status"] == "failing", "the failure to show")
    assert stored(collector) == [[(1, 1)]]

    in_store(collector, "DROP TRIGGER broken")
    Node(collector, "n1").send(reads(2, start=1))
    assert stored(collector) == [[(1, 1), (2, 2)]]
    assert collector.get("health")["status"] == "ok"


def start_fails(open_folder, *flags):
    return run(COLLECTOR, "--data", open_folder / "data", "--listen", open_folder / "other.sock",
               "--http", "127.0.0.1:0", *flags, check=False, timeout=30)


def test_what_another_collector_has_is_refused(collector, open_folder):
    assert_refused(start_fails(open_folder, "--data", collector.data), 1, "another collector")
    assert_refused(start_fails(open_folder, "--listen", collector.socket), 1, "in use")
    assert_refused(start_fails(open_folder, "--http", collector.url[len("http://"):]), 1, "--http")
    Node(collector, "n1").send(reads(1))
    assert not (open_folder / "other.sock").exists()


def test_a_store_of_a_newer_format_is_refused_untouched(collector, open_folder):
    collector.stop()
    in_store(collector, "PRAGMA user_version = 2")
    before = (collector.data / "rankmon.db").read_bytes()
    assert_refused(start_fails(open_folder, "--data", collector.data), 1, "format 2", "upgrade")
    assert (collector.data / "rankmon.db").read_bytes() == before


def test_bad_settings_get_one_message(open_folder):
    assert_refused(start_fails(open_folder, "--colour"), 2, "--colour", "--help")
    assert_refused(start_fails(open_folder, "--http", "127.0.0.1:http"), 1, "not an address")
    assert_refused(start_fails(open_folder, "--data", "/proc/rankmon"), 1, "/proc/rankmon")
    config = open_folder / "rankmon.conf"
    config.write_text("[collector]\n\ndata_dir = /x\n")
    assert_refused(start_fails(open_folder, "--config", config), 1, f"{config}:3", "data_dir")
    assert not (open_folder / "data").exists()


def test_the_configuration_file_sets_what_flags_do_not(open_folder, background):
    config = open_folder / "rankmon.conf"
    config.write_text(f"[collector]\ndata = {open_folder}/kept\nlisten = {open_folder}/in.sock\n"
                      "http = 0.0.0.0:0\n")
    background([COLLECTOR, "--config", config, "--http", "127.0.0.1:0"],
               stdout=subprocess.DEVNULL).await_message("at http://127.0.0.1")
    assert (open_folder / "in.sock").is_socket()
    assert (open_folder / "kept" / "rankmon.db").stat().st_mode & 0o077 == 0


def test_import_keeps_what_comes_before_a_cut(tmp_path, start_collector):
    file = tmp_path / "n1.frames"
    file.write_bytes(hello("n1") + data(reads(1, records=[job(1, "7", 0)]), last=False)
                     + data(reads(2, start=1))[:-3])
    assert "cut off" in run(COLLECTOR, "--data", tmp_path / "store", "--import", file).stderr
    collector = start_collector()
    assert stored(collector) == [[(1, 1)]]
    assert collector.get("jobs/7")["end"] == EPOCH + 1
