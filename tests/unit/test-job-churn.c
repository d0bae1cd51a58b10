/* Jobs, ranks and their children that come and go. The kernel and the helpers are played. */
#include "base/hash.h"
#include "daemon/jobs/inquiry.h"
#include "daemon/jobs/jobs.h"
#include "daemon/jobs/members.h"
#include "tests/unit/memory.h"
#include "tests/unit/unit.h"

#include <signal.h>

#define INIT 1
#define FIRST_PID 5000000

/* A launcher and its rank, whose pid is the next. */
static struct launch_story {
    pid_t pid;
    uint64_t start;
    int64_t ran;
} stories[2];

/* So many more questions find the first rank's descendants alive. */
static int descendants_outlive;

int kill(pid_t pid, int sig UNUSED)
{
    for (size_t i = 0; i < COUNT_OF(stories); i++) {
        if (pid == stories[i].pid || pid == stories[i].pid + 1)
            return 0;
    }
    if (descendants_outlive > 0) {
        descendants_outlive--;
        return 0;
    }
    errno = ESRCH;
    return -1;
}

/* These helpers answer at once. The pool is an inquiry, by which the others are known. */
struct helpers *helpers_new(void)
{
    return (struct helpers *)inquiry_new((struct question){0});
}

void helpers_free(struct helpers *helpers)
{
    free(helpers);
}

void helpers_add(struct helpers *helpers, struct errand *errand)
{
    struct inquiry *inquiry = (struct inquiry *)errand;

    if (errand->run == ((struct errand *)helpers)->run && inquiry->question.family == FAMILY_MPI)
        inquiry->is_rank = true;
}

int helpers_start(struct helpers *helpers UNUSED)
{
    return 0;
}

bool helpers_wait(struct helpers *helpers UNUSED, int64_t timeout UNUSED)
{
    return true;
}

bool helpers_busy(struct helpers *helpers UNUSED, const struct errand *errand UNUSED)
{
    return false;
}

void helpers_drop(struct helpers *helpers UNUSED, struct errand *errand)
{
    errand->destroy(errand);
}

static void see(struct processes *table, struct proctable_row row)
{
    struct process *process = processes_meet(table, row.pid, row.start);
    struct thread_row thread = {.tid = row.pid, .start = row.start, .state = 'R'};

    row.threads = 1;
    counts_set(&thread.counts, THREAD_USR, (uint64_t)row.usr);
    processes_put(table, process, &row, row.usr * USEC);
    assert_non_null(processes_put_thread(table, process, &thread));
}

static void scan(struct processes *table, const struct sample *sample)
{
    processes_begin(table, sample->tick, sample->at.monotonic);
    see(table, (struct proctable_row){.pid = INIT, .name = "init"});
    for (const struct launch_story *story = stories; story < stories + COUNT_OF(stories); story++) {
        see(table, (struct proctable_row){
                       .pid = story->pid, .parent = INIT, .start = story->start, .name = "mpirun"});
        see(table, (struct proctable_row){.pid = story->pid + 1,
                                          .parent = story->pid,
                                          .start = story->start,
                                          .name = "solver",
                                          .usr = story->ran});
    }
    processes_end(table);
}

static size_t ranks_in(const struct census *census)
{
    size_t count = 0;

    for (size_t i = 0; i < census->processes.count; i++)
        count += census->processes.items[i].launch != 0;
    return count;
}

UNIT_TEST(a_million_ticks_of_jobs_leave_memory_flat)
{
    struct census census = {0};
    struct source_setup setup = {.interval = SEC, .boot_id = "boot", .census = &census};
    AUTO(processes_free) struct processes table = {0};
    struct jobs *jobs = jobs_new(&setup, &table);
    struct sample sample = {.encoder = encoder_new(SEC), .elapsed = SEC};
    AUTO(buf_free) struct buf frame = {0};
    size_t early_most = 0, late_most = 0;
    pid_t pid = FIRST_PID;
    uint64_t chance = 0;

    for (sample.tick = 1; sample.tick <= 1000000; sample.tick++) {
        size_t *most = sample.tick <= 100000 ? &early_most : &late_most;
        struct frame_id id;
        struct error err;

        sample.at.monotonic = sample.at.realtime = HOUR + (int64_t)sample.tick * SEC;
        for (size_t i = 0; i < COUNT_OF(stories); i++) {
            if ((chance = hash_number(chance, 1)) % 16 == 0 || !stories[i].pid)
                stories[i] =
                    (struct launch_story){pid += 2, sample.at.monotonic / kernel_tick(), 0};
            stories[i].ran += SEC / USEC;
        }
        scan(&table, &sample);
        assert_int_equal(jobs_update(jobs, &sample, &err), 0);
        assert_int_equal(ranks_in(&census), COUNT_OF(stories));
        jobs_state(jobs, &sample);
        jobs_sweep(jobs);
        encoder_tick(sample.encoder, sample.at);
        buf_clear(&frame);
        assert_true(encoder_frame(sample.encoder, false, &frame, &id) >= 0);
        if (sample.tick % 101 == 0)
            *most = MAX(*most, memory_in_use());
    }
    print_message("%d jobs; at most %zu bytes in the first tenth, and %zu in the rest\n",
                  (pid - FIRST_PID) / 2, early_most, late_most);
    assert_in_range(late_most, 0, early_most + 16 * KIB);
    jobs_free(jobs);
    encoder_free(sample.encoder);
    free(census.jobs.items);
    free(census.processes.items);
}

/* A rank starts a child and that a grandchild, and they are reaped during the second tick. */
static void assert_counted_once(pid_t child, pid_t grandchild, int questions_outlived)
{
    struct census census = {0};
    struct source_setup setup = {.interval = SEC, .boot_id = "boot", .census = &census};
    AUTO(processes_free) struct processes table = {0};
    struct jobs *jobs = jobs_new(&setup, &table);
    pid_t rank = FIRST_PID + 1;
    struct error err;

    stories[0].pid = FIRST_PID;
    for (struct sample sample = {.tick = 1}; sample.tick <= 5; sample.tick++) {
        bool reaped = sample.tick > 2;

        processes_begin(&table, sample.tick, (int64_t)sample.tick * SEC);
        see(&table, (struct proctable_row){.pid = INIT, .name = "init"});
        see(&table, (struct proctable_row){.pid = FIRST_PID, .parent = INIT, .name = "mpirun"});
        see(&table,
            (struct proctable_row){
                .pid = rank, .parent = FIRST_PID, .name = "sh", .reaped_usr = reaped * 1100L});
        if (!reaped) {
            see(&table,
                (struct proctable_row){.pid = child, .parent = rank, .name = "sh", .usr = 100});
            see(&table, (struct proctable_row){
                            .pid = grandchild, .parent = child, .name = "cp", .usr = 1000});
        }
        descendants_outlive = reaped ? 0 : sample.tick == 2 ? questions_outlived : INT_MAX;
        processes_end(&table);
        assert_int_equal(jobs_update(jobs, &sample, &err), 0);
        jobs_sweep(jobs);
    }
    assert_int_equal(processes_find(&table, rank)->member->rank->tally.total.of[USAGE_USR], 1100);
    jobs_free(jobs);
    free(census.jobs.items);
    free(census.processes.items);
}

UNIT_TEST(descendants_that_go_at_any_moment_of_a_tick_count_once)
{
    for (int questions = 0; questions <= 2; questions++)
        assert_counted_once(FIRST_PID + 2, FIRST_PID + 3, questions);
}

UNIT_TEST(a_descendant_counts_once_when_process_ids_wrap_around)
{
    assert_counted_once(FIRST_PID + 2, 300, 0);
    assert_counted_once(300, 301, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_ticks_of_jobs_leave_memory_flat),
        cmocka_unit_test(descendants_that_go_at_any_moment_of_a_tick_count_once),
        cmocka_unit_test(a_descendant_counts_once_when_process_ids_wrap_around),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
