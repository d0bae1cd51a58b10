/* A request of Prometheus remote write 1.0, series by series. */
#pragma once

#include "collector/engine/endpoint.h"

/* All zeros is an empty request. */
struct writing {
    struct buf request;
    size_t samples;

    struct buf labels; /* of the series at hand */
    struct buf points;
    struct buf packed;
};

void writing_free(struct writing *writing);
void writing_clear(struct writing *writing);

/* A series is its labels in order of their names, then its samples in order of time, then an end.
 */
void writing_label(struct writing *writing, const char *name, const char *value);
void writing_number(struct writing *writing, const char *name, uint64_t value);
void writing_sample(struct writing *writing, int64_t milliseconds, double value);
/* A series without samples is left out. */
void writing_end(struct writing *writing);

/* As endpoint_post(). */
int writing_post(struct writing *writing, struct endpoint *endpoint, struct error *err);
