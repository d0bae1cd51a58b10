/* Stands in for the allocator. AddressSanitizer calls this before it is ready to check code. */
#include "base/macros.h"
#include "base/map.h"
#include "tests/failures/saboteur.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>

/* The real one is AddressSanitizer's, where the program has that. */
#define DECLARE_REAL(type, name, ...)                                                              \
    type plain_##name(__VA_ARGS__) __asm__("__libc_" #name);                                       \
    type checked_##name(__VA_ARGS__) __asm__("__interceptor_" #name) __attribute__((weak))
#define REAL(name) (checked_##name ?: plain_##name)
#define CALLER __builtin_return_address(0)

DECLARE_REAL(void *, malloc, size_t size);
DECLARE_REAL(void *, calloc, size_t count, size_t size);
DECLARE_REAL(void *, realloc, void *block, size_t size);
DECLARE_REAL(void, free, void *block);

struct code {
    uintptr_t start;
    size_t size;
};

static struct code program, c_library;
static struct map blocks;

/* LeakSanitizer passes over the dynamic loader's blocks only if that calls it directly. */
const char *leaks_passed_over(void) __asm__("__lsan_default_suppressions");
const char *leaks_passed_over(void)
{
    return "leak:/ld-\nleak:/ld64\n";
}

static bool holds(struct code code, uintptr_t address)
{
    return address - code.start < code.size;
}

static int widen_to_segment(struct dl_phdr_info *object, size_t size UNUSED, void *data)
{
    struct code *code = data;

    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        struct code segment = {object->dlpi_addr + at->p_vaddr, at->p_memsz};

        if (at->p_type == PT_LOAD && holds(segment, code->start))
            *code = segment;
    }
    return code->size > 0;
}

static struct code code_around(const void *function)
{
    struct code code = {(uintptr_t)function, 0};

    dl_iterate_phdr(widen_to_segment, &code);
    return code;
}

__attribute__((constructor)) static void find_own_code(void)
{
    program = code_around(find_own_code);
    c_library = code_around(gnu_get_libc_version);
}

bool saboteur_struck_within(const void *function)
{
    const struct code library = code_around(function);
    void *const *stack;
    int depth = saboteur_stack(&stack, true);

    while (depth > 0 && !holds(library, (uintptr_t)stack[depth - 1]))
        depth--;
    return depth > 0;
}

size_t saboteur_leaks(void)
{
    return blocks.count;
}

static bool fails(const void *caller)
{
    bool own = holds(program, (uintptr_t)caller) || holds(c_library, (uintptr_t)caller);

    if (!saboteur_strikes(CALLS_ALLOCATION) && !(own && saboteur_strikes(CALLS_OWN_ALLOCATION)))
        return false;
    errno = ENOMEM;
    return true;
}

static void *note(void *block)
{
    if (block && saboteur_plan()) {
        AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();

        if (map_put(&blocks, (uintptr_t)block, block) < 0)
            abort();
    }
    return block;
}

static void forget(uintptr_t block)
{
    if (saboteur_plan())
        map_remove(&blocks, block);
}

void *malloc(size_t size)
{
    return fails(CALLER) ? NULL : note(REAL(malloc)(size));
}

void *calloc(size_t nmemb, size_t size)
{
    return fails(CALLER) ? NULL : note(REAL(calloc)(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    if (fails(CALLER))
        return NULL;
    forget((uintptr_t)ptr);
    return note(REAL(realloc)(ptr, size));
}

void free(void *ptr)
{
    forget((uintptr_t)ptr);
    REAL(free)(ptr);
}

/* AddressSanitizer's own would not come through here. */
char *strdup(const char *s)
{
    size_t size = strlen(s) + 1;
    char *copy = fails(CALLER) ? NULL : note(REAL(malloc)(size));

    return copy ? memcpy(copy, s, size) : NULL;
}
