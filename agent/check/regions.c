/* Builds, compares and hashes lists of spans. */
#include "agent/check/regions.h"

#include "base/hash.h"
#include "base/limits.h"
#include "base/macros.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096 /* no system has smaller ones */
#define LANES 4

void region_free(struct region *region)
{
    free(region->spans.items);
    *region = (struct region){0};
}

void region_give_up(struct region *region)
{
    region_free(region);
    region->unknown = true;
}

void region_add_span(struct region *region, intptr_t start, intptr_t end)
{
    size_t count = region->spans.count;

    if (region->unknown || start >= end)
        return;
    if (count > 0 && region->spans.items[count - 1].end == start)
        region->spans.items[count - 1].end = end;
    else if (count < region->spans.capacity ||
             (count < CHECK_SPANS_MAX && array_reserve(&region->spans, count + 1) == 0))
        region->spans.items[region->spans.count++] = (struct span){start, end};
    else
        region_give_up(region);
}

void region_repeat(struct region *region, const struct region *part, intptr_t offset, int64_t count,
                   intptr_t stride)
{
    const struct span *spans = part->spans.items;

    if (count > 0 && part->unknown)
        region_give_up(region);
    if (count <= 0 || part->spans.count == 0)
        return;
    if (part->spans.count == 1 && spans->end - spans->start == stride) {
        region_add_span(region, offset + spans->start, offset + spans->start + count * stride);
        return;
    }
    for (int64_t i = 0; i < count && !region->unknown; i++, offset += stride) {
        for (size_t k = 0; k < part->spans.count; k++)
            region_add_span(region, offset + spans[k].start, offset + spans[k].end);
    }
}

static int compare_spans(const void *left, const void *right)
{
    return ORDER(((const struct span *)left)->start, ((const struct span *)right)->start);
}

bool region_settle(struct region *region)
{
    struct span *spans = region->spans.items;
    size_t count = region->spans.count, ordered = 1, last = 0;
    bool twice = false;

    while (ordered < count && spans[ordered - 1].end <= spans[ordered].start)
        ordered++;
    if (ordered >= count)
        return false;
    array_sort(&region->spans, compare_spans);
    for (size_t i = 1; i < count; i++) {
        twice |= spans[i].start < spans[last].end;
        if (spans[i].start <= spans[last].end)
            spans[last].end = MAX(spans[last].end, spans[i].end);
        else
            spans[++last] = spans[i];
    }
    region->spans.count = last + 1;
    return twice;
}

intptr_t region_common(const struct region *a, const struct region *b)
{
    for (size_t i = 0, k = 0; i < a->spans.count && k < b->spans.count;) {
        if (a->spans.items[i].end <= b->spans.items[k].start)
            i++;
        else if (b->spans.items[k].end <= a->spans.items[i].start)
            k++;
        else
            return MAX(a->spans.items[i].start, b->spans.items[k].start);
    }
    return 0;
}

static void *at(intptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): MPI's addresses are numbers */
}

/* This call fetches its mask before it refuses the first argument, and is among the cheapest. */
static bool page_is_readable(intptr_t page)
{
    return syscall(SYS_rt_sigprocmask, -1, at(page), NULL, (size_t)(_NSIG / 8)) < 0 &&
           errno == EINVAL;
}

/* Every page is tried each time, since any may have been unmapped or protected since the last. */
static bool is_readable(const struct region *region)
{
    intptr_t tried = -1;

    for (size_t i = 0; i < region->spans.count; i++) {
        const struct span *span = &region->spans.items[i];

        for (intptr_t page = span->start & -PAGE; page < span->end; page += PAGE) {
            if (page != tried && !page_is_readable(page))
                return false;
            tried = page;
        }
    }
    return true;
}

/* Each step can be undone, so a change to any one word changes the result. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash << 29 | hash >> 35;
}

static void hash_span(uint64_t lanes[LANES], const char *bytes, size_t size)
{
    uint64_t a = lanes[0], b = lanes[1], c = lanes[2], d = lanes[3], words[LANES];

    for (; size >= sizeof(words); bytes += sizeof(words), size -= sizeof(words)) {
        memcpy(words, bytes, sizeof(words));
        a = mix(a, words[0]);
        b = mix(b, words[1]);
        c = mix(c, words[2]);
        d = mix(d, words[3]);
    }
    for (; size >= sizeof(*words); bytes += sizeof(*words), size -= sizeof(*words)) {
        memcpy(words, bytes, sizeof(*words));
        a = mix(a, words[0]);
    }
    while (size > 0)
        b = mix(b, (uint8_t)bytes[--size]);
    memcpy(lanes, (uint64_t[]){a, b, c, d}, sizeof(words));
}

uint64_t region_checksum(const struct region *region)
{
    const struct span *spans = region->spans.items;
    uint64_t lanes[LANES] = {0}, hash = 0;

    if (region->spans.count == 0 || !is_readable(region))
        return 0;
    for (size_t i = 0; i < region->spans.count; i++)
        hash_span(lanes, at(spans[i].start), (size_t)(spans[i].end - spans[i].start));
    for (size_t i = 0; i < LANES; i++)
        hash = hash_number(hash, lanes[i]);
    return hash ? hash : 1;
}
