/* What the fuzz targets share. Each is a program of one file, which defines fuzz(). */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <stdio.h>
#include <string.h>

/* Gives whether the product took the input as sound. It aborts if a promise is broken. */
bool fuzz(struct reader input);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* A copy that ends with a NUL, to be freed. */
char *fuzz_text(struct reader bytes);

/* A stream that reads the bytes, to be closed. */
FILE *fuzz_stream(struct reader bytes);

/* A folder of this process's. Each call empties it. */
const char *fuzz_folder(void);
/* The path of `name` in that folder, which holds until the next call. */
const char *fuzz_path(const char *name);
/* Writes that file in place, makes its parents, and gives its path. */
const char *fuzz_write(const char *name, struct reader bytes);

/* An input of several files has a line "==> NAME" before each. */
struct fuzz_file {
    char name[128]; /* never leads out of a folder */
    struct reader bytes;
};

/* Takes the next file from `input`. The newline before the next heading is not the file's. */
bool fuzz_next_file(struct reader *input, struct fuzz_file *file);
/*
 * Writes all files of the input below `name`, in the emptied fuzz_folder(), and gives its path. One
 * that is headed NAME=SIZE is filled up with zeros, and a name that comes again goes on from there.
 */
const char *fuzz_unpack(struct reader input, const char *name);

/* A copy of a file of frames, with the checksums that its frames should have. */
struct buf fuzz_mend_frames(struct reader input);
void fuzz_set_u32(uint8_t *at, uint32_t value);

/* The content of a file in tests/fuzz/corpus. */
struct buf fuzz_corpus_file(const char *name);
