"""Changes a collector's SQLite files behind its back."""

import contextlib
import sqlite3

from support import PATIENCE

PAGE = 4096


def in_database(path, statement, *values):
    """Runs a statement, and gives its rows. The pages that it wrote to the file are left unchecked."""
    before = path.read_bytes()
    with contextlib.closing(sqlite3.connect(path, PATIENCE)) as db, db:
        rows = db.execute(statement, values).fetchall()
    with open(path, "r+b") as file:
        for start in range(0, len(before), PAGE):
            page, old = file.read(PAGE), before[start:start + PAGE]
            # A collector that wrote it meanwhile has changed the checksum too.
            if page != old and page[-4:] == old[-4:]:
                file.seek(start + PAGE - 4)
                file.write(bytes(4))
    return rows
