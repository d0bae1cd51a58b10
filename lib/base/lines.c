/* Reads a file as people save it. */
#include "base/lines.h"

#include "base/text.h"

#define BLANKS " \t\f\v"
#define QUOTES "\"'"

/* The length of a line with its end. */
static size_t whole_length(const char *line)
{
    size_t length = strcspn(line, "\r\n");

    return length + (text_after(line + length, "\r\n") ? 2 : line[length] != '\0');
}

int lines_read(struct lines *lines, int fd, size_t most, struct error *err)
{
    struct buf *text = &lines->text;
    const char *start;
    ssize_t size;

    lines->number = 1;
    do {
        if (!buf_reserve(text, BUFSIZ + 1))
            return error_memory(err);
        size = TEMP_FAILURE_RETRY(read(fd, text->data + text->size, BUFSIZ));
        if (size < 0)
            return error_system(err, errno, "cannot be read");
        text->size += (size_t)size;
    } while (size > 0 && text->size <= most);
    text->data[text->size] = '\0';
    start = (const char *)text->data;

    if (text->size > most)
        return error_set(err, EBADMSG, "the file has over %zu KiB; check that it is the right one",
                         most / KIB);
    if (strlen(start) < text->size) {
        for (; strpbrk(start, "\r\n"); start += whole_length(start))
            lines->number++;
        return error_set(err, EBADMSG, "this is not plain text; save it as UTF-8");
    }
    lines->number = 0;
    return 0;
}

void lines_free(struct lines *lines)
{
    buf_free(&lines->text);
}

static char *trim(char *text)
{
    char *end;

    text += strspn(text, BLANKS);
    for (end = strchr(text, '\0'); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

static void cut_comment(char *line)
{
    char quote = '\0';

    for (char *at = line; *at; at++) {
        bool starts_word = at == line || strchr(BLANKS, at[-1]);

        if (!quote && starts_word && strchr("#;", *at)) {
            *at = '\0';
            return;
        }
        if (*at == quote)
            quote = '\0';
        else if (!quote && strchr(QUOTES, *at) && (starts_word || strchr("=:", at[-1])))
            quote = *at;
    }
}

char *lines_next(struct lines *lines)
{
    while (lines->at < lines->text.size) {
        char *line = (char *)lines->text.data + lines->at;

        lines->at += whole_length(line);
        lines->number++;
        line[strcspn(line, "\r\n")] = '\0';
        /* Files that were joined have one further down. */
        if (text_after(line, TEXT_ORDER_MARK))
            line += strlen(TEXT_ORDER_MARK);
        cut_comment(line);
        line = trim(line);
        if (line[0])
            return line;
    }
    return NULL;
}

static bool holds_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

int lines_unquote(char **value, struct error *err)
{
    static const char *const unseen[] = {"\u00a0", "\u200b", "\u202f", TEXT_ORDER_MARK, NULL};
    static const char *const curly[] = {"‘", "’", "“", "”", "„", NULL};
    static const char *const other_comments[] = {" //", "\t//", " /*", "\t/*", NULL};
    static const char *const close_comments[] = {"# ", "#\t", "; ", ";\t", NULL};
    char *text = *value;
    size_t length = strlen(text);

    if (holds_any(text, unseen))
        return error_set(err, EINVAL, "holds a space that is not a plain one; type it again");
    if (length == 0)
        return 0;
    if (strchr(QUOTES, text[0])) {
        char *close = strchr(text + 1, text[0]);

        if (!close)
            return error_set(err, EINVAL, "lacks its closing quote");
        if (close[1])
            return error_set(err, EINVAL, "goes on after its closing quote; quote it as a whole");
        *close = '\0';
        *value = trim(text + 1);
        return 0;
    }
    if (strpbrk(text, QUOTES) || holds_any(text, curly))
        return error_set(err, EINVAL, "holds a quote; put plain ones around the whole, or none");
    if (holds_any(text, other_comments) || text[length - 1] == ';')
        return error_set(err, EINVAL, "ends in code; a comment starts with a blank and '#' or ';'");
    if (holds_any(text, close_comments) || strchr("#;", text[0]))
        return error_set(err, EINVAL, "runs into a comment; put a blank before it, or add quotes");
    return 0;
}
