/*
 * Writes a timeline's file. It keeps only the head, and the index of the lane that it is writing.
 *
 * The caller fills in the timeline's texts and arrays, and then gives one thread's changes or
 * messages at a time. Failure is sticky, and builder_finish() reports it.
 */
#pragma once

#include "timeline/tiles.h"

struct builder {
    struct timeline_file timeline; /* its `fd` is an empty file */
    struct tiler tiler;
    int failure;
    uint64_t written;
    struct buf out; /* follows what is written */

    struct buf index; /* of the open lane */
    size_t items;     /* in its open block */
    uint64_t block;   /* the offset of that */
    uint64_t key;     /* of its last item */

    bool changing; /* the thread has had a change */
    uint32_t state;
    uint32_t next_state; /* the last one given, which a later one at the same time replaces */
    uint64_t next_time;
};

/* Takes the file. */
void builder_start(struct builder *builder, int fd);
void builder_free(struct builder *builder);

/* Times never fall. The first and the last that are given bound the thread's life. */
void builder_change(struct builder *builder, struct timeline_thread *thread, uint64_t time,
                    uint32_t state);
void builder_end_changes(struct builder *builder, struct timeline_thread *thread);

/* In order of time. */
void builder_message(struct builder *builder, const struct timeline_end *end);
void builder_end_messages(struct builder *builder, struct timeline_thread *thread);

void builder_part(struct builder *builder, int rank, const struct buf *bytes);
void builder_annex(struct builder *builder, const struct buf *bytes);

/* Gives -EFBIG if it is past a limit of the format, and -ERANGE if it lasts too long. */
int builder_finish(struct builder *builder);
