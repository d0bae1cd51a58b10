/* What the source tasks does past its limits on processes that hang, and on those that end. */
#include "base/text.h"
#include "daemon/sources/guard.h"
#include "tests/unit/rig.h"
#include "tests/unit/unit.h"

#include <linux/taskstats.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int hang(struct shift *shift, void *gate)
{
    shift_enter(shift, 1);
    sem_wait(gate);
    if (!shift_leave(shift))
        shift_quit(shift);
    return 0;
}

static int answer(struct shift *shift UNUSED, void *data UNUSED)
{
    return 7;
}

UNIT_TEST(past_so_many_that_hang_nothing_is_read_until_one_ends)
{
    struct guard *guard = guard_new();
    static sem_t gate;
    int r;

    sem_init(&gate, 0, 0);
    for (int i = 0; i < GUARD_THREADS_MAX; i++)
        assert_int_equal(guard_run(guard, hang, &gate), -ETIMEDOUT);
    assert_int_equal(guard_run(guard, answer, NULL), -EBUSY);
    sem_post(&gate);
    for (int64_t end = clock_now(CLOCK_MONOTONIC) + MINUTE;
         (r = guard_run(guard, answer, NULL)) == -EBUSY && clock_now(CLOCK_MONOTONIC) < end;)
        usleep(1000);
    assert_int_equal(r, 7);
    guard_free(guard);
}

static void *end_at_once(void *unused)
{
    return unused;
}

/* Samples this machine, with the test's children as the only job. */
static void follow_with_exit_records(struct rig *rig)
{
    rig->setup.follow = (struct follow){.pid = getpid(), .id = "j", .name = "test"};
    rig->setup.task_scan = TASK_SCAN_PROC;
    rig_start(rig, "/", "tasks");
    rig_tick(rig);
    if (strstr(rig_status(rig, "tasks")->reason, "No exit records")) {
        print_message("%s\n", rig_status(rig, "tasks")->reason);
        skip();
    }
}

/* A system test could not do this: every daemon on the machine gets these records. */
static void exits_past_the_queue_are_a_gap_with_a_note(void **state)
{
    struct rig *rig = *state;
    pthread_t thread;

    follow_with_exit_records(rig);
    assert_int_not_equal(rig_value(rig, COUNTER_BRIEF_PROCESSES, ""), GAP);

    for (size_t i = 0; i <= 2 * TASK_EXITS_QUEUE / sizeof(struct taskstats); i++) {
        assert_int_equal(pthread_create(&thread, NULL, end_at_once, NULL), 0);
        pthread_join(thread, NULL);
    }
    rig_tick(rig);
    assert_int_equal(rig_value(rig, COUNTER_BRIEF_PROCESSES, ""), GAP);
    assert_contains(rig_status(rig, "tasks")->reason, "Exit records were lost");
    rig_tick(rig);
    assert_int_not_equal(rig_value(rig, COUNTER_BRIEF_PROCESSES, ""), GAP);
}

/* Each generation waits for the next. The last two work, under their numbers as names. */
static _Noreturn void beget_generations(int last)
{
    int generation = 0;
    char name[16];

    while (generation < last && fork() == 0)
        generation++;
    wait(NULL);
    if (generation == 0)
        raise(SIGSTOP);
    snprintf(name, sizeof(name), "generation-%d", generation);
    prctl(PR_SET_NAME, name);
    while (generation >= last - 1 && clock() < CLOCKS_PER_SEC / 5)
        continue;
    _exit(0);
}

static uint64_t job_of_generation(const struct rig *rig, int generation)
{
    AUTO_FREE char *name = text_format("generation-%d", generation);

    for (size_t i = 0; i < rig->records.count; i++) {
        const struct record *record = &rig->records.items[i];

        if (record->type == RECORD_TASK && text_equal(record->task.name, name))
            return record->task.job;
    }
    fail_msg("%s was not seen", name);
    return 0;
}

static void a_brief_process_too_far_below_a_job_counts_for_none(void **state)
{
    struct rig *rig = *state;
    pid_t child;

    follow_with_exit_records(rig);
    child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        raise(SIGSTOP);
        beget_generations(TASK_ANCESTORS_MAX + 1);
    }
    waitpid(child, NULL, WUNTRACED);
    rig_tick(rig);
    kill(child, SIGCONT);
    waitpid(child, NULL, WUNTRACED);
    rig_tick(rig);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_int_not_equal(job_of_generation(rig, TASK_ANCESTORS_MAX), 0);
    assert_int_equal(job_of_generation(rig, TASK_ANCESTORS_MAX + 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(past_so_many_that_hang_nothing_is_read_until_one_ends),
        RIG_TEST(exits_past_the_queue_are_a_gap_with_a_note),
        RIG_TEST(a_brief_process_too_far_below_a_job_counts_for_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
