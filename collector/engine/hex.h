/* Bytes as the value of a label, which must be UTF-8. */
#pragma once

#include "base/buf.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

/* The text lasts until `text` is used again. */
static inline const char *hex_write(struct buf *text, const uint8_t *bytes, size_t size)
{
    buf_clear(text);
    for (size_t i = 0; i < size; i++) {
        buf_put_u8(text, (uint8_t)HEX_DIGITS[bytes[i] >> 4]);
        buf_put_u8(text, (uint8_t)HEX_DIGITS[bytes[i] & 15]);
    }
    buf_put_u8(text, 0);
    return text->failed ? "" : (const char *)text->data;
}

/* Appends to `bytes`, up to the first character that is no digit. */
static inline void hex_read(struct buf *bytes, const char *text)
{
    const char *digits = HEX_DIGITS;

    for (size_t left = strspn(text, digits) / 2; left > 0; left--, text += 2)
        buf_put_u8(bytes, (uint8_t)((strchr(digits, text[0]) - digits) << 4 |
                                    (strchr(digits, text[1]) - digits)));
}
