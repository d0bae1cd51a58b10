/* Puts lists in order, and into words. */
#include "analysis/lists.h"

#include "base/array.h"

#include <string.h>

void list_settle_items(void *items, size_t *count, size_t size,
                       int (*compare)(const void *, const void *))
{
    char *bytes = items;
    size_t kept = 1;

    if (*count < 2)
        return;
    qsort(items, *count, size, compare);
    for (size_t i = 1; i < *count; i++) {
        if (compare(bytes + (kept - 1) * size, bytes + i * size) != 0)
            memmove(bytes + kept++ * size, bytes + i * size, size);
    }
    *count = kept;
}

int list_by_number(const void *a, const void *b)
{
    return ORDER(*(const int *)a, *(const int *)b);
}

size_t list_tell_runs(struct buf *text, const int *numbers, size_t count, size_t runs)
{
    size_t at = 0;

    for (size_t run = 0; at < count && run < runs; run++, at++) {
        size_t first = at;

        while (at + 1 < count && numbers[at + 1] - 1 == numbers[at])
            at++;
        buf_printf(text, "%s%d", run > 0 ? "," : "", numbers[first]);
        if (at > first)
            buf_printf(text, "-%d", numbers[at]);
    }
    return at;
}
