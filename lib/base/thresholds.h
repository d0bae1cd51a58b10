/* The thresholds of findings: their defaults, the configuration's say, and a caller's. */
#pragma once

#include "base/buf.h"
#include "base/config.h"

enum threshold {
#define THRESHOLD(id, key, kind, fallback) THRESHOLD_##id,
#include "base/threshold-list.h"
#undef THRESHOLD
    THRESHOLD_COUNT
};

struct thresholds {
    double of[THRESHOLD_COUNT]; /* a share from 0 to 1, seconds, or bytes */
};

/* The defaults, but for what the configuration sets. `config` may be NULL. */
struct thresholds thresholds_of(const struct config *config);

/* Sets those of a list such as "lost_share=2%,hang_timeout=10s". */
int thresholds_change(struct thresholds *thresholds, const char *list, struct error *err);

/* Appends what the configuration sets, as such a list with a comma after each. */
void thresholds_list(const struct config *config, struct buf *list);

/* For the configuration's table of keys. */
int threshold_share_check(const char *text, struct error *err);
int threshold_time_check(const char *text, struct error *err);
int threshold_size_check(const char *text, struct error *err);
