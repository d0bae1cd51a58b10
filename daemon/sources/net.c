/* The source net: bytes through the node's own ports, from /proc/net/dev. */
#include "base/fs.h"
#include "base/text.h"
#include "daemon/sources/devices.h"

#include <fcntl.h>
#include <net/if_arp.h>

enum field {
    RX_BYTES = 0,
    RX_PACKETS = 1,
    TX_BYTES = 8,
    TX_PACKETS = 9,
    FIELDS
};

/* Bytes of a later sort pass through an earlier one, so only the earliest on a node counts. */
enum sort {
    UNSORTED,
    PHYSICAL,
    VIRTUAL_PORT, /* a container's veth or macvlan, a guest's tap */
    TUNNEL,
    NEVER /* loopback; bridges, bonds and VLANs, whose ports are here too */
};

static bool parse_name(const char *at, struct device_line *line)
{
    line->name = scan_blanks(at);
    for (at = line->name; *at && *at != ':' && *at != '\n';)
        at++;
    line->name_length = (size_t)(at - line->name);
    line->numbers = at + 1;
    return *at == ':' && line->name_length > 0;
}

static bool parse_numbers(struct device_line *line)
{
    uint64_t fields[FIELDS];

    if (scan_numbers(&line->numbers, fields, FIELDS) < FIELDS)
        return false;
    line->amounts[0] = fields[RX_BYTES];
    line->amounts[1] = fields[TX_BYTES];
    line->operations[0] = fields[RX_PACKETS];
    line->operations[1] = fields[TX_PACKETS];
    return true;
}

static enum sort sort_by_name(const char *name)
{
    static const char *const never[] = {"ifb",  "dummy", "br",  "virbr", "docker", "bond",
                                        "team", "vlan",  "cni", "ovs-",  "teql",   NULL};
    static const char *const tunnels[] = {"tun",   "sit",    "gre", "erspan",  "ip6", "ip_vti",
                                          "vxlan", "geneve", "wg",  "flannel", NULL};
    static const char *const ports[] = {"veth", "tap", "vnet", "cali", NULL};

    if (text_equal(name, "lo") || device_name_starts(name, never))
        return NEVER;
    if (device_name_starts(name, tunnels) || strchr(name, '.'))
        return TUNNEL;
    return device_name_starts(name, ports) ? VIRTUAL_PORT : PHYSICAL;
}

static bool has_lower_device(DIR *folder)
{
    const struct dirent *entry;

    while ((entry = readdir(folder))) {
        if (text_after(entry->d_name, "lower_"))
            return true;
    }
    return false;
}

static enum sort sort_virtual(int folder, const char *name)
{
    AUTO(buf_free) struct buf text = {0};
    enum sort sort = MAX(sort_by_name(name), VIRTUAL_PORT);
    uint64_t type;

    if (procfile_exists(folder, "bridge") || procfile_exists(folder, "bonding"))
        return NEVER;
    if (procfile_load(folder, &text, "type") == 0 &&
        scan_keyed((const char *)text.data, "", &type) && type != ARPHRD_ETHER)
        return type == ARPHRD_LOOPBACK ? NEVER : MAX(sort, TUNNEL);
    if (procfile_load(folder, &text, "uevent") == 0 &&
        (strstr((const char *)text.data, "DEVTYPE=vxlan") ||
         strstr((const char *)text.data, "DEVTYPE=geneve")))
        return MAX(sort, TUNNEL);
    return sort;
}

static enum sort sort_of(int root, const char *name)
{
    char path[sizeof("sys/class/net/") + DEVICE_NAME_SIZE];
    AUTO(closedir_p) DIR *folder = NULL;

    snprintf(path, sizeof(path), "sys/class/net/%s", name);
    folder = fs_open_folder(root, path);
    /* /sys may be missing, or show another network namespace. */
    if (!folder)
        return sort_by_name(name);
    if (has_lower_device(folder))
        return NEVER;
    return procfile_exists(dirfd(folder), "device") ? PHYSICAL : sort_virtual(dirfd(folder), name);
}

static bool is_ipoib(int root, const char *name)
{
    AUTO(buf_free) struct buf text = {0};
    uint64_t type;

    if (procfile_load(root, &text, "sys/class/net/%s/type", name) < 0)
        return text_after(name, "ib");
    return scan_keyed((const char *)text.data, "", &type) && type == ARPHRD_INFINIBAND;
}

static void choose(int root, struct device *devices, size_t count)
{
    int earliest = TUNNEL;

    for (size_t i = 0; i < count; i++) {
        if (devices[i].sort == UNSORTED) {
            devices[i].sort = (int)sort_of(root, devices[i].name);
            devices[i].ignored = devices[i].sort == NEVER;
            devices[i].is_ipoib = is_ipoib(root, devices[i].name);
        }
        earliest = MIN(earliest, devices[i].sort);
    }
    for (size_t i = 0; i < count; i++)
        devices[i].counted = devices[i].sort == earliest;
}

static void *net_create(const struct source_setup *setup)
{
    static const struct device_kind kind = {"proc/net/dev",
                                            {COUNTER_NET_RX, COUNTER_NET_TX},
                                            1,
                                            parse_name,
                                            parse_numbers,
                                            choose,
                                            true};

    return devices_create(setup, &kind);
}

const struct source net_source = {"net", net_create, devices_sample, devices_destroy};
