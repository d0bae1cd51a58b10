/* What the disk and net sources share: a file with a line for each device, and bytes both ways. */
#pragma once

#include "base/array.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/source.h"

#define DIRECTIONS 2

/* One line of the file. */
struct device_line {
    const char *name;
    size_t name_length;
    const char *numbers;
    uint64_t identity; /* another value under the same name is another device */
    uint64_t amounts[DIRECTIONS];
    uint64_t operations[DIRECTIONS]; /* they tell a wrap of the amount from a reset */
};

struct traffic {
    int64_t bytes[DIRECTIONS];
    struct column columns[DIRECTIONS];
};

struct device {
    char name[DEVICE_NAME_SIZE];
    bool counted;  /* it has columns, and is part of the node's sum */
    bool ignored;  /* it can never count, so its numbers are not read */
    int sort;      /* for choose() to keep what it found out; 0 at first */
    bool is_ipoib; /* its bytes also pass an InfiniBand port's counters */

    uint64_t listed; /* the latest tick that had its line */
    uint64_t read;   /* the latest in which that was readable */
    uint64_t identity;
    uint64_t amounts[DIRECTIONS];
    uint64_t operations[DIRECTIONS];
    int64_t rises[DIRECTIONS];
    struct traffic traffic;
};

struct device_kind {
    const char *path;
    enum counter counters[DIRECTIONS];
    int64_t unit; /* the bytes in an amount of 1 */
    /* Fills the line up to its identity. Gives false if it names no device. */
    bool (*parse_name)(const char *text, struct device_line *line);
    /* Fills the rest. Gives false if that is not all there. */
    bool (*parse_numbers)(struct device_line *line);
    /* Sets `counted` on each, so that a byte counts once. Called when devices came or went. */
    void (*choose)(int root, struct device *devices, size_t count);
    bool with_fabric; /* the node's sum includes the RDMA ports */
};

/* With these, a kind is a source. */
void *devices_create(const struct source_setup *setup, const struct device_kind *kind);
int devices_sample(void *state, const struct sample *sample, struct error *err);
void devices_destroy(void *state);

/* Whether the name starts with one of the prefixes, which end with NULL. */
bool device_name_starts(const char *name, const char *const *prefixes);
