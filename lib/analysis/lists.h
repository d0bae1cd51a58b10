/* The lists of ranks and nodes that findings name. */
#pragma once

#include "base/buf.h"

/* Sorts an ARRAY, and keeps one of any items that are equal. */
#define list_settle(array, compare)                                                                \
    list_settle_items((array)->items, &(array)->count, sizeof(*(array)->items), compare)

void list_settle_items(void *items, size_t *count, size_t size,
                       int (*compare)(const void *, const void *));
int list_by_number(const void *a, const void *b);

/* Appends at most `runs` runs of rising numbers, as in "0-2,5". Gives how many numbers they hold.
 */
size_t list_tell_runs(struct buf *text, const int *numbers, size_t count, size_t runs);
