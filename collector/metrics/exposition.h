/* Prometheus's text format. A family's samples must follow its heading without a break. */
#pragma once

#include "base/buf.h"

#define TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

/* Names and values in turn. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A name that ends in _total is a counter's, and any other a gauge's. */
void exposition_heading(struct buf *out, const char *name, const char *help);

/* `labels` may be NULL, and their values may hold any bytes. A gap (NAN) writes nothing. */
void exposition_sample(struct buf *out, const char *name, const char *const *labels, double value);

/* Writes the heading and `samples`, if there are any, and frees them. */
void exposition_family(struct buf *out, const char *name, const char *help, struct buf *samples);
