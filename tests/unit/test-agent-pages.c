/* The daemon keeps a bounded number of the agents' pages. */
#include "daemon/agents/pages.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

#define NO_SUCH_PID (1 << 23) /* above the kernel's limit */

static bool offer(struct agent_pages *pages, pid_t pid, uid_t uid, ino_t inode)
{
    struct visit visit = {.pid = pid, .uid = uid, .inode = inode};

    visit.page = mmap(NULL, sizeof(*visit.page), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(visit.page, MAP_FAILED);
    pages_take(pages, &visit);
    door_unmap(visit.page);
    return !visit.page;
}

static void one_user_cannot_crowd_out_another(void **state UNUSED)
{
    AUTO(pages_free) struct agent_pages pages = {0};

    for (int i = 0; i < LIVE_PAGES_PER_USER; i++)
        assert_true(offer(&pages, NO_SUCH_PID + i, 1000, 1));
    assert_false(offer(&pages, getpid(), 1000, 1));
    assert_int_equal(pages.refused_uid, 1000);
    assert_true(offer(&pages, getppid(), 1001, 1));

    pages_sweep(&pages);
    assert_int_equal(pages.list.count, 1);
    assert_true(offer(&pages, getpid(), 1000, 1));
}

static void a_process_has_one_page(void **state UNUSED)
{
    AUTO(pages_free) struct agent_pages pages = {0};

    assert_true(offer(&pages, getpid(), 1000, 1));
    assert_false(offer(&pages, getpid(), 1000, 1));
    assert_true(offer(&pages, getpid(), 1000, 2));
    assert_int_equal(pages.list.count, 1);
    assert_int_equal(pages.list.items[0]->inode, 2);
}

UNIT_TEST(all_users_together_have_a_limit)
{
    AUTO(pages_free) struct agent_pages pages = {0};

    for (int i = 0; i <= LIVE_PAGES_MAX; i++)
        assert_int_equal(offer(&pages, NO_SUCH_PID + i, 1000 + (uid_t)i, 1), i < LIVE_PAGES_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_user_cannot_crowd_out_another),
        cmocka_unit_test(a_process_has_one_page),
        cmocka_unit_test(all_users_together_have_a_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
