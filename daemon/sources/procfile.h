/* The kernel's text files: reading them whole, and the words and numbers in them. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <string.h>

/* A file that is read in every tick. It stays open, and its buffer is kept. */
struct procfile {
    int root;
    const char *path; /* below the root */
    int fd;
    struct buf text;
};

struct procfile procfile_at(int root, const char *path);
void procfile_close(struct procfile *file);

/*
 * Gives the whole text, as procfile_read_short() does, which holds until the next call. After a
 * failure it opens it anew.
 */
int procfile_read(struct procfile *file, const char **text, struct error *err);

/*
 * Calls take() for each line of a file that is too large to hold, until that fails. A line ends
 * with its newline. Gives the size of the file, or a negative errno.
 */
ssize_t procfile_each_line(struct procfile *file, int (*take)(const char *line, void *data),
                           void *data);

/* Replaces `text` with all of an open file, and keeps a NUL after it. */
int procfile_read_fd(int fd, struct buf *text);

/* The same in one system call less, for a file made in one piece or in lines of under 1 KiB. */
int procfile_read_short(int fd, struct buf *text);

/* As procfile_read_fd(), for a file that is read once. */
int procfile_load(int root, struct buf *text, const char *format, ...) PRINTF_LIKE(3, 4);

bool procfile_exists(int root, const char *format, ...) PRINTF_LIKE(2, 3);

/* The start of the next line, or the end of the text. */
static inline const char *scan_next_line(const char *at)
{
    at = strchrnul(at, '\n');
    return *at ? at + 1 : at;
}

static inline const char *scan_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

/* The end of the next word of the line. */
static inline const char *scan_past_word(const char *at)
{
    at = scan_blanks(at);
    while (*at && *at != ' ' && *at != '\t' && *at != '\n')
        at++;
    return at;
}

static inline bool scan_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Reads a number after any blanks and moves past it. Gives false if there is none, or too large. */
static inline bool scan_number(const char **text, uint64_t *number)
{
    const char *at = scan_blanks(*text);
    uint64_t value = 0;

    if (!scan_is_digit(*at))
        return false;
    for (; scan_is_digit(*at); at++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *at - '0', &value))
            return false;
    }
    *text = at;
    *number = value;
    return true;
}

/* Reads up to `most` numbers of one line, and gives how many there were. */
static inline size_t scan_numbers(const char **text, uint64_t *numbers, size_t most)
{
    size_t count = 0;

    while (count < most && scan_number(text, &numbers[count]))
        count++;
    return count;
}

/* The number after `key` on the line that starts with it. */
bool scan_keyed(const char *text, const char *key, uint64_t *number);
