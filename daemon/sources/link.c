/* The source link: the speed of each port. Asking takes a lock of the kernel's network stack. */
#include "base/text.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/survey.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#define PORTS "sys/class/net"
#define ADAPTERS "sys/class/infiniband"
#define BYTES_IN_MEGABIT 125000

struct port {
    struct subject subject;
    uint64_t index;
    int64_t speed; /* 0 if unknown */
    bool physical;
};

typedef ARRAY(struct port) ports;

static void ports_free(ports *list)
{
    free(list->items);
}

static uint64_t number_in(struct survey *survey, const char *port, const char *file)
{
    uint64_t number;

    return procfile_load(survey->root, &survey->text, PORTS "/%s/%s", port, file) == 0 &&
                   scan_keyed((const char *)survey->text.data, "", &number) && number < INT32_MAX
               ? number
               : 0;
}

/* As in the source net, virtual ports count only on a node that has no other. */
static int list_ports(struct survey *survey, ports *list)
{
    AUTO(listing_close) struct listing listing;
    bool any_physical = false;
    const char *name;
    size_t kept = 0;

    listing_open(&listing, survey->root, PORTS);
    while ((name = listing_next(&listing))) {
        struct port *port = array_add(list);

        if (!port)
            return -ENOMEM;
        port->subject.scope = SCOPE_DEVICE;
        text_copy(port->subject.name, sizeof(port->subject.name), name);
        port->physical = procfile_exists(survey->root, PORTS "/%s/device", name);
        any_physical |= port->physical;
    }
    for (size_t i = 0; i < list->count; i++) {
        struct port port = list->items[i];

        if (any_physical && !port.physical)
            continue;
        port.index = number_in(survey, port.subject.name, "ifindex");
        port.speed = (int64_t)number_in(survey, port.subject.name, "speed") * BYTES_IN_MEGABIT;
        list->items[kept++] = port;
    }
    list->count = kept;
    return 0;
}

static const struct rtattr *find_attribute(const struct rtattr *at, int size, int type)
{
    for (; RTA_OK(at, size); at = RTA_NEXT(at, size)) {
        if ((at->rta_type & NLA_TYPE_MASK) == type)
            return at;
    }
    return NULL;
}

/* A token bucket at a port's root is the rate that it really has. */
static void take_queue(ports *list, const struct nlmsghdr *message)
{
    const struct tcmsg *queue = NLMSG_DATA(message);
    int size = (int)TCA_PAYLOAD(message);
    const struct rtattr *kind = find_attribute(TCA_RTA(queue), size, TCA_KIND);
    const struct rtattr *options = find_attribute(TCA_RTA(queue), size, TCA_OPTIONS), *rates;
    struct tc_tbf_qopt bucket;

    if (queue->tcm_parent != TC_H_ROOT || !kind || !options || !text_equal(RTA_DATA(kind), "tbf"))
        return;
    rates = find_attribute(RTA_DATA(options), (int)RTA_PAYLOAD(options), TCA_TBF_PARMS);
    if (!rates || RTA_PAYLOAD(rates) < sizeof(bucket))
        return;
    memcpy(&bucket, RTA_DATA(rates), sizeof(bucket));
    for (size_t i = 0; i < list->count && bucket.rate.rate < UINT32_MAX; i++) {
        struct port *port = &list->items[i];

        if (port->index == (uint64_t)queue->tcm_ifindex &&
            (port->speed == 0 || bucket.rate.rate < port->speed))
            port->speed = bucket.rate.rate;
    }
}

/* Without an answer, the ports keep the speeds of their hardware. */
static void ask_queues(ports *list, struct buf *room)
{
    struct {
        struct nlmsghdr head;
        struct tcmsg body;
    } request = {.head = {.nlmsg_len = sizeof(request),
                          .nlmsg_type = RTM_GETQDISC,
                          .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    ssize_t size;

    buf_clear(room);
    if (fd < 0 || !buf_reserve(room, LINK_ANSWER_SIZE) ||
        send(fd, &request, sizeof(request), 0) < 0)
        return;
    while ((size = recv(fd, room->data, LINK_ANSWER_SIZE, 0)) > 0) {
        for (const struct nlmsghdr *message = (const void *)room->data;
             size > 0 && NLMSG_OK(message, (size_t)size); message = NLMSG_NEXT(message, size)) {
            if (message->nlmsg_type != RTM_NEWQDISC)
                return;
            take_queue(list, message);
        }
    }
}

/* A rate reads as in "100 Gb/sec (4X EDR)". */
static void add_adapter(struct survey *survey, const char *adapter)
{
    AUTO(listing_close) struct listing listing;
    struct subject subject = {.scope = SCOPE_DEVICE};
    uint32_t number;
    uint64_t gigabits;

    listing_open(&listing, survey->root, ADAPTERS "/%s/ports", adapter);
    while (listing_next_numbered(&listing, "", &number)) {
        snprintf(subject.name, sizeof(subject.name), "%.50s:%u", adapter, number);
        if (procfile_load(survey->root, &survey->text, ADAPTERS "/%s/ports/%u/rate", adapter,
                          number) == 0 &&
            scan_keyed((const char *)survey->text.data, "", &gigabits) && gigabits < INT32_MAX)
            survey_add(survey, COUNTER_NET_SPEED, &subject,
                       (int64_t)gigabits * 1000 * BYTES_IN_MEGABIT);
    }
}

static int links_read(struct survey *survey, struct error *err)
{
    AUTO(listing_close) struct listing adapters;
    AUTO(ports_free) ports list = {0};
    const char *adapter;

    listing_open(&adapters, survey->root, ADAPTERS);
    while ((adapter = listing_next(&adapters)))
        add_adapter(survey, adapter);
    if (list_ports(survey, &list) < 0)
        return error_memory(err);
    ask_queues(&list, &survey->text);
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i].speed > 0)
            survey_add(survey, COUNTER_NET_SPEED, &list.items[i].subject, list.items[i].speed);
    }
    return survey->figures.count > 0 ? 0 : error_set(err, ENODEV, "no port tells its speed");
}

static void *links_create(const struct source_setup *setup)
{
    static const struct survey_kind kind = {
        .period = SURVEY_RESCAN, .on_helper = true, .read = links_read};

    return survey_create(setup, &kind);
}

const struct source link_source = {"link", links_create, survey_sample, survey_destroy};
