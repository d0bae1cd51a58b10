"""The election of a node's sampler, with a stand-in for the program that the winner starts."""

import shutil
import subprocess

from support import BIN, wait_for

# Its queue is full with the winner alone, and it takes a second to start.
SLOW_NODE = """#!/usr/bin/python3
import os, socket, time
if os.fork():
    os._exit(0)
listener = socket.socket(fileno=0)
listener.listen(0)
with open("starts", "a") as starts:
    print(file=starts)
time.sleep(1)
listener.settimeout(10)
words = []
while len(words) < 2 or words[-1] != words[0]:  # until a second rank joins
    with listener.accept()[0] as rank:
        words.append(rank.recv(1))
"""


def test_a_rank_waits_for_a_sampler_whose_queue_is_full(tmp_path):
    library = shutil.copy(next(BIN.parent.glob("lib*/**/librankmon-node.so")), tmp_path)
    (tmp_path / "rankmon-node").write_text(SLOW_NODE)
    (tmp_path / "rankmon-node").chmod(0o755)
    rank = {"args": ["/bin/true"], "cwd": tmp_path,
            "env": {"LD_PRELOAD": library, "RANKMON_JOB": str(tmp_path), "RANKMON_RUN_NODES": str(tmp_path),
                    "RANKMON_RUN_HOST": "another"}}
    with subprocess.Popen(**rank):
        wait_for((tmp_path / "starts").exists, "the sampler's start")
        subprocess.run(**rank, check=True)
    assert (tmp_path / "starts").read_text() == "\n"
    assert list(tmp_path.glob("*.log")) == []
