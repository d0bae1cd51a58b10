"""Runs bare-tick.c, the floor of a sampler."""

import contextlib
import pathlib
import socket
import subprocess
import threading

import measure


def drain(connection):
    with connection:
        while connection.recv(4096):
            pass


@contextlib.contextmanager
def running(folder, rate, files):
    """Like the daemon, it sends on a Unix socket at which another process waits."""
    program = folder / "bare-tick"
    if not program.exists():
        subprocess.run([measure.peer("cc", "gcc"), "-O2", "-o", program,
                        pathlib.Path(__file__).with_name("bare-tick.c")], check=True)
    ours, theirs = socket.socketpair()
    threading.Thread(target=drain, args=[ours], daemon=True).start()
    with theirs, subprocess.Popen([program, str(rate), *files], stdin=theirs) as process:
        try:
            yield process
            if process.poll() is not None:
                raise measure.Failure("bare-tick ended early")
        finally:
            process.terminate()
