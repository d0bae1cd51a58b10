"""rankmon top, in a real terminal."""

import csv
import io
import os
import shlex
import unicodedata

import pytest

from browser_scene import Scene, crowd
from simulated import Node, chunk, job, launch, of_rank, rank, rising
from support import RANKMON, assert_refused, need, rankmon, rankmon_json, run, wait_for

# It would set the terminal's title, clear it and turn it red; and its last characters are two cells wide.
ESCAPES = "\x1b]2;owned\x07\x1b[2J\u009b31m" + "漢" * 12


class Terminal:
    """A tmux of its own, whose one window runs top and then says how that ended."""

    def __init__(self, socket, *arguments, then=""):
        self.socket = socket
        command = shlex.join(map(str, [RANKMON, "top", "--interval", "200ms", *arguments]))
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "sh", "-mc" if then else "-c",
                  f"trap : INT; modes=$(stty -g); {command}; echo status $?; "
                  '[ "$(stty -g)" = "$modes" ] && echo modes kept; read line; '
                  f'{then}')

    def tmux(self, *words, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words,
                   env={**os.environ, "LC_ALL": "C.UTF-8", "NO_COLOR": ""}, **options).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def showing(self, text):
        """Gives the screen's lines, once it is whole and holds the text."""
        def found():
            screen = self.tmux("capture-pane", "-p")
            return text in screen and screen == self.tmux("capture-pane", "-p") and screen.splitlines()
        return wait_for(found, f"{text!r} on the screen")

    def rows(self, text):
        return [line.split() for line in self.showing(text)[2:-1] if line]


@pytest.fixture
def start_top(open_folder, collector):
    need("tmux")
    started = []

    def start(*arguments, **options):
        started.append(Terminal(open_folder / "tmux", "--url", collector.url, *arguments, **options))
        return started[-1]

    yield start
    for terminal in started:
        terminal.tmux("kill-server", check=False)


@pytest.fixture
def scene(collector):
    return Scene(collector, ESCAPES)


def cells(line):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in line)


def test_nodes_open_into_jobs_ranks_and_threads_in_80_columns(scene, start_top):
    top = start_top()
    nodes = top.rows("Nodes: 4, 1 down")
    assert nodes[0][:7] == ["n1", "ok", "4", "80.0", "0.0", "3.0", "3.0G"]
    assert [row[:4] for row in nodes[1:]] == [["n2", "failing", "4", "30.0"], ["n3", "clock", "4", "5.0"],
                                              ["n10", "down", "4", "-"]]
    top.press("Enter")
    row, = top.rows("Jobs on n1: 1")
    assert (row[0], row[3]) == ("7", "135.0") and row[-1].startswith(r"\x1b]2;owned")
    top.press("Enter")
    assert [row[:5] for row in top.rows("Ranks of job 7: 2")] == [["0", "0", "n1", "100", "40.0"],
                                                                  ["1", "0", "n1", "101", "95.0"]]
    top.press("Down", "Enter")
    threads = top.rows("Threads of rank 1 and the kernel on n1: 3")
    assert [(row[0], row[2], row[5]) for row in threads] == [
        ("101", "process", "70.0"), ("102", "lwp", "25.0"), ("5", "kthread", "12.0")]
    assert top.showing("kswapd0")[1].endswith("NAME")
    coloured = [line for line in top.tmux("capture-pane", "-p", "-e").splitlines() if "\x1b[36m" in line]
    assert len(coloured) == 1 and "kswapd0" in coloured[0]
    top.press("t")
    top.showing("Threads on n1: 4")
    top.press("Left", "BSpace")
    top.showing("Ranks of job 7")
    top.press("j")
    top.showing("Jobs: 1")
    assert "owned" not in top.tmux("display-message", "-p", "#{pane_title}")
    top.press("q")
    assert top.showing("modes kept")[0] == "status 0"


def test_rows_sort_and_scroll_and_follow_the_terminals_size(scene, start_top):
    for number in range(11, 41):
        scene.add(f"n{number}", [number] * 4)
    top = start_top()
    assert [row[0] for row in top.rows("NODE^")] == ["n1", "n2", "n3", *(f"n{i}" for i in range(10, 28))]
    top.press(">", ">", ">")
    assert [row[0] for row in top.rows("%USRv")[:3]] == ["n1", "n40", "n39"]
    top.press("r")
    assert [row[0] for row in top.rows("%USR^")[:2]] == ["n3", "n11"]
    top.press("End")
    assert [row[0] for row in top.rows("n10 ")[-2:]] == ["n1", "n10"]
    top.tmux("resize-window", "-x", 120, "-y", 40)
    assert len(top.rows("%IOWAIT")) == 34


def test_it_is_live_outlasts_the_collector_and_gives_the_terminal_back(collector, start_daemon, start_top):
    top = start_top()
    top.showing("No node has reported yet")
    daemon = start_daemon()
    top.showing("Nodes: 1, 0 down")
    daemon.stop()
    top.showing("Nodes: 1, 1 down")
    collector.stop()
    assert top.rows("no collector answers")[0][0] == "n1"
    top.press("C-c")
    assert top.showing("modes kept")[0].endswith("status 130")
    assert top.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}").split() == ["0", "1"]


def test_ctrl_z_gives_the_terminal_back_until_fg(scene, start_top):
    top = start_top(then="fg; echo then $?; read line")
    top.showing("Nodes: 4")
    top.press("C-z")
    assert "status 148" in "".join(top.showing("modes kept"))
    assert top.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}").split() == ["0", "1"]
    top.press("Enter")
    top.showing("Nodes: 4")
    top.press("j")
    top.showing("Jobs: 1")
    top.press("q")
    top.showing("then 0")


def test_each_node_of_a_large_cluster_has_its_own_value(collector):
    percents = [number % 97 for number in range(1100)]
    nodes = crowd(collector, percents)
    rows = rankmon_json("top", "--url", collector.url)["nodes"]
    assert len(rows) == len(nodes) and [row["cpu_usr"] for row in rows] == percents


def test_the_mean_of_an_ended_job_weighs_each_second_alike(collector):
    # The job starts in the last second of a step.
    Node(collector, "n1").send(chunk({of_rank("usr", 2, 0): rising(10**6, *[0] * 79)}, 9, records=[
        job(1, "7", 9, 89), launch(2, 1, 9, 89), rank(2, 0, 9, 89)]))
    row, = rankmon_json("top", "--url", collector.url, "--job", 7)["ranks"]
    assert row["task_cpu_usr"] == pytest.approx(100 / 80, abs=0.01)


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_without_a_terminal_it_prints_once_and_names_stay_text(scene, locale):
    for flags in [], ["--jobs"], ["--job", 7], ["--node", "n1"], ["--job", 7, "--rank", 1]:
        text = rankmon("top", "--url", scene.collector.url, *flags,
                       env={**os.environ, "LC_ALL": locale}).stdout
        lines = text.splitlines()
        assert len(lines) > 2 and max(map(cells, lines)) <= 80
        assert all(line.isprintable() for line in lines) and (text.isascii() or locale != "C")


def test_json_and_csv_have_every_column(scene):
    url = "--url", scene.collector.url
    ranks = rankmon_json("top", *url, "--job", 7, "--sort", "usr")["ranks"]
    assert [(each["rank"], each["task_cpu_usr"], each["mpi_time"]) for each in ranks] == [
        (1, 95, None), (0, 40, None)]
    rows = list(csv.DictReader(io.StringIO(rankmon("top", *url, "--csv").stdout)))
    assert (rows[0]["node"], float(rows[0]["mem_used"]), rows[0]["fs_io"]) == ("n1", 3 << 30, "")


def test_a_run_folder_shows_its_means(tmp_path):
    rankmon("run", "-o", tmp_path / "out", "--", "sleep", "0.5")
    node, = rankmon_json("top", "--run", tmp_path / "out")["nodes"]
    row, = rankmon_json("top", "--run", tmp_path / "out", "--jobs")["jobs"]
    assert node["state"] != "down" and node["mem_used"] > 0 and row["task_rss"] > 0
    assert row["job"] in rankmon("top", "--run", tmp_path / "out", "--jobs").stdout


def test_wrong_starts_get_one_message(scene):
    def top(*flags):
        return rankmon("top", "--url", scene.collector.url, *flags, check=False)

    assert_refused(top("--sort", "colour"), 2, "no column 'colour'")
    assert_refused(top("--rank", 1), 2, "--job")
    assert_refused(top("--interval", "soon"), 2, "--interval")
    assert_refused(top("--job", 99), 1, "99")
    assert_refused(top("--job", 7, "--rank", 9), 1, "no such rank")
    assert_refused(top("--node", "n99"), 1, "n99")
