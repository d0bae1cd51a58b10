/* A timeline's cells against a reduction that reads every change. */
#include "timeline/builder.h"
#include "unit.h"

#include <sys/mman.h>

#define ROUTINES 5
#define CHANGES 30000
#define CELLS 700

struct story {
    uint64_t times[CHANGES];
    uint32_t states[CHANGES];
    uint64_t seed;
    struct timeline_file timeline;
};

static uint64_t draw(struct story *story, uint64_t below)
{
    story->seed = story->seed * 6364136223846793005U + 1442695040888963407U;
    return (story->seed >> 24) % below;
}

/* Bursts of 3,000 changes, each with a pace of its own; in some, many share a nanosecond. */
static int write_story(void **state)
{
    AUTO(builder_free) struct builder builder;
    struct story *story = calloc(1, sizeof(*story));
    struct timeline_thread thread = {.name = "main"};
    uint64_t time = 12345;

    builder_start(&builder, memfd_create("timeline", MFD_CLOEXEC));
    builder.timeline.name = builder.timeline.format = "";
    *array_add(&builder.timeline.processes) = (struct timeline_process){"", "", 0, 0};
    for (int i = 0; i < ROUTINES; i++)
        *array_add(&builder.timeline.routines) = (struct timeline_routine){"f", "", false};
    for (size_t i = 0; i < CHANGES; i++) {
        story->times[i] = time += draw(story, UINT64_C(3) << (i / 3000 * 7 % 26));
        story->states[i] = (uint32_t)draw(story, ROUTINES + 1);
        builder_change(&builder, &thread, time, story->states[i]);
    }
    builder_end_changes(&builder, &thread);
    *array_add(&builder.timeline.threads) = thread;
    assert_int_equal(builder_finish(&builder), 0);
    story->timeline.fd = TAKE_FD(builder.timeline.fd);
    assert_int_equal(timeline_read_head(&story->timeline), 0);
    *state = story;
    return 0;
}

static int free_story(void **state)
{
    timeline_close(&((struct story *)*state)->timeline);
    free(*state);
    return 0;
}

static void reduce_plainly(const struct story *story, int level, uint64_t first, uint32_t *cells)
{
    uint64_t held[CELLS][ROUTINES + 1] = {0};

    for (size_t i = 0; i + 1 < CHANGES; i++) {
        uint64_t from = story->times[i], to = story->times[i + 1];

        for (uint64_t cell = MAX(from >> level, first); cell < first + CELLS && cell <= to >> level;
             cell++)
            held[cell - first][story->states[i]] +=
                MIN(to, (cell + 1) << level) - MAX(from, cell << level);
    }
    for (size_t cell = 0; cell < CELLS; cell++) {
        cells[cell] = 0;
        for (uint32_t state = 1; state <= ROUTINES; state++) {
            if (held[cell][state] > held[cell][cells[cell]])
                cells[cell] = state;
        }
    }
}

static void every_zoom_is_exact_and_reads_little(void **state)
{
    struct story *story = *state;
    AUTO(tiler_free) struct tiler tiler = {.timeline = &story->timeline};
    const uint64_t blocks_most = (CELLS / TILE_CELLS + 2) * (TILE_BLOCKS + 2);
    uint32_t cells[CELLS], expected[CELLS];

    assert_int_equal(timeline_check(&story->timeline), 0);
    for (int level = 0; level < 45; level++) {
        for (int place = 0; place < 12; place++) {
            uint64_t middle = story->times[draw(story, CHANGES)] >> level;
            uint64_t first = middle - MIN(middle, CELLS / 2);

            assert_int_equal(tiler_start(&tiler, story->timeline.threads.items), 0);
            assert_int_equal(tiler_cells(&tiler, level, first, CELLS, cells), 0);
            reduce_plainly(story, level, first, expected);
            assert_memory_equal(cells, expected, sizeof(cells));
            /* No change here takes more than five bytes. */
            assert_true(tiler.changes.consumed <= blocks_most * TIMELINE_BLOCK_ITEMS * 5);
        }
    }
}

static void a_file_without_its_tiles_is_refused_and_not_read_through(void **state)
{
    struct story *story = *state;
    AUTO(tiler_free) struct tiler tiler = {.timeline = &story->timeline};
    struct timeline_thread thread = story->timeline.threads.items[0];
    uint32_t cell;

    thread.lanes[LANE_TILES].blocks = 0;
    assert_int_equal(tiler_start(&tiler, &thread), 0);
    assert_int_equal(tiler_cells(&tiler, 40, 0, 1, &cell), -EBADMSG);
}

/* As if whoever changed it had mended the checksum too. */
static void any_damage_is_refused_or_harmless(void **state)
{
    struct story *story = *state;
    const uint64_t size = story->timeline.summary.size;
    int fd = story->timeline.fd, refused = 0;

    for (uint64_t round = 0; round < 600; round++) {
        AUTO(timeline_close) struct timeline_file timeline = {.fd = dup(fd)};
        AUTO(tiler_free) struct tiler tiler = {.timeline = &timeline};
        off_t at = (off_t)(round < 100 ? size - 1 - round : draw(story, size));
        uint8_t byte, wrong = (uint8_t)draw(story, 256);
        uint32_t cells[CELLS] = {0};
        int r;

        assert_int_equal(pread(fd, &byte, 1, at), 1);
        assert_int_equal(pwrite(fd, &wrong, 1, at), 1);
        r = timeline_read_head(&timeline);
        if (r == 0 && byte != wrong)
            assert_int_equal(timeline_check(&timeline), -EBADMSG);
        if (r == 0 && timeline_checksum(fd, size, &timeline.summary.checksum) == 0)
            refused += timeline_check(&timeline) < 0;
        if (r == 0 && timeline.threads.count > 0 &&
            tiler_start(&tiler, timeline.threads.items) == 0)
            r = tiler_cells(&tiler, (int)(round % 30), 0, CELLS, cells);
        for (size_t i = 0; r == 0 && timeline.threads.count > 0 && i < CELLS; i++)
            assert_true(cells[i] <= timeline.routines.count);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
    assert_true(refused > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_zoom_is_exact_and_reads_little),
        cmocka_unit_test(a_file_without_its_tiles_is_refused_and_not_read_through),
        cmocka_unit_test(any_damage_is_refused_or_harmless),
    };

    return cmocka_run_group_tests(tests, write_story, free_story);
}
