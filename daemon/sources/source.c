/* The table of sources, and sets of them. */
#include "daemon/sources/source.h"

#include <string.h>

const struct source *const sources[] = {
#define SOURCE(name) &name##_source,
#include "daemon/sources/source-list.h"
#undef SOURCE
};
const size_t source_count = COUNT_OF(sources);

_Static_assert(COUNT_OF(sources) < 32, "a set of sources needs a wider type");

static int unknown_source(const char *name, size_t length, struct error *err)
{
    AUTO(buf_free) struct buf known = {0};

    for (size_t i = 0; i < source_count; i++)
        buf_printf(&known, "%s%s", i ? ", " : "", sources[i]->name);
    if (known.failed)
        return error_memory(err);
    return error_set(err, EINVAL, "unknown source '%.*s'; the sources are %s", (int)length, name,
                     (const char *)known.data);
}

int sources_parse(const char *list, unsigned *set, struct error *err)
{
    const char *separators = ", \t";
    unsigned named = 0;

    if (!list) {
        *set = (1U << source_count) - 1;
        return 0;
    }
    for (const char *at = list; *(at += strspn(at, separators));) {
        size_t length = strcspn(at, separators);
        size_t i = 0;

        while (i < source_count &&
               !(strncmp(sources[i]->name, at, length) == 0 && !sources[i]->name[length]))
            i++;
        if (i == source_count)
            return unknown_source(at, length, err);
        named |= 1U << i;
        at += length;
    }
    if (!named)
        return unknown_source(list, strlen(list), err);
    *set = named;
    return 0;
}

bool sources_include(unsigned set, const struct source *source)
{
    for (size_t i = 0; i < source_count; i++) {
        if (sources[i] == source)
            return set & 1U << i;
    }
    return false;
}
