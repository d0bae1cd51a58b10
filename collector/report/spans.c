/* Keeps and measures a set of stretches of time. */
#include "collector/report/spans.h"

int spans_add(struct spans *spans, int64_t from, int64_t to)
{
    struct window *span;

    if (from >= to)
        return 0;
    span = array_add(&spans->of);
    if (!span)
        return -ENOMEM;
    *span = (struct window){from, to};
    return 0;
}

static int by_start(const void *left, const void *right)
{
    return ORDER(((const struct window *)left)->from, ((const struct window *)right)->from);
}

void spans_settle(struct spans *spans)
{
    struct window *items = spans->of.items;
    size_t kept = 0;

    array_sort(&spans->of, by_start);
    for (size_t i = 0; i < spans->of.count; i++) {
        if (kept > 0 && items[i].from <= items[kept - 1].to)
            items[kept - 1].to = MAX(items[kept - 1].to, items[i].to);
        else
            items[kept++] = items[i];
    }
    spans->of.count = kept;
}

int64_t spans_cover(const struct spans *spans, int64_t from, int64_t to)
{
    const struct window *items = spans->of.items;
    size_t first = 0, end = spans->of.count;
    int64_t covered = 0;

    while (first < end) {
        size_t middle = first + (end - first) / 2;

        if (items[middle].to <= from)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; from < to && i < spans->of.count && items[i].from < to; i++)
        covered += MIN(items[i].to, to) - MAX(items[i].from, from);
    return covered;
}

void spans_free(struct spans *spans)
{
    free(spans->of.items);
}
