/*
 * What people type: host lists, sets of ranks and CPUs, durations, times and sizes.
 * Also the lines of a run's clock notes.
 */
#include "tests/fuzz/fuzz.h"

#include "base/clock-notes.h"
#include "base/cpuset.h"
#include "base/hostlist.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/timetext.h"

#define HOSTS_TRIED 1000

static int count_host(const char *name, void *count, struct error *err UNUSED)
{
    require(strlen(name) < NODE_NAME_SIZE);
    return ++*(int *)count < HOSTS_TRIED ? 0 : -E2BIG;
}

static bool times_come_back(const char *text)
{
    char written[TIME_TEXT_SIZE];
    int64_t value, again;

    if (duration_parse(text, &value, NULL) == 0) {
        require(value > 0);
        require(
            value % USEC ||
            (duration_parse(duration_format(written, value), &again, NULL) == 0 && again == value));
        return true;
    }
    if (time_parse(text, 1800000000 * SEC, &value, NULL) < 0)
        return false;
    require(value < 0 ||
            (time_parse(seconds_format(written, value), 0, &again, NULL) == 0 && again == value));
    time_format(written, value, 9);
    return true;
}

static void shows_no_control(const char *text)
{
    size_t size = 4 * strlen(text) + 1;
    AUTO_FREE char *valid = malloc(size), *again = malloc(size);

    require(valid && again);
    require(text_equal(text_valid(again, size, text_valid(valid, size, text)), valid));
    for (const char *at = text_printable(again, size, text); *at; at++)
        require((unsigned char)*at >= ' ' && *at != 0x7f);
}

bool fuzz(struct reader input)
{
    AUTO_FREE char *text = fuzz_text(input);
    AUTO(ranges_free) ranges set = {0};
    AUTO(fclose_p) FILE *lines = fuzz_stream(input);
    struct clock_measurement measured;
    struct cpuset cpus;
    struct error err;
    int64_t size;
    int hosts = 0, taken = times_come_back(text);

    shows_no_control(text);
    taken += hostlist_each(text, count_host, &hosts, &err) == 0;
    taken += ranges_parse(text, &set) == 0;
    taken += cpuset_parse(text, &cpus) == 0;
    taken += text_to_size(text, &size, &err) == 0;
    for (; clock_notes_next(lines, &measured); taken++)
        require(measured.realtime - measured.offset > 0);
    return taken > 0;
}
