/* Writes and reads lines of "MONOTONIC REALTIME OFFSET ERROR". */
#include "base/clock-notes.h"

#include "base/text.h"

#include <inttypes.h>

static bool is_time(int64_t time)
{
    return time > 0 && time < TRACE_TIME_MAX;
}

bool clock_measurement_is_plausible(const struct clock_measurement *measurement)
{
    int64_t wall;

    return is_time(measurement->monotonic) && is_time(measurement->realtime) &&
           !__builtin_sub_overflow(measurement->realtime, measurement->offset, &wall) &&
           is_time(wall) && measurement->error >= 0 && measurement->error < TRACE_TIME_MAX / 4;
}

int clock_notes_add(int fd, const struct clock_measurement *measurement)
{
    return dprintf(fd, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", measurement->monotonic,
                   measurement->realtime, measurement->offset, measurement->error) < 0
               ? error_code(errno)
               : 0;
}

static bool parse(char *line, struct clock_measurement *measurement)
{
    int64_t *const fields[] = {&measurement->monotonic, &measurement->realtime,
                               &measurement->offset, &measurement->error};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!line || text_to_integer(strsep(&line, " "), INT64_MIN, INT64_MAX, fields[i]) < 0)
            return false;
    }
    return clock_measurement_is_plausible(measurement);
}

bool clock_notes_next(FILE *file, struct clock_measurement *measurement)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    ssize_t length;

    while ((length = getline(&line, &size, file)) > 0 && line[length - 1] == '\n') {
        line[length - 1] = '\0';
        if (parse(line, measurement))
            return true;
    }
    return false;
}
