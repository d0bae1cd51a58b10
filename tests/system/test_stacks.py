"""`rankmon run --sample` and `--call-sites`, on programs without frame pointers."""

import collections
import os
import shutil
import signal
from pathlib import Path

import otf2
import pytest

from support import (BIN, PATIENCE, PROGRAMS, RANKMON, assert_refused, mpirun, need, needs_root, rankmon, run,
                     wait_for)
from test_run_nodes import pair  # noqa: F401

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
SOURCE = PROGRAMS / "stacks-stories.c"
OPTIMISED = ["-O2", "-g", "-fomit-frame-pointer"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

pytestmark = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 2, reason="perf_event is refused")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    """stories(mpi=None) gives the program."""
    folder = tmp_path_factory.mktemp("stacks")

    def compile_once(mpi=None):
        program = folder / f"stories-{mpi}"
        compiler = [f"mpicc.{mpi}", "-DWITH_MPI"] if mpi else ["cc"]
        need(compiler[0])
        if not program.exists():
            run(*compiler, *OPTIMISED, "-pthread", "-o", program, SOURCE, "-ldl")
        return program
    return compile_once


def chain(context):
    """The contexts from the root to this one."""
    return chain(context.parent) + [context] if context else []


def line_of(mark):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if mark in line)


class Stacks:
    """The samples of an archive that has passed otf2-print, as text like ";main;solve;"."""

    def __init__(self, folder="out"):
        anchor = f"{folder}/traces.otf2"
        run("otf2-print", "-Werror", "--silent", anchor)
        self.samples, self.calls = [], []
        inside = collections.defaultdict(list)
        with otf2.reader.open(anchor) as reader:
            for location, event in reader.events:
                if isinstance(event, otf2.events.CallingContextSample):
                    names = "".join(f";{one.region.name}" for one in chain(event.calling_context))
                    self.samples.append((location, names + ";", event, list(inside[location])))
                elif isinstance(event, otf2.events.Enter):
                    inside[location].append(event.region.name)
                    self.calls.append(event)
                elif isinstance(event, otf2.events.Leave):
                    inside[location].pop()

    def count(self, part, group=None):
        return sum(part in text and group in (None, location.group.name)
                   for location, text, *_ in self.samples)

    def places(self, part):
        return {(location.group.name, location.name) for location, text, *_ in self.samples if part in text}

    def assert_shares(self, group, rate=99):
        """A sampler that a loaded machine starts late may miss a little."""
        assert self.count(";main;solve;heavy;burn;", group) == pytest.approx(0.45 * rate, rel=0.3)
        assert self.count(";main;solve;light;burn;", group) == pytest.approx(0.15 * rate, rel=0.3)


def sample(*words, **options):
    done = rankmon("run", "-o", "out", "--sample", *words, **options)
    assert "stacks" not in done.stderr, done.stderr
    return Stacks()


def test_a_serial_program_has_its_shares_whole_stacks_and_lines(stories):
    stacks = sample(stories(), "shares")
    stacks.assert_shares("MPI Rank 0")
    assert stacks.count(";burn;") == sum(text.startswith(";_start;") and ";burn;" in text
                                         for _, text, *_ in stacks.samples)
    events = [event for _, text, event, _ in stacks.samples if text.endswith(";heavy;burn;")]
    caller = events[0].calling_context.parent.source_code_location
    assert (Path(caller.file).name, caller.line_number) == (SOURCE.name, line_of("burn(0.45)"))
    assert stacks.count("@") == 0
    assert events[0].interrupt_generator.period == 10**9 // 99
    assert collections.Counter(event.unwind_distance for event in events).most_common(1)[0][0] == 1


def test_the_rate_can_be_chosen_and_rankmon_reads_the_samples(stories):
    stacks = sample("--sample-rate", 200, stories(), "shares")
    stacks.assert_shares("MPI Rank 0", 200)
    rankmon("convert", "out", "-o", "copy")
    assert Stacks("copy").count(";main;solve;heavy;burn;") == stacks.count(";main;solve;heavy;burn;")


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_each_rank_has_its_shares_outside_its_calls(stories, mpi):
    stacks = sample(*mpirun(2, mpi), stories(mpi), "shares")
    for rank in 0, 1:
        stacks.assert_shares(f"MPI Rank {rank}")
    assert not any(inside for _, text, _, inside in stacks.samples if ";burn;" in text)
    assert stacks.count(";mpirun") == 0


def test_threads_and_their_threads_have_their_own_samples(stories):
    stacks = sample(stories(), "threads")
    assert stacks.places(";foreman;heavy;burn;") == {("MPI Rank 0", "Thread 1")}
    assert stacks.places(";worker;light;burn;") == {("MPI Rank 0", "Thread 2")}
    assert stacks.count("[incomplete]") == 0


def test_a_library_that_is_opened_later_is_unwound_and_named(stories):
    run("cc", *OPTIMISED, "-shared", "-fPIC", "-o", "a plugin.so", PROGRAMS / "stacks-plugin.c")
    assert sample(stories(), "plugin", "./a plugin.so").count(";main;plugin_work;burn;") > 10


def test_signal_handlers_and_alloca_are_unwound_and_a_cut_stack_says_so(stories):
    stacks = sample(stories(), "frames")
    handled = [text for _, text, *_ in stacks.samples if ";handler;light;burn;" in text]
    assert handled and all(";main;" in text for text in handled)
    assert stacks.count(";main;roomy;light;burn;") > 10
    assert stacks.count(";[incomplete];roomy;light;burn;") > 10


def test_a_stripped_program_is_unwound_and_named_by_its_file(stories):
    run("strip", "-o", "bare", stories())
    assert sample("./bare", "shares").count(";[bare];[bare];[bare];[bare];") > 40


def test_forked_children_and_the_programs_of_a_script_are_sampled(stories):
    stacks = sample("sh", "-c", 'exec env "$0" family', stories())
    assert stacks.places(";main;light;") == {("MPI Rank 0", "Master thread")}
    assert stacks.places(";main;heavy;") == {("MPI Rank 1", "Master thread")}


def test_a_killed_program_keeps_its_samples(stories):
    assert rankmon("run", "-o", "out", "--sample", "sh", "-c", 'sleep 0.1; "$0" killed', stories(),
                   check=False).returncode != 0
    assert Stacks().count(";main;heavy;burn;") > 25


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_job_does_not_depend_on_the_sampler(stories, background, blow):
    job = background([RANKMON, "run", "-o", "out", "--sample", "sh", "-c", '"$0" gated gate && touch done',
                      stories()])
    wait_for(lambda: list(Path("out").rglob("*.samples")), "the first samples")
    sampler = int(run("pgrep", "-P", job.popen.pid, "-x", "rankmon-sampler").stdout)
    os.kill(sampler, blow)
    Path("gate").touch()
    wait_for(Path("done").exists, "the job's end")
    if blow == signal.SIGSTOP:
        os.kill(sampler, signal.SIGCONT)
    assert job.popen.wait(PATIENCE) == 0
    assert ("the stacks may end early" if blow == signal.SIGKILL else "the sampler fell behind") in job.log
    assert Stacks().count(";main;light;burn;") > 0


def test_damaged_files_of_samples_still_give_a_valid_archive(stories):
    rankmon("run", "-o", "out", "--sample", "sh", "-c",
            '"$0" shares; until find out -name "*.samples" -size +1 | grep -q .; do sleep 0.1; done;'
            ' cp -r out raw', stories())
    for suffix in "stacks", "samples":
        shutil.copytree("raw", suffix)
        file = max(Path(suffix).rglob(f"*.{suffix}"), key=lambda path: path.stat().st_size)
        whole = file.read_bytes()
        file.write_bytes(whole[:-3] + b"\xff" * 40)
        rankmon("finish", suffix)
        assert Stacks(suffix).count(";main;solve;heavy;burn;") > 0


def test_a_refusal_is_told_and_the_job_runs(stories):
    done = run(stories(), "refusing", RANKMON, "run", "-o", "out", "--sample", "echo", "ran")
    assert done.stdout == "ran\n"
    assert "stacks are not sampled: perf_event is refused" in done.stderr
    assert "perf_event_paranoid" in done.stderr


@needs_root
def test_root_gets_kernel_frames_and_on_request_other_tasks(stories, background):
    shutil.copy(stories(), "bystander")
    background(["./bystander", "gated", "never"])
    # What else runs on a loaded machine can put the sampler behind, which it then warns of.
    done = rankmon("run", "-o", "out", "--sample-node", stories(), "kernel")
    assert "perf_event" not in done.stderr
    stacks = Stacks()
    assert any(";main;read_zeros;" in text and ";vfs_read;" in text for _, text, *_ in stacks.samples)
    others = f"Other tasks on {os.uname().nodename}"
    assert {group for group, _ in stacks.places(";bystander;_start;")} == {others}
    assert all(name.startswith("CPU ") for _, name in stacks.places(";bystander;"))
    # Until the sampler has heard of it, the job is one of the other tasks; never after.
    heard = min(event.time for location, _, event, _ in stacks.samples if location.group.name != others)
    assert all(event.time < heard for location, text, event, _ in stacks.samples
               if location.group.name == others and ";read_zeros;" in text)
    rankmon("convert", "out", "-o", "copy")


@needs_root
@pytest.mark.skipif(PARANOID != 2, reason="needs kernel.perf_event_paranoid at 2")
def test_an_ordinary_user_gets_the_job_s_own_code(stories, open_folder):
    shutil.copytree(BIN.parent, open_folder / "prefix", symlinks=True)
    shutil.copy(stories(), open_folder / "stories")
    os.chown(open_folder, 65534, 65534)
    done = run(*NOBODY, "prefix/bin/rankmon", "run", "-o", "out", "--sample-node", "./stories", "kernel",
               cwd=open_folder)
    assert "only the job is sampled" in done.stderr and done.stderr.count("warning") == 1
    stacks = Stacks(open_folder / "out")
    assert stacks.count(";main;light;burn;") > 5 and stacks.count(";vfs_read;") == 0


@needs_root
@pytest.mark.parametrize("flags", [[], pytest.param(["--io"], marks=pytest.mark.slow)])
def test_every_node_is_sampled(pair, stories, flags):  # noqa: F811
    """With --io, libfaketime's constructor opens a rank's log before its node has a sampler."""
    pair.variables.append("NO_FAKE_STAT=1")  # or the binaries would seem to have changed
    done = pair.run("--sample", *flags, *pair.mpirun("openmpi"), stories("openmpi"), "shares")
    assert "stacks" not in done.stderr, done.stderr
    stacks = Stacks()
    for rank in 0, 1:
        stacks.assert_shares(f"MPI Rank {rank}")
    assert not any(inside for _, text, _, inside in stacks.samples if ";burn;" in text)
    assert pair.programs("n1") == pair.programs("n2") == ""


def test_lammps_spends_its_time_in_its_pair_forces():
    need("lmp")
    melt = Path("/usr/share/lammps/examples/melt/in.melt")
    if not melt.exists():
        pytest.skip(f"{melt} is not installed")
    stacks = sample("--call-sites", 2, *mpirun(2), "lmp", "-in", melt, "-log", "none")
    steps = [text for _, text, _, inside in stacks.samples
             if ";LAMMPS_NS::Verlet::run(int);" in text and not inside]
    assert sum(";LAMMPS_NS::PairLJCut::compute(int, int);" in text for text in steps) > len(steps) / 2 > 5
    assert all(";LAMMPS_NS::Input::file();" in text for text in steps)
    assert ["LAMMPS_NS::Verlet::run(int)", "LAMMPS_NS::CommBrick::forward_comm(int)"] in [
        [one.region.name for one in callers(call)] for call in stacks.calls if call.region.name == "MPI_Send"]


def attribute(event, name):
    return {key.name: value for key, value in (event.attributes or {}).items()}.get(name)


def callers(call):
    return chain(attribute(call, "rankmon::callers"))


@pytest.mark.parametrize("mpi, depth", [("openmpi", 2), ("mpich", 1)])
def test_call_sites_have_their_depth_files_and_lines(stories, mpi, depth):
    rankmon("run", "-o", "out", "--call-sites", depth, "--cpu-time", *mpirun(1, mpi), stories(mpi))
    stacks = Stacks()
    barriers = [call for call in stacks.calls if call.region.name == "MPI_Barrier"]
    assert [[(one.region.name, one.source_code_location.line_number) for one in callers(call)]
            for call in barriers] == [
        [("meet_twice", line_of(f"the {which} meeting")), ("meet", line_of("the barrier"))][-depth:]
        for which in ("first", "second")]
    assert Path(attribute(barriers[0], "SOURCE_CODE_LOCATION").file).name == SOURCE.name
    assert not stacks.samples
    rankmon("convert", "out", "-o", "copy")


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_call_site_in_fortran_is_not_the_binding_s(mpi):
    need(f"mpifort.{mpi}")
    Path("meet.f90").write_text("program meet\nuse mpi_f08\ncall MPI_Init()\n"
                                "call MPI_Barrier(MPI_COMM_WORLD)\ncall MPI_Finalize()\nend\n")
    run(f"mpifort.{mpi}", *OPTIMISED, "-o", "meet", "meet.f90")
    rankmon("run", "-o", "out", "--call-sites", 1, *mpirun(1, mpi), "./meet")
    barrier, = [call for call in Stacks().calls if call.region.name == "MPI_Barrier"]
    site = attribute(barrier, "SOURCE_CODE_LOCATION")
    assert (Path(site.file).name, site.line_number) == ("meet.f90", 4)


@pytest.mark.parametrize("flags, words", [
    (["--sample-rate", "0"], "from 1 to 999"), (["--call-sites", "deep"], "from 1 to 64"),
    (["--sample", "--stats"], "--sample needs"), (["--call-sites", "1", "--no-trace"], "--call-sites needs")])
def test_wrong_usage_is_refused(flags, words):
    assert_refused(rankmon("run", "-o", "out", *flags, "true", check=False), 2, words)
    assert not Path("out").exists()
