/*
 * A block: one chunk of one node, turned from rows into columns. docs/formats.md gives the bytes.
 *
 * Row 0 is the tick before the chunk, and row r ends the interval that starts at row r - 1. A
 * block is read and checked piece by piece, so a query pays only for the columns that it needs.
 */
#pragma once

#include "base/error.h"
#include "collector/store/codec.h"
#include "wire/record.h"

#include <zstd.h>

#define BLOCK_FORMAT 1
#define BLOCK_PIECE 1024 /* the bytes that one checksum covers */

enum block_section {
    SECTION_TIMES,
    SECTION_SCOPES, /* two for each, side by side so that one read may get both */
    SECTION_TASKS = SECTION_SCOPES + 2 * SCOPE_COUNT,
    SECTION_CARRY, /* of a chunk that was not over: the records that its next block starts with */
    SECTION_COUNT
};

#define SECTION_SUBJECTS(scope) (SECTION_SCOPES + 2 * (int)(scope))
#define SECTION_VALUES(scope) (SECTION_SUBJECTS(scope) + 1)

/* All zeros is ready to load. It keeps its memory from one load to the next. */
struct block {
    int64_t interval;
    size_t rows;
    int64_t realtime[CHUNK_TICKS_MAX + 1];
    int64_t monotonic[CHUNK_TICKS_MAX + 1];

    int fd; /* -1 if all of it is in memory */
    off_t offset;
    struct buf file;     /* room for what is read from `fd` */
    const uint8_t *sums; /* one for each piece of the body */
    const uint8_t *body;
    size_t body_size;
    size_t body_read;   /* with the checksums */
    struct buf checked; /* a byte for each piece */
    struct {
        size_t at; /* in the body */
        size_t stored;
        size_t size;
        bool unpacked;
        struct buf bytes;
    } sections[SECTION_COUNT];
    int64_t levels[CHUNK_TICKS_MAX + 1];
    int64_t scratch[CHUNK_TICKS_MAX + 1];
    ZSTD_DCtx *zstd;
};

/* A place among the subjects of one scope. */
struct block_cursor {
    struct subject subject;

    enum scope scope;
    struct reader rest;
    struct reader columns;
    uint64_t values_at;
    uint64_t values_end;
};

/* Each of these gives -EBADMSG for a damaged block. */

/* `bytes` must last until the next load. */
int block_load(struct block *block, const void *bytes, size_t size);
/* Reads from the file as it goes, so `fd` must stay open until the next load. */
int block_open(struct block *block, int fd, off_t offset, size_t size);
void block_free(struct block *block);
DEFINE_AUTO(struct block *, block_free)

int block_subjects(struct block *block, enum scope scope, struct block_cursor *cursor);
/* Moves to the next subject. Gives 1, or 0 after the last. */
int block_next(struct block_cursor *cursor);
bool block_has(const struct block_cursor *cursor, enum counter counter);

/* Fills values[1] to values[rows - 1] with the level at, or the rise up to, each row. */
int block_values(struct block *block, const struct block_cursor *cursor, enum counter counter,
                 bool level, int64_t *values);

/* A place in a subject's list of columns, which is in order of counters. */
struct column_search {
    struct reader rest;
    uint64_t counter;
    uint64_t at;
    uint64_t size;
};

struct column_search block_columns(const struct block_cursor *cursor);
/* Moves to the next column, and fills all rows of `levels`. Gives 1, or 0 after the last. */
int block_next_column(struct block *block, enum scope scope, struct column_search *search,
                      int64_t *levels);

/* Gives the whole of a section, unpacked. */
int block_section(struct block *block, int number, struct reader *content);

/* The checksum of the body's piece of that number. */
uint32_t block_checksum(const uint8_t *body, size_t size, size_t piece);

/* Gives the block's TASK records. A later sighting of a task replaces an earlier one. */
int block_tasks(struct block *block, struct reader *tasks);
