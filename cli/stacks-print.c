/* Orders merged stacks, and words them and what was not reached. */
#include "cli/stacks.h"

#include "analysis/wait-graph.h"
#include "base/hash.h"
#include "base/log.h"
#include "wire/stack-lines.h"

#define SHOWN(text) text_printable((char[4 *NAME_TEXT_SIZE]){0}, 4 * NAME_TEXT_SIZE, text)

static int order_at(const json_t *a, const json_t *b, const char *key)
{
    return ORDER(json_integer_at(a, key), json_integer_at(b, key));
}

static bool is_main(const json_t *thread)
{
    return json_integer_at(thread, "tid") == json_integer_at(thread, "pid");
}

static int compare_threads(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;

    return order_at(a, b, "launch") ?: order_at(a, b, "rank") ?: order_at(a, b, "tid");
}

static int compare_stacks(const void *left, const void *right)
{
    const json_t *a = json_array_get(json_object_get(*(json_t *const *)left, "threads"), 0);
    const json_t *b = json_array_get(json_object_get(*(json_t *const *)right, "threads"), 0);

    return ORDER(is_main(b), is_main(a)) ?: compare_threads(&a, &b);
}

static int sort_array(json_t *array, int (*compare)(const void *, const void *))
{
    size_t count = json_array_size(array);
    AUTO_FREE json_t **items = calloc(count + 1, sizeof(json_t *));

    if (!items)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        items[i] = json_incref(json_array_get(array, i));
    qsort(items, count, sizeof(json_t *), compare);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(array, i, items[i]);
    return 0;
}

int stacks_sort(struct stacks *stacks)
{
    int r = sort_array(stacks->unreached, compare_threads);

    for (size_t i = 0; r == 0 && i < json_array_size(stacks->merged); i++)
        r = sort_array(json_object_get(json_array_get(stacks->merged, i), "threads"),
                       compare_threads);
    return r < 0 ? r : sort_array(stacks->merged, compare_stacks);
}

/* As in "ranks 0-3 on n1,n2". NULL when out of memory. */
static char *whose(const json_t *threads, bool with_launch)
{
    AUTO_FREE int *ranks = calloc(json_array_size(threads) + 1, sizeof(*ranks));
    AUTO(map_free) struct map nodes = {0};
    AUTO(buf_free) struct buf text = {0};
    size_t count = 0, i;
    json_t *thread;

    if (!ranks)
        return NULL;
    json_array_foreach (threads, i, thread) {
        const json_t *next = json_array_get(threads, i + 1);

        if (count == 0 || ranks[count - 1] != json_integer_at(thread, "rank"))
            ranks[count++] = json_integer_at(thread, "rank");
        if (next && order_at(thread, next, "launch") == 0)
            continue;
        wait_tell_ranks(&text, ranks, count);
        if (with_launch)
            buf_printf(&text, " of launch %d", json_integer_at(thread, "launch"));
        buf_printf(&text, next ? " and " : " on ");
        count = 0;
    }
    json_array_foreach (threads, i, thread) {
        const char *node = json_text_at(thread, "node");

        if (map_get(&nodes, hash_text(0, node)) || map_put(&nodes, hash_text(0, node), thread) < 0)
            continue;
        if (nodes.count <= THREADS_NODES_TOLD)
            buf_printf(&text, "%s%s", nodes.count > 1 ? "," : "", SHOWN(node));
    }
    if (nodes.count > THREADS_NODES_TOLD)
        buf_printf(&text, " and %zu more", nodes.count - THREADS_NODES_TOLD);
    return text.failed ? NULL : (char *)TAKE(text.data);
}

static bool has_launches(const struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->ranks.count; i++) {
        if (stacks->ranks.items[i].launch != stacks->ranks.items[0].launch)
            return true;
    }
    return false;
}

static void print_frame(const json_t *frame)
{
    const char *file = json_text_at(frame, "file");
    int line = json_integer_at(frame, "line");

    printf("    %-32s  %s", SHOWN(json_text_at(frame, "function")),
           SHOWN(basename(*file ? file : json_text_at(frame, "object"))));
    if (*file && line > 0)
        printf(":%d", line);
    putchar('\n');
}

void stacks_print(const struct stacks *stacks)
{
    bool with_launch = has_launches(stacks);
    const json_t *stack, *frame;
    size_t i, k;

    json_array_foreach (stacks->merged, i, stack) {
        const json_t *threads = json_object_get(stack, "threads");
        AUTO_FREE char *where = whose(threads, with_launch);
        size_t count = json_array_size(threads);

        printf("%s%zu thread%s (%s) of %s\n", i > 0 ? "\n" : "", count, text_plural(count),
               SHOWN(json_text_at(json_array_get(threads, 0), "name")), where ? where : "the job");
        json_array_foreach (json_object_get(stack, "frames"), k, frame)
            print_frame(frame);
        if (!json_is_true(json_object_get(stack, "whole")))
            puts("    ... (its callers are not known)");
    }
}

static const char *advice_for(const char *reason)
{
    if (strstr(reason, THREADS_PROGRAM ": No such") ||
        strstr(reason, THREADS_PROGRAM ": not found"))
        return "; install the package rankmon there";
    return strstr(reason, "ssh failed") ? "; name another way with --shell" : "";
}

void stacks_warn(const struct stacks *stacks)
{
    AUTO_JSON json_t *reasons = json_object();
    bool with_launch = has_launches(stacks);
    const char *reason;
    size_t told = 0, i;
    json_t *item;

    json_array_foreach (stacks->unreached, i, item) {
        reason = json_text_at(item, "reason");
        if (!json_object_get(reasons, reason))
            json_object_set_new(reasons, reason, json_array());
        json_array_append(json_object_get(reasons, reason), item);
    }
    json_object_foreach (reasons, reason, item) {
        AUTO_FREE char *where = told++ < THREADS_REASONS_TOLD ? whose(item, with_launch) : NULL;
        size_t count = json_array_size(item);

        if (where && json_integer_at(json_array_get(item, 0), "tid") > 0)
            log_warning("no stack of %zu thread%s of %s: %s", count, text_plural(count), where,
                        reason);
        else if (where)
            log_warning("no stacks of %s: %s%s", where, reason, advice_for(reason));
    }
    if (told > THREADS_REASONS_TOLD)
        log_warning("--json lists more that were not reached");
}
