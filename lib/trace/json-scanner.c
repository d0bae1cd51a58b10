/* Finds where each event of a JSON trace starts and ends, and each member of an object. */
#include "trace/json-scanner.h"

#include "base/text.h"

#include <inttypes.h>
#include <zlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NESTING_MAX 1024

enum outcome {
    FOUND,
    INCOMPLETE,
    MALFORMED,
    TOO_DEEP
};

struct json_scanner {
    const char *path;
    gzFile file;
    struct buf window;
    size_t at;      /* in the window */
    size_t piece;   /* where the last one starts */
    uint64_t lines; /* before the window */
    uint64_t bytes; /* likewise */
    bool in_object;
    bool in_events;
    bool ended; /* the window holds the end of the file */
    bool cut;
};

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static const char *skip_space(const char *at, const char *end, bool commas)
{
    while (at < end && (is_space(*at) || (commas && *at == ',')))
        at++;
    return at;
}

/*
 * PyTorch has written quotes in names without escaping them. So a quote ends a string only before
 * what can follow one. `whole` says that nothing comes after `end`.
 */
static enum outcome skip_string(const char **cursor, const char *end, bool whole)
{
    for (const char *at = *cursor + 1; at < end; at++) {
        const char *next;

        if (*at == '\\')
            at++;
        else if (*at == '\n')
            return MALFORMED;
        else if (*at == '"') {
            for (next = at + 1; next < end && *next == ' ';)
                next++;
            if (next == end ? whole : strchr(",:}]\r\n\t", *next) != NULL) {
                *cursor = at + 1;
                return FOUND;
            }
        }
    }
    return INCOMPLETE;
}

static enum outcome skip_nested(const char **cursor, const char *end)
{
    char closers[NESTING_MAX];
    size_t depth = 0;
    char before = ':';

    for (const char *at = *cursor; at < end;) {
        char c = *at;

        if (c == '"') {
            enum outcome outcome = skip_string(&at, end, false);

            if (outcome != FOUND)
                return outcome;
            before = c;
            continue;
        }
        at++;
        if (c == '{' || c == '[') {
            if (depth == NESTING_MAX)
                return TOO_DEEP;
            /* An event that lost its brace must not swallow the next. */
            if (depth > 0 && closers[depth - 1] == '}' && before != ':')
                return MALFORMED;
            closers[depth++] = c == '{' ? '}' : ']';
        } else if (c == '}' || c == ']') {
            if (depth == 0 || closers[--depth] != c)
                return MALFORMED;
            if (depth == 0) {
                *cursor = at;
                return FOUND;
            }
        }
        if (!is_space(c))
            before = c;
    }
    return INCOMPLETE;
}

static enum outcome skip_value(const char **cursor, const char *end, bool whole)
{
    const char *at = *cursor;

    if (at == end)
        return INCOMPLETE;
    if (*at == '"')
        return skip_string(cursor, end, whole);
    if (*at == '{' || *at == '[')
        return skip_nested(cursor, end);
    while (at < end && !is_space(*at) && *at != ',' && *at != '}' && *at != ']' && *at != '"')
        at++;
    if (at == *cursor)
        return MALFORMED;
    *cursor = at;
    return at < end || whole ? FOUND : INCOMPLETE;
}

/* Steps over a key and its colon, to the start of the value. */
static enum outcome skip_key(const char **cursor, const char *end, struct json_span *key)
{
    const char *at = *cursor;
    enum outcome outcome = *at == '"' ? skip_string(&at, end, false) : MALFORMED;

    if (outcome != FOUND)
        return outcome;
    *key = (struct json_span){*cursor, at - *cursor};
    at = skip_space(at, end, false);
    if (at < end && *at != ':')
        return MALFORMED;
    *cursor = skip_space(at + (at < end), end, false);
    return *cursor < end ? FOUND : INCOMPLETE;
}

struct json_span json_members(struct json_span object)
{
    if (object.size < 2 || object.text[0] != '{')
        return (struct json_span){"", 0};
    return (struct json_span){object.text + 1, object.size - 2};
}

int json_member(struct json_span *rest, struct json_piece *member)
{
    const char *end = rest->text + rest->size;
    const char *at = skip_space(rest->text, end, true);

    if (at == end)
        return 0;
    if (skip_key(&at, end, &member->key) != FOUND)
        return -EBADMSG;
    member->value.text = at;
    if (skip_value(&at, end, true) != FOUND)
        return -EBADMSG;
    member->value.size = at - member->value.text;
    *rest = (struct json_span){at, end - at};
    return 1;
}

struct json_span json_find(struct json_span object, const char *key)
{
    struct json_span rest = json_members(object);

    for (struct json_piece member; json_member(&rest, &member) > 0;) {
        if (json_is(member.key, key))
            return member.value;
    }
    return (struct json_span){"", 0};
}

int json_scanner_open(const char *path, struct json_scanner **scanner, struct error *err)
{
    AUTO(json_scanner_close_p) struct json_scanner *made = calloc(1, sizeof(*made));

    if (!made || !buf_reserve(&made->window, JSON_READ_SIZE))
        return error_memory(err);
    made->path = path;
    made->file = gzopen(path, "rbe");
    if (!made->file)
        return error_system(err, errno, "cannot read %s", path);
    *scanner = TAKE(made);
    return 0;
}

void json_scanner_close(struct json_scanner *scanner)
{
    if (!scanner)
        return;
    if (scanner->file)
        gzclose(scanner->file);
    buf_free(&scanner->window);
    free(scanner);
}

static uint64_t count_lines(const uint8_t *at, size_t size)
{
    const uint8_t *end = at + size;
    uint64_t count = 0;

    for (; (at = memchr(at, '\n', end - at)); at++)
        count++;
    return count;
}

uint64_t json_scanner_line(const struct json_scanner *scanner)
{
    return 1 + scanner->lines + count_lines(scanner->window.data, scanner->piece);
}

int64_t json_scanner_offset(const struct json_scanner *scanner)
{
    return gzoffset(scanner->file);
}

bool json_scanner_was_cut(const struct json_scanner *scanner)
{
    return scanner->cut;
}

int json_scanner_refuse(const struct json_scanner *scanner, const char *what, struct error *err)
{
    return error_set(
        err, EBADMSG,
        "%s, line %" PRIu64 " (byte %" PRIu64 "): %s; mend that, or copy the trace again",
        scanner->path, json_scanner_line(scanner), scanner->bytes + scanner->piece + 1, what);
}

/* It reads as much again as the window holds, so a long piece is scanned only a few times. */
static int read_more(struct json_scanner *scanner, struct error *err)
{
    struct buf *window = &scanner->window;
    size_t wanted;
    int size, code;

    scanner->lines += count_lines(window->data, scanner->at);
    scanner->bytes += scanner->at;
    buf_consume(window, scanner->at);
    scanner->at = scanner->piece = 0;
    if (window->size >= JSON_PIECE_MAX)
        return json_scanner_refuse(scanner, "a value of 128 MiB or more starts here", err);
    wanted = MIN(MAX(window->size, JSON_READ_SIZE), JSON_PIECE_MAX - window->size);
    if (!buf_reserve(window, wanted))
        return error_memory(err);
    size = gzread(scanner->file, window->data + window->size, wanted);
    gzerror(scanner->file, &code);
    if (code == Z_MEM_ERROR)
        return error_memory(err);
    if (code == Z_ERRNO)
        return error_system(err, errno, "cannot read %s", scanner->path);
    if (code != Z_OK && code != Z_BUF_ERROR)
        return json_scanner_refuse(scanner, "the compressed data after this is damaged", err);
    if (window->size + scanner->bytes == 0 && size >= 3 &&
        !memcmp(window->data, BYTE_ORDER_MARK, 3))
        scanner->at = 3;
    window->size += MAX(size, 0);
    scanner->ended = size < (int)wanted;
    scanner->cut |= code == Z_BUF_ERROR;
    return 0;
}

/* Whether the object at `at` is an event, as in a file with one a line, and not the outer object.
 */
static enum outcome starts_event(const char *at, const char *end, bool *is_event)
{
    static const char *const keys[] = {"ph", "ts", "dur", "name", "cat", "pid", "tid", "args"};
    const char *first = skip_space(at + 1, end, true);
    const char *after = at;
    struct json_span key;
    enum outcome outcome = first == end ? INCOMPLETE : skip_key(&first, end, &key);

    *is_event = false;
    for (size_t i = 0; outcome == FOUND && i < COUNT_OF(keys); i++)
        *is_event |= json_is(key, keys[i]);
    if (*is_event) {
        if (skip_nested(&after, end) != FOUND)
            after = end;
        *is_event = !memmem(at, after - at, "\"traceEvents\"", strlen("\"traceEvents\""));
    }
    return outcome == INCOMPLETE ? INCOMPLETE : FOUND;
}

/* Takes a piece, or a mark that opens or closes something, which leaves the value empty. */
static enum outcome step(struct json_scanner *scanner, const char **at, const char *end,
                         struct json_piece *piece)
{
    bool outside = !scanner->in_events && !scanner->in_object;
    bool is_event = scanner->in_events;
    enum outcome outcome = FOUND;
    char c = **at;

    if (outside && c == '{' && starts_event(*at, end, &is_event) == INCOMPLETE)
        return INCOMPLETE;
    if (outside && !is_event && (c == '{' || c == '[')) {
        scanner->in_object = c == '{';
        scanner->in_events = c == '[';
    } else if (scanner->in_events && c == ']') {
        scanner->in_events = false;
    } else if (scanner->in_object && c == '}') {
        scanner->in_object = scanner->in_events = false;
    } else if (is_event ? c != '{' : outside) {
        return MALFORMED;
    } else {
        if (!is_event && (outcome = skip_key(at, end, &piece->key)) != FOUND)
            return outcome;
        if (is_event || **at != '[' || !json_is(piece->key, "traceEvents")) {
            piece->value.text = *at;
            outcome = skip_value(at, end, false);
            piece->value.size = *at - piece->value.text;
            return outcome;
        }
        scanner->in_events = true;
    }
    (*at)++;
    return FOUND;
}

/* A file system may leave zeros where the end of a file was never written. */
static void drop_trailing_zeros(struct json_scanner *scanner)
{
    struct buf *window = &scanner->window;

    while (window->size > scanner->at && window->data[window->size - 1] == '\0')
        window->size--;
}

int json_scanner_next(struct json_scanner *scanner, struct json_piece *piece, struct error *err)
{
    for (;;) {
        const char *start = (const char *)scanner->window.data;
        const char *end = start + scanner->window.size;
        const char *at = skip_space(start + scanner->at, end, true);
        bool more = at < end;
        enum outcome outcome = INCOMPLETE;
        int r;

        scanner->piece = scanner->at = at - start;
        *piece = (struct json_piece){0};
        if (more)
            outcome = step(scanner, &at, end, piece);
        if (outcome == MALFORMED && memchr(at, '\0', (size_t)MIN(end - at, 4)))
            return json_scanner_refuse(scanner, "this is UTF-16 or damaged, and not UTF-8", err);
        if (outcome == MALFORMED)
            return json_scanner_refuse(scanner, "this is not Trace Event JSON", err);
        if (outcome == TOO_DEEP)
            return json_scanner_refuse(scanner, "a value of over 1024 levels starts here", err);
        if (outcome == FOUND) {
            scanner->at = at - start;
            if (piece->value.size > 0)
                return 1;
        } else if (scanner->ended) {
            scanner->cut |= more || scanner->in_events || scanner->in_object;
            return 0;
        } else if ((r = read_more(scanner, err)) < 0) {
            return r;
        } else if (scanner->ended) {
            drop_trailing_zeros(scanner);
        }
    }
}
