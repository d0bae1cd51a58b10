/* Compares signatures by the hashes of their first elements, without expanding them. */
#include "analysis/check-types.h"

#include "base/hash.h"
#include "trace/log-checks.h"

#define PRIME ((UINT64_C(1) << 61) - 1)
#define BASE UINT64_C(0x0b3f5a7c9d2e4613)
#define EMPTY ((struct sequence){0, 1})

static uint64_t multiply(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;

    return (uint64_t)((product & PRIME) + (product >> 61)) % PRIME;
}

static struct sequence join(struct sequence a, struct sequence b)
{
    return (struct sequence){(multiply(a.hash, b.power) + b.hash) % PRIME,
                             multiply(a.power, b.power)};
}

static struct sequence repeat(struct sequence one, uint64_t count)
{
    struct sequence all = EMPTY;

    for (; count > 0; count >>= 1, one = join(one, one)) {
        if (count & 1)
            all = join(all, one);
    }
    return all;
}

static const struct check_datatype *next_part(const check_types *types, struct reader *parts,
                                              uint64_t *count)
{
    int64_t number;

    if (reader_left(parts) == 0)
        return NULL;
    *count = (uint64_t)reader_signed(parts);
    number = reader_signed(parts);
    parts->failed |= !CHECK_HAS(*types, number);
    return parts->failed ? NULL : CHECK_NUMBERED(*types, number);
}

int check_types_read(check_types *types, struct reader *record)
{
    enum check_type kind = (enum check_type)reader_signed(record);
    struct check_datatype type = {.untyped = kind == CHECK_UNTYPED, .sequence = EMPTY};
    uint64_t count, hash = 0;

    type.size = (uint64_t)reader_signed(record);
    type.name = reader_part(record, reader_bounded(record, LOG_NAME_SIZE));
    type.parts = *record;
    for (const struct check_datatype *part; (part = next_part(types, record, &count));) {
        type.untyped |= part->untyped && count > 0;
        type.elements += count * part->elements;
        type.sequence = join(type.sequence, repeat(part->sequence, count));
    }
    if (kind == CHECK_BASIC && type.size > 0) {
        for (const uint8_t *at = type.name.at; at < type.name.end; at++)
            hash = hash_number(hash, *at);
        type.elements = 1;
        type.sequence = (struct sequence){hash % PRIME, BASE};
    }
    if (record->failed)
        return 0;
    if (!array_add(types))
        return -ENOMEM;
    types->items[types->count - 1] = type;
    return 0;
}

void check_types_free(check_types *types)
{
    free(types->items);
}

/* The hash of the first `length` elements of a buffer of that type. `next` gets the one after. */
static uint64_t hash_of_first(const check_types *types, const struct check_datatype *type,
                              uint64_t length, const struct check_datatype **next)
{
    struct sequence first = EMPTY;

    /* A part comes before its whole in the array, so this ends. */
    while (type && type->elements > 0) {
        struct reader parts = type->parts;
        uint64_t count;

        first = join(first, repeat(type->sequence, length / type->elements));
        length %= type->elements;
        *next = type;
        while ((type = next_part(types, &parts, &count)) && count * type->elements <= length) {
            first = join(first, repeat(type->sequence, count));
            length -= count * type->elements;
        }
    }
    return first.hash;
}

static void tell_name(const struct check_datatype *type, struct buf *text)
{
    buf_printf(text, "%.*s", (int)reader_left(&type->name), (const char *)type->name.at);
}

enum check_fit check_types_compare(const check_types *sender, struct check_block sent,
                                   const check_types *receiver, struct check_block received,
                                   struct buf *difference)
{
    static const struct check_datatype unknown = {.untyped = true};
    const struct check_datatype *a = CHECK_NUMBERED(*sender, sent.type), *next_a = &unknown;
    const struct check_datatype *b = CHECK_NUMBERED(*receiver, received.type), *next_b = &unknown;
    uint64_t given, room, same = 0, differs;
    bool untyped;

    /* MPI refuses those. */
    if (sent.count < 0 || received.count < 0 || (!a && sent.count > 0) ||
        (!b && received.count > 0))
        return CHECK_FITS_EXACTLY;
    a = a ? a : &unknown;
    b = b ? b : &unknown;
    untyped = a->untyped || b->untyped;
    given = (uint64_t)sent.count * (untyped ? a->size : a->elements);
    room = (uint64_t)received.count * (untyped ? b->size : b->elements);
    differs = MIN(given, room);
    if (untyped || a->sequence.hash == b->sequence.hash ||
        hash_of_first(sender, a, differs, &next_a) == hash_of_first(receiver, b, differs, &next_b))
        return given == room  ? CHECK_FITS_EXACTLY
               : given < room ? CHECK_FITS_WITHIN
                              : CHECK_TOO_LONG;
    if (!difference)
        return CHECK_OTHER_TYPES;
    while (differs - same > 1) {
        uint64_t middle = same + (differs - same) / 2;

        if (hash_of_first(sender, a, middle, &next_a) ==
            hash_of_first(receiver, b, middle, &next_b))
            same = middle;
        else
            differs = middle;
    }
    hash_of_first(sender, a, same, &next_a);
    hash_of_first(receiver, b, same, &next_b);
    buf_printf(difference, "element %" PRIu64 " is sent as ", same);
    tell_name(next_a, difference);
    buf_printf(difference, " and received as ");
    tell_name(next_b, difference);
    return CHECK_OTHER_TYPES;
}

/* NOLINTNEXTLINE(misc-no-recursion): to at most CHECK_TOLD_MAX */
static void tell(const check_types *types, const struct check_datatype *type, int depth,
                 struct buf *text)
{
    struct reader parts = type->parts;
    const struct check_datatype *part;
    uint64_t count;
    int told = 0;

    if (reader_left(&type->name) > 0) {
        tell_name(type, text);
        return;
    }
    buf_printf(text, "{");
    if (reader_left(&parts) == 0)
        buf_printf(text, "%" PRIu64 " bytes", type->size);
    for (; (part = next_part(types, &parts, &count)) && told + depth < CHECK_TOLD_MAX; told++) {
        buf_printf(text, "%s%" PRIu64 " x ", told ? ", " : "", count);
        tell(types, part, depth + 1, text);
    }
    buf_printf(text, "%s%s}", part && told ? ", " : "", part ? "..." : "");
}

void check_types_tell(const check_types *types, int64_t type, struct buf *text)
{
    if (CHECK_HAS(*types, type))
        tell(types, CHECK_NUMBERED(*types, type), 0, text);
    else
        buf_printf(text, type == CHECK_NULL ? "MPI_DATATYPE_NULL" : "?");
}
