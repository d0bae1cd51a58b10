/* Follows devices by name, repairs their counters, and sums those that count. */
#include "daemon/sources/devices.h"

#include "base/text.h"
#include "daemon/sources/rise.h"

#define WRAP (UINT64_C(1) << 32)

struct devices {
    const struct device_kind *kind;
    struct procfile file;
    const struct fabric *fabric;
    ARRAY(struct device) list;
    size_t next; /* where the next line's device most likely is */
    bool changed;
    struct traffic node;
};

static void name_columns(struct traffic *traffic, const struct device_kind *kind,
                         const struct subject *subject)
{
    for (size_t i = 0; i < DIRECTIONS; i++)
        traffic->columns[i] = (struct column){.counter = kind->counters[i], .subject = *subject};
}

void *devices_create(const struct source_setup *setup, const struct device_kind *kind)
{
    static const struct fabric none;
    struct devices *devices = calloc(1, sizeof(*devices));

    if (!devices)
        return NULL;
    devices->kind = kind;
    devices->fabric = kind->with_fabric ? setup->fabric : &none;
    devices->file = procfile_at(setup->root, kind->path);
    name_columns(&devices->node, kind, &(struct subject){.scope = SCOPE_NODE});
    return devices;
}

void devices_destroy(void *state)
{
    struct devices *devices = state;

    procfile_close(&devices->file);
    free(devices->list.items);
    free(devices);
}

bool device_name_starts(const char *name, const char *const *prefixes)
{
    while (*prefixes && !text_after(name, *prefixes))
        prefixes++;
    return *prefixes;
}

/* For so few bytes, fetching memcmp() into a cold cache costs more than comparing them. */
static bool is_named(const struct device *device, const char *name, size_t length)
{
    size_t same = 0;

    while (same < length && device->name[same] == name[same])
        same++;
    return same == length && !device->name[length];
}

static struct device *find_or_add(struct devices *devices, const struct device_line *line)
{
    struct subject subject = {.scope = SCOPE_DEVICE};
    size_t length = MIN(line->name_length, sizeof(subject.name) - 1);
    struct device *device;

    for (size_t tried = 0; tried < devices->list.count; tried++) {
        if (devices->next >= devices->list.count)
            devices->next = 0;
        device = &devices->list.items[devices->next++];
        if (is_named(device, line->name, length))
            return device;
    }
    device = array_add(&devices->list);
    if (!device)
        return NULL;
    memcpy(device->name, line->name, length);
    memcpy(subject.name, line->name, length);
    name_columns(&device->traffic, devices->kind, &subject);
    devices->changed = true;
    return device;
}

static bool starts_anew(const struct device *device, const struct device_line *line, uint64_t tick)
{
    if (device->read == 0 || device->read != tick - 1 || device->identity != line->identity)
        return true;
    for (size_t i = 0; i < DIRECTIONS; i++) {
        if (line->operations[i] < device->operations[i] / 2)
            return true;
    }
    return false;
}

static void take_line(struct device *device, const struct device_line *line, int64_t unit,
                      const struct sample *sample)
{
    uint64_t most = (uint64_t)(sample->elapsed / MSEC + 1) * (DEVICE_RATE_MAX / 1000) / unit;

    if (starts_anew(device, line, sample->tick))
        memcpy(device->amounts, line->amounts, sizeof(device->amounts));
    for (size_t i = 0; i < DIRECTIONS; i++) {
        uint64_t *last = &device->amounts[i];
        uint64_t now = line->amounts[i];

        /* Some drivers, and 32-bit kernels, count in 32 bits. */
        if (*last < WRAP && now<*last && * last - now> WRAP / 2 &&
            line->operations[i] > device->operations[i]) {
            device->rises[i] = (int64_t)(now + WRAP - *last) * unit;
            *last = now;
        } else {
            device->rises[i] = rise_of(last, now, DEVICE_DIP_MAX / unit, most) * unit;
        }
        device->operations[i] = line->operations[i];
    }
    device->identity = line->identity;
    device->read = sample->tick;
}

static void drop_unlisted(struct devices *devices, uint64_t tick)
{
    size_t kept = 0;

    for (size_t i = 0; i < devices->list.count; i++) {
        if (devices->list.items[i].listed != tick)
            devices->changed = true;
        else if (kept++ != i)
            devices->list.items[kept - 1] = devices->list.items[i];
    }
    devices->list.count = kept;
}

static int put_counted(struct devices *devices, const struct sample *sample, struct error *err)
{
    const struct fabric *fabric = devices->fabric;
    int r = 0;

    for (size_t n = 0; n < devices->list.count; n++) {
        struct device *device = &devices->list.items[n];

        if (!device->counted || (device->is_ipoib && fabric->carries_ipoib))
            continue;
        if (device->read != sample->tick) {
            r = error_set(err, EBADMSG, "/%s lacks the counts of %s", devices->kind->path,
                          device->name);
            continue;
        }
        for (size_t i = 0; i < DIRECTIONS; i++) {
            devices->node.bytes[i] += device->rises[i];
            device->traffic.bytes[i] += device->rises[i];
            encoder_put(sample->encoder, &device->traffic.columns[i], device->traffic.bytes[i]);
        }
    }
    /* A sum that lacks a part is a gap too. */
    if (r < 0 || (fabric->present && fabric->tick != sample->tick))
        return r;
    for (size_t i = 0; i < DIRECTIONS; i++) {
        devices->node.bytes[i] += fabric->rises[i];
        encoder_put(sample->encoder, &devices->node.columns[i], devices->node.bytes[i]);
    }
    return 0;
}

int devices_sample(void *state, const struct sample *sample, struct error *err)
{
    struct devices *devices = state;
    const char *text;
    int r = procfile_read(&devices->file, &text, err);

    if (r < 0)
        return r;
    for (; *text; text = scan_next_line(text)) {
        struct device_line line = {0};
        struct device *device;

        if (!devices->kind->parse_name(text, &line))
            continue;
        device = find_or_add(devices, &line);
        if (!device)
            return error_memory(err);
        /* A file that changes between two reads can show a line twice. */
        if (!device->ignored && device->read != sample->tick && devices->kind->parse_numbers(&line))
            take_line(device, &line, devices->kind->unit, sample);
        device->listed = sample->tick;
    }
    drop_unlisted(devices, sample->tick);
    if (devices->changed)
        devices->kind->choose(devices->file.root, devices->list.items, devices->list.count);
    devices->changed = false;
    return put_counted(devices, sample, err);
}
