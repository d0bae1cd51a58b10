"""The README and the docs as they stand: their commands run, their settings load, and their links lead on."""

import re
import shutil

import pytest

import manual
from docs_rig import NODE, Site
from manual import PAGES, SOURCE
from support import BIN, need, rankmon, run

START_DAEMONS = r"rankmon-collector &|rankmond &"
# A command that is not run here: the file that runs it, and words of the place there.
ELSEWHERE = {
    START_DAEMONS: ("tests/system/test_docs.py", "def site("),
    r"\./quickstart test": (".ci/run", "./quickstart test"),
    r"\./quickstart *(#|$)": (".ci/run", "./quickstart\n"),
    r"(autoreconf -fi && .*)?\./configure ": (".ci/run", "distcheck"),
    r"make -C build deb": (".ci/run", "check-packages"),
    r"make -C build check-other-systems": (".ci/run", "check-other-systems"),
    r"mkdir -p /etc/rankmon && systemd-sysusers": ("tests/system/test_systemd.py", "systemd-sysusers;"),
    r"rankmon run .* -- srun": ("tests/system/test_run_nodes.py", "def test_srun_as_an_ordinary_user"),
}
NOT_RUN = {
    r"(make|\./quickstart) (-C build )?bench": "takes minutes, on a machine that does nothing else",
    r"apt-get build-dep": "changes the machine; dpkg-buildpackage checks the same list in CI",
    r"rpmbuild ": "needs the packages of an RPM distribution",
}
# It needs systemd and the packages.
IN_THE_PACKAGES_TEST = "docs/deploy.md"
# A command that goes on until it is interrupted, and what it prints once it works.
ENDLESS = {r"rankmon view ": "http://", r"curl -N ": "^data:"}
QUICK_PAGES = {"README.md", "docs/access.md", "docs/api.md", "docs/attach.md"}


def rows_for(command, table):
    return [row for pattern, row in table.items() if re.match(pattern, command)]


def run_here(page):
    commands = [] if page == IN_THE_PACKAGES_TEST else manual.commands(manual.read(page))
    return [command for command in commands if not rows_for(command, {**ELSEWHERE, **NOT_RUN})]


def blocks_in(language):
    return [pytest.param(block.text, id=page) for page in PAGES for block in manual.blocks(manual.read(page))
            if block.language == language]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    try:
        site.start([command for command in manual.commands(manual.read("README.md"))
                    if re.match(START_DAEMONS, command)])
        yield site
    finally:
        site.close()


def fill(site, text):
    return manual.fill(text, {
        r"(?<=delete-job )\d+": site.ended_job,
        r"(?<=remove-node )n\d+": site.retired_node,
        r"(?<=token revoke )\w+": site.token,
        r"\b4711\b": site.job,
        r"\bn\d+\b": NODE,
        r"--from \d+s --to \d+s": "--from 0.1s --to 0.2s",
        r"runuser -u rankmon -- ": "",  # who is the site's root too
        r"/backup/": "",
        r"/etc/": f"{site.folder}/etc/",
        r"/usr/share/": f"{BIN.parent}/share/",
    })


def follow(site, commands, folder):
    text = "\n".join(commands)
    for program in re.findall(r"\| (jq|dot) ", text):
        need(program)
    site.furnish(folder)
    if re.search(r" out\b", text) and "-o out" not in text:
        shutil.copytree(site.run_folder, folder / "out")
    lines = ["".join(f"until_it_says {sign} " for sign in rows_for(command, ENDLESS)) + command
             for command in commands]
    return site.bash(fill(site, "\n".join(lines)), cwd=folder)


@pytest.mark.parametrize("page", [pytest.param(page, marks=[] if page in QUICK_PAGES else pytest.mark.slow)
                                  for page in PAGES if run_here(page)])
def test_the_commands_of_a_page_work_in_their_order(site, page, tmp_path):
    follow(site, run_here(page), tmp_path)


@pytest.mark.parametrize("command", ["rankmon jobs --newest | cat", "curl localhost:7461/api/v1/job",
                                     "rankmon view nowhere"])
def test_a_stale_command_would_fail(site, command, tmp_path):
    with pytest.raises(AssertionError, match=command.split()[1]):
        follow(site, manual.commands(f"Do this:\n\n    {command}\n    true\n"), tmp_path)


def test_what_is_not_run_here_is_run_elsewhere_or_has_its_reason():
    commands = [command for page in PAGES for command in manual.commands(manual.read(page))]
    for pattern in [*ELSEWHERE, *NOT_RUN, *ENDLESS]:
        assert any(re.match(pattern, command) for command in commands), f"no page has {pattern} any more"
    for file, words in [*ELSEWHERE.values(), ("tests/system/test_packages.py", IN_THE_PACKAGES_TEST)]:
        if (SOURCE / file).parent.exists():  # the tarball has no .ci
            assert words in manual.read(file)


@pytest.mark.parametrize("settings", blocks_in("ini"))
def test_both_daemons_start_with_the_settings(site, settings, tmp_path):
    (tmp_path / "settings").write_text(fill(site, settings))
    alone = "unshare --net sh -c 'ip link set lo up; exec \"$0\" \"$@\"'"
    site.bash("export RANKMON_CONFIG=$PWD/settings", f"rankmon key --keys keys {NODE}",
              f"until_it_says http:// {alone} rankmon-collector --data store --listen /run/settings.sock",
              f"until_it_says collector {alone} rankmond --keys keys --state state --agent-socket none",
              cwd=tmp_path)


@pytest.mark.parametrize("settings", blocks_in("yaml"))
def test_prometheus_takes_its_settings(site, settings, tmp_path):
    need("promtool")
    (tmp_path / "prometheus.yml").write_text(fill(site, settings))
    assert "rules found" in run("promtool", "check", "config", tmp_path / "prometheus.yml").stdout


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_its_heading(page):
    for link in manual.links(manual.read(page)):
        name, _, anchor = link.partition("#")
        target = (SOURCE / page).parent / name if name else SOURCE / page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target.read_text()), link


def test_the_readme_links_to_every_page():
    assert set(PAGES) - set(manual.links(manual.read("README.md"))) == {"README.md"}


def test_the_files_targets_flags_and_manual_pages_that_are_named_exist():
    tops = "|".join(path.parent.name for path in SOURCE.glob("*/module.am"))
    makefiles = "".join(path.read_text() for path in [SOURCE / "Makefile.am", *SOURCE.glob("*/*.am"),
                                                      *SOURCE.glob("tests/*/*.am")])
    targets = {"install", "dist", "check", "distcheck", *re.findall(r"^([\w-]+):", makefiles, re.M)}
    helps, missing = {}, []
    for page in PAGES:
        text = manual.read(page)
        words = "\n".join([*manual.quoted(text), *manual.commands(text)])
        files = [*re.findall(rf"^(?:{tops}|lib|scripts)/[\w./-]+$", words, re.M),
                 *(f"tests/bench/bench_{name}.py" for name in re.findall(r"BENCH_FLAGS='?(\w+)", words)),
                 *(f"man/{name}.{part}" for name, part in re.findall(r"(rankmon[\w.-]*)\((\d)\)", text))]
        missing += [(page, name) for name in files if not re.search("NAME|web/prebuilt|lib/rankmon", name)
                    and not any((SOURCE / (name + end)).exists() for end in ("", ".c"))]
        made = re.findall(r"(?<!token )\bmake (?:-C \S+ )?(\w[\w-]*)", words)
        missing += [(page, target) for target in made if target not in targets]
        for command, rest in re.findall(r"^rankmon ([a-z][\w-]*)(.*?)(?: -- |#|\||$)", words, re.M):
            if command not in helps:
                helps[command] = rankmon(command, "--help").stdout
            missing += [(page, command, flag) for flag in re.findall(r"--[\w-]+", rest)
                        if flag not in helps[command] + " --help --version"]
    assert not missing, missing
