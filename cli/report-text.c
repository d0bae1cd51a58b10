/* Prints a report for people: the account, the ranks that stand out, the findings, the notes. */
#include "analysis/finding.h"
#include "cli/report.h"
#include "cli/table.h"

#define PERCENT(object, key) (100 * json_number_at(object, key))

int report_print_folded(FILE *to, const char *first, const char *text)
{
    size_t size = 4 * strlen(text) + 1, indent = strlen(first), room = REPORT_WIDTH - indent;
    AUTO_FREE char *safe = malloc(size);
    int lines = 0;

    for (const char *at = safe ? text_printable(safe, size, text) : ""; *at; lines++) {
        size_t length = strnlen(at, room + 1);

        /* A word that is longer than a line keeps its line. */
        if (length > room) {
            const char *blank = memrchr(at, ' ', length);

            length = blank ? (size_t)(blank - at) : strcspn(at, " ");
        }
        if (to)
            fprintf(to, "%-*s%.*s\n", (int)indent, lines == 0 ? first : "", (int)length, at);
        at += length + strspn(at + length, " ");
    }
    return lines;
}

static void say_job(const json_t *report, struct buf *line)
{
    const json_t *job = json_object_get(report, "job");
    size_t ranks = json_array_size(json_object_get(report, "ranks"));
    size_t launches = json_array_size(json_object_get(report, "launches"));
    size_t nodes = json_array_size(json_object_get(job, "nodes"));

    buf_printf(line, "%s (%s): %zu rank%s", json_text_at(job, "id"), json_text_at(job, "name"),
               ranks, text_plural(ranks));
    if (launches > 1)
        buf_printf(line, " in %zu launches", launches);
    buf_printf(line, " on %zu node%s, %s%s", nodes, text_plural(nodes),
               SECONDS(json_number_at(json_object_get(report, "account"), "wall")),
               json_is_null(json_object_get(job, "end")) ? " so far" : "");
}

static void say_efficiency(const json_t *report, struct buf *line)
{
    const json_t *account = json_object_get(report, "account");

    if (isnan(json_number_at(account, "parallel_efficiency")))
        return;
    buf_printf(line, "parallel %.0f%% = load balance %.0f%% x communication %.0f%%",
               PERCENT(account, "parallel_efficiency"), PERCENT(account, "load_balance"),
               PERCENT(account, "communication_efficiency"));
    if (json_array_size(json_object_get(report, "launches")) > 1)
        buf_printf(line, ", in launch %d, the longest", json_integer_at(account, "launch"));
}

static const char *comma(const struct buf *line)
{
    return line->size > 0 ? ", " : "";
}

static void say_count(struct buf *line, double used, double given, const char *things)
{
    if (isnan(used) && isnan(given))
        return;
    buf_printf(line, "%s", comma(line));
    if (isnan(used))
        buf_printf(line, "an unknown part");
    else
        buf_printf(line, "%.1f", used);
    if (!isnan(given))
        buf_printf(line, " of %.0f", given);
    buf_printf(line, " %s", things);
}

static void say_use(const json_t *report, struct buf *line)
{
    const json_t *account = json_object_get(report, "account");
    const json_t *cpus = json_object_get(account, "cpus"), *gpus = json_object_get(account, "gpus");
    const json_t *memory = json_object_get(account, "memory");
    const json_t *energy = json_object_get(account, "energy");
    double given = json_number_at(cpus, "given");
    double joules = fmax(json_number_at(energy, "cpu"), 0) + fmax(json_number_at(energy, "gpu"), 0);

    say_count(line, json_number_at(cpus, "used"),
              isnan(given) ? json_number_at(cpus, "allowed") : given, "CPUs");
    if (!isnan(json_number_at(memory, "peak"))) {
        buf_printf(line, "%s%s", comma(line), BYTES(json_number_at(memory, "peak")));
        if (!isnan(json_number_at(memory, "given")))
            buf_printf(line, " of %s", BYTES(json_number_at(memory, "given")));
        buf_printf(line, " of memory");
    }
    if (json_number_at(gpus, "used") > 0 || json_number_at(gpus, "given") > 0)
        say_count(line, json_number_at(gpus, "used"), json_number_at(gpus, "given"), "GPUs");
    if (joules > 0)
        buf_printf(line, "%s%.3g kWh", comma(line), joules / 3.6e6);
}

static int print_account(const json_t *report, FILE *to)
{
    static const struct {
        const char *label;
        void (*say)(const json_t *report, struct buf *line);
    } rows[] = {
        {"Job         ", say_job}, {"Efficiency  ", say_efficiency}, {"Used        ", say_use}};
    int lines = 0;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO(buf_free) struct buf line = {0};

        rows[i].say(report, &line);
        if (line.data)
            lines += report_print_folded(to, rows[i].label, (const char *)line.data);
    }
    return lines;
}

/* The place of the launch's rank that has most of `key`, or with a `sign` of -1 least. */
static size_t extreme_rank(const json_t *ranks, int launch, const char *key, double sign)
{
    double most = -INFINITY;
    size_t found = SIZE_MAX;

    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *rank = json_array_get(ranks, i);

        if (json_integer_at(rank, "launch") == launch && sign * json_number_at(rank, key) > most) {
            most = sign * json_number_at(rank, key);
            found = i;
        }
    }
    return found;
}

/* Marks the ranks of the longest launch that are furthest out, each in another way. */
static void choose_ranks(const json_t *ranks, int launch, bool *chosen)
{
    static const struct {
        const char *key;
        double sign;
    } ways[] = {{"mpi", -1}, {"runq_wait", 1}, {"blocked", 1},
                {"mpi", 1},  {"running", -1},  {"wall", 1}};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(ways) && count < REPORT_RANKS_SHOWN - 1; i++) {
        size_t place = extreme_rank(ranks, launch, ways[i].key, ways[i].sign);

        if (place != SIZE_MAX && !chosen[place]) {
            chosen[place] = true;
            count++;
        }
    }
}

static void add_mean(struct table *table, const json_t *launch)
{
    AUTO_JSON json_t *row = json_copy(json_object_get(launch, "mean"));
    char text[REPORT_TEXT_SIZE];

    snprintf(text, sizeof(text), "(mean of %d)", json_integer_at(launch, "size"));
    json_object_set(row, "launch", json_object_get(launch, "launch"));
    json_object_set_new(row, "node", json_string(text));
    table_add(table, row);
}

/* Gives the lines. */
static int print_ranks(const json_t *report, bool whole, FILE *to, struct error *err)
{
    static const struct table_column columns[] = {
        {"launch", "LAUNCH", CELL_NUMBER},
        {"rank", "RANK", CELL_NUMBER},
        {"node", "NODE", CELL_TEXT},
        {"wall", "WALL s", CELL_THOUSANDTHS},
        {"mpi", "IN MPI", CELL_THOUSANDTHS},
        {"outside_mpi", "OUTSIDE", CELL_THOUSANDTHS},
        {"running", "RUNNING", CELL_THOUSANDTHS},
        {"runq_wait", "CPU WAIT", CELL_THOUSANDTHS},
        {"blocked", "BLOCKED", CELL_THOUSANDTHS},
        {"asleep", "ASLEEP", CELL_THOUSANDTHS},
        {0},
    };
    const json_t *ranks = json_object_get(report, "ranks");
    const json_t *launches = json_object_get(report, "launches");
    int longest = json_integer_at(json_object_get(report, "account"), "launch"), lines = 2;
    size_t count = json_array_size(ranks);
    bool all = whole || count <= REPORT_RANKS_SHOWN;
    AUTO_FREE bool *chosen = calloc(count + 1, sizeof(*chosen));
    struct table table;

    if (!chosen || count == 0)
        return chosen ? 0 : error_memory(err);
    table_begin(&table, columns + (json_array_size(launches) == 1), false);
    if (!all) {
        choose_ranks(ranks, longest, chosen);
        add_mean(&table, json_array_get(launches, (size_t)longest));
        lines++;
    }
    for (size_t i = 0; i < count; i++) {
        if (all || chosen[i])
            table_add(&table, json_array_get(ranks, i));
        lines += all || chosen[i];
    }
    fputc('\n', to);
    return table_end(&table, to, err) < 0 ? -ENOMEM : lines;
}

static int print_notes(const json_t *report, FILE *to)
{
    const json_t *notes = json_object_get(report, "notes");
    int lines = 0;

    for (size_t i = 0; i < json_array_size(notes); i++)
        lines += report_print_folded(to, "Note: ", json_text_at(json_array_get(notes, i), "text"));
    return lines;
}

int report_print(const json_t *report, bool whole, FILE *to, struct error *err)
{
    int lines = print_account(report, to), table = print_ranks(report, whole, to, err);

    if (table < 0)
        return table;
    fputc('\n', to);
    report_print_findings(report, whole,
                          REPORT_HEIGHT - lines - table - 1 - print_notes(report, NULL), to);
    print_notes(report, to);
    return 0;
}
