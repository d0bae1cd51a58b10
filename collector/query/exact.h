/* Turns integers into doubles in loops that are vectorised, for which AVX2 has no instruction. */
#pragma once

#include <stdint.h>
#include <string.h>

#define EXACT_LIMIT (UINT64_C(1) << 52)

/* For a number below EXACT_LIMIT, which then fits the mantissa of that limit as it is. */
static inline double exact_double(uint64_t number)
{
    double sum = (double)EXACT_LIMIT;
    uint64_t bits;

    memcpy(&bits, &sum, sizeof(bits));
    bits |= number;
    memcpy(&sum, &bits, sizeof(sum));
    return sum - (double)EXACT_LIMIT;
}
