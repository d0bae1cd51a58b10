/* Limits, as in lib/base/limits.h, under a heading. */
