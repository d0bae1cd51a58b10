/* Logs written by the agent's own code, in child processes, then read back as archives. */
#include "agent/thread.h"
#include "base/fs.h"
#include "base/text.h"
#include "tests/unit/unit.h"
#include "trace/assemble.h"
#include "trace/otf2-util.h"
#include "trace/statistics.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SPLIT (LOG_COMM_SELF + 1)
#define LOCATIONS_MOST (THREAD_LOCATIONS_MAX + 1)

static char logs[64];
static char out[64];

/* What an archive holds. Reading it checks that its events are balanced and within its span. */
struct content {
    uint64_t offset;
    uint64_t length;
    size_t locations;
    OTF2_LocationRef refs[LOCATIONS_MOST];
    size_t comms;
    size_t enters;
    size_t leaves;
    size_t sends;
    size_t stops;
    uint64_t polls;
    uint64_t last_leave;
};

static int set_up(void **state UNUSED)
{
    assert_non_null(mkdtemp(text_copy(logs, sizeof(logs), "/tmp/rankmon-logs-XXXXXX")));
    assert_non_null(mkdtemp(text_copy(out, sizeof(out), "/tmp/rankmon-archive-XXXXXX")));
    setenv(AGENT_DIR_VARIABLE, logs, 1);
    setenv("PMIX_NAMESPACE", "first", 1);
    return unsetenv(AGENT_SIZE_VARIABLE);
}

static int tear_down(void **state UNUSED)
{
    return fs_remove_tree(logs) | fs_remove_tree(out);
}

static void define(int size)
{
    struct buf definitions = {0};

    buf_put_u8(&definitions, LOG_DEFINE_REGION);
    buf_put_varint(&definitions, LOG_ROLE_POINT_TO_POINT);
    buf_put_text(&definitions, "MPI_Send");
    buf_put_u8(&definitions, LOG_DEFINE_COMM);
    buf_put_varint(&definitions, 12345);
    buf_put_varint(&definitions, LOG_COMM_WORLD);
    buf_put_text(&definitions, "SPLIT");
    buf_put_varint(&definitions, 1);
    buf_put_signed(&definitions, size - 1);
    buf_put_varint(&definitions, 1);
    buf_put_varint(&definitions, 0);
    rank_define(&definitions);
}

enum ending {
    FINALIZES,
    KILLED_POLLING,
    KILLED_IN_CALL,
};

static void play_rank(int rank, int size, int sends, enum ending ending)
{
    struct log_anchor first = rank_prepare();
    struct events *events;
    struct log_totals *totals;

    if (!rank_start(&first, rank, size, false))
        return;
    define(size);
    totals = thread_get()->totals;
    events = &thread_get()->events;
    for (int i = 0; i < sends && rank_state.recording; i++) {
        events_enter(events, rank_ticks(), 0);
        events_put(events, LOG_SEND, 0, SPLIT, 0, i, 8);
        totals->returned = rank_ticks();
        events_append(events, LOG_LEAVE, totals->returned, NULL, 0);
    }
    totals->calls = (uint64_t)sends;
    for (int i = 0; i < 5 && ending == KILLED_POLLING; i++) {
        totals->returned = rank_ticks();
        events_poll(events, 0, totals->returned, totals->returned);
    }
    if (ending == KILLED_IN_CALL) {
        totals->entered = rank_ticks() + 1;
        events_put(events, LOG_ENTER, totals->entered, 0);
    }
    if (ending == FINALIZES)
        rank_finalized();
}

static pid_t run_rank(int rank, int size, int sends, enum ending ending)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        play_rank(rank, size, sends, ending);
        raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    return child;
}

static struct log_folder *scan(void)
{
    struct log_folder *folder;

    assert_int_equal(log_folder_scan(logs, &folder, NULL), 0);
    return folder;
}

static struct log_rank *first_rank(const struct log_folder *folder)
{
    assert_true(folder->launches.count > 0);
    return folder->launches.items[0].ranks.items;
}

static OTF2_CallbackCode on_clock(void *data, uint64_t resolution, uint64_t offset, uint64_t length,
                                  uint64_t realtime)
{
    struct content *content = data;

    assert_int_equal(resolution, SEC);
    assert_int_equal(realtime, offset);
    content->offset = offset;
    content->length = length;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_comm(void *data, OTF2_CommRef self UNUSED, OTF2_StringRef name UNUSED,
                                 OTF2_GroupRef group UNUSED, OTF2_CommRef parent UNUSED,
                                 OTF2_CommFlag flags UNUSED)
{
    ((struct content *)data)->comms++;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_location(void *data, OTF2_LocationRef self, OTF2_StringRef name UNUSED,
                                     OTF2_LocationType type UNUSED, uint64_t events UNUSED,
                                     OTF2_LocationGroupRef group UNUSED)
{
    struct content *content = data;

    assert_true(content->locations < LOCATIONS_MOST);
    content->refs[content->locations++] = self;
    return OTF2_CALLBACK_SUCCESS;
}

#define EVENT                                                                                      \
    OTF2_LocationRef location UNUSED, OTF2_TimeStamp time UNUSED, uint64_t position UNUSED,        \
        void *data, OTF2_AttributeList *attributes UNUSED

static OTF2_CallbackCode on_enter(EVENT, OTF2_RegionRef region UNUSED)
{
    struct content *content = data;
    uint64_t polls;

    content->enters++;
    assert_true(time >= content->offset);
    if (OTF2_AttributeList_TestAttributeByID(attributes, 1) &&
        OTF2_AttributeList_GetUint64(attributes, 1, &polls) == OTF2_SUCCESS)
        content->polls += polls;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_leave(EVENT, OTF2_RegionRef region UNUSED)
{
    struct content *content = data;

    assert_true(++content->leaves <= content->enters);
    assert_true(time <= content->offset + content->length);
    content->last_leave = time;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_send(EVENT, uint32_t peer UNUSED, OTF2_CommRef comm,
                                 uint32_t tag UNUSED, uint64_t size UNUSED)
{
    struct content *content = data;

    assert_true(comm < content->comms);
    content->sends++;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_switch(EVENT, OTF2_MeasurementMode mode)
{
    ((struct content *)data)->stops += mode == OTF2_MEASUREMENT_OFF;
    return OTF2_CALLBACK_SUCCESS;
}

/* Reads the archive, and removes it. */
static struct content take_archive(void)
{
    AUTO_FREE char *anchor = text_format("%s/traces.otf2", out);
    AUTO(OTF2_Reader_Close_p) OTF2_Reader *reader = OTF2_Reader_Open(anchor);
    OTF2_GlobalDefReaderCallbacks *on_definition = OTF2_GlobalDefReaderCallbacks_New();
    OTF2_EvtReaderCallbacks *on_event = OTF2_EvtReaderCallbacks_New();
    OTF2_GlobalDefReader *definitions;
    struct content content = {0};
    uint64_t count;

    assert_non_null(reader);
    OTF2_Reader_SetSerialCollectiveCallbacks(reader);
    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(on_definition, on_clock);
    OTF2_GlobalDefReaderCallbacks_SetCommCallback(on_definition, on_comm);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(on_definition, on_location);
    OTF2_EvtReaderCallbacks_SetEnterCallback(on_event, on_enter);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(on_event, on_leave);
    OTF2_EvtReaderCallbacks_SetMpiSendCallback(on_event, on_send);
    OTF2_EvtReaderCallbacks_SetMeasurementOnOffCallback(on_event, on_switch);
    definitions = OTF2_Reader_GetGlobalDefReader(reader);
    OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, on_definition, &content);
    assert_int_equal(OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &count), 0);
    for (size_t i = 0; i < content.locations; i++) {
        OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(reader, content.refs[i]);

        assert_non_null(events);
        OTF2_Reader_RegisterEvtCallbacks(reader, events, on_event, &content);
        assert_int_equal(OTF2_Reader_ReadAllLocalEvents(reader, events, &count), 0);
        assert_int_equal(content.enters, content.leaves);
    }
    OTF2_GlobalDefReaderCallbacks_Delete(on_definition);
    OTF2_EvtReaderCallbacks_Delete(on_event);
    otf2_remove(out);
    return content;
}

static struct content assemble(const struct log_folder *folder)
{
    const struct log_launch *launch = folder->launches.items;
    struct error err;

    if (assemble_launch(launch, &(struct assemble_job){"job", launch->start, launch->end}, out,
                        &err) < 0)
        fail_msg("%s", err.text);
    return take_archive();
}

static struct log_folder *scan_and_assemble(struct content *content)
{
    struct log_folder *folder = scan();

    *content = assemble(folder);
    return folder;
}

#define FOLDER AUTO(log_folder_free_p) struct log_folder *

UNIT_TEST(ranks_come_back_with_all_their_events)
{
    int64_t before = clock_now(CLOCK_REALTIME);
    pid_t later = run_rank(1, 2, 100000, FINALIZES); /* several buffers, and several OTF2 chunks */
    pid_t earlier = run_rank(0, 2, 3, FINALIZES);
    struct content content;
    FOLDER folder = scan_and_assemble(&content);
    const struct log_rank *ranks = first_rank(folder);

    assert_int_equal(folder->launches.count, 1);
    assert_int_equal(folder->warnings.count, 0);
    assert_int_equal(ranks[0].process.pid, earlier);
    assert_int_equal(ranks[1].process.pid, later);
    assert_int_equal(ranks[1].calls, 100000);
    assert_true(ranks[1].finalized && ranks[1].cpu_time > 0 && !ranks[1].capped);
    assert_in_range(ranks[1].process.start, before - MSEC, ranks[1].process.end);
    assert_true(ranks[1].process.end <= clock_now(CLOCK_REALTIME));
    assert_int_equal(content.sends, 100003);
    assert_int_equal(content.comms, 3);
}

UNIT_TEST(launches_are_told_apart_even_if_an_id_repeats)
{
    static const char *const ids[] = {"b", "a", "b"};
    pid_t pids[3][2];
    FOLDER folder = NULL;

    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        setenv("PMIX_NAMESPACE", ids[i], 1);
        pids[i][0] = run_rank(0, 2, 1, FINALIZES);
        pids[i][1] = run_rank(1, 2, 1, FINALIZES);
    }
    folder = scan();
    assert_int_equal(folder->launches.count, 3);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        assert_int_equal(folder->launches.items[i].ranks.count, 2);
        for (size_t rank = 0; rank < 2; rank++)
            assert_int_equal(folder->launches.items[i].ranks.items[rank].process.pid,
                             pids[i][rank]);
    }
}

UNIT_TEST(missing_ranks_keep_their_places)
{
    struct content content;
    FOLDER folder = NULL;

    run_rank(2, 4, 1, FINALIZES);
    folder = scan_and_assemble(&content);
    assert_int_equal(first_rank(folder)->process.rank, 2);
    assert_int_equal(content.locations, 4);
}

UNIT_TEST(the_log_of_too_large_a_launch_is_left_out_with_a_warning)
{
    FOLDER folder = NULL;

    run_rank(0, LOG_RANKS_MAX + 1, 1, FINALIZES);
    folder = scan();
    assert_int_equal(folder->launches.count, 0);
    assert_int_equal(folder->warnings.count, 1);
}

UNIT_TEST(a_killed_rank_keeps_its_run_of_polls)
{
    struct content content;
    FOLDER folder = NULL;

    run_rank(0, 1, 10, KILLED_POLLING);
    folder = scan_and_assemble(&content);
    assert_int_equal(first_rank(folder)->cpu_time, -1);
    assert_false(first_rank(folder)->finalized);
    assert_int_equal(content.enters, 11);
    assert_int_equal(content.polls, 5);
}

UNIT_TEST(the_call_of_a_killed_rank_lasts_as_long_as_it_is_known_to_live)
{
    FOLDER folder = NULL;
    struct log_rank *rank;
    int64_t death;

    run_rank(0, 1, 0, KILLED_IN_CALL);
    folder = scan();
    rank = first_rank(folder);
    death = rank->process.end + MINUTE;
    log_rank_extend(folder->launches.items, rank, death);
    assert_int_equal(rank->mpi_time, MINUTE);
    assert_int_equal(assemble(folder).last_leave, death);
}

UNIT_TEST(the_cap_is_met_within_a_call)
{
    struct content content;
    FOLDER folder = NULL;
    AUTO_FREE char *path = NULL;
    struct stat status;

    setenv(AGENT_SIZE_VARIABLE, "200K", 1);
    run_rank(0, 1, 100000, FINALIZES);
    folder = scan_and_assemble(&content);
    assert_true(first_rank(folder)->capped);
    assert_int_equal(content.stops, 1);
    assert_int_equal(content.sends, content.enters);
    path = text_format(LOG_EVENTS_FORMAT, first_rank(folder)->stem, 0);
    assert_int_equal(stat(path, &status), 0);
    assert_in_range(status.st_size - LOG_BUFFER_SIZE, 199 * KIB, 201 * KIB);
}

/* Gives the error that reading the statistics ends with, and the calls that they count. */
static int count_calls(uint64_t *calls)
{
    AUTO(statistics_close_p) struct statistics *statistics = NULL;
    const struct statistics_rank *rank;
    int r = statistics_open(out, &statistics, NULL);

    *calls = 0;
    while (r >= 0 && (r = statistics_next(statistics, &rank, NULL)) > 0) {
        for (size_t i = 0; i < rank->routines.count; i++)
            *calls += rank->routines.items[i].calls;
    }
    return r;
}

UNIT_TEST(statistics_cover_a_capped_rank_and_any_cut_in_them_is_noticed)
{
    AUTO_FREE char *path = text_format("%s/" STATISTICS_FILE, out);
    FOLDER folder = NULL;
    struct stat status;
    uint64_t calls;

    setenv(AGENT_SIZE_VARIABLE, "10K", 1);
    run_rank(0, 1, 50000, KILLED_POLLING);
    folder = scan();
    assert_int_equal(count_calls(&calls), -ENOENT);
    assert_int_equal(statistics_write(folder->launches.items, out, NULL), 0);
    assert_int_equal(count_calls(&calls), 0);
    assert_int_equal(calls, 50005);
    assert_int_equal(stat(path, &status), 0);
    for (off_t size = status.st_size - 1; size >= 0; size--) {
        assert_int_equal(truncate(path, size), 0);
        assert_int_equal(count_calls(&calls), -EBADMSG);
    }
}

static void limit_files(rlim_t size)
{
    struct rlimit limit;

    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

UNIT_TEST(a_lack_of_room_ends_the_events_wherever_it_comes)
{
    static const rlim_t rooms[] = {KIB, 32 * KIB, 64 * KIB, 200 * KIB};
    FOLDER folder = NULL;
    struct content content;

    for (size_t i = 0; i < COUNT_OF(rooms); i++) {
        limit_files(rooms[i]);
        run_rank((int)i, 4, 100000, FINALIZES);
        limit_files(RLIM_INFINITY);
    }
    folder = scan_and_assemble(&content);
    assert_int_equal(folder->warnings.count, 1);
    assert_contains(folder->warnings.items[0], "its log could not be made");
    for (size_t i = 0; i < 3; i++)
        assert_true(first_rank(folder)[i].disk_full);
    assert_int_equal(content.stops, 3);
    assert_in_range(content.sends, 5000, 20000);
}

UNIT_TEST(an_archive_that_cannot_be_finished_is_removed)
{
    FOLDER folder = NULL;
    struct error err;
    pid_t child;
    int status;

    run_rank(0, 1, 400000, FINALIZES);
    folder = scan();
    /* In a child, because the library's memory is given up after a failed write. */
    child = fork();
    if (child == 0) {
        signal(SIGXFSZ, SIG_IGN);
        limit_files(100 * KIB);
        _exit(assemble_launch(folder->launches.items, &(struct assemble_job){"job", 0, 0}, out,
                              &err) == 0 ||
              !strstr(err.text, "cannot write the trace in"));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(rmdir(out), 0);
}

UNIT_TEST(a_cut_log_gives_what_it_has_and_a_warning)
{
    FOLDER whole = NULL;
    FOLDER cut = NULL;
    AUTO_FREE char *path = NULL;
    struct content content;

    run_rank(0, 1, 30000, FINALIZES);
    whole = scan();
    path = text_format(LOG_EVENTS_FORMAT, first_rank(whole)->stem, 0);
    assert_int_equal(truncate(path, LOG_BUFFER_SIZE + 50 * KIB), 0);
    cut = scan_and_assemble(&content);
    assert_in_range(content.sends, 2000, 6000);
    assert_int_equal(cut->warnings.count, 1);
    assert_contains(cut->warnings.items[0], "a log of rank 0 is damaged");
}

/* Changes each of some bytes in turn. Gives how often that cost events or a whole rank. */
static size_t damage(const char *path, off_t from, off_t to)
{
    AUTO_CLOSE int fd = open(path, O_RDWR);
    size_t noticed = 0;

    for (off_t at = from; at < to; at++) {
        FOLDER folder = NULL;
        uint8_t byte;
        uint8_t wrong;

        assert_int_equal(pread(fd, &byte, 1, at), 1);
        wrong = byte ^ (uint8_t)(1 + hash_number(0, (uint64_t)at) % 255);
        assert_int_equal(pwrite(fd, &wrong, 1, at), 1);
        folder = scan();
        noticed += folder->launches.count == 0 || assemble(folder).sends != 4;
        assert_true(folder->launches.count > 0 || folder->warnings.count > 0);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
    return noticed;
}

UNIT_TEST(any_damaged_byte_still_gives_a_sound_archive_or_a_warning)
{
    FOLDER folder = NULL;
    AUTO_FREE char *summary = NULL;
    AUTO_FREE char *events = NULL;

    run_rank(0, 1, 4, KILLED_POLLING);
    folder = scan();
    summary = text_format("%s" LOG_SUMMARY_SUFFIX, first_rank(folder)->stem);
    events = text_format(LOG_EVENTS_FORMAT, first_rank(folder)->stem, 0);
    assert_int_equal(damage(summary, 0, sizeof(struct log_identity)), sizeof(struct log_identity));
    damage(summary, sizeof(struct log_identity), offsetof(struct log_summary, unused));
    damage(summary, offsetof(struct log_summary, totals),
           offsetof(struct log_summary, totals[0].unused));
    assert_true(damage(summary, sizeof(struct log_summary), sizeof(struct log_summary) + 38) > 0);
    damage(events, 0, offsetof(struct log_events, polls.regions[1]));
    assert_true(damage(events, sizeof(struct log_events), sizeof(struct log_events) + 70) > 0);
}

UNIT_TEST(notes_become_warnings_that_are_safe_to_print)
{
    FOLDER folder = NULL;

    agent_note(LOG_NOTE_OTHER_MPI, "/opt/lib\033[2Jmpi.so.12");
    agent_note(LOG_NOTE_OTHER_MPI, "/opt/lib\033[2Jmpi.so.12");
    folder = scan();
    assert_int_equal(folder->launches.count, 0);
    assert_int_equal(folder->warnings.count, 1);
    assert_contains(folder->warnings.items[0], "(lib\\x1b[2Jmpi.so.12) is not traced");
}

UNIT_TEST(plain_processes_make_an_archive_that_covers_them_and_the_job)
{
    const struct assemble_process processes[] = {
        {.rank = 0, .pid = 7, .host = "a", .name = "sh", .start = 5 * SEC, .end = 30 * SEC},
        {.rank = 2, .pid = 8, .host = "b", .name = "\xff", .start = 6 * SEC, .end = 7 * SEC},
    };
    const struct assemble_job job = {"job", 4 * SEC, 20 * SEC};
    struct content content;

    assert_int_equal(assemble_processes(processes, 2, &job, out, NULL), 0);
    content = take_archive();
    assert_int_equal(content.locations, 3);
    assert_int_equal(content.offset, 4 * SEC);
    assert_int_equal(content.length, 26 * SEC);
    assert_int_equal(assemble_processes(processes, 0, &job, out, NULL), -EINVAL);
}

#define STORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(ranks_come_back_with_all_their_events),
        STORY(launches_are_told_apart_even_if_an_id_repeats),
        STORY(missing_ranks_keep_their_places),
        STORY(the_log_of_too_large_a_launch_is_left_out_with_a_warning),
        STORY(a_killed_rank_keeps_its_run_of_polls),
        STORY(the_call_of_a_killed_rank_lasts_as_long_as_it_is_known_to_live),
        STORY(the_cap_is_met_within_a_call),
        STORY(statistics_cover_a_capped_rank_and_any_cut_in_them_is_noticed),
        STORY(a_lack_of_room_ends_the_events_wherever_it_comes),
        STORY(an_archive_that_cannot_be_finished_is_removed),
        STORY(a_cut_log_gives_what_it_has_and_a_warning),
        STORY(any_damaged_byte_still_gives_a_sound_archive_or_a_warning),
        STORY(notes_become_warnings_that_are_safe_to_print),
        STORY(plain_processes_make_an_archive_that_covers_them_and_the_job),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
