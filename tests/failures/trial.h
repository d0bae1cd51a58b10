/* What a trial does: it insists on promises, and handles the files of its scene. */
#pragma once

#include "base/buf.h"
#include "base/macros.h"

/* Ends the trial's process as failed, unless the condition holds. */
#define insist(condition) insist_that(condition, "%s", #condition)
#define insist_that(condition, ...)                                                                \
    ((condition) ? (void)0 : trial_fail(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn void trial_fail(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Each gives the whole content, with a NUL after it. */
struct buf trial_read(int fd);
struct buf trial_read_file(const char *path);

void trial_write(const char *path, const void *bytes, size_t size);

/*
 * Visits each file below `folder` in the order of their names, with its place below `copy`. If that
 * is not NULL, it is emptied first, and its folders are made.
 */
typedef void file_visit(const char *from, const char *to);
void trial_walk(const char *folder, const char *copy, file_visit *visit);
void trial_copy_file(const char *from, const char *to);

/* Of the names and contents of all files below a folder, or of the content of one file. */
uint64_t trial_digest(const char *path);
size_t trial_count_entries(const char *folder);
