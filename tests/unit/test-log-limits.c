/* What the checker's file and the correction of clocks do past their limits. */
#include "agent/check/journal.h"
#include "agent/thread.h"
#include "base/fs.h"
#include "base/text.h"
#include "tests/unit/unit.h"
#include "trace/log-align.h"

#include <sys/wait.h>

static char logs[64];

static int set_up(void **state UNUSED)
{
    assert_non_null(mkdtemp(text_copy(logs, sizeof(logs), "/tmp/rankmon-logs-XXXXXX")));
    setenv("PMIX_NAMESPACE", "first", 1);
    return setenv(AGENT_DIR_VARIABLE, logs, 1);
}

static int tear_down(void **state UNUSED)
{
    return fs_remove_tree(logs);
}

/* Plays a rank of two in a process of its own. `story` gives whether all went as it should. */
static void run_rank(int rank, bool (*story)(int rank, int count), int count)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        struct log_anchor first = rank_prepare();
        bool well = rank_start(&first, rank, 2, false) && story(rank, count);

        rank_finalized();
        _exit(!well);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool is_kept(const struct check_header *header, enum check_record kind)
{
    uint64_t before = header->length;

    JOURNAL_RECORD(kind, 1);
    return header->length > before;
}

static bool keeps_only_errors(const struct check_header *header)
{
    return !is_kept(header, CHECK_RETURN) && is_kept(header, CHECK_ERROR) &&
           header->flags & CHECK_CUT;
}

/* The earlier records are a hole in the file. */
static bool fill_the_file(int rank UNUSED, int count UNUSED)
{
    struct check_header *header = journal_open(0, false);

    header->written = header->length = CHECK_LOG_SIZE_MAX;
    return is_kept(header, CHECK_RETURN) && keeps_only_errors(header);
}

static bool start_threads(int rank UNUSED, int count)
{
    const struct check_header *header = journal_open(0, true);
    bool well = true;

    for (int i = 1; i <= count; i++)
        well &= journal_new_thread() == (uint32_t)i;
    /* A higher number would be damage to the reader, which would then miss the later errors. */
    return well && is_kept(header, CHECK_RETURN) && journal_new_thread() == (uint32_t)count &&
           keeps_only_errors(header);
}

UNIT_TEST(past_its_size_or_its_threads_a_check_file_takes_only_errors)
{
    run_rank(0, fill_the_file, 0);
    run_rank(1, start_threads, CHECK_THREADS_MAX);
}

static bool send_in_vain(int rank, int count)
{
    struct events *events = &thread_get()->events;

    for (int i = 0; rank == 0 && i < count; i++)
        events_put(events, LOG_SEND, 0, LOG_COMM_WORLD, 1, 0, 8);
    return rank_state.recording;
}

/* Both clocks stand still, so each message needs a step. */
static bool exchange_at_once(int rank, int count)
{
    struct events *events = &thread_get()->events;

    for (int i = rank; i < 2 * count + rank; i++) {
        if (i % 2)
            events_put(events, LOG_RECEIVE, 0, LOG_COMM_WORLD, !rank, 0, 8, 0);
        else
            events_put(events, LOG_SEND, 0, LOG_COMM_WORLD, !rank, 0, 8);
    }
    return rank_state.recording;
}

/* Gives the error of correcting the clocks of two hosts that play the story, or "". */
static const char *correct(bool (*story)(int rank, int count), int count, struct error *err)
{
    AUTO_FREE char *scratch = text_format("%s/scratch", logs);
    AUTO(log_folder_free_p) struct log_folder *folder = NULL;
    struct log_rank *far;

    assert_int_equal(fs_remove_tree(logs), 0);
    assert_int_equal(fs_make_folder(scratch, 0700, NULL), 0);
    run_rank(0, story, count);
    run_rank(1, story, count);
    assert_int_equal(log_folder_scan(logs, &folder, NULL), 0);
    far = &folder->launches.items[0].ranks.items[1];
    far->clock.ticks++;
    far->clock.error = HOUR;
    return log_launch_correct(folder->launches.items, scratch, err) < 0 ? err->text : "";
}

UNIT_TEST(the_correction_of_clocks_ends_with_its_cause)
{
    struct error err;

    assert_string_equal(correct(send_in_vain, 1000, &err), "");
    assert_non_null(strstr(correct(send_in_vain, CLOCK_MESSAGES_MAX + 1, &err), "no receive"));
    assert_string_equal(correct(exchange_at_once, 1000, &err), "");
    assert_non_null(strstr(correct(exchange_at_once, CLOCK_STEPS_MAX + 1, &err), "corrections"));
}

#define STORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(past_its_size_or_its_threads_a_check_file_takes_only_errors),
        STORY(the_correction_of_clocks_ends_with_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
