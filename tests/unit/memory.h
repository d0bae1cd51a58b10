/* What a test has allocated. */
#pragma once

#include <malloc.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* Under AddressSanitizer the C library's count stays 0, and its own check for leaks applies. */
static inline size_t memory_in_use(void)
{
    const __auto_type use = mallinfo2();

    return (size_t)use.uordblks + (size_t)use.hblkhd;
}
