/* Copies, checks and escapes text. */
#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <strings.h>

char *text_copy(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    memcpy(to, text, length);
    to[length] = '\0';
    return to;
}

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t decode(const char *text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7fU >> length);

    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *character = value;
    return length;
}

/* C0 and C1 controls, those that reorder the text around them, and spaces without a width. */
static bool is_control(uint32_t character)
{
    static const uint32_t spans[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                        {0x200b, 0x200b}, {0x200e, 0x200f}, {0x2028, 0x202e},
                                        {0x2066, 0x2069}, {0xfeff, 0xfeff}};

    for (size_t i = 0; i < COUNT_OF(spans) && character >= spans[i][0]; i++) {
        if (character <= spans[i][1])
            return true;
    }
    return false;
}

static char *copy_clean(char *to, size_t size, const char *text, bool printable)
{
    size_t used = 0;

    while (*text) {
        char escape[8] = "\xef\xbf\xbd";
        const char *piece = text;
        uint32_t character;
        size_t length = decode(text, &character);

        if (length > 0 && !(printable && is_control(character))) {
            text += length;
        } else {
            if (printable)
                snprintf(escape, sizeof(escape), "\\x%02x", (uint8_t)*text);
            piece = escape;
            length = strlen(escape);
            text++;
        }
        if (used + length >= size)
            break;
        memcpy(to + used, piece, length);
        used += length;
    }
    to[used] = '\0';
    return to;
}

char *text_valid(char *to, size_t size, const char *text)
{
    return copy_clean(to, size, text, false);
}

char *text_printable(char *to, size_t size, const char *text)
{
    return copy_clean(to, size, text, true);
}

char *text_format(const char *format, ...)
{
    va_list args;
    char *text;
    int length;

    va_start(args, format);
    length = vasprintf(&text, format, args);
    va_end(args);
    return length < 0 ? NULL : text;
}

int text_to_integer(const char *text, int64_t least, int64_t most, int64_t *value)
{
    long long number;
    char *end;

    if (!isdigit((unsigned char)text[text[0] == '-']))
        return -EINVAL;
    errno = 0;
    number = strtoll(text, &end, 10);
    if (*end)
        return -EINVAL;
    if (errno || number < least || number > most)
        return -ERANGE;
    *value = number;
    return 0;
}

int text_to_size(const char *text, int64_t *size, struct error *err)
{
    static const char prefixes[] = "KMGT";
    char *end = (char *)text;
    double number = isdigit((unsigned char)text[0]) ? strtod(text, &end) : 0;
    const char *prefix = *end ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;

    if (prefix) {
        number *= (double)(KIB << (10 * (prefix - prefixes)));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (number < 1 || number > 1e18 || (*end && strcasecmp(end, "B") != 0))
        return error_set(err, EINVAL, "'%s' is not a size; write it as in 500M or 2G", text);
    *size = (int64_t)number;
    return 0;
}
