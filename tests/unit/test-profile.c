/* A profile's parts as bytes, and the bounds of its tables. */
#include "analysis/profile.h"

#include "tests/unit/unit.h"

static void fill(struct profile *part)
{
    int outer = profile_text(part, "outer"), inner = profile_text(part, "inner");

    for (int clock = 0; clock < PROFILE_CLOCK_COUNT; clock++) {
        profile_routine(part, outer)->times[clock] = (struct profile_times){1, 9.5, 9.5, 9.5, 9.5};
        profile_routine(part, inner)->times[clock] = (struct profile_times){2, 3, 3, 1, 2};
    }
    for (int table = 0; table < PROFILE_PATHS; table++)
        *profile_row(part, table, outer, inner, 0) =
            (struct profile_row){.key = {outer, inner, 0}, .figures = {2, 3, 4, 5, 6}};
    profile_row(part, PROFILE_PATHS, profile_path(part, PROFILE_NONE, outer), inner, 0)->time = 3;
}

static void an_encoded_part_gives_the_same_answer(void **state UNUSED)
{
    AUTO(profile_free) struct profile part = {0}, direct = {0}, stored = {0};
    AUTO(buf_free) struct buf bytes = {0};
    AUTO_JSON json_t *expected = NULL, *found = NULL;

    fill(&part);
    assert_int_equal(profile_encode(&part, &bytes, NULL), 0);
    for (int rank = 0; rank < 2; rank++) {
        assert_int_equal(profile_add(&direct, &part, rank), 0);
        assert_int_equal(profile_add_encoded(&stored, bytes.data, bytes.size, rank, NULL), 0);
    }
    expected = profile_json(&direct);
    found = profile_json(&stored);
    assert_int_equal(json_array_size(json_object_get(found, "call_graph")), 2);
    assert_true(json_equal(expected, found));
}

static void damage_is_refused_or_harmless(void **state UNUSED)
{
    AUTO(profile_free) struct profile part = {0};
    AUTO(buf_free) struct buf bytes = {0};

    fill(&part);
    assert_int_equal(profile_encode(&part, &bytes, NULL), 0);
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        AUTO(profile_free) struct profile sum = {0};
        AUTO_JSON json_t *answer = NULL, *paths = NULL;
        int r;

        assert_int_equal(profile_add_encoded(&sum, bytes.data, bit / 8, 0, NULL), -EBADMSG);
        bytes.data[bit / 8] ^= 1 << bit % 8;
        r = profile_add_encoded(&sum, bytes.data, bytes.size, 0, NULL);
        bytes.data[bit / 8] ^= 1 << bit % 8;
        assert_true(r == 0 || r == -EBADMSG);
        answer = profile_json(&sum);
        assert_non_null(answer);
        paths = profile_paths_json(&sum, 10);
        assert_non_null(paths);
    }
}

static void pairs_past_the_limit_share_a_row(void **state UNUSED)
{
    AUTO(profile_free) struct profile part = {0};

    for (int rank = 0; rank < PROFILE_ROWS_MAX + 5; rank++)
        profile_row(&part, PROFILE_PAIRS, rank, 0, 0)->count++;
    assert_int_equal(part.tables[PROFILE_PAIRS].count, PROFILE_ROWS_MAX + 1);
    assert_true(profile_row(&part, PROFILE_PAIRS, PROFILE_NONE, PROFILE_NONE, 0)->count == 5);
    assert_true(profile_row(&part, PROFILE_PAIRS, 7, 0, 0)->count == 1);
}

static void the_heaviest_paths_are_kept_with_their_callers(void **state UNUSED)
{
    AUTO(profile_free) struct profile part = {0}, sum = {0};
    AUTO(buf_free) struct buf bytes = {0};
    AUTO_JSON json_t *found = NULL;
    AUTO_JSON json_t *expected = json_loads(
        "[{\"parent\":null,\"name\":\"main\",\"time\":10.0,\"cpu_time\":0.0,\"samples\":0},"
        "{\"parent\":0,\"name\":\"heavy\",\"time\":9.0,\"cpu_time\":0.0,\"samples\":0}]",
        0, NULL);
    int top = profile_path(&part, PROFILE_NONE, profile_text(&part, "main"));

    profile_row(&part, PROFILE_PATHS, top, profile_text(&part, "light"), 0)->time = 1 * SEC;
    profile_row(&part, PROFILE_PATHS, top, profile_text(&part, "heavy"), 0)->time = 9 * SEC;
    assert_int_equal(profile_encode(&part, &bytes, NULL), 0);
    assert_int_equal(profile_add_encoded(&sum, bytes.data, bytes.size, 0, NULL), 0);
    found = profile_paths_json(&sum, 2);
    assert_true(json_equal(expected, found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_encoded_part_gives_the_same_answer),
        cmocka_unit_test(damage_is_refused_or_harmless),
        cmocka_unit_test(the_heaviest_paths_are_kept_with_their_callers),
        cmocka_unit_test(pairs_past_the_limit_share_a_row),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
