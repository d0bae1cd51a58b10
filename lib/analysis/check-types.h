/* Type signatures: the basic types of a buffer, in their order. */
#pragma once

#include "base/array.h"
#include "base/buf.h"

/* A polynomial hash of a sequence, so that long ones are joined and repeated in a few steps. */
struct sequence {
    uint64_t hash;
    uint64_t power;
};

struct check_datatype {
    struct reader name; /* its bytes; empty for most derived types */
    struct reader parts;
    bool untyped; /* it or a part: only its size counts */
    uint64_t size;
    uint64_t elements;
    struct sequence sequence;
};

/* One rank's. */
typedef ARRAY(struct check_datatype) check_types;

struct check_block {
    int64_t count;
    int64_t type;
};

enum check_fit {
    CHECK_FITS_EXACTLY,
    CHECK_FITS_WITHIN, /* the receive has room for more */
    CHECK_TOO_LONG,
    CHECK_OTHER_TYPES,
};

/* Adds the type of a CHECK_TYPE record, which must outlast it. Damage fails the reader. */
int check_types_read(check_types *types, struct reader *record);
void check_types_free(check_types *types);

/* Where the types differ, `difference` gets a clause on the first that does; it may be NULL. */
enum check_fit check_types_compare(const check_types *sender, struct check_block sent,
                                   const check_types *receiver, struct check_block received,
                                   struct buf *difference);

/* Appends its name, or what it is made of, as in "{2 x MPI_INT, 1 x MPI_DOUBLE}". */
void check_types_tell(const check_types *types, int64_t type, struct buf *text);

/* The item of an array that is numbered from 1, or NULL. */
#define CHECK_NUMBERED(array, number) (CHECK_HAS(array, number) ? &(array).items[(number)-1] : NULL)
#define CHECK_HAS(array, number) ((uint64_t)(number)-1 < (array).count)
