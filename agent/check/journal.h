/* The rank's check file. Everything here needs the checker's lock. */
#pragma once

#include "base/buf.h"
#include "base/macros.h"
#include "trace/log-checks.h"

/* Gives the mapped header, or NULL. */
struct check_header *journal_open(uint32_t checks, bool threaded);

bool journal_wants(enum check_signature signature);
void journal_flag(uint32_t flag);
bool journal_has_flag(uint32_t flag);

/* Numbers threads from 1. Those past the limit share the last number, and cut the file. */
uint32_t journal_new_thread(void);

/* Starts a record, which the caller fills. No other may be begun until journal_commit(). */
struct buf *journal_begin(enum check_record kind);
void journal_commit(void);

void journal_put(const int64_t *fields, size_t count);

#define JOURNAL_PUT(...)                                                                           \
    journal_put((const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

/* A whole record of numbers. */
#define JOURNAL_RECORD(kind, ...) (journal_begin(kind), JOURNAL_PUT(__VA_ARGS__), journal_commit())
