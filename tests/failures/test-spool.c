/* The spool gives back each frame that it took, unchanged, or else says that it dropped some. */
#include "daemon/spool-file.h"
#include "daemon/spool.h"
#include "tests/failures/sweep.h"
#include "tests/unit/unit.h"

#include <sys/stat.h>

#define CHUNKS 3
#define FRAMES 3 /* of each */
#define ALL ((1U << CHUNKS * FRAMES) - 1)
#define RECORDS_SIZE 20

/* A daemon's run. Sets of frames have a bit for each. */
struct run {
    int folder;
    struct spool *spool; /* NULL if it could not start */
    int64_t now;
    unsigned taken, delivered;
};

static const struct hello hello = {.node = "n1", .boot_id = "boot"};

static struct run begin_run(const char *state)
{
    struct run run = {.folder = spool_folder_open(state, hello.node, NULL), .now = SEC};

    run.spool = run.folder < 0 ? NULL : spool_new(run.folder, &hello);
    if (run.spool)
        spool_set_bound(run.spool, MIB, SEC);
    return run;
}

static void end_run(struct run *run)
{
    spool_free(run->spool);
    close_p(&run->folder);
}

static int64_t dropped_by(const struct run *run)
{
    struct spool_state state;

    spool_describe(run->spool, run->now, &state);
    return state.dropped;
}

static void fill(char records[RECORDS_SIZE], unsigned number)
{
    memset(records, 'a' + (int)number, RECORDS_SIZE);
}

/* The first chunk has a last frame. The second ends as the third begins, which does not end. */
static void add(struct run *run, unsigned number)
{
    bool paused = saboteur_pause();
    char records[RECORDS_SIZE];
    struct frame frame = {.type = FRAME_DATA,
                          .data = {{1 + number / FRAMES, number % FRAMES},
                                   .last = number == FRAMES - 1,
                                   .records = reader_of(records, sizeof(records))}};
    int64_t dropped = dropped_by(run);
    struct buf bytes = {0};

    fill(records, number);
    frame_write(&bytes, &frame);
    saboteur_resume(&paused);
    spool_add(run->spool, &frame.data, bytes.data, bytes.size, run->now);
    run->taken |= dropped_by(run) == dropped ? 1U << number : 0;
    buf_free(&bytes);
}

static void deliver(struct run *run, unsigned most)
{
    struct data data;

    for (; most > 0 && spool_next(run->spool, run->now, &data); most--) {
        unsigned number = (unsigned)(data.id.chunk - 1) * FRAMES + data.id.index;
        char records[RECORDS_SIZE];

        fill(records, number);
        insist(number < CHUNKS * FRAMES && strcmp(data.boot_id, hello.boot_id) == 0);
        insist(reader_left(&data.records) == RECORDS_SIZE);
        insist(memcmp(data.records.at, records, RECORDS_SIZE) == 0);
        run->delivered |= 1U << number;
        spool_acknowledge(run->spool, data.id, run->now);
    }
}

/* What a new run without faults sends. */
static unsigned deliver_rest(const char *state)
{
    AUTO(end_run) struct run run = begin_run(state);

    deliver(&run, UINT_MAX);
    insist(spool_is_empty(run.spool));
    return run.delivered;
}

/* `data` is how many frames a collector takes in the middle of the outage. */
static void play_outage(const struct scene *scene)
{
    AUTO(end_run) struct run run = (saboteur_arm(), begin_run("scene"));
    unsigned kept;

    if (!run.spool)
        return;
    for (unsigned number = 0; number < CHUNKS * FRAMES; number++) {
        add(&run, number);
        spool_write(run.spool, run.now += SPOOL_RETRY, false);
        if (number == 2 * FRAMES - 1) {
            spool_rewind(run.spool);
            deliver(&run, *(const unsigned *)scene->data);
        }
    }
    if (spool_write(run.spool, run.now, true) < 0) {
        saboteur_disarm();
        insist(spool_write(run.spool, run.now, true) == 0);
    }
    saboteur_disarm();
    saboteur_cut_power("scene", "after");
    kept = run.delivered | deliver_rest("after");
    insist_that(kept == run.taken, "it took %#x and kept %#x", run.taken, kept);
    insist(run.taken == ALL || saboteur_plan()->calls <= CALLS_OWN_ALLOCATION);

    /* The same run must be able to send it all too, without waiting for a restart. */
    spool_rewind(run.spool);
    deliver(&run, UINT_MAX);
    insist_that(run.delivered == run.taken, "it took %#x and sent %#x", run.taken, run.delivered);
}

UNIT_TEST(an_outage_loses_nothing_that_was_taken)
{
    assert_int_equal(
        sweep_calls(&(struct scene){"outage", "empty", .play = play_outage, &(unsigned){0}}), 0);
    assert_int_equal(
        sweep_calls(&(struct scene){"broken outage", "empty", .play = play_outage, &(unsigned){4}}),
        0);
}

static void make_full_spool(void)
{
    AUTO(end_run) struct run run = begin_run("full");

    for (unsigned number = 0; number < CHUNKS * FRAMES; number++)
        add(&run, number);
    insist(spool_write(run.spool, run.now, true) == 0);
}

/* The collector acknowledges all, and is lost before it has passed any on. */
static void play_backfill(const struct scene *scene UNUSED)
{
    struct run run = (saboteur_arm(), begin_run("scene"));

    if (run.spool) {
        spool_keep_since(run.spool, 0);
        deliver(&run, UINT_MAX);
        spool_recall(run.spool);
        run.delivered = 0;
        spool_write(run.spool, run.now, false);
        saboteur_disarm();
        insist(spool_write(run.spool, run.now, true) == 0);
    }
    saboteur_disarm();
    end_run(&run);
    insist(deliver_rest("scene") == ALL);
}

/* All before the damage is sent, and all of the other files. */
static void play_damage(const struct scene *scene UNUSED)
{
    unsigned due = ALL;

    if (sweep_damage.path) {
        unsigned chunk = (unsigned)strtoul(basename(sweep_damage.path), NULL, 10) - 1;
        AUTO(buf_free) struct buf whole = trial_read_file("full/n1.spool/000000000001.frames");
        struct frame frame;
        size_t end = (size_t)frame_read(whole.data, whole.size, &frame, NULL);
        size_t size = (whole.size - end) / FRAMES;

        for (unsigned index = 0; index < FRAMES; index++)
            due &= sweep_damage.offset < (end += size) ? ~(1U << (chunk * FRAMES + index)) : ALL;
    }
    insist(deliver_rest("scene") == due);
}

UNIT_TEST(the_files_of_an_earlier_run_are_sent)
{
    make_full_spool();
    assert_int_equal(sweep_calls(&(struct scene){"backfill", "full", .play = play_backfill}), 0);
    assert_int_equal(sweep_files(&(struct scene){"damage", "full", .play = play_damage}, "."), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outage_loses_nothing_that_was_taken),
        cmocka_unit_test(the_files_of_an_earlier_run_are_sent),
    };

    /* Its trials are few and brief. */
    setenv("FAILURE_TRIALS", "all", true);
    return cmocka_run_group_tests(tests, sweep_set_up, sweep_tear_down);
}
