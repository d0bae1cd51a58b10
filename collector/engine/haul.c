/* Selects a node's series in the engine, and sorts the answer into columns. */
#include "collector/engine/haul.h"

#include "base/hash.h"
#include "base/text.h"
#include "collector/engine/hex.h"

static void column_free(struct hauled_column *column)
{
    free(column->parts[0].items);
    free(column->parts[1].items);
}

void haul_free(struct haul *haul)
{
    for (size_t i = 0; i < FIELD_COUNT; i++)
        column_free(&haul->ticks[i]);
    for (size_t i = 0; i < haul->columns.count; i++) {
        column_free(haul->columns.items[i]);
        free(haul->columns.items[i]);
    }
    for (size_t i = 0; i < haul->tasks.count; i++) {
        buf_free(&haul->tasks.items[i].record);
        free(haul->tasks.items[i].seen.items);
    }
    free(haul->columns.items);
    free(haul->tasks.items);
    map_free(&haul->by_key);
}

size_t stamped_find(const stamped_list *list, int64_t stamp)
{
    size_t low = 0, high = list->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (list->items[middle].stamp < stamp)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_stamped(const void *left, const void *right)
{
    const struct stamped *a = left, *b = right;

    return ORDER(a->stamp, b->stamp);
}

static int add_samples(stamped_list *list, const struct export_line *line)
{
    bool sorted = true;

    if (array_reserve(list, list->count + line->samples.count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < line->samples.count; i++) {
        sorted &=
            !list->count || list->items[list->count - 1].stamp <= line->samples.items[i].stamp;
        list->items[list->count++] = line->samples.items[i];
    }
    if (!sorted)
        array_sort(list, compare_stamped);
    return 0;
}

/* NULL when out of memory. */
static struct hauled_column *column_of(struct haul *haul, const struct export_line *line,
                                       enum scope scope)
{
    struct hauled_column model = {
        .head = {.counter = (enum counter)export_number(line, "counter"),
                 .subject = {.scope = scope,
                             .number = (uint32_t)export_number(line, "number"),
                             .ref = export_number(line, "ref")}},
        .again = export_number(line, "again")};
    const uint64_t numbers[] = {model.head.counter, scope, model.head.subject.number,
                                model.head.subject.ref, model.again};
    uint64_t key = hash_text(0, export_text(line, "name"));
    AUTO(buf_free) struct buf name = {0};
    struct hauled_column *column;

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        key = hash_number(key, numbers[i]);
    column = map_get(&haul->by_key, key);
    if (column)
        return column;
    hex_read(&name, export_text(line, "name"));
    buf_put_u8(&name, 0);
    if (name.failed || array_reserve(&haul->columns, haul->columns.count + 1) < 0)
        return NULL;
    text_copy(model.head.subject.name, sizeof(model.head.subject.name), (const char *)name.data);
    column = malloc(sizeof(*column));
    if (!column)
        return NULL;
    *column = model;
    haul->columns.items[haul->columns.count++] = column;
    return map_put(&haul->by_key, key, column) < 0 ? NULL : column;
}

struct hauls {
    struct haul *first;
    struct haul *end;
};

static int take_column(const struct export_line *line, void *data)
{
    const struct hauls *hauls = data;
    const char *node = export_text(line, "node");
    int scope = scope_find(export_text(line, "scope"));
    uint64_t field = export_number(line, "field");
    struct hauled_column *column;
    struct haul *haul = hauls->first;

    while (haul < hauls->end && !text_equal(haul->node, node))
        haul++;
    if (haul == hauls->end)
        return 0;
    if (text_equal(export_text(line, "__name__"), SERIES_TICK) && field < FIELD_COUNT)
        column = &haul->ticks[field];
    else if (scope >= 0)
        column = column_of(haul, line, (enum scope)scope);
    else
        return 0;
    return column ? add_samples(&column->parts[export_number(line, "high") != 0], line) : -ENOMEM;
}

static int compare_columns(const void *left, const void *right)
{
    const struct hauled_column *a = *(struct hauled_column *const *)left;
    const struct hauled_column *b = *(struct hauled_column *const *)right;

    return ORDER(a->again, b->again);
}

static int highest_counter(void)
{
    int highest = COUNTER_NONE;

    for (const struct track *track = tracks; track < tracks + track_count; track++) {
        for (size_t i = 0; i < track_counter_count(track); i++)
            highest = MAX(highest, (int)track->counters[i]);
    }
    return highest;
}

/* Adds a condition that holds for the counters that are not ignored. */
static void put_counters(struct buf *out, uint64_t ignored)
{
    int highest = highest_counter();

    buf_printf(out, ",counter=~\"%d", COUNTER_NONE);
    for (int counter = COUNTER_NONE + 1; counter <= highest; counter++) {
        if (!(ignored & counter_bit((enum counter)counter)))
            buf_printf(out, "|%d", counter);
    }
    buf_printf(out, "\"");
}

/* Of the characters of a node's name, only the dot means something in a pattern. */
static void put_nodes(struct buf *out, const struct haul *hauls, size_t count)
{
    buf_printf(out, "node=%s\"", count > 1 ? "~" : "");
    for (size_t i = 0; i < count; i++) {
        for (const char *at = hauls[i].node; *at; at++)
            buf_printf(out, *at == '.' && count > 1 ? "[%c]" : "%c", *at);
        buf_printf(out, i + 1 < count ? "|" : "\"");
    }
}

int haul_columns(struct haul *hauls, size_t count, struct endpoint *endpoint,
                 struct ignored ignored, struct stamp_range range, struct error *err)
{
    AUTO(buf_free) struct buf nodes = {0};
    AUTO(buf_free) struct buf form = {0};
    int r;

    put_nodes(&nodes, hauls, count);
    if (nodes.failed)
        return error_memory(err);
    export_select(&form, SERIES_TICK, "%s", (const char *)nodes.data);
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        AUTO(buf_free) struct buf conditions = {0};

        if (ignored.scopes & 1U << scope)
            continue;
        buf_printf(&conditions, "%s,scope=\"%s\"", (const char *)nodes.data, scope_name(scope));
        if (ignored.counters)
            put_counters(&conditions, ignored.counters);
        if (conditions.failed)
            return error_memory(err);
        export_select(&form, SERIES_COUNTER, "%s", (const char *)conditions.data);
    }
    r = export_run(endpoint, &form, range.first, range.last, take_column,
                   &(struct hauls){hauls, hauls + count}, err);
    for (size_t i = 0; i < count; i++)
        array_sort(&hauls[i].columns, compare_columns);
    return r;
}

static int take_task(const struct export_line *line, void *data)
{
    struct haul *haul = data;
    struct hauled_task *task = array_add(&haul->tasks);

    if (!task)
        return -ENOMEM;
    hex_read(&task->record, export_text(line, "record"));
    return task->record.failed ? -ENOMEM : add_samples(&task->seen, line);
}

int haul_tasks(struct haul *haul, struct endpoint *endpoint, struct stamp_range range,
               struct error *err)
{
    AUTO(buf_free) struct buf form = {0};

    export_select(&form, SERIES_TASK, "node=\"%s\"", haul->node);
    return export_run(endpoint, &form, range.first, range.last, take_task, haul, err);
}
