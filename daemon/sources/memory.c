/* The source memory: what is used and what is available, from /proc/meminfo. */
#include "daemon/sources/procfile.h"
#include "daemon/sources/source.h"

struct memory {
    struct procfile file;
    struct column used;
    struct column available;
};

static void *memory_create(const struct source_setup *setup)
{
    struct memory *memory = calloc(1, sizeof(*memory));

    if (!memory)
        return NULL;
    memory->file = procfile_at(setup->root, "proc/meminfo");
    memory->used.counter = COUNTER_MEM_USED;
    memory->available.counter = COUNTER_MEM_AVAILABLE;
    return memory;
}

static void memory_destroy(void *state)
{
    struct memory *memory = state;

    procfile_close(&memory->file);
    free(memory);
}

static bool find_available(const char *text, uint64_t *available)
{
    static const char *const reclaimable[] = {"Buffers:", "Cached:", "SReclaimable:"};
    uint64_t part;

    if (scan_keyed(text, "MemAvailable:", available))
        return true;
    if (strstr(text, "MemAvailable:"))
        return false;
    /* Kernels before 3.14, and some containers' stand-ins for the file, make no estimate. */
    if (!scan_keyed(text, "MemFree:", available))
        return false;
    for (size_t i = 0; i < COUNT_OF(reclaimable); i++) {
        if (scan_keyed(text, reclaimable[i], &part))
            *available += part;
    }
    return true;
}

static int memory_sample(void *state, const struct sample *sample, struct error *err)
{
    struct memory *memory = state;
    uint64_t total, available;
    const char *text;
    int r = procfile_read(&memory->file, &text, err);

    if (r < 0)
        return r;
    if (!scan_keyed(text, "MemTotal:", &total) || total > INT64_MAX / KIB ||
        !find_available(text, &available))
        return error_set(err, EBADMSG, "/proc/meminfo lacks the total or the available memory");
    available = MIN(available, total);
    encoder_put(sample->encoder, &memory->used, (int64_t)(total - available) * KIB);
    encoder_put(sample->encoder, &memory->available, (int64_t)available * KIB);
    return 0;
}

const struct source memory_source = {"memory", memory_create, memory_sample, memory_destroy};
