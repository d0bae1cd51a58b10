/*
 * Runs a scene once for each way in which it can be made to fail, each in a process of its own.
 * A trial fails if it crashes, hangs, leaks memory or descriptors, or insists in vain.
 *
 * FAILURE_TRIALS is the most trials in a sweep, which are then spread evenly; or "all".
 */
#pragma once

#include "tests/failures/saboteur.h"
#include "tests/failures/trial.h"

/* Each trial has a new copy of the folder `start` as "scene". */
struct scene {
    const char *name;
    const char *start;
    void (*play)(const struct scene *scene); /* it arms the saboteur where faults are wanted */
    const void *data;
    const void
        *leaky;  /* a function of a library that leaks after damage or a failed call of its own */
    bool faulty; /* on purpose, so its failures are not shown */
};

/* What a sweep of files did to the scene. */
extern struct damage {
    const char *path; /* NULL for nothing */
    size_t offset;
    bool cut; /* there; else that byte is changed */
} sweep_damage;

/* For cmocka_run_group_tests(): they enter a new folder, in memory if they can, and remove it. */
int sweep_set_up(void **state);
int sweep_tear_down(void **state);

/* Plays it in this process and without faults, which leaves "scene" to be looked at. */
void sweep_rehearse(const struct scene *scene);

/* Each of these gives the number of trials that failed. */

/* It tries every `stride`th call, or with 0 as many as FAILURE_TRIALS says. */
size_t sweep_one_way(const struct scene *scene, struct plan plan, size_t stride);
/* The Nth allocation, write and sync fail, both alone and with all after them. */
size_t sweep_calls(const struct scene *scene);
/* Each file below scene/`within` is cut at each offset, and has each byte changed in two ways. */
size_t sweep_files(const struct scene *scene, const char *within);
/* Likewise one file, at most at every `stride`th offset. */
size_t sweep_file(const struct scene *scene, const char *name, size_t stride);
