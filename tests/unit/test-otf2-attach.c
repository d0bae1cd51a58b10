/* Reading an OTF2 archive's outline, and copying it with more metrics. otf2-print is the judge. */
#include "tests/unit/unit.h"

#include "base/fs.h"
#include "base/text.h"
#include "trace/otf2-attach.h"

#include <sys/resource.h>
#include <sys/stat.h>

#define OFFSET 5000
#define CHUNK OTF2_CHUNK_SIZE_MIN

static const struct metric metrics[] = {{"cpu_usr", "%", "User time", false},
                                        {"task_rss", "B", "Memory", true}};

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* OTF2 3.0 leaks the path of each thumbnail that it writes. Only slow unwinding sees into it. */
const char *__lsan_default_suppressions(void)
{
    return "leak:otf2_thumb_writer_delete";
}

const char *__lsan_default_options(void)
{
    return "fast_unwind_on_malloc=0";
}
#endif

static int enter_scratch(void **state)
{
    char *folder = text_format("%s/rankmon-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");

    *state = folder;
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int leave_scratch(void **state)
{
    AUTO_FREE char *folder = *state;

    return chdir("/") || fs_remove_tree(folder);
}

static void assert_shell(const char *command)
{
    /* NOLINTNEXTLINE(cert-env33-c): the commands are this file's own pipelines of OTF2's tools. */
    if (system(command) != 0)
        fail_msg("failed: %s", command);
}

/* The ranks are on two hosts, in the reverse order of their location groups. */
static void write_definitions(OTF2_GlobalDefWriter *writer, uint32_t ranks, uint64_t events)
{
    static const char *const strings[] = {"", "node", "n1", "n2", "work", GROUP_PROPERTY_PID};
    AUTO_FREE uint64_t *members = calloc(ranks, sizeof(*members));
    const OTF2_CartDimensionRef dimension = 0;
    const uint32_t coordinate = 0;
    const uint64_t first = 0;

    OTF2_GlobalDefWriter_WriteClockProperties(writer, SEC, OFFSET, events, 1790000000 * SEC);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        OTF2_GlobalDefWriter_WriteString(writer, i, strings[i]);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, 0, 0, 0, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, 1, 2, 1, 0);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, 2, 3, 1, 0);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer, 1, OTF2_SYSTEM_TREE_DOMAIN_SOCKET);
    for (uint32_t i = 0; i < ranks; i++) {
        OTF2_GlobalDefWriter_WriteLocationGroup(writer, i, 0, OTF2_LOCATION_GROUP_TYPE_PROCESS,
                                                1 + i % 2, OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocationGroupProperty(writer, i, 5, OTF2_TYPE_UINT64,
                                                        (OTF2_AttributeValue){.uint64 = 700 + i});
        OTF2_GlobalDefWriter_WriteLocation(writer, i, 0, OTF2_LOCATION_TYPE_CPU_THREAD, events, i);
        members[ranks - 1 - i] = i;
    }
    OTF2_GlobalDefWriter_WriteRegion(writer, 0, 4, 4, 0, OTF2_REGION_ROLE_FUNCTION,
                                     OTF2_PARADIGM_USER, OTF2_REGION_FLAG_NONE, 0, 11, 12);
    OTF2_GlobalDefWriter_WriteGroup(writer, 0, 0, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
                                    OTF2_GROUP_FLAG_NONE, ranks, members);
    OTF2_GlobalDefWriter_WriteGroup(writer, 1, 0, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
                                    OTF2_GROUP_FLAG_NONE, 1, &first);
    OTF2_GlobalDefWriter_WriteComm(writer, 0, 4, 1, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    OTF2_GlobalDefWriter_WriteRmaWin(writer, 0, 4, 0, OTF2_RMA_WIN_FLAG_NONE);
    OTF2_GlobalDefWriter_WriteCartDimension(writer, 0, 4, 1, OTF2_CART_PERIODIC_TRUE);
    OTF2_GlobalDefWriter_WriteCartTopology(writer, 0, 4, 0, 1, &dimension);
    OTF2_GlobalDefWriter_WriteCartCoordinate(writer, 0, 0, 1, &coordinate);
    OTF2_GlobalDefWriter_WriteCallpath(writer, 0, OTF2_UNDEFINED_CALLPATH, 0);
    OTF2_GlobalDefWriter_WriteIoRegularFile(writer, 0, 4, 1);
}

static void write_archive(const char *folder, uint32_t ranks, uint64_t events, uint32_t thumbnails)
{
    const uint64_t region = 0;
    const uint64_t sample = 42;
    OTF2_Archive *archive;

    assert_int_equal(otf2_create(folder, CHUNK, 2 * CHUNK, &archive, NULL), 0);
    OTF2_Archive_SetCreator(archive, "a test");
    OTF2_Archive_SetProperty(archive, ARCHIVE_PROPERTY_JOB, "job-7", false);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    for (uint32_t i = 0; i < ranks; i++) {
        OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, i);

        for (uint64_t n = 0; n < events; n++)
            (n % 2 ? OTF2_EvtWriter_Leave : OTF2_EvtWriter_Enter)(writer, NULL, OFFSET + n, 0);
        OTF2_Archive_CloseEvtWriter(archive, writer);
        OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, i));
    }
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_CloseDefFiles(archive);
    for (uint32_t i = 0; i < thumbnails; i++)
        OTF2_ThumbWriter_WriteSample(OTF2_Archive_GetThumbWriter(archive, "thumb", "small",
                                                                 OTF2_THUMBNAIL_TYPE_REGION, 1, 1,
                                                                 &region),
                                     100, 1, &sample);
    write_definitions(OTF2_Archive_GetGlobalDefWriter(archive), ranks, events);
    assert_int_equal(otf2_check(otf2_close(archive), NULL, "close"), 0);
}

static struct otf2_input *open_input(const char *path)
{
    struct otf2_input *input = NULL;
    struct error err;

    if (otf2_input_open(path, &input, &err) < 0)
        fail_msg("%s", err.text);
    return input;
}

/* Gives the first node cpu_usr, which ends 100 ticks after the trace, and each rank task_rss. */
static void attach(const struct otf2_input *input, const char *folder, bool finish, bool may_link)
{
    const struct outline_clock *clock = &input->outline.clock;
    const struct mark node[] = {{clock->offset, 1.5, 0, 0},
                                {clock->offset + clock->length + 100, 1.5, 0, 0}};
    const struct mark rank = {clock->offset + 1, 4096, 1, 0};
    AUTO(otf2_attach_close_p) struct otf2_attach *writer = NULL;
    struct error err;
    int r = fs_make_folder(folder, 0777, &err);

    r = r ?: otf2_attach_open(input, folder, metrics, COUNT_OF(metrics), &writer, &err);
    r = r ?: otf2_attach_stream(writer, &(struct stream_scope){.node = "n"}, &err);
    r = r ?: otf2_attach_marks(writer, node, COUNT_OF(node), &err);
    for (size_t i = 0; i < input->processes.count; i++) {
        r = r ?: otf2_attach_stream(writer, &(struct stream_scope){.process = i}, &err);
        r = r ?: otf2_attach_marks(writer, &rank, 1, &err);
    }
    if (finish)
        r = r ?: otf2_attach_finish(writer, may_link, &err);
    if (r < 0)
        fail_msg("%s", err.text);
}

/* What otf2-print shows of the input is all in out, in order, with no more warnings. */
static void assert_kept(const char *anchor)
{
    assert_int_equal(setenv("IN", anchor, 1), 0);
    assert_shell(
        "show() { otf2-print -A \"$1\" 2>$2.log | tr -s ' ' | grep -Ev '^(CLOCK_PROP|Version"
        "|Trace identifier|Number of (locations|global))' >$2.txt; }; "
        "show \"$IN\" in && show out/traces.otf2 out && cmp in.log out.log && "
        "grep -q ENTER in.txt && ! diff --minimal in.txt out.txt | grep '^<'");
}

UNIT_TEST(the_outline_has_the_clock_hosts_ranks_and_pids)
{
    write_archive("in", 3, 10, 1);
    AUTO(otf2_input_close_p) struct otf2_input *input = open_input("in");
    const struct outline *outline = &input->outline;

    assert_int_equal(outline->clock.offset, OFFSET);
    assert_int_equal(outline->clock.date, 1790000000 * SEC);
    assert_string_equal(outline->job, "job-7");
    assert_int_equal(outline->hosts.count, 2);
    assert_int_equal(outline->processes.count, 3);
    for (int rank = 0; rank < 3; rank++) {
        const struct outline_process *process = &outline->processes.items[rank];

        assert_int_equal(process->rank, rank);
        assert_int_equal(process->pid, 702 - rank);
        assert_string_equal(outline->hosts.items[process->host].name, rank == 1 ? "n2" : "n1");
        assert_true(outline->hosts.items[process->host].named);
    }
}

UNIT_TEST(everything_in_the_archive_is_kept)
{
    write_archive("in", 2, 50000, 1); /* several chunks */
    assert_shell("otf2-marker --add-def g c LOW in/traces.otf2 && "
                 "otf2-marker --add g c 5001 GLOBAL note in/traces.otf2 && "
                 "otf2-snapshots -n 2 in/traces.otf2 >/dev/null 2>&1 && "
                 "echo x >in/scorep.cfg && echo x >in/diary && cp -r in before");
    AUTO(otf2_input_close_p) struct otf2_input *input = open_input("in/traces.otf2");

    attach(input, "out", true, false);
    assert_kept("in/traces.otf2");
    assert_shell("otf2-print -Werror -A out/traces.otf2 >/dev/null 2>&1 && diff -r in before");
    assert_shell("cd in && test -s traces.marker -a -s traces.0.thumb -a -s traces/0.snap && "
                 "for f in traces.marker traces.*.thumb traces/* scorep.cfg; do "
                 "cmp $f ../out/$f && test ! $f -ef ../out/$f || exit; done");
    assert_shell("test ! -e out/diary");
    assert_shell("grep -q '^METRIC_MEMBER.*\"cpu_usr\".*User time.*ABSOLUTE_LAST.*\"%\"' out.txt");
    assert_shell("grep -q '^METRIC_INSTANCE.*SYSTEM_TREE_NODE.*n2' out.txt");
    AUTO(otf2_input_close_p) struct otf2_input *output = open_input("out");

    assert_int_equal(output->outline.clock.length, 50100);
    assert_int_equal(output->outline.processes.count, 2);
    assert_true(otf2_input_has_metric(output, 0, "cpu_usr"));
    assert_false(otf2_input_has_metric(output, 1, "cpu_usr"));
    assert_true(otf2_input_has_metric(output, 1, "task_rss"));
    assert_false(otf2_input_has_metric(input, 1, "task_rss"));
}

UNIT_TEST(many_ranks_need_few_open_files_and_a_scratch_copy_is_linked)
{
    struct rlimit former;

    write_archive("in", 300, 2, 1);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &former), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, former.rlim_max}), 0);
    AUTO(otf2_input_close_p) struct otf2_input *input = open_input("in");

    attach(input, "out", true, true);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &former), 0);
    assert_shell("test in/traces/299.evt -ef out/traces/299.evt -a -s out/traces/600.evt");
}

UNIT_TEST(an_unfinished_archive_is_removed)
{
    write_archive("in", 2, 10, 1);
    assert_shell("mkdir out && touch out/other");
    AUTO(otf2_input_close_p) struct otf2_input *input = open_input("in");

    attach(input, "out", false, false);
    assert_shell("test \"$(ls out)\" = other");
}

UNIT_TEST(damage_is_named)
{
    static const char *const cases[][2] = {
        {"rm -r in", "No such file"},
        {"rm in/traces.otf2", "holds no OTF2 trace"},
        {"echo hello there >in/traces.otf2", "not an OTF2 trace"},
        {"truncate -s 40 in/traces.otf2", "traces.otf2 is cut short"},
        {"cp in/traces.otf2 in/second.otf2", "more than one trace"},
        {"rm in/traces.def", "lacks in/traces.def"},
        {"truncate -s -20 in/traces.def", "traces.def is cut short"},
        {"truncate -s 18 in/traces.def && printf '\\2\\1' >>in/traces.def", "are damaged"},
        {"rm in/traces/1.evt", "lacks in/traces/1.evt"},
        {"truncate -s -5 in/traces/1.evt", "1.evt is cut short"},
        {"truncate -s 0 in/traces/0.def", "0.def is cut short"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct otf2_input *input = NULL;
        struct error err;

        assert_int_equal(fs_remove_tree("in"), 0);
        write_archive("in", 2, 10, 1);
        assert_shell(cases[i][0]);
        assert_true((otf2_input_open("in", &input, &err) ?: otf2_input_check(input, &err)) < 0);
        otf2_input_close(input);
        assert_contains(err.text, cases[i][1]);
    }
}

UNIT_TEST(other_tools_archives_are_read_and_kept)
{
    static const struct {
        const char *name;
        const char *host;
        bool named;
        size_t processes;
        pid_t pid; /* 0 where it is not checked */
    } cases[] = {
        {"scorep-pingpong", "quartz10", true, 2, 26601},
        {"scorep-mi300-async-metrics", "faraday.ftpn.ornl.gov", true, 1, 0},
        {"eztrace-openmpi", "pp_ompi", false, 2, 0},
    };
    const char *data = getenv("RANKMON_TEST_DATA");

    if (!data) {
        print_message("RANKMON_TEST_DATA is not set\n");
        skip();
    }
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *path = text_format("%s/traces/%s", data, cases[i].name);
        AUTO(otf2_input_close_p) struct otf2_input *input = open_input(path);

        assert_string_equal(input->outline.hosts.items->name, cases[i].host);
        assert_int_equal(input->outline.hosts.items->named, cases[i].named);
        assert_int_equal(input->outline.processes.count, cases[i].processes);
        assert_int_equal(input->outline.clock.date, 0);
        if (cases[i].pid)
            assert_int_equal(input->outline.processes.items->pid, cases[i].pid);
        assert_int_equal(fs_remove_tree("out"), 0);
        attach(input, "out", true, false);
        assert_kept(input->files.anchor);
    }
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

UNIT_TEST(only_the_first_thumbnails_are_counted)
{
    write_archive("in", 2, 10, TRACE_THUMBNAILS_MAX + 1);
    AUTO(otf2_input_close_p) struct otf2_input *input = open_input("in/traces.otf2");

    attach(input, "out", true, false);
    assert_shell("otf2-print -Werror -I out/traces.otf2 | grep -qi 'thumbnails  *256$'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(the_outline_has_the_clock_hosts_ranks_and_pids),
        IN_SCRATCH(everything_in_the_archive_is_kept),
        IN_SCRATCH(many_ranks_need_few_open_files_and_a_scratch_copy_is_linked),
        IN_SCRATCH(an_unfinished_archive_is_removed),
        IN_SCRATCH(damage_is_named),
        IN_SCRATCH(other_tools_archives_are_read_and_kept),
        IN_SCRATCH(only_the_first_thumbnails_are_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
