"""So many nodes on the network that the collector reads and commits their frames in batches."""

import signal
import socket

import frames
from api_rig import write_config
from simulated import EPOCH, Node, chunk, data, hello, of_node, points, rising
from support import PATIENCE, free_port

NODES = 70
ROUNDS = 3


class RemoteNode(Node):
    def __init__(self, port, name):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.socket.sendall(hello(name))


def test_all_that_a_crowd_was_told_is_stored_outlives_a_crash(start_collector, tmp_path):
    port = free_port()
    config = write_config(tmp_path / "conf", collector={"insecure_plain_tcp": "yes", "keys": tmp_path})
    collector = start_collector("--config", config, "--listen", f"127.0.0.1:{port}")
    nodes = [RemoteNode(port, f"n{number}") for number in range(NODES)]
    for start in range(ROUNDS):
        for number, node in enumerate(nodes):
            records = chunk({of_node("disk_read"): rising(number + start)}, start)
            node.socket.sendall(data(records, last=start == 0))
        assert [node.reply()[0] for node in nodes] == [frames.ACK] * NODES
    collector.stop(signal.SIGKILL)

    series = start_collector().series("disk_read", from_=EPOCH, to=EPOCH + ROUNDS)
    assert {one["labels"]["node"]: points(one) for one in series} == {
        f"n{number}": [(start + 1, number + start) for start in range(ROUNDS)] for number in range(NODES)}
