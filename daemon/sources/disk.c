/* The source disk: bytes to and from physical block devices, from /proc/diskstats. */
#include "base/text.h"
#include "daemon/sources/devices.h"

/* The unit of the file, whatever the device's own sectors are. */
#define SECTOR 512

/* The fields after the name. Kernels differ only in how many more follow. */
enum field {
    READS,
    READS_MERGED,
    SECTORS_READ,
    READ_TIME,
    WRITES,
    WRITES_MERGED,
    SECTORS_WRITTEN,
    FIELDS
};

static bool parse_name(const char *at, struct device_line *line)
{
    uint64_t numbers[2];

    if (scan_numbers(&at, numbers, 2) < 2)
        return false;
    line->identity = numbers[0] << 32 | numbers[1];
    line->name = scan_blanks(at);
    line->numbers = scan_past_word(line->name);
    line->name_length = (size_t)(line->numbers - line->name);
    return line->name_length > 0;
}

static bool parse_numbers(struct device_line *line)
{
    uint64_t fields[FIELDS];

    if (scan_numbers(&line->numbers, fields, FIELDS) < FIELDS || !*line->numbers)
        return false;
    line->amounts[0] = fields[SECTORS_READ];
    line->amounts[1] = fields[SECTORS_WRITTEN];
    line->operations[0] = fields[READS];
    line->operations[1] = fields[WRITES];
    return true;
}

/* In memory, or on top of other devices. The names serve where /sys is not mounted. */
static bool is_virtual(int root, const char *name)
{
    static const char *const prefixes[] = {"dm-",  "md",     "loop", "ram", "zram",
                                           "drbd", "bcache", "zd",   "nbd", NULL};

    return device_name_starts(name, prefixes) ||
           (procfile_exists(root, "sys/block/%s", name) &&
            !procfile_exists(root, "sys/block/%s/device", name));
}

/* The kernel adds a number to the disk's name, after a 'p' if that ends in a digit. */
static bool is_partition_of(const char *name, const char *disk)
{
    const char *rest = text_after(name, disk);

    if (rest && scan_is_digit(rest[-1]))
        rest = text_after(rest, "p");
    return rest && *rest && !rest[strspn(rest, "0123456789")];
}

/* With NVMe's own multipath, the bytes of nvme0n1 pass through nvme0c0n1, nvme0c1n1 and so on. */
static bool is_path_of(const char *name, const char *head)
{
    const char *at = text_after(name, "nvme");
    uint64_t subsystem, controller;
    size_t shared;

    if (!at || !scan_number(&at, &subsystem) || *at != 'c')
        return false;
    shared = (size_t)(at++ - name);
    return scan_number(&at, &controller) && strncmp(name, head, shared) == 0 &&
           text_equal(at, head + shared);
}

enum sort {
    UNSORTED,
    REAL,
    VIRTUAL
};

static void choose(int root, struct device *devices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct device *device = &devices[i];

        if (device->sort == UNSORTED)
            device->sort = is_virtual(root, device->name) ? VIRTUAL : REAL;
        device->counted = device->sort == REAL;
        device->ignored = device->sort == VIRTUAL;
        for (size_t other = 0; device->counted && other < count; other++)
            device->counted = !is_partition_of(device->name, devices[other].name) &&
                              !is_path_of(devices[other].name, device->name);
    }
}

static void *disk_create(const struct source_setup *setup)
{
    static const struct device_kind kind = {"proc/diskstats",
                                            {COUNTER_DISK_READ, COUNTER_DISK_WRITE},
                                            SECTOR,
                                            parse_name,
                                            parse_numbers,
                                            choose,
                                            false};

    return devices_create(setup, &kind);
}

const struct source disk_source = {"disk", disk_create, devices_sample, devices_destroy};
