/*
 * The store keeps all that it acknowledged and shows no wrong value, whatever fails. Once the
 * failure is over, it gives the answers of a store that never had one.
 */
#include "base/text.h"
#include "collector/store/retention.h"
#include "collector/users.h"
#include "tests/failures/samples.h"
#include "tests/failures/store-rig.h"
#include "tests/failures/sweep.h"
#include "tests/unit/unit.h"

#define HOUR_ASKED "from=1704067200&to=1704070800"
#define ARRIVAL ((SAMPLES_START + 60) * SEC)
/* One checksum covers a whole page. This is prime, so it meets each page at other places. */
#define INDEX_STRIDE 53

static const char *const questions[] = {
    "query?track=mem_used,task_cpu_usr&job=7&step=1h&" HOUR_ASKED,
    "jobs/7",
    "nodes/n1/tasks?" HOUR_ASKED,
};

/* A part of the store's life. Each begins with the files that the one before it left. */
struct act {
    const char *name;
    int64_t now;
    unsigned expired;             /* the frames before this go, or have gone */
    unsigned sent;                /* and those before this are sent, by its end */
    bool opens, keeps_up, closes; /* among the calls that fail */
    char *answers[COUNT_OF(questions)];
};

static struct act acts[] = {
    {.name = "nothing"},
    {"creation", ARRIVAL, 0, 0, .opens = true, .closes = true},
    {"ingest", ARRIVAL, 0, .sent = 3},
    {"ingest of the next day", ARRIVAL + DAY, 0, 7, .closes = true},
    {"early seal and roll-up", ARRIVAL + DAY + HOUR, 0, 7, .keeps_up = true},
    {"reopening and backfill", ARRIVAL + DAY + 2 * HOUR, 0, 8, .opens = true},
    {"retention", ARRIVAL + RIG_RETENTION + HOUR, 3, 8, .keeps_up = true, .closes = true},
};

static void insist_on_ticks(struct rig *rig, const struct act *act)
{
    unsigned due = samples_ticks(act->expired, rig->acknowledged), shown = rig_ticks(rig);

    insist_that((shown & due) == due, "of the ticks %#x it shows %#x", due, shown);
    insist(shown <= samples_ticks(0, act->sent));
}

static void insist_on_answers(struct rig *rig, struct act *act, bool may_fail)
{
    for (size_t i = 0; act->sent > 0 && i < COUNT_OF(questions); i++) {
        AUTO_FREE char *answer = rig_get(rig, questions[i]);

        if (!act->answers[i])
            act->answers[i] = TAKE(answer);
        else
            insist_that(answer ? text_equal(answer, act->answers[i]) : may_fail,
                        "it answers\n%s\ninstead of\n%s", answer ?: "an error", act->answers[i]);
    }
}

static void insist_on_a_safe_disk(const struct rig *rig, const struct act *act)
{
    AUTO(rig_close) struct rig after = {.acknowledged = rig->acknowledged};

    saboteur_cut_power("scene", "after");
    rig_open(&after, "after");
    insist(after.store);
    insist_on_ticks(&after, act);
}

static void suffer(struct rig *rig, const struct act *act)
{
    if (act->opens)
        saboteur_arm();
    rig_open(rig, "scene");
    saboteur_arm();
    rig_send(rig, act->sent, 2);
    if (act->keeps_up)
        rig_keep_up(rig);
    if (act->closes)
        rig_close(rig);
    saboteur_disarm();
}

static void play_act(const struct scene *scene)
{
    struct act *act = (struct act *)scene->data;
    AUTO(rig_close) struct rig rig = {.acknowledged = act[-1].sent};
    const struct plan *plan = saboteur_plan();

    rig_now = act->now;
    suffer(&rig, act);
    if (plan && plan->calls >= CALLS_WRITE)
        insist_on_a_safe_disk(&rig, act);
    if (!rig.store)
        rig_open(&rig, "scene");
    insist(rig.store);
    insist_on_ticks(&rig, act);

    rig_send(&rig, act->sent, 2);
    insist(rig.acknowledged == act->sent);
    if (act->keeps_up)
        rig_keep_up(&rig);
    insist_on_answers(&rig, act, false);
    /* The next act finds a store whose collector was killed. */
    if (!plan)
        trial_walk("scene", act->name, trial_copy_file);
}

static struct scene scene_of(struct act *act)
{
    return (struct scene){act->name, act == &acts[1] ? "empty" : act[-1].name, .play = play_act,
                          act};
}

static int rehearse_all(void **state)
{
    char name[USER_NAME_SIZE];
    int r = sweep_set_up(state);

    /* The rig's clock stands still, so a request would not wait for the name of the job's user. */
    while (text_equal(user_name(0, name), "0"))
        usleep(1000);
    for (size_t i = 1; r == 0 && i < COUNT_OF(acts); i++) {
        const struct scene scene = scene_of(&acts[i]);

        sweep_rehearse(&scene);
    }
    return r;
}

UNIT_TEST(no_failure_costs_what_was_acknowledged)
{
    size_t failures = 0;

    for (size_t i = 1; i < COUNT_OF(acts); i++) {
        const struct scene scene = scene_of(&acts[i]);

        failures += sweep_calls(&scene);
    }
    assert_int_equal(failures, 0);
}

static void play_questions(const struct scene *scene)
{
    struct act *act = (struct act *)scene->data;
    AUTO(rig_close) struct rig rig = {0};

    rig_now = act->now;
    rig_open(&rig, "scene");
    saboteur_arm();
    insist_on_answers(&rig, act, true);
    saboteur_disarm();
    /* A rollback that lacked memory costs one more request. */
    free(rig_get(&rig, questions[0]));
    insist_on_answers(&rig, act, false);
}

UNIT_TEST(a_query_fails_or_is_right)
{
    assert_int_equal(sweep_calls(&(struct scene){"roll-ups asked", acts[4].name,
                                                 .play = play_questions, &acts[4]}) +
                         sweep_calls(&(struct scene){"frames asked", acts[5].name,
                                                     .play = play_questions, &acts[5]}),
                     0);
}

/* Few trials of a sample would fall between retention's choice of a file and its removal. */
static void play_needless_retention(const struct scene *scene UNUSED)
{
    struct retention retention = {.age = RIG_RETENTION, .size = INT64_MAX};
    AUTO(rig_close) struct rig rig = {0};
    size_t files;

    rig_now = ARRIVAL;
    rig_open(&rig, "scene");
    files = trial_count_entries("scene/" SEGMENTS_FOLDER);
    retention_survey(&retention, rig.store);
    saboteur_arm();
    retention_work(&retention, rig.store, rig_now);
    saboteur_disarm();
    insist(trial_count_entries("scene/" SEGMENTS_FOLDER) == files);
}

UNIT_TEST(a_failed_statement_expires_no_segment)
{
    const struct scene scene = {"needless retention", acts[2].name,
                                .play = play_needless_retention};

    assert_int_equal(sweep_one_way(&scene, (struct plan){.calls = CALLS_ALLOCATION}, 10), 0);
}

/* Damage is told, and the store goes on: it seals what it can, and takes the next chunk. */
static void play_damage(const struct scene *scene)
{
    const struct act *act = scene->data;
    AUTO(rig_close) struct rig rig = {.acknowledged = act->sent};
    unsigned shown;

    rig_now = act->now;
    rig_open(&rig, "scene");
    insist(rig.store);
    shown = rig_ticks(&rig);
    insist(shown == samples_ticks(0, act->sent) || (rig.damaged > 0 && shown != 0));

    rig_send(&rig, 4 * CHUNK_FRAMES, 1);
    rig_now += HOUR;
    rig_keep_up(&rig);
    rig.damaged = 0;
    shown = rig_ticks(&rig);
    insist(shown == samples_ticks(0, rig.acknowledged) || rig.damaged > 0);
    insist(shown >> 3 * CHUNK_FRAMES * FRAME_TICKS == samples_ticks(0, CHUNK_FRAMES));
}

UNIT_TEST(a_damaged_segment_is_a_gap_that_is_told)
{
    assert_int_equal(
        sweep_files(&(struct scene){"damage", acts[5].name, .play = play_damage, &acts[5]},
                    SEGMENTS_FOLDER),
        0);
}

/* The store does not open, or each request fails or is right. */
static void play_damaged_index(const struct scene *scene)
{
    struct act *act = (struct act *)scene->data;
    AUTO(rig_close) struct rig rig = {0};

    rig_now = act->now;
    rig_open(&rig, "scene");
    insist(rig.store || sweep_damage.path);
    if (rig.store)
        insist_on_answers(&rig, act, sweep_damage.path);
}

UNIT_TEST(a_damaged_index_gives_no_wrong_answer)
{
    const struct scene scene = {"damaged index", "closed", .play = play_damaged_index, &acts[5]};
    struct rig rig = {0};

    /* A collector that ends folds its log into the file. */
    rig_now = acts[5].now;
    trial_walk(acts[5].name, scene.start, trial_copy_file);
    rig_open(&rig, scene.start);
    rig_close(&rig);
    assert_int_equal(sweep_file(&scene, STORE_FILE, INDEX_STRIDE), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_failure_costs_what_was_acknowledged),
        cmocka_unit_test(a_query_fails_or_is_right),
        cmocka_unit_test(a_failed_statement_expires_no_segment),
        cmocka_unit_test(a_damaged_segment_is_a_gap_that_is_told),
        cmocka_unit_test(a_damaged_index_gives_no_wrong_answer),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, rehearse_all, sweep_tear_down);
}
