/* How the lists of report.html share its room. */
#include "cli/html-data.h"
#include "tests/unit/unit.h"

/* Of a list that would take twice what any may, with a KiB for each item and its comma. */
static size_t items_kept(struct html_data *data, const char *what)
{
    AUTO_JSON json_t *list = json_array();
    char text[KIB];

    memset(text, 'x', sizeof(text));
    for (size_t i = 0; i < 2 * HTML_LIST_SIZE / KIB; i++)
        json_array_append_new(list, json_stringn(text, KIB - strlen("\"\",")));
    html_fit(data, list, what);
    return json_array_size(list);
}

UNIT_TEST(lists_past_the_room_for_all_are_empty_and_named)
{
    AUTO_JSON json_t *root = json_pack("{s{}}", "partial");
    struct html_data data = {.root = root, .room = HTML_DATA_SIZE};

    for (size_t i = 0; i < HTML_DATA_SIZE / HTML_LIST_SIZE; i++)
        assert_int_equal(items_kept(&data, "profile"), HTML_LIST_SIZE / KIB);
    assert_int_equal(items_kept(&data, "tracks"), 0);
    assert_non_null(json_object_get(json_object_get(root, "partial"), "tracks"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_past_the_room_for_all_are_empty_and_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
