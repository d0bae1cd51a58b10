/* The lines of a run's NAME.clock, by which both a node's samples and its trace are moved. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define CLOCK_NOTES_SUFFIX ".clock"

struct clock_measurement {
    int64_t monotonic; /* the node's clocks */
    int64_t realtime;
    int64_t offset; /* its wall clock less the run's or the collector's */
    int64_t error;
};

/* Sums and differences of such a one's fields cannot overflow. */
bool clock_measurement_is_plausible(const struct clock_measurement *measurement);

/* Gives 0 or a negative errno. */
int clock_notes_add(int fd, const struct clock_measurement *measurement);

/* Gives false at the end. It skips a line that is cut, damaged or not plausible. */
bool clock_notes_next(FILE *file, struct clock_measurement *measurement);
