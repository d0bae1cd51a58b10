/* The sampler's queue of frames, and whom the daemon sends them to. */
#include "base/text.h"
#include "daemon/backlog.h"
#include "daemon/peer.h"
#include "tests/unit/rig.h"
#include "tests/unit/unit.h"

#include <sys/stat.h>

/* A frame is two letters here, and the first names its chunk. */
static int add(struct backlog *backlog, const char *frame)
{
    return backlog_add(backlog, (struct frame_id){.chunk = (uint64_t)frame[0]}, frame, 2);
}

static void assert_takes(struct backlog *backlog, size_t enough, const char *expected)
{
    AUTO(buf_free) struct buf out = {0};

    backlog_take(backlog, &out, enough);
    buf_put_u8(&out, 0);
    assert_string_equal((const char *)out.data, expected);
}

UNIT_TEST(a_full_backlog_drops_its_oldest_chunks_whole)
{
    AUTO(backlog_free) struct backlog backlog = {.limit = 8};

    assert_int_equal(add(&backlog, "a0") + add(&backlog, "a1") + add(&backlog, "b0"), 0);
    assert_int_equal(add(&backlog, "c0"), 0);
    assert_int_equal(add(&backlog, "c1"), 1);
    assert_takes(&backlog, 3, "b0c0");
    for (const char *frame = "c2c3c4c5"; *frame; frame += 2)
        assert_int_equal(add(&backlog, frame), 0);
    assert_takes(&backlog, MIB, "c1c2c3c4c5");
    assert_takes(&backlog, MIB, "");
}

static void a_stranger_is_trusted_only_in_a_folder_of_their_own(void **state)
{
    const struct rig *rig = *state;
    AUTO_FREE char *path = text_format("%s/ingest.sock", rig->folder);
    uid_t stranger = geteuid() + 1000;

    assert_true(peer_is_trusted(path, 0));
    assert_true(peer_is_trusted(path, geteuid()));
    assert_false(peer_is_trusted(path, stranger));
    if (chown(rig->folder, stranger, (gid_t)-1) < 0) {
        print_message("only root can give a folder to another user\n");
        skip();
    }
    assert_true(peer_is_trusted(path, stranger));
    assert_int_equal(chmod(rig->folder, 01777), 0);
    assert_false(peer_is_trusted(path, stranger));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_backlog_drops_its_oldest_chunks_whole),
        RIG_TEST(a_stranger_is_trusted_only_in_a_folder_of_their_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
