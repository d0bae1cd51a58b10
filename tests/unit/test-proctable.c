/* The process table says the same under every version of procps. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "base/text.h"
#include "daemon/sources/proctable.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define ODD_NAME "a) (\xc3\xa9 b"
#define BURN (50 * MSEC)
#define TWO_TICKS 20000 /* microseconds */
#define TOUCHED (32 << 20)

struct seen {
    struct proctable_row rows[PROCTABLE_FETCH_MAX];
    char names[PROCTABLE_FETCH_MAX][64];
    size_t count;
};

static int keep(const struct proctable_row *row, void *data)
{
    struct seen *seen = data;

    seen->rows[seen->count] = *row;
    seen->rows[seen->count].name =
        text_copy(seen->names[seen->count], sizeof(seen->names[0]), row->name);
    seen->count++;
    return 0;
}

static void look(struct seen *seen, pid_t *pids, size_t count)
{
    struct proctable *table = NULL;
    struct error err;

    assert_int_equal(proctable_new(&table, &err), 0);
    /* The second round must not hold rows of the first. */
    for (int round = 0; round < 2; round++) {
        seen->count = 0;
        assert_int_equal(proctable_fetch(table, pids, count), 0);
        assert_int_equal(proctable_visit_rows(table, keep, seen), 0);
    }
    proctable_free(table);
}

static void burn(void)
{
    int64_t end = clock_now(CLOCK_PROCESS_CPUTIME_ID) + BURN;

    while (clock_now(CLOCK_PROCESS_CPUTIME_ID) < end)
        continue;
}

static void *rest(void *data)
{
    pause();
    return data;
}

static pid_t stopped_child(void)
{
    pid_t pid = fork();
    pthread_t thread;

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, ODD_NAME);
        if (mmap(NULL, TOUCHED, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
                MAP_FAILED &&
            pthread_create(&thread, NULL, rest, NULL) == 0) {
            burn();
            raise(SIGSTOP);
        }
        _exit(EXIT_FAILURE);
    }
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    return pid;
}

static void reap(pid_t pid)
{
    kill(pid, SIGKILL);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * (SEC / USEC) + time.tv_usec;
}

UNIT_TEST(a_row_says_what_its_process_is)
{
    int64_t tick = SEC / sysconf(_SC_CLK_TCK), before = clock_now(CLOCK_BOOTTIME) / tick;
    pid_t pids[] = {stopped_child(), getpid()};
    struct seen seen;
    const struct proctable_row *child = &seen.rows[0], *own = &seen.rows[1];

    look(&seen, pids, COUNT_OF(pids));
    reap(pids[0]);
    assert_int_equal(seen.count, 2);
    assert_int_equal(child->pid, pids[0]);
    assert_int_equal(child->parent, getpid());
    assert_int_equal(child->uid, geteuid());
    assert_in_range(child->start, before, clock_now(CLOCK_BOOTTIME) / tick);
    assert_string_equal(child->name, ODD_NAME);
    assert_int_equal(child->state, 'T');
    assert_int_equal(child->threads, 2);
    assert_true(child->forked && !child->kernel && !own->forked);
    assert_in_range(child->resident, TOUCHED / 2, own->resident + 2 * (int64_t)TOUCHED);
    assert_true(child->usr + child->sys >= BURN / USEC - TWO_TICKS);
    assert_int_equal(child->reaped_usr + child->reaped_sys, 0);
}

UNIT_TEST(a_reaped_child_is_gone_and_leaves_its_time)
{
    pid_t pids[] = {stopped_child(), getpid()};
    struct rusage children;
    struct seen seen;

    reap(pids[0]);
    look(&seen, pids, COUNT_OF(pids));
    getrusage(RUSAGE_CHILDREN, &children);
    assert_int_equal(seen.count, 1);
    assert_int_equal(seen.rows[0].pid, getpid());
    assert_true(labs(microseconds(children.ru_utime) - seen.rows[0].reaped_usr) < TWO_TICKS);
    assert_true(labs(microseconds(children.ru_stime) - seen.rows[0].reaped_sys) < TWO_TICKS);
}

UNIT_TEST(a_whole_batch_is_read)
{
    pid_t pids[PROCTABLE_FETCH_MAX];
    struct seen seen;

    for (size_t i = 0; i < COUNT_OF(pids); i++)
        pids[i] = getpid();
    look(&seen, pids, COUNT_OF(pids));
    assert_int_equal(seen.count, COUNT_OF(pids));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_says_what_its_process_is),
        cmocka_unit_test(a_reaped_child_is_gone_and_leaves_its_time),
        cmocka_unit_test(a_whole_batch_is_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
