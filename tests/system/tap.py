"""Tells which ticks a collector has acknowledged, and which it holds."""

import bisect
import collections
import contextlib
import os
import select
import socket
import threading
import time

import frames

SEC = 10**9


def ticks_of(payload):
    """The wall-clock times of a DATA frame's ticks."""
    reader = frames.Reader(payload)
    frames.data_head(reader)
    while reader:
        kind, body = reader.u(), frames.Reader(reader.take(reader.u()))
        if frames.RECORDS[kind][0] == "tick":
            yield body.s() / SEC


def stored_times(collector, node, start):
    found = collector.series("mem_used", node=node, from_=start - 1, to=time.time() + 1)
    return [t for series in found for t, v in zip(series["t"], series["v"]) if v is not None]


def copies(times, tick, within):
    return bisect.bisect(times, tick + within) - bisect.bisect(times, tick - within)


class Tap:
    """Stands between the senders and the collector, and notes each tick that is sent or acknowledged.

    It takes the offsets out, so that the ticks are stored under their own times.
    """

    def __init__(self, path, target):
        self.target = os.fspath(target)
        self.sent, self.acknowledged = collections.defaultdict(set), collections.defaultdict(set)
        self.listener = socket.create_server(os.fspath(path), family=socket.AF_UNIX)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.relay, args=self.listener.accept()[:1], daemon=True).start()

    def relay(self, sender):
        with sender, socket.socket(socket.AF_UNIX) as collector, contextlib.suppress(OSError):
            collector.connect(self.target)
            rest, flying, node = {sender: b"", collector: b""}, [], None
            while True:
                source = select.select([collector, sender], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                found, rest[source] = frames.split(rest[source] + data)
                for kind, payload in found:
                    if kind == frames.HELLO:
                        node = frames.Reader(payload).t()
                    elif kind == frames.DATA:
                        payload = without_offsets(payload)
                        flying.append((payload, set(ticks_of(payload))))
                        self.sent[node] |= flying[-1][1]
                    elif kind == frames.ACK:
                        while not flying[0][0].startswith(payload):
                            self.acknowledged[node] |= flying.pop(0)[1]
                        self.acknowledged[node] |= flying.pop(0)[1]
                    (collector if source is sender else sender).sendall(frames.pack(kind, payload))


def without_offsets(payload):
    reader = frames.Reader(payload)
    frames.data_head(reader)
    kept = payload[:reader.at]
    while reader:
        start, kind = reader.at, reader.u()
        reader.take(reader.u())
        kept += b"" if frames.RECORDS[kind][0] == "offset" else payload[start:reader.at]
    return kept
