/* What Prometheus and its kin call a track, and in which unit they want it. */
#pragma once

#include "wire/catalogue.h"

#define METRIC_NAME_SIZE 96

struct metric {
    char name[METRIC_NAME_SIZE]; /* as in rankmon_node_cpu_usr_ratio */
    double scale;                /* from the track's unit to the metric's */
};

/* Every metric is a gauge: a rate or a share is its mean over the time that it covers. */
struct metric metric_of(const struct track *track, enum scope scope);

/* The name of a label of the API's. Prometheus keeps `job` for its own use. */
const char *metric_label(const char *label);
