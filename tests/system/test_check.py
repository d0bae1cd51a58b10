"""`rankmon run --check` on wrong programs, their correct twins, and legal but unusual MPI."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from agent_traces import MPIS
from support import PROGRAMS, assert_refused, mpirun, need, needs_root, rankmon, rankmon_json, run
from test_run_nodes import pair  # noqa: F401 (a fixture)

each_mpi = pytest.mark.parametrize("mpi", MPIS)
FAILED = "LOCAL:MPI:CALL_FAILED"
TYPES = "GLOBAL:MSG:DATATYPE:MISMATCH"
POTENTIAL = "GLOBAL:DEADLOCK:POTENTIAL"
HARD = "GLOBAL:DEADLOCK:HARD"
NO_PROGRESS = "GLOBAL:DEADLOCK:NO_PROGRESS"
OPERATION = "GLOBAL:COLLECTIVE:OPERATION_MISMATCH"
REDUCTION = "GLOBAL:COLLECTIVE:REDUCTION_OPERATION_MISMATCH"

# The cases of check-mistakes.c that leave the job running, with their signatures and ranks.
SURVIVED = {
    "returned_error": (FAILED, [0, 1]),
    "jump_from_error": (FAILED, [0, 1]),
    "overlapping_receives": ("LOCAL:MEMORY:OVERLAP", [0]),
    "overlapping_strides": ("LOCAL:MEMORY:OVERLAP", [1]),
    "overlapping_starts": ("LOCAL:MEMORY:OVERLAP", [0]),
    "overlapping_exchange": ("LOCAL:MEMORY:OVERLAP", [0, 1]),
    "changed_buffer": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", [0]),
    "freed_buffer": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", [0]),
    "unmapped_end_of_buffer": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", [0]),
    "hole_in_buffer": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", [0]),
    "changed_contribution": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", [1]),
    "leaked_request": ("LOCAL:REQUEST:NOT_FREED", [1]),
    "leaked_persistent_request": ("LOCAL:REQUEST:NOT_FREED", [0, 1]),
    "freed_receive": ("LOCAL:REQUEST:PREMATURE_FREE", [0]),
    "cancelled_inactive_request": ("LOCAL:REQUEST:ILLEGAL_CALL", [0]),
    "leaked_type": ("LOCAL:DATATYPE:NOT_FREED", [0, 1]),
    "small_buffer": ("LOCAL:BUFFER:INSUFFICIENT_BUFFER", [0]),
    "crowded_buffer": ("LOCAL:BUFFER:INSUFFICIENT_BUFFER", [0, 1]),
    "unreceived_message": ("GLOBAL:MSG:PENDING", [0, 1]),
    "other_type": (TYPES, [0, 1]),
    "other_derived_type": (TYPES, [0, 1]),
    "other_type_after_probe": (TYPES, [0, 1]),
    "other_collective_type": ("GLOBAL:COLLECTIVE:DATATYPE:MISMATCH", [0, 1]),
    "other_vector_type": ("GLOBAL:COLLECTIVE:DATATYPE:MISMATCH", [0, 1]),
    "other_reduction": (REDUCTION, [0, 1]),
    "other_own_reduction": (REDUCTION, [0, 1]),
    "sends_first": (POTENTIAL, [0, 1]),
    "send_across_barrier": (POTENTIAL, [0, 1]),
    "forgotten_collective": (OPERATION, [0, 1]),
}

# Those that may end it or hang it. The call that the library then refuses is an error too.
FATAL = {
    "invalid_rank": (FAILED, [1]),
    "invalid_query": (FAILED, [1]),
    "invalid_window_call": (FAILED, [1]),
    "started_twice": ("LOCAL:REQUEST:ILLEGAL_CALL", [0]),
    "truncated_message": (TYPES, [0, 1]),
    "early_exit": ("LOCAL:EXIT:BEFORE_MPI_FINALIZE", [1]),
    "fatal_signal": ("LOCAL:EXIT:SIGNAL", [1]),
    "other_collective": (OPERATION, [0, 1]),
    "other_root": ("GLOBAL:COLLECTIVE:ROOT_MISMATCH", [0, 1]),
    "other_size": ("GLOBAL:COLLECTIVE:SIZE_MISMATCH", [0, 1]),
    "receives_first": (HARD, [0, 1]),
    "deadlock_of_some": (HARD, [0, 1]),
    "forgotten_send": (HARD, [0, 1]),
    "endless_polling": (NO_PROGRESS, [1]),
    "sleeping_sender": (NO_PROGRESS, [0, 1]),
}
SLOW = {"invalid_query", "invalid_window_call", "started_twice", "deadlock_of_some", "forgotten_send",
        "sleeping_sender"}


@pytest.fixture
def checked(tmp_path):
    """f(COMMAND...) gives the finished run, with its findings of kind mpi_error as `errors`."""
    def start(*command, flags=(), **variables):
        done = rankmon("run", "--check", "--force", "-o", "out", *flags, "--", *command, check=False,
                       cwd=tmp_path, env=dict(os.environ, OMPI_MCA_mpi_yield_when_idle="1", **variables))
        done.folder = tmp_path / "out"
        done.report = rankmon_json("report", done.folder)
        done.errors = [one for one in done.report["findings"] if one["kind"] == "mpi_error"]
        return done
    return start


@pytest.fixture
def mistakes(checked, build):
    return lambda mpi, *words, ranks=2, **options: checked(
        *mpirun(ranks, mpi), build("check-mistakes", mpi), *words, **options)


def calls(error):
    return error["details"]["calls"]


def verdicts(errors):
    return sorted((error["signature"], error["ranks"]) for error in errors)


def source_line(call):
    return Path(call["file"]).read_text().splitlines()[call["line"] - 1]


def markers(folder):
    """The signature of each marker in a trace that is valid."""
    printed = run("otf2-print", "-Werror", folder / "traces.otf2").stdout
    return sorted(re.findall(r'^PARAMETER_STRING .* Value: "([A-Z_:]+): ', printed, re.M))


def assert_clean(done):
    assert (done.returncode, done.errors) == (0, []), done.stderr


@each_mpi
def test_each_mistake_is_reported_once_where_it_was_made(mistakes, mpi):
    done = mistakes(mpi, "wrong", *SURVIVED)
    assert done.returncode == 3 and "done" in done.stdout, done.stderr
    for case, (signature, ranks) in SURVIVED.items():
        own = [error for error in done.errors if case in {call["function"] for call in calls(error)}]
        if case == "crowded_buffer":  # MPI may refuse the send, or else it takes the replay to tell
            assert {error["signature"] for error in own} == {signature}
            continue
        if case == "cancelled_inactive_request":
            own = [error for error in own if error["signature"] != FAILED]
        assert verdicts(own) == [(signature, ranks)], case
    for error in done.errors:
        assert error["signature"] in done.stderr and error["advice"]
        for call in calls(error):
            name = call["call"].split("(")[0]
            alias = {"MPI_Send": "SEND", "MPI_Recv": "RECEIVE", "MPI_Wait": "WAIT"}.get(name, name)
            assert name in source_line(call) or alias in source_line(call), call
    assert markers(done.folder) == sorted(
        error["signature"] for error in done.errors for _ in error["ranks"])

    text = rankmon("report", done.folder).stdout
    assert "element 1 is sent as MPI_FLOAT and received as MPI_UNSIGNED" in " ".join(text.split())
    assert "count=4, type=MPI_FLOAT, source=MPI_ANY_SOURCE, tag=0" in " ".join(text.split())
    assert re.search(r"check-mistakes\.c:\d+", text) and "distorts" in text
    assert POTENTIAL in (done.folder / "report.html").read_text()


@each_mpi
def test_a_longjmp_leaves_the_calls_of_other_contexts_alone(checked, build, mpi):
    program = [*mpirun(1, mpi), build("check-contexts", mpi), "right"]
    assert_clean(checked(*program, "suspended_call"))
    assert checked(*program, "abandoned_call").stdout == "done\n"


@each_mpi
def test_no_twin_is_reported(mistakes, mpi):
    assert_clean(mistakes(mpi, "right", *SURVIVED, *FATAL, "other_type_in_ring", ranks=3))


@each_mpi
@pytest.mark.parametrize("case", [pytest.param(case, marks=[pytest.mark.slow] * (case in SLOW))
                                  for case in FATAL])
def test_a_mistake_is_reported_though_the_job_aborts_or_hangs(mistakes, case, mpi):
    signature, ranks = FATAL[case]
    done = mistakes(mpi, "wrong", case, ranks=3 if case == "deadlock_of_some" else 2,
                    flags=["--deadlock-timeout", "2s"] if signature == NO_PROGRESS else [])
    others = [error for error in done.errors if error["signature"] != FAILED or signature == FAILED]
    assert verdicts(others) == [(signature, ranks)], done.stderr
    assert signature in markers(done.folder)
    assert done.returncode == 3 if "DEADLOCK" in signature else done.returncode != 0


@each_mpi
def test_legal_but_unusual_mpi_raises_nothing(checked, build, mpi):
    cases = re.findall(r"^CASE\((\w+)\)", (PROGRAMS / "check-unusual.c").read_text(), re.M)
    cases = [case for case in cases if case not in ("threads", "large_counts", "late_abort")]
    done = checked(*mpirun(3, mpi), build("check-unusual", mpi), "right", *cases)
    assert_clean(done)
    assert "not checked" not in done.stderr


@each_mpi
def test_threads_and_calls_of_mpi_4_raise_nothing(checked, build, mpi):
    done = checked(*mpirun(2, mpi), build("check-unusual", mpi), "right", "threads", "large_counts",
                   THREADS="1")
    assert_clean(done)
    assert ("calls that MPI 4 added" in done.stderr) == (mpi == "mpich")


@pytest.mark.slow
def test_ranks_that_died_waiting_do_not_end_what_follows_them(checked, build):
    # The pause is the subject: it outlasts the timeout.
    done = checked("sh", "-c", '"$@"; sleep 6', "sh", *mpirun(2, "mpich"), build("check-unusual", "mpich"),
                   "right", "late_abort", flags=["--deadlock-timeout", "4s"])
    assert_clean(done)


@each_mpi
@pytest.mark.parametrize("flags", [
    pytest.param([], id="mpi"), pytest.param(["-DF08"], id="f08", marks=pytest.mark.slow),
    pytest.param(["-DHEADER"], id="mpif.h", marks=pytest.mark.slow)])
def test_fortran(checked, tmp_path, flags, mpi):
    need("gfortran")
    run(f"mpif90.{mpi}", "-g", *flags, "-o", tmp_path / "solver", PROGRAMS / "check-fortran.F90")
    assert_clean(checked(*mpirun(2, mpi), "./solver", "right"))
    done = checked(*mpirun(2, mpi), "./solver", "wrong")
    assert done.returncode == 3
    assert verdicts(done.errors) == [
        (REDUCTION, [0, 1]), (POTENTIAL, [0, 1]), (TYPES, [0, 1]), ("LOCAL:DATATYPE:NOT_FREED", [0, 1]),
        ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", [0])]
    for call in (call for error in done.errors for call in calls(error)):
        name = call["call"].split("(")[0]
        assert call["file"].endswith("check-fortran.F90")
        # gfortran's line table gives these two a line nearby.
        assert name in source_line(call) or name in ("MPI_Allreduce", "MPI_Wait")


@each_mpi
@pytest.mark.slow
def test_checking_goes_on_after_an_exception_through_mpi(checked, tmp_path, mpi):
    need("g++")
    run(f"mpicxx.{mpi}", "-g", "-o", tmp_path / "solver", PROGRAMS / "check-exceptions.cc")
    assert_clean(checked(*mpirun(2, mpi), "./solver", "right"))
    done = checked(*mpirun(2, mpi), "./solver", "wrong")
    assert (done.returncode, done.stdout) == (3, "caught\n"), done.stderr
    assert verdicts(done.errors) == [("LOCAL:MEMORY:ILLEGAL_MODIFICATION", [0, 1]), (FAILED, [1])]
    assert any("exchange" in call["function"] for error in done.errors for call in calls(error))


@pytest.mark.slow
def test_mpi4py(checked):
    pytest.importorskip("mpi4py")
    done = checked(*mpirun(2), sys.executable, "-c", """if True:
        from array import array
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        assert world.allreduce(1) == 2 and world.bcast(world.rank) == 0
        request = world.isend([world.rank], 1 - world.rank)
        assert world.recv() == [1 - world.rank]
        request.wait()
        world.Bcast(array("if"[world.rank], [1]))""")
    assert verdicts(done.errors) == [("GLOBAL:COLLECTIVE:DATATYPE:MISMATCH", [0, 1])], done.stderr


def test_finish_tells_errors_even_without_samples_and_damage_gives_no_false_ones(checked, build, tmp_path):
    done = checked("sh", "-c", '"$@"; cp -r out raw; rm raw/.*/nodes/*.frames', "sh", *mpirun(2, "mpich"),
                   build("check-mistakes", "mpich"), "wrong", "leaked_type", "other_type")
    signatures = sorted(error["signature"] for error in done.errors)
    assert signatures == [TYPES, "LOCAL:DATATYPE:NOT_FREED"]
    for name, damage, words, marked in [
            ("whole", bytes, "check-mistakes.c:", sorted(signatures * 2)),
            ("short", lambda data: data[:100], "no readable check file", signatures[1:]),
            ("garbled", lambda data: data[:64] + b"\xff" * len(data), "only in part", signatures[1:])]:
        folder = shutil.copytree(tmp_path / "raw", tmp_path / name)
        path = min(folder.rglob("*.check"))
        path.write_bytes(damage(path.read_bytes()))
        said = rankmon("finish", folder).stderr
        assert words in said and markers(folder) == marked
        assert {one for one in signatures if one in said} == set(marked)


def test_one_error_on_many_ranks_is_one_finding_and_checks_can_be_skipped(mistakes):
    done = mistakes("openmpi", "wrong", "other_type_in_ring", "leaked_type", "sends_first", "changed_buffer",
                    "other_reduction", ranks=4,
                    flags=["--skip-check", POTENTIAL, "--skip-check", "local:memory"])
    assert verdicts(done.errors) == [
        (REDUCTION, [0, 1]), (TYPES, [0, 1, 2, 3]), ("LOCAL:DATATYPE:NOT_FREED", [0, 1, 2, 3])]


@needs_root
@pytest.mark.slow
def test_a_deadlock_across_nodes_ends_the_job(pair, build):  # noqa: F811
    done = pair.run("--check", "--", *pair.mpirun("openmpi"), build("check-mistakes"), "wrong",
                    "receives_first", check=False)
    errors = [one for one in rankmon_json("report", "out")["findings"] if one["kind"] == "mpi_error"]
    assert (done.returncode, verdicts(errors)) == (3, [(HARD, [0, 1])]), done.stderr
    assert errors[0]["nodes"] == ["n1", "n2"]
    assert markers(Path("out")) == [HARD, HARD]


def test_without_the_flag_the_checker_is_not_loaded(build, tmp_path):
    done = rankmon("run", "-o", tmp_path / "out", "--", *mpirun(2), "env", "LD_DEBUG=files",
                   f"LD_DEBUG_OUTPUT={tmp_path}/loaded", build("check-mistakes"), "wrong", "other_type")
    loaded = "".join(path.read_text() for path in tmp_path.glob("loaded.*"))
    assert "librankmon-openmpi" in loaded and "librankmon-check" not in loaded
    assert "distorts" not in done.stderr + json.dumps(rankmon_json("report", tmp_path / "out"))


def test_a_command_without_mpi_is_said_to_be_unchecked(tmp_path):
    assert "nothing was checked" in rankmon("run", "--check", "-o", tmp_path / "out", "--", "true").stderr


@pytest.mark.parametrize("flags, word", [
    (["--skip-check", "LOCAL"], "needs --check"), (["--deadlock-timeout", "1s"], "needs --check"),
    (["--check", "--skip-check", "LOCAL:MEM"], "no signature"), (["--check", "--no-trace"], "--no-trace"),
    (["--check", "--deadlock-timeout", "soon"], "soon")])
def test_wrong_usage(tmp_path, flags, word):
    assert_refused(rankmon("run", *flags, "--", "true", check=False, cwd=tmp_path), 2, word)


def test_lammps_gives_no_error(checked):
    need("lmp")
    script = Path("/usr/share/lammps/examples/melt/in.melt")
    if not script.exists():
        pytest.skip(f"{script} is not installed")
    assert_clean(checked(*mpirun(2), "lmp", "-in", script, "-log", "none"))


@pytest.mark.slow
def test_hpcc_gives_no_error(checked, tmp_path):
    need("hpcc")
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10] = "200 Ns", "1 Ps"
    (tmp_path / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    done = checked(*mpirun(2), "hpcc")
    assert "Success=1" in (tmp_path / "hpccoutf.txt").read_text()
    assert_clean(done)
