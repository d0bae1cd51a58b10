/* Checks node names and expands host lists. */
#include "base/hostlist.h"

#include "base/text.h"

#include <ctype.h>

#define NUMBER_DIGITS_MAX 9
#define BRACKETS_MAX 8
#define SPACES " \t\r\n"

struct expansion {
    const char *list;
    int (*visit)(const char *name, void *data, struct error *err);
    void *data;
    struct error *err;
    size_t names;
    char name[NODE_NAME_SIZE];
};

int node_name_check(const char *name, struct error *err)
{
    size_t length = 0;

    while (isalnum((unsigned char)name[length]) ||
           (length > 0 && name[length] && strchr(".-_", name[length])))
        length++;
    if (length == 0 || name[length] || length >= NODE_NAME_SIZE)
        return error_set(err, EINVAL,
                         "'%.300s' is not a node name; use up to %d letters, digits, '.', '-' "
                         "and '_'",
                         name, NODE_NAME_SIZE - 1);
    return 0;
}

static int malformed(const struct expansion *expansion)
{
    return error_set(expansion->err, EINVAL,
                     "'%.300s' is not a host list; write it as in n1,n2 or n[01-16,20]",
                     expansion->list);
}

/* Gives the number of digits taken, or 0. */
static int take_number(const char **at, long *number)
{
    size_t digits = strspn(*at, "0123456789");

    if (digits > NUMBER_DIGITS_MAX)
        return 0;
    *number = strtol(*at, NULL, 10);
    *at += digits;
    return (int)digits;
}

/* Expands the pattern from `at` to `end`, after the `used` characters that are already settled. */
static int expand(struct expansion *expansion, size_t used, const char *at, const char *end,
                  int depth)
{
    const char *open = memchr(at, '[', (size_t)(end - at));
    size_t plain = (size_t)((open ? open : end) - at);
    const char *close;

    if (used + plain + (open ? NUMBER_DIGITS_MAX : 0) >= NODE_NAME_SIZE || memchr(at, ']', plain))
        return malformed(expansion);
    memcpy(expansion->name + used, at, plain);
    used += plain;
    if (!open) {
        expansion->name[used] = '\0';
        if (used == 0)
            return malformed(expansion);
        if (node_name_check(expansion->name, expansion->err) < 0)
            return -EINVAL;
        if (++expansion->names > HOSTLIST_NAMES_MAX)
            return error_set(expansion->err, E2BIG,
                             "the host list '%.300s' has more than %d names; narrow it",
                             expansion->list, HOSTLIST_NAMES_MAX);
        return expansion->visit(expansion->name, expansion->data, expansion->err);
    }

    close = memchr(open, ']', (size_t)(end - open));
    if (!close || depth == BRACKETS_MAX)
        return malformed(expansion);
    for (at = open; at < close;) {
        long first = 0, last;
        int width;

        at++;
        width = take_number(&at, &first);
        last = first;
        if (*at == '-' && (at++, !take_number(&at, &last)))
            width = 0;
        if (width == 0 || last < first || (*at != ',' && at != close))
            return malformed(expansion);
        for (long number = first; number <= last; number++) {
            int length =
                snprintf(expansion->name + used, NODE_NAME_SIZE - used, "%0*ld", width, number);
            int r = expand(expansion, used + (size_t)length, close + 1, end, depth + 1);

            if (r < 0)
                return r;
        }
    }
    return 0;
}

int hostlist_each(const char *list, int (*visit)(const char *name, void *data, struct error *err),
                  void *data, struct error *err)
{
    struct expansion expansion = {.list = list, .visit = visit, .data = data, .err = err};

    for (const char *start = text_after(list, TEXT_ORDER_MARK) ?: list;;) {
        const char *end = start += strspn(start, SPACES);
        int r;

        for (int inside = 0; *end && (inside || !strchr("," SPACES, *end)); end++)
            inside = *end == '[' || (inside && *end != ']');
        r = expand(&expansion, 0, start, end, 0);
        end += strspn(end, SPACES);
        if (r < 0 || !*end)
            return r;
        start = end + (*end == ',');
    }
}
