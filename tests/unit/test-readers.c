/* Large requests beside small ones, and what one address may hold. */
#include "tests/unit/unit.h"

#include "base/fs.h"
#include "collector/api/readers.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* More than may run at once, small and large together. */
#define CALLERS (HTTP_SMALL_MAX + HTTP_LARGE_MAX + 1)

struct caller {
    struct request request; /* first, so that the route finds the rest */
    struct peer peer;
    struct readers *readers;
    pthread_t thread;
    atomic_int runs;
    atomic_bool running;
    atomic_bool yields;
    int result;
    int priority;
};

static atomic_bool enough;
static _Thread_local time_t seconds_behind;

/* A deadline that a thread reckons from a clock that is behind has passed by as much. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int r = (int)syscall(SYS_clock_gettime, clock, time);

    time->tv_sec = MAX(time->tv_sec - seconds_behind, 0);
    return r;
}

static int count_until_enough(struct request *request)
{
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        request->db,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n");
    struct caller *caller = (struct caller *)request;

    caller->running = true;
    caller->runs++;
    buf_printf(&request->body, "large");
    while (!enough && db_next(request->db, rows)) {
        caller->yields = request->yields;
        usleep(100);
    }
    caller->running = false;
    return 0;
}

static int answer_at_once(struct request *request)
{
    buf_printf(&request->body, "small");
    return 0;
}

static void *call(void *data)
{
    struct caller *caller = data;

    caller->result = readers_run(caller->readers, &caller->request);
    caller->priority = getpriority(PRIO_PROCESS, 0);
    return NULL;
}

static void *call_a_while_ago(void *data)
{
    seconds_behind = HTTP_QUEUE_TIME / SEC;
    return call(data);
}

/* Each has had its turn as a small one, and those that still run are large. */
static bool have_settled(const struct caller *callers)
{
    int running = 0;

    for (int i = 0; i < CALLERS; i++) {
        if (callers[i].runs == 0 || (callers[i].running && !callers[i].yields))
            return false;
        running += callers[i].running;
    }
    return running == HTTP_LARGE_MAX;
}

UNIT_TEST(a_small_request_passes_the_large_ones_and_each_of_those_is_answered_once)
{
    static const struct route large = {.run = count_until_enough}, small = {.run = answer_at_once};
    static const struct status status;
    static struct caller callers[CALLERS], late = {.peer = {.fd = -1, .address = 9}};
    struct request request = {.route = &small, .status = &status, .peer = &callers[0].peer};
    char folder[] = "/tmp/rankmon-readers-XXXXXX";
    struct quotas *quotas = quotas_new();
    int priority = getpriority(PRIO_PROCESS, 0), runs = 0;
    struct readers *readers;
    struct store *store;
    struct error err;

    assert_int_equal(store_open(mkdtemp(folder), STORE_SERVICE, &store, &err), 0);
    readers = readers_new(store, quotas);
    for (int i = 0; i < CALLERS; i++) {
        callers[i].peer = (struct peer){.fd = -1, .address = i % 3};
        callers[i].request =
            (struct request){.route = &large, .status = &status, .peer = &callers[i].peer};
        callers[i].readers = readers;
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call, &callers[i]), 0);
    }
    for (int tries = 0; !have_settled(callers); tries++) {
        assert_in_range(tries, 0, 50000);
        usleep(1000);
    }
    assert_int_equal(readers_run(readers, &request), 0);
    assert_string_equal((const char *)request.body.data, "small");
    request_free(&request);

    late.request = (struct request){.route = &large, .status = &status, .peer = &late.peer};
    late.readers = readers;
    assert_int_equal(pthread_create(&late.thread, NULL, call_a_while_ago, &late), 0);
    pthread_join(late.thread, NULL);
    assert_string_equal(late.request.error_code, "busy");
    request_free(&late.request);

    enough = true;
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_int_equal(callers[i].result, 0);
        assert_string_equal((const char *)callers[i].request.body.data, "large");
        assert_int_equal(callers[i].priority, MIN(priority + HTTP_LARGE_NICE, PRIO_MAX - 1));
        runs += callers[i].runs;
        request_free(&callers[i].request);
    }
    assert_int_equal(runs, 2 * CALLERS - HTTP_LARGE_MAX);
    assert_int_equal(getpriority(PRIO_PROCESS, 0), priority);
    readers_free(readers);
    quotas_free(quotas);
    store_close(store);
    fs_remove_tree(folder);
}

UNIT_TEST(one_address_cannot_take_all_and_all_together_have_a_limit)
{
    static const struct {
        enum quota quota;
        int64_t all, each;
        const char *past_all, *past_each;
    } cases[] = {
        {QUOTA_CONNECTIONS, HTTP_CONNECTIONS_MAX, HTTP_CONNECTIONS_EACH, "takes 512 connections",
         "may have 64 connections"},
        {QUOTA_STREAMS, HTTP_STREAMS_MAX, HTTP_STREAMS_EACH, "takes 128 streams", "16 streams"},
        {QUOTA_BYTES, HTTP_HELD_MAX, HTTP_HELD_EACH, "takes 536870912 bytes", "134217728 bytes"},
        {QUOTA_SMALL, HTTP_SMALL_MAX, HTTP_SMALL_EACH, "takes 8 requests", "may have 4 requests"},
        {QUOTA_LARGE, HTTP_LARGE_MAX, HTTP_LARGE_EACH, "takes 4 large", "may have 2 large"},
    };
    struct quotas *quotas = quotas_new();
    struct error err;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint64_t addresses = (uint64_t)(cases[i].all / cases[i].each);
        const enum quota quota = cases[i].quota;

        for (uint64_t address = 0; address < addresses; address++) {
            assert_int_equal(quota_take(quotas, address, quota, cases[i].each, 0, &err), 0);
            assert_int_equal(quota_take(quotas, address, quota, 1, 0, &err), -EBUSY);
            assert_contains(err.text, cases[i].past_each);
        }
        assert_int_equal(quota_take(quotas, addresses, quota, 1, MSEC, &err), -EBUSY);
        assert_contains(err.text, cases[i].past_all);
        for (uint64_t address = 0; address < addresses; address++)
            quota_give(quotas, address, quota, cases[i].each);
    }
    quotas_free(quotas);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_request_passes_the_large_ones_and_each_of_those_is_answered_once),
        cmocka_unit_test(one_address_cannot_take_all_and_all_together_have_a_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
