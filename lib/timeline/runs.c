/* Writes runs digit by digit: there are millions, and printf would take most of the time. */
#include "timeline/runs.h"

#define LETTERS 26
#define RUN_SIZE_MAX sizeof("4294967295,4294967295,")

static inline uint8_t *put_digits(uint8_t *at, uint32_t number, uint32_t base, uint8_t zero)
{
    uint8_t *end = at + 1;

    for (uint32_t rest = number; rest >= base; rest /= base)
        end++;
    for (uint8_t *digit = end; digit > at; number /= base)
        *--digit = (uint8_t)(zero + number % base);
    return end;
}

static uint8_t *put_pair(uint8_t *at, uint32_t length, uint32_t state)
{
    at = put_digits(at, length, 10, '0');
    *at++ = ',';
    at = put_digits(at, state, 10, '0');
    *at++ = ',';
    return at;
}

static uint8_t *put_text(uint8_t *at, uint32_t length, uint32_t state)
{
    if (length > 1)
        at = put_digits(at, length, 10, '0');
    if (state >= LETTERS)
        at = put_digits(at, state / LETTERS, LETTERS, 'a');
    *at++ = (uint8_t)('A' + state % LETTERS);
    return at;
}

void timeline_append_runs(struct buf *body, const uint32_t *cells, size_t count, bool as_text,
                          uint64_t *uses)
{
    uint8_t *at;

    buf_printf(body, as_text ? ",\"runs_text\":\"" : ",\"runs\":[");
    if (!buf_reserve(body, count * RUN_SIZE_MAX))
        return;
    at = body->data + body->size;
    for (size_t i = 0; i < count;) {
        const uint32_t state = cells[i];
        uint32_t length = 1;

        while (++i < count && cells[i] == state)
            length++;
        at = as_text ? put_text(at, length, state) : put_pair(at, length, state);
        uses[state] += length;
    }
    /* The last pair has a comma too many. */
    body->size = (size_t)(at - body->data) - (!as_text && count > 0);
    buf_put_u8(body, as_text ? '"' : ']');
}
