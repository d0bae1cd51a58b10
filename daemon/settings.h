/* What the flags and the configuration file together ask of the daemon. */
#pragma once

#include "daemon/courier.h"
#include "daemon/sources/source.h"

/* NULL where one was not given. */
struct daemon_flags {
    const char *config, *collector, *keys, *node, *interval, *state, *sources, *pin;
    const char *output, *follow, *job_id, *job_name;
    const char *counters, *counters_interval, *agent_socket;
};

/* Its texts point into `config` and the flags. */
struct settings {
    const struct daemon_flags *flags;
    struct config config;
    char node[NODE_NAME_SIZE];
    const char *state; /* NULL for the default */
    const char *pin;
    struct source_setup sampling; /* the fields that are settings */
    struct courier_settings courier;
};

/* `settings` is all zeros but for its flags and configuration. These fail on wrong usage. */
int settings_settle(struct settings *settings, struct error *err);

/* Finds the collectors' addresses, and reads the node's key if that is needed. */
int settings_find_route(struct settings *settings, struct error *err);

void settings_free(struct settings *settings);

/* Whether the sources would be set up alike. */
bool settings_sample_alike(const struct settings *a, const struct settings *b);

/* The key of one that differs and cannot change while the daemon runs, or NULL. */
const char *settings_fixed_change(const struct settings *a, const struct settings *b);
