/* Text from outside: numbers in it, and making it safe to show. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <string.h>

#define TEXT_ORDER_MARK "\xef\xbb\xbf" /* as UTF-8 */

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* The ending of a noun that follows `count`. */
static inline const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Copies as much as fits, and always ends the copy. */
char *text_copy(char *to, size_t size, const char *text);

/* Copies as valid UTF-8: each byte that is not becomes U+FFFD. Three times the size always fits. */
char *text_valid(char *to, size_t size, const char *text);

/* Copies for a terminal: controls and invalid bytes become \xNN. Four times the size fits. */
char *text_printable(char *to, size_t size, const char *text);

/* A new formatted string, or NULL when out of memory. */
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* A whole decimal number from `least` to `most`, and nothing else. Gives -EINVAL or -ERANGE. */
int text_to_integer(const char *text, int64_t least, int64_t most, int64_t *value);

/* A positive number of bytes, with K, M, G or T (powers of 1024; "MB" and "MiB" mean "M"). */
int text_to_size(const char *text, int64_t *size, struct error *err);
