/*
 * The lines of a small file that people edit or copy. It may have a byte-order mark, any kind of
 * line end or no last one, blanks around a line, and comments. No message quotes the file, which
 * may hold a secret.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* All zeros is an empty file. */
struct lines {
    struct buf text;
    size_t at;
    int number; /* of the line that was given last, or of what is wrong */
};

/* Reads it whole. Gives -EBADMSG unless it is plain text of at most `most` bytes. */
int lines_read(struct lines *lines, int fd, size_t most, struct error *err);

void lines_free(struct lines *lines);

/*
 * The next line that holds anything, or NULL. A comment starts with '#' or ';', at the start or
 * after a blank, outside quotes.
 */
char *lines_next(struct lines *lines);

/* Takes off a value's quotes, in place. Refuses what a word processor or a slip has added. */
int lines_unquote(char **value, struct error *err);
