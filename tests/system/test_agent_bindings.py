"""However a program reaches MPI, each call is recorded once; and one without MPI finds none."""

import itertools
import os
import sys

import pytest

from agent_traces import MPIS, Trace, kind, tracer
from support import BIN, PROGRAMS, mpirun, need, rankmon, run

CALLS = ["Comm_dup", "Comm_set_name", "Sendrecv", "Irecv", "Issend", "Waitall", "Allgather",
         "Win_create", "Win_fence", "Put", "Win_fence", "Win_free", "File_open",
         "File_write_at_all", "File_close", "Finalize"]
BARRIERS = ["Init", *10 * ["Barrier"], "Finalize"]

traced = pytest.fixture(tracer)


def compiled(folder, compiler, *arguments, name="program"):
    need(compiler)
    run(compiler, "-o", folder / name, *arguments, cwd=folder)
    return folder / name


def names(trace, rank=0):
    return [call.name.removeprefix("MPI_") for call in trace.calls(rank)]


def assert_solver(done, init):
    trace = done.trace
    assert done.stdout == "2 2\n"
    assert names(trace, 0) == names(trace, 1) == [init, *CALLS]
    assert sorted((m.sender, m.comm.name, m.tag, m.size) for m in trace.messages()) == [
        (rank, "solver", tag, 4 * tag) for rank in (0, 1) for tag in (2, 3)]
    trace.assert_requests_complete()
    for record, field, size in [("MpiCollectiveEnd", "size_received", 16), ("RmaPut", "bytes", 20),
                                ("IoOperationComplete", "bytes_result", 16)]:
        assert [getattr(r, field) for _, _, r in trace.records(record)] == [size, size]


@pytest.mark.parametrize("mpi, flags", [*itertools.product(MPIS, ["", "-DMODULE", "-DF08"]),
                                        ("openmpi", "-DMODULE -DC_INIT")])
def test_fortran(traced, tmp_path, mpi, flags):
    need("gfortran")
    program = compiled(tmp_path, f"mpif90.{mpi}", *flags.split(), "-fallow-argument-mismatch",
                       PROGRAMS / "agent-fortran.F90")
    assert_solver(traced(*mpirun(2, mpi), program, cwd=tmp_path), "Init")


def test_mpi4py(traced, tmp_path):
    pytest.importorskip("mpi4py")
    assert_solver(traced(*mpirun(2), sys.executable, PROGRAMS / "agent-python.py", cwd=tmp_path),
                  "Init_thread")


@pytest.mark.parametrize("mpi", MPIS)
def test_tracing_goes_on_after_an_exception_from_an_error_handler(traced, tmp_path, mpi):
    need("g++")
    program = compiled(tmp_path, f"mpicxx.{mpi}", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX",
                       PROGRAMS / "agent-throws.cpp")
    done = traced(*mpirun(1, mpi), program)
    assert done.stdout == "refused\n"
    assert names(done.trace) == ["Init", "Send", "Barrier", "Finalize"]
    assert [kind(record) for record in done.trace.calls(0)[1].records] == []


@pytest.mark.parametrize("mpi, flags", [("openmpi", "-O0"), ("openmpi", "-O2 -D_FORTIFY_SOURCE=2"),
                                        ("mpich", "-O0")])
def test_tracing_goes_on_after_a_longjmp(traced, tmp_path, mpi, flags):
    program = compiled(tmp_path, f"mpicc.{mpi}", *flags.split(), PROGRAMS / "agent-jumps.c")
    done = traced(*mpirun(1, mpi), program)
    assert done.stdout == "jumped\nreturned\nreturned\n"
    assert "without MPI_Finalize" not in done.stderr
    assert names(done.trace) == ["Init", "Send", "Bcast", "Probe", "Bcast", "Send", "Send", "Bcast",
                                 "Finalize"]
    assert done.trace.records("MpiSend") == []


@pytest.mark.parametrize("flags", ["-Wl,-z,now,-z,relro", "-fno-plt", "-no-pie", "-pg"])
def test_every_way_of_linking(traced, tmp_path, flags):
    program = compiled(tmp_path, "mpicc.openmpi", flags, PROGRAMS / "barrier-wait.c")
    done = traced(*mpirun(1), program, cwd=tmp_path)
    assert names(done.trace) == BARRIERS


def test_another_profiling_tool_keeps_working(traced, tmp_path):
    program = compiled(tmp_path, "mpicc.openmpi", PROGRAMS / "barrier-wait.c",
                       PROGRAMS / "agent-tool.c")
    done = traced(*mpirun(1), program)
    assert "10 barriers\n" in done.stdout
    assert names(done.trace) == BARRIERS


@pytest.mark.parametrize("loaded", [False, True])
def test_a_program_that_probes_for_mpi_finds_none(build, tmp_path, loaded):
    command = [build("agent-probe", None)]
    if loaded:
        command = [build("agent-loader", None),
                   compiled(tmp_path, "cc", "-D_GNU_SOURCE", "-shared", "-fPIC",
                            PROGRAMS / "agent-probe.c")]
    done = rankmon("run", "-o", tmp_path / "out", "--", *command)
    assert done.stdout == "weak symbol absent, dlsym absent\n"


def test_a_program_that_probes_for_mpi_and_has_it_is_traced(traced, tmp_path):
    program = compiled(tmp_path, "mpicc.openmpi", "-D_GNU_SOURCE", "-Wl,--no-as-needed",
                       PROGRAMS / "agent-probe.c")
    done = traced(program)
    assert done.stdout == "weak symbol found, dlsym found\n"
    assert names(done.trace) == ["Init", "Finalize"]


def test_the_preloaded_library_needs_only_libc_and_defines_nothing_of_mpi():
    agent, = BIN.parent.glob("lib*/**/rankmon/librankmon-agent.so")
    exports = run("nm", "-D", "--defined-only", "--just-symbols", agent).stdout.split()
    assert exports and not [name for name in exports if name.upper().startswith(("MPI", "PMPI"))]
    needed = [line.split()[1].split(".")[0] for line in run("objdump", "-p", agent).stdout.split("\n")
              if "NEEDED" in line]
    assert set(needed) <= {"libc", "libdl", "libpthread"}


def test_an_unknown_mpi_runs_as_ever_and_is_named(tmp_path):
    (tmp_path / "other.c").write_text(
        '#include <stdio.h>\nint PMPI_Finalize(void) { return puts("finalized") < 0; }\n'
        'int MPI_Finalize(void) { return PMPI_Finalize(); }\n')
    library = compiled(tmp_path, "cc", "-shared", "-fPIC", "other.c", name="libmpi_other.so")
    program = compiled(tmp_path, "cc", "-D_GNU_SOURCE", PROGRAMS / "agent-probe.c",
                       "-Wl,--no-as-needed", library)
    done = rankmon("run", "-o", tmp_path / "out", "--", program)
    assert done.stdout.endswith("finalized\n")
    assert done.stderr.count("(libmpi_other.so) is not traced") == 1


def test_both_mpis_in_one_job_are_a_launch_each(build, tmp_path):
    lines = [" ".join([*mpirun(2, mpi), os.fspath(build("agent-stories", mpi)), "crowd"])
             for mpi in ("mpich", "openmpi", "mpich")]
    rankmon("run", "-o", tmp_path / "out", "--", "sh", "-ec", "; ".join(lines))
    traces = [Trace(anchor.parent) for anchor in (tmp_path / "out").rglob("traces.otf2")]
    assert [len(trace.messages()) for trace in traces] == [200, 200, 200]
