/*
 * Remembers, for each thread, that memory ran out where no result says so.
 *
 * Jansson leaves a member or a letter out, libcurl a URL's query, and SQLite a column's text; OTF2
 * makes a sound trace look damaged. Whoever is about to answer, commit or publish asks here first.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void shortage_note(void);

/* Whether there was one since the last time that this was asked. */
bool shortage_take(void);

/* These note their failures. They are for libraries that take allocators. */
void *shortage_malloc(size_t size);
void *shortage_calloc(size_t count, size_t size);
void *shortage_realloc(void *block, size_t size);
char *shortage_strdup(const char *text);
