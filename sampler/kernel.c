/* Reads /proc/kallsyms. */
#include "sampler/kernel.h"

#include <ctype.h>
#include <string.h>

static int by_address(const void *left, const void *right)
{
    return ORDER(((const struct kernel_symbol *)left)->address,
                 ((const struct kernel_symbol *)right)->address);
}

void kernel_read(struct kernel *kernel, FILE *kallsyms)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, kallsyms) > 0) {
        char *at;
        uint64_t address = strtoull(line, &at, 16);
        struct kernel_symbol *symbol;

        if (!address || strlen(at) <= strlen(" T ") || !strchr("tw", tolower((uint8_t)at[1])))
            continue;
        symbol = array_add(&kernel->symbols);
        if (!symbol)
            break;
        at += strlen(" T ");
        at[strcspn(at, "\t\n")] = '\0';
        *symbol = (struct kernel_symbol){address, kernel->names.size};
        buf_put(&kernel->names, at, strlen(at) + 1);
    }
    if (kernel->names.failed)
        kernel->symbols.count = 0;
    array_sort(&kernel->symbols, by_address);
}

void kernel_free(struct kernel *kernel)
{
    free(kernel->symbols.items);
    buf_free(&kernel->names);
}

/* A function reaches to the next. */
static int holds(const void *key, const void *item)
{
    const struct kernel_symbol *symbol = item;
    uint64_t address = *(const uint64_t *)key;

    return address < symbol->address ? -1 : address >= symbol[1].address;
}

const char *kernel_name(const struct kernel *kernel, uint64_t address)
{
    const struct kernel_symbol *symbol =
        kernel->symbols.count > 0 ? bsearch(&address, kernel->symbols.items,
                                            kernel->symbols.count - 1, sizeof(*symbol), holds)
                                  : NULL;

    return symbol ? (const char *)kernel->names.data + symbol->name : "[kernel]";
}
