/* The part of the event model that no flag of convert reaches: added tracks. */
#include "base/fs.h"
#include "base/text.h"
#include "trace/writer.h"
#include "unit.h"

#include <math.h>

static const char two_ranks[] = "[{\"ph\":\"X\",\"name\":\"a\",\"pid\":1,\"ts\":1,\"dur\":3},"
                                "{\"ph\":\"X\",\"name\":\"b\",\"pid\":2,\"ts\":2,\"dur\":3}]";

struct seen {
    struct trace_event events[8];
    size_t count;
};

static int make_folder(void **state)
{
    *state = strdup("/tmp/rankmon-test-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

static int remove_folder(void **state)
{
    AUTO_FREE char *folder = *state;

    return fs_remove_tree(folder);
}

static struct trace *open_path(const char *path)
{
    struct trace *trace = NULL;
    struct error err;

    assert_int_equal(trace_open(path, NULL, &trace, &err), 0);
    return trace;
}

static struct trace *open_two_ranks(const char *folder)
{
    AUTO_FREE char *path = text_format("%s/in", folder);

    assert_int_equal(fs_replace_file(path, two_ranks, strlen(two_ranks), NULL), 0);
    return open_path(path);
}

static int see(void *data, const struct trace_event *event)
{
    struct seen *seen = data;

    assert_true(seen->count < COUNT_OF(seen->events));
    seen->events[seen->count++] = *event;
    return 0;
}

static void check_added_track(const char *folder, enum trace_output output, const char *path)
{
    static const struct metric track = {"net_io", "B/s", "Traffic", false};
    const struct mark marks[] = {{.ticks = 500, .value = 0.1}, {.ticks = 9000, .value = NAN}};
    AUTO(trace_close_p) struct trace *trace = open_two_ranks(folder);
    AUTO(trace_writer_close_p) struct trace_writer *writer = NULL;
    AUTO(trace_close_p) struct trace *written = NULL;
    struct seen seen = {0};
    size_t first = 0;
    struct error err;

    assert_int_equal(trace_writer_open(trace, output, path, &writer, &err), 0);
    assert_int_equal(trace_writer_copy(writer, &err), 0);
    assert_int_equal(
        trace_writer_stream(writer, &(struct stream_scope){0, "n1", true}, &track, &err), 0);
    assert_int_equal(trace_writer_marks(writer, marks, COUNT_OF(marks), &err), 0);
    assert_int_equal(trace_writer_finish(writer, &err), 0);

    written = open_path(path);
    assert_int_equal(written->outline.clock.offset, 500);
    assert_int_equal(written->outline.clock.length, 8500);
    assert_int_equal(written->metrics.count, 1);
    assert_string_equal(written->metrics.items->host, "n1");
    assert_string_equal(written->metrics.items->unit, "B/s");
    assert_int_equal(written->metrics.items->mode, TRACE_MEAN);
    assert_int_equal(trace_read_all(written, see, &seen, &err), 0);
    assert_int_equal(seen.count, 6);
    while (first < seen.count - 2 && seen.events[first].kind != TRACE_METRIC)
        first++;
    assert_true(seen.events[first].metric.value == 0.1);
    assert_true(isnan(seen.events[first + 1].metric.value));
}

static void writers_take_tracks(void **state)
{
    AUTO_FREE char *json = text_format("%s/out.json", (char *)*state);

    check_added_track(*state, OUTPUT_JSON, json);
    check_added_track(*state, OUTPUT_OTF2, *state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_take_tracks),
    };

    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
