/* The source cpu: time in each state, for each CPU and the node, from /proc/stat. */
#include "base/array.h"
#include "base/text.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/rise.h"
#include "daemon/sources/source.h"

enum state {
    USR,
    SYS,
    IDLE,
    IOWAIT,
    STEAL,
    STATES
};

static const enum counter counters[STATES] = {COUNTER_CPU_USR, COUNTER_CPU_SYS, COUNTER_CPU_IDLE,
                                              COUNTER_CPU_IOWAIT, COUNTER_CPU_STEAL};

/* user nice system idle iowait irq softirq steal. The guest times after them are inside user's. */
static const enum state state_of_field[] = {USR, USR, SYS, IDLE, IOWAIT, SYS, SYS, STEAL};
#define FIELDS COUNT_OF(state_of_field)
#define FIELDS_LEAST 4

struct times {
    int64_t totals[STATES];
    struct column columns[STATES];
};

struct cpu {
    uint64_t tick; /* the latest in which it was online */
    uint64_t fields[FIELDS];
    struct times times;
};

struct cpus {
    struct procfile file;
    int64_t kernel_tick;
    ARRAY(struct cpu) by_number;
    struct times node;
};

static void name_columns(struct times *times, struct subject subject)
{
    for (size_t i = 0; i < STATES; i++)
        times->columns[i] = (struct column){.counter = counters[i], .subject = subject};
}

static void put_times(struct times *times, struct encoder *encoder)
{
    for (size_t i = 0; i < STATES; i++)
        encoder_put(encoder, &times->columns[i], times->totals[i]);
}

static void *cpus_create(const struct source_setup *setup)
{
    struct cpus *cpus = calloc(1, sizeof(*cpus));

    if (!cpus)
        return NULL;
    cpus->file = procfile_at(setup->root, "proc/stat");
    cpus->kernel_tick = SEC / sysconf(_SC_CLK_TCK);
    name_columns(&cpus->node, (struct subject){.scope = SCOPE_NODE});
    return cpus;
}

static void cpus_destroy(void *state)
{
    struct cpus *cpus = state;

    procfile_close(&cpus->file);
    free(cpus->by_number.items);
    free(cpus);
}

static struct cpu *cpu_numbered(struct cpus *cpus, uint64_t number)
{
    while (cpus->by_number.count <= number) {
        struct subject subject = {.scope = SCOPE_CPU, .number = (uint32_t)cpus->by_number.count};
        struct cpu *cpu = array_add(&cpus->by_number);

        if (!cpu)
            return NULL;
        name_columns(&cpu->times, subject);
    }
    return &cpus->by_number.items[number];
}

static void count(struct cpus *cpus, struct cpu *cpu, const uint64_t fields[FIELDS],
                  const struct sample *sample)
{
    uint64_t dip = CPU_DIP_MAX / cpus->kernel_tick;
    uint64_t most = (sample->elapsed + CPU_LATE_MAX) / cpus->kernel_tick;

    /* A CPU may come back from hotplug with any idle time. */
    if (cpu->tick == 0 || cpu->tick != sample->tick - 1)
        memcpy(cpu->fields, fields, sizeof(cpu->fields));
    cpu->tick = sample->tick;
    for (size_t i = 0; i < FIELDS; i++) {
        int64_t rise = rise_of(&cpu->fields[i], fields[i], dip, most);

        cpu->times.totals[state_of_field[i]] += rise;
        cpus->node.totals[state_of_field[i]] += rise;
    }
}

static int cpus_sample(void *state, const struct sample *sample, struct error *err)
{
    struct cpus *cpus = state;
    size_t online = 0, unreadable = 0;
    const char *line;
    int r = procfile_read(&cpus->file, &line, err);

    if (r < 0)
        return r;
    /* The line of sums jumps when a CPU goes or comes. None is after the long one of interrupts. */
    for (; *line && !text_after(line, "int"); line = scan_next_line(line)) {
        const char *at = text_after(line, "cpu");
        uint64_t number, fields[FIELDS] = {0};
        struct cpu *cpu;

        if (!at || !scan_is_digit(*at))
            continue;
        if (!scan_number(&at, &number) || number >= CPU_NUMBER_MAX ||
            scan_numbers(&at, fields, FIELDS) < FIELDS_LEAST ||
            (*at != '\n' && !scan_is_digit(*scan_blanks(at)))) {
            unreadable++;
            continue;
        }
        cpu = cpu_numbered(cpus, number);
        if (!cpu)
            return error_memory(err);
        count(cpus, cpu, fields, sample);
        put_times(&cpu->times, sample->encoder);
        online++;
    }
    if (online == 0 || unreadable > 0)
        return error_set(err, EBADMSG, "/proc/stat lacks the times of a CPU");
    put_times(&cpus->node, sample->encoder);
    return 0;
}

const struct source cpu_source = {"cpu", cpus_create, cpus_sample, cpus_destroy};
