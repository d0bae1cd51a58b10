/* A set of stretches of time. */
#pragma once

#include "base/array.h"
#include "collector/query/samples.h"

/* All zeros is an empty one. */
struct spans {
    ARRAY(struct window) of; /* once settled: in order, and apart */
};

/* Gives 0 or -ENOMEM. One that has no length is left out. */
int spans_add(struct spans *spans, int64_t from, int64_t to);

/* Sorts them and joins those that touch. Call it after the last is added. */
void spans_settle(struct spans *spans);

/* How much of the time from `from` to `to` lies in them. */
int64_t spans_cover(const struct spans *spans, int64_t from, int64_t to);

void spans_free(struct spans *spans);
