"""Takes more than the daemon at a socket gives a run, and prints how that ends: ADDRESS asks|hoards"""

import os
import select
import socket
import struct
import sys
import threading

SAMPLE, STOP = 2, 3


def request(kind):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(sys.argv[1])
    connection.send(struct.pack("IIqq128s128s", 0x31766c72, kind, 0, os.getpid(), b"j7", b"guest"))
    return connection


def refusal(connection):
    return connection.recv(1 << 16)[8:].rstrip(b"\0").decode()


def asks():
    """Begins and ends one run after another."""
    for count in range(100_000):
        with request(SAMPLE) as connection:
            if reason := refusal(connection):
                return f"refused after {count}: {reason}"
            with request(STOP):
                while connection.recv(1 << 16):
                    pass
    return "never refused"


def hoards():
    """Reads none of its samples, until the daemon hangs up."""
    with request(SAMPLE) as connection:
        watch = select.poll()
        watch.register(connection, select.POLLRDHUP)
        return refusal(connection) or "dropped" if watch.poll(100_000) else "never dropped"


# A job of many threads, so that each tick has more to tell and each start takes longer.
ours, theirs = socket.socketpair()
if os.fork() == 0:
    ours.close()
    threading.stack_size(1 << 16)
    for _ in range(2000):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    theirs.send(b"!")
    theirs.recv(1)
    os._exit(0)
ours.recv(1)
print(globals()[sys.argv[2]]())
