"""Writes rankmon-tracks(7) from the output of `rankmon tracks --json`."""

import json
import sys
import textwrap

HEAD = r""".\" Made from the catalogue by `make update-man`.
.Dd December 25, 2026
.Dt RANKMON-TRACKS 7
.Os
.Sh NAME
.Nm rankmon-tracks
.Nd what rankmon measures
.Sh DESCRIPTION
A track has one series for each member of a scope, and its first scope is the
default.
A value stands at the end of the interval that it covers.
A
.Em level
is a reading at that moment, a
.Em rate
is a count over the interval's monotonic time, and a
.Em share
is a part of a whole.
.Pp
The five CPU shares sum to 100.
The kernel counts CPU time in ticks of 10 ms, and for them an interval in which
none passed merges into the next.
A rank counts its process and all that descend from it, and a job is the sum
of its ranks; under
.Ic rankmon run
it is all of the command's processes.
.Sh TRACKS
.Bl -tag -width Ds"""

TAIL = """.El
.Sh SEE ALSO
.Xr rankmon 1 ,
.Xr rankmond 8"""


def main() -> None:
    print(HEAD)
    for track in json.load(sys.stdin)["tracks"]:
        print(f".It Cm {track['name']} Pq {track['unit']}")
        print(textwrap.fill(f"{track['description']}.", 79, break_on_hyphens=False))
        print(f"A {track['kind']}, from the source {track['source']}.")
        print(f"Scopes: {', '.join(track['scopes'])}.")
        if track["resolution"]:
            print(f"Resolution: {track['resolution']:g} s.")
    print(TAIL)


if __name__ == "__main__":
    main()
