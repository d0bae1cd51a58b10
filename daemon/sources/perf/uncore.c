/* Reads /sys/bus/event_source: the PMUs with a cpumask, their events and the bits of each field. */
#include "daemon/sources/perf/uncore.h"

#include "base/cpuset.h"
#include "base/fs.h"
#include "base/text.h"
#include "daemon/sources/procfile.h"

#include <fcntl.h>

#define DEVICES "sys/bus/event_source/devices"
#define CONFIG_BITS 64

static int add_units(int root, const char *name, uncore_units *units)
{
    AUTO(buf_free) struct buf text = {0};
    struct cpuset cpus;
    const char *at;
    uint64_t type;

    if (procfile_load(root, &text, DEVICES "/%s/cpumask", name) < 0 ||
        cpuset_parse((const char *)text.data, &cpus) < 0 ||
        procfile_load(root, &text, DEVICES "/%s/type", name) < 0)
        return 0;
    at = (const char *)text.data;
    if (!scan_number(&at, &type))
        return 0;
    CPUSET_EACH (cpu, &cpus) {
        struct uncore_unit *unit = array_add(units);

        if (!unit)
            return -ENOMEM;
        *unit = (struct uncore_unit){.type = (uint32_t)type, .cpu = cpu};
        text_copy(unit->name, sizeof(unit->name), name);
    }
    return 0;
}

int uncore_list(int root, uncore_units *units)
{
    AUTO(closedir_p) DIR *folder = fs_open_folder(root, DEVICES);
    const struct dirent *entry;
    int r = 0;

    if (!folder)
        return 0;
    while (r == 0 && (entry = readdir(folder)))
        r = add_units(root, entry->d_name, units);
    return r;
}

bool uncore_offers(const struct uncore_unit *unit, const char *event)
{
    size_t length = strcspn(event, "/");

    return strncmp(unit->name, event, length) == 0 && unit->name[length] == '_' &&
           scan_is_digit(unit->name[length + 1]);
}

/* Spreads the value over the bits that a format such as "config:8-15,32-57" lists. */
static bool place_field(const char *format, uint64_t value, struct perf_event_attr *attr)
{
    const char *list = text_after(format, "config:");
    struct cpuset bits;

    if (!list || cpuset_parse(list, &bits) < 0 || cpuset_next(&bits, CONFIG_BITS) >= 0)
        return false;
    CPUSET_EACH (bit, &bits) {
        attr->config |= (value & 1) << bit;
        value >>= 1;
    }
    return value == 0;
}

int uncore_encode(int root, const struct uncore_unit *unit, const char *event,
                  struct perf_event_attr *attr, struct error *err)
{
    AUTO(buf_free) struct buf fields = {0};
    AUTO(buf_free) struct buf format = {0};
    struct perf_event_attr encoded = {.type = unit->type};
    const char *alias = strchr(event, '/') + 1;

    if (procfile_load(root, &fields, DEVICES "/%s/events/%s", unit->name, alias) < 0)
        return error_set(err, ENODEV, "the PMU %s has no event %s", unit->name, alias);
    /* Such as "event=0x04,umask=0x03". A field without a value is a flag. */
    for (char *rest = (char *)fields.data; rest;) {
        char *value = strsep(&rest, ",");
        const char *field = strsep(&value, "=\n");

        if (procfile_load(root, &format, DEVICES "/%s/format/%s", unit->name, field) < 0 ||
            !place_field((const char *)format.data, value && *value ? strtoull(value, NULL, 0) : 1,
                         &encoded))
            return error_set(err, ENODEV, "the field '%s' of %s/%s has an unknown format", field,
                             unit->name, alias);
    }
    *attr = encoded;
    return 0;
}
