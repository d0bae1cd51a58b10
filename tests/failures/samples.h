/*
 * The samples of the node n1 and its job 7, in which every value follows from its time. The ticks
 * are a second apart and numbered from 0, and a set of them has a bit for each.
 */
#pragma once

#include "base/buf.h"
#include "wire/frame.h"

#define SAMPLES_START 1704067200 /* in Unix seconds; the first tick is a second later */
#define SAMPLES_PID 100
#define FRAME_TICKS 2
#define CHUNK_FRAMES 3

extern const struct hello samples_hello;

/* The frames are numbered through all chunks. `records` holds the bytes of what it gives. */
struct data samples_frame(unsigned number, struct buf *records);

/* What mem_used, task_rss or task_cpu_usr is in that tick. */
double samples_value(const char *track, unsigned tick);

/* The ticks of the frames from `first` to before `end`. */
static inline unsigned samples_ticks(unsigned first, unsigned end)
{
    return (1U << end * FRAME_TICKS) - (1U << first * FRAME_TICKS);
}
