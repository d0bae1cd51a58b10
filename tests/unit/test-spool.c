/* The spool's order, bounds and files, and the round trips that go beside it. */
#include "base/fs.h"
#include "base/text.h"
#include "daemon/pinger.h"
#include "daemon/spool-file.h"
#include "daemon/spool.h"
#include "tests/unit/rig.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static const struct hello this_boot = {.node = "n1", .boot_id = "new"};
static const struct hello last_boot = {.node = "n1", .boot_id = "old"};

#define FRAME_SIZE KIB

static struct spool *open_spool(int folder, const struct hello *hello, int64_t bound)
{
    struct spool *spool = spool_new(folder, hello);

    assert_non_null(spool);
    spool_set_bound(spool, bound, SEC);
    return spool;
}

static int open_folder(void **state)
{
    const struct rig *rig = *state;
    int folder = spool_folder_open(rig->folder, "n1", NULL);

    assert_true(folder >= 0);
    return folder;
}

static void add(struct spool *spool, uint64_t chunk, uint32_t index, bool last)
{
    static const char filling[FRAME_SIZE - FRAME_HEADER_SIZE - 10];
    struct frame frame = {.type = FRAME_DATA,
                          .data = {.id = {chunk, index},
                                   .last = last,
                                   .records = reader_of(filling, sizeof(filling))}};
    AUTO(buf_free) struct buf bytes = {0};

    frame_write(&bytes, &frame);
    spool_add(spool, &frame.data, bytes.data, bytes.size, SEC);
}

static void add_chunk(struct spool *spool, uint64_t chunk, uint32_t frames)
{
    for (uint32_t index = 0; index < frames; index++)
        add(spool, chunk, index, index + 1 == frames);
}

/* Sends all that may go, and expects "CHUNK.INDEX " for each, with the boot before backfill. */
static void assert_sends(struct spool *spool, const char *expected)
{
    AUTO(buf_free) struct buf names = {0};
    struct data data;

    buf_printf(&names, "%s", "");
    while (spool_next(spool, 0, &data))
        buf_printf(&names, "%s%d.%u ", data.backfill ? data.boot_id : "", (int)data.id.chunk,
                   data.id.index);
    assert_string_equal((const char *)names.data, expected);
}

static size_t count_files(int folder)
{
    spool_files files = {0};

    assert_int_equal(spool_folder_list(folder, &files), 0);
    free(files.items);
    return files.count;
}

static struct spool_state state_of(const struct spool *spool)
{
    struct spool_state state;

    spool_describe(spool, SEC, &state);
    return state;
}

UNIT_TEST(what_is_not_acknowledged_is_sent_again)
{
    AUTO(spool_free_p) struct spool *spool = open_spool(-1, &this_boot, 0);

    add_chunk(spool, 1, 2);
    add(spool, 2, 0, false);
    assert_sends(spool, "1.0 1.1 2.0 ");
    add(spool, 2, 1, false);
    spool_acknowledge(spool, (struct frame_id){2, 1}, 0);
    spool_acknowledge(spool, (struct frame_id){1, 0}, 0);
    spool_rewind(spool);
    assert_sends(spool, "2.0 2.1 new1.1 ");
    spool_acknowledge(spool, (struct frame_id){1, 1}, 0);
    assert_true(spool_is_empty(spool));

    assert_true(spool_repeat(spool, 2));
    assert_sends(spool, "2.0 2.1 ");
    spool_acknowledge(spool, (struct frame_id){2, 1}, 0);
    assert_false(spool_repeat(spool, 2));
}

UNIT_TEST(what_a_lost_collector_had_not_passed_on_is_sent_again)
{
    AUTO(spool_free_p) struct spool *spool = open_spool(-1, &this_boot, 0);

    spool_keep_since(spool, 0);
    add_chunk(spool, 1, 1);
    add_chunk(spool, 2, 2);
    add(spool, 3, 0, false);
    assert_sends(spool, "1.0 2.0 2.1 3.0 ");
    spool_acknowledge(spool, (struct frame_id){1, 0}, SEC);
    spool_acknowledge(spool, (struct frame_id){3, 0}, 3 * SEC);
    spool_keep_since(spool, 2 * SEC);
    assert_true(spool_is_empty(spool));

    spool_recall(spool);
    assert_sends(spool, "3.0 new2.0 new2.1 ");
    spool_acknowledge(spool, (struct frame_id){2, 1}, 4 * SEC);
    spool_recall(spool);
    assert_sends(spool, "");
}

static void a_recalled_chunk_keeps_its_boot_in_its_new_file(void **state)
{
    AUTO_CLOSE int folder = open_folder(state);
    struct spool *before = open_spool(folder, &last_boot, 0);
    AUTO(spool_free_p) struct spool *spool = NULL;

    add_chunk(before, 1, 1);
    assert_int_equal(spool_write(before, 0, true), 0);
    spool_free(before);

    spool = open_spool(folder, &this_boot, 0);
    spool_keep_since(spool, 0);
    assert_sends(spool, "old1.0 ");
    spool_acknowledge(spool, (struct frame_id){1, 0}, SEC);
    spool_recall(spool);
    assert_int_equal(spool_write(spool, 0, false), 0);
    assert_int_equal(count_files(folder), 1);
    assert_sends(spool, "old1.0 ");
}

UNIT_TEST(backfill_gives_way_to_live_frames_and_to_slow_acks)
{
    AUTO(spool_free_p) struct spool *spool = open_spool(-1, &this_boot, 0);

    add_chunk(spool, 1, 30);
    add(spool, 2, 0, false);
    spool_rewind(spool);
    assert_sends(spool, "2.0 new1.0 new1.1 new1.2 new1.3 ");
    add(spool, 2, 1, false);
    assert_sends(spool, "2.1 ");
    spool_acknowledge(spool, (struct frame_id){2, 1}, MSEC);
    assert_sends(spool, "new1.4 new1.5 new1.6 new1.7 new1.8 new1.9 new1.10 new1.11 ");
    spool_acknowledge(spool, (struct frame_id){1, 11}, BACKFILL_LAG);
    assert_sends(spool, "new1.12 new1.13 new1.14 new1.15 ");
}

static void a_full_spool_drops_its_oldest_chunks_whole(void **state)
{
    AUTO_CLOSE int folder = open_folder(state);
    AUTO(spool_free_p) struct spool *spool = open_spool(folder, &this_boot, 4 * FRAME_SIZE);

    add_chunk(spool, 1, 2);
    add_chunk(spool, 2, 2);
    assert_int_equal(count_files(folder), 0);
    assert_int_equal(spool_write(spool, 0, false), 0);
    assert_int_equal(state_of(spool).written, 4 * FRAME_SIZE);
    assert_string_equal(state_of(spool).trouble, "");
    add(spool, 3, 0, false);
    assert_int_equal(count_files(folder), 1);
    assert_int_equal(state_of(spool).dropped, 2 * FRAME_SIZE);
    assert_contains(state_of(spool).trouble, "dropped 2048 bytes");
    spool_rewind(spool);
    assert_sends(spool, "3.0 new2.0 new2.1 ");
}

static void change_file(int folder, const char *name, off_t from_end, const char *byte)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY);
    off_t at = lseek(fd, -from_end, SEEK_END);

    assert_int_equal(byte ? pwrite(fd, byte, 1, at) - 1 : ftruncate(fd, at), 0);
}

static void files_give_what_is_whole_in_them(void **state)
{
    AUTO_CLOSE int folder = open_folder(state);
    struct spool *spool = open_spool(folder, &last_boot, 0);

    for (uint64_t chunk = 1; chunk <= 3; chunk++) {
        add(spool, chunk, 0, false);
        assert_int_equal(spool_write(spool, 0, false), 0);
        add(spool, chunk, 1, true);
    }
    assert_int_equal(spool_write(spool, 0, true), 0);
    spool_free(spool);
    change_file(folder, "000000000001.frames", 5, NULL);
    change_file(folder, "000000000002.frames", 2 * FRAME_SIZE - 4, "\2"); /* a newer version */
    change_file(folder, "000000000003.frames", 5, "x");

    spool = open_spool(folder, &this_boot, 0);
    add(spool, 4, 0, false);
    assert_sends(spool, "4.0 old1.0 old3.0 ");
    assert_in_range(state_of(spool).dropped, FRAME_SIZE, FRAME_SIZE + 100);
    spool_acknowledge(spool, (struct frame_id){3, 0}, 0);
    assert_true(spool_is_empty(spool));
    assert_int_equal(count_files(folder), 1);
    assert_int_equal(faccessat(folder, "000000000002.frames", F_OK, 0), 0);
    spool_free(spool);
}

static void a_folder_that_takes_nothing_leaves_a_bound_on_memory(void **state)
{
    const struct rig *rig = *state;
    AUTO_CLOSE int folder = open_folder(state);
    AUTO_FREE char *path = text_format("%s/n1.spool", rig->folder);
    AUTO(spool_free_p) struct spool *spool = open_spool(folder, &this_boot, GIB);

    assert_int_equal(fs_remove_tree(path), 0);
    add_chunk(spool, 1, 64);
    assert_int_equal(spool_write(spool, 0, false), -ENOENT);
    assert_contains(state_of(spool).trouble, "could not be written");
    for (uint64_t chunk = 2; chunk <= SPOOL_SIZE_IN_MEMORY / FRAME_SIZE / 64 + 1; chunk++)
        add_chunk(spool, chunk, 64);
    assert_int_equal(state_of(spool).dropped, 64 * FRAME_SIZE);
}

UNIT_TEST(the_default_bound_is_small_in_memory)
{
    AUTO_CLOSE int memory = open("/dev/shm", O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int other = open("/proc", O_RDONLY | O_DIRECTORY);
    struct statfs system;

    /* /proc has no free space, so only what the spool already holds counts as room. */
    assert_int_equal(spool_folder_bound(other, 100 * GIB, SEC), GIB);
    assert_int_equal(spool_folder_bound(other, 100 * GIB, 100 * MSEC), 10 * GIB);
    assert_int_equal(spool_folder_bound(other, GIB, SEC), GIB / 4);
    if (fstatfs(memory, &system) < 0 || system.f_type != TMPFS_MAGIC)
        skip();
    assert_int_equal(spool_folder_bound(memory, 100 * GIB, SEC), 16 * MIB);
}

static void an_overlay_on_memory_counts_as_memory(void **state)
{
    const struct rig *rig = *state;
    AUTO_CLOSE int back = open(".", O_PATH | O_DIRECTORY);
    size_t bound = 0;

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", rig->folder, "tmpfs", 0, NULL) < 0) {
        print_message("only root can mount\n");
        skip();
    }
    assert_int_equal(chdir(rig->folder), 0);
    assert_int_equal(mkdir("lower", 0700) | mkdir("upper", 0700) | mkdir("work", 0700), 0);
    if (mount("overlay", "lower", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work") ==
        0) {
        AUTO_CLOSE int folder = spool_folder_open("lower", "n1", NULL);

        assert_true(folder >= 0);
        bound = spool_folder_bound(folder, 100 * GIB, SEC);
    }
    assert_int_equal(fchdir(back) | umount2(rig->folder, MNT_DETACH), 0);
    if (bound == 0)
        skip();
    assert_int_equal(bound, 16 * MIB);
}

#define COLLECTOR_AHEAD (1700000000 * SEC) /* of the node's monotonic clock */

static int64_t round_trip(struct pinger *pinger, int64_t now, int64_t out, int64_t held,
                          int64_t back)
{
    struct ping pong = {now, COLLECTOR_AHEAD + now + out + held, held};

    assert_true(pinger_ping(pinger, now));
    assert_false(pinger_ping(pinger, now));
    now += out + held + back;
    pinger_take_pong(pinger, &pong, now);
    return now;
}

UNIT_TEST(the_shortest_round_trip_gives_the_offset_and_a_step_moves_it)
{
    struct anchor clocks = {.realtime = COLLECTOR_AHEAD + 302 * SEC, .monotonic = 2 * SEC};
    struct pinger pinger = {0};
    struct clock_offset offset;
    int64_t now = round_trip(&pinger, SEC, 4 * MSEC, 0, 20 * USEC);

    assert_false(pinger_offset(&pinger, &clocks, true, &offset));
    now = round_trip(&pinger, now, 10 * USEC, 30 * MSEC, 30 * USEC);
    assert_false(pinger_ping(&pinger, now));
    assert_true(pinger_offset(&pinger, &clocks, false, &offset));
    assert_int_equal(offset.error, 20 * USEC);
    assert_int_equal(offset.offset, 300 * SEC + 10 * USEC);

    assert_false(pinger_offset(&pinger, &clocks, false, &offset));
    clocks.realtime -= HOUR;
    assert_true(pinger_offset(&pinger, &clocks, false, &offset));
    assert_int_equal(offset.offset, 300 * SEC + 10 * USEC - HOUR);
    assert_int_equal(offset.at.monotonic, now - 20 * USEC);
}

UNIT_TEST(only_the_latest_of_what_was_not_passed_on_is_kept)
{
    AUTO(spool_free_p) struct spool *spool = open_spool(-1, &this_boot, 0);
    const uint64_t count = SPOOL_KEPT_MAX / FRAME_SIZE + 3;
    uint64_t kept = 0;
    struct data data;

    spool_keep_since(spool, 0);
    for (uint64_t chunk = 1; chunk <= count; chunk++) {
        add_chunk(spool, chunk, 1);
        assert_true(spool_next(spool, 0, &data));
        spool_acknowledge(spool, data.id, SEC);
    }
    spool_recall(spool);
    for (; spool_next(spool, 0, &data); kept++) {
        assert_in_range(data.id.chunk, 4, count);
        spool_acknowledge(spool, data.id, SEC);
    }
    assert_int_equal(kept, count - 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_acknowledged_is_sent_again),
        cmocka_unit_test(what_a_lost_collector_had_not_passed_on_is_sent_again),
        cmocka_unit_test(backfill_gives_way_to_live_frames_and_to_slow_acks),
        RIG_TEST(a_recalled_chunk_keeps_its_boot_in_its_new_file),
        RIG_TEST(a_full_spool_drops_its_oldest_chunks_whole),
        RIG_TEST(files_give_what_is_whole_in_them),
        RIG_TEST(a_folder_that_takes_nothing_leaves_a_bound_on_memory),
        cmocka_unit_test(the_default_bound_is_small_in_memory),
        RIG_TEST(an_overlay_on_memory_counts_as_memory),
        cmocka_unit_test(the_shortest_round_trip_gives_the_offset_and_a_step_moves_it),
        cmocka_unit_test(only_the_latest_of_what_was_not_passed_on_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
