/* The names of the running kernel's functions. No other node could give them afterwards. */
#pragma once

#include "base/array.h"
#include "base/buf.h"

#include <stdio.h>

struct kernel_symbol {
    uint64_t address;
    size_t name; /* where it starts in `names` */
};

/* All zeros is an empty table. */
struct kernel {
    ARRAY(struct kernel_symbol) symbols;
    struct buf names;
};

/* The table stays empty where the kernel hides its addresses. */
void kernel_read(struct kernel *kernel, FILE *kallsyms);
void kernel_free(struct kernel *kernel);

/* The function at an address, or "[kernel]". */
const char *kernel_name(const struct kernel *kernel, uint64_t address);
