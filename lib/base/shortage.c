/* Allocators that leave a note when they fail. */
#include "base/shortage.h"

#include <stdlib.h>
#include <string.h>

/* A library's allocator is given no context. */
static _Thread_local bool noted;

void shortage_note(void)
{
    noted = true;
}

bool shortage_take(void)
{
    bool was = noted;

    noted = false;
    return was;
}

static void *watch(void *block, bool wanted)
{
    noted |= !block && wanted;
    return block;
}

/* Given memory again after a failure, jansson's parser writes past the end of a string. */
void *shortage_malloc(size_t size)
{
    return noted ? NULL : watch(malloc(size), size > 0);
}

void *shortage_calloc(size_t count, size_t size)
{
    return watch(calloc(count, size), count > 0 && size > 0);
}

void *shortage_realloc(void *block, size_t size)
{
    return watch(realloc(block, size), size > 0);
}

char *shortage_strdup(const char *text)
{
    return watch(strdup(text), true);
}
