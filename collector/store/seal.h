/* Turns the frames of a chunk into a block. */
#pragma once

#include "collector/store/block.h"

/* The columns that nobody will read. All zeros is none. */
struct ignored {
    unsigned scopes;   /* 1 << scope for each */
    uint64_t counters; /* counter_bit() for each; counters share bits */
    enum counter last; /* and all above this one, unless it is COUNTER_NONE */
};

static inline uint64_t counter_bit(enum counter counter)
{
    return UINT64_C(1) << (unsigned)counter % 64;
}

struct sealer;

/* NULL when out of memory. It is quick, for a chunk that is still open, until told to compress. */
struct sealer *sealer_new(void);
void sealer_compress(struct sealer *sealer);
void sealer_free(struct sealer *sealer);
DEFINE_AUTO(struct sealer *, sealer_free)

/*
 * Starts on a chunk that has so many columns and ticks, and leaves out what is `ignored`.
 * Each of these calls gives -ENOMEM or -EBADMSG.
 */
int sealer_begin(struct sealer *sealer, size_t columns, size_t ticks, struct ignored ignored);
/* Adds the records of the next frame. */
int sealer_add(struct sealer *sealer, struct reader records);
/*
 * Gives the block's bytes, which last until the next chunk is begun. With `carry`, for which
 * nothing may be ignored, the block also holds what is needed to go on with the chunk.
 */
int sealer_finish(struct sealer *sealer, bool carry, struct reader *block);
/* Gives only that carry, instead of the block. */
int sealer_carry(struct sealer *sealer, struct reader *carry);
