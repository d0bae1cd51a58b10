/* Decodes the records, notes and steps of a check file. */
#include "analysis/check-log.h"

bool check_next_record(struct reader *records, enum check_record *kind, struct reader *record)
{
    uint32_t head;

    if (reader_left(records) < sizeof(head))
        return false;
    memcpy(&head, reader_part(records, sizeof(head)).at, sizeof(head));
    *kind = head >> CHECK_SIZE_BITS;
    *record = reader_part(records, head - CHECK_HEAD(*kind, 0));
    return !records->failed;
}

/* Takes `count` numbers as a reader of their own. */
static struct reader take_numbers(struct reader *reader, int64_t count)
{
    struct reader numbers = *reader;

    for (; count > 0 && !reader->failed; count--)
        reader_varint(reader);
    numbers.end = reader->at;
    return numbers;
}

bool check_next_note(const struct check_log *log, struct reader *reader, struct check_note *note)
{
    int64_t function = reader_signed(reader), site = reader_signed(reader);

    note->function = CHECK_NUMBERED(log->functions, function);
    note->site = CHECK_NUMBERED(log->sites, site);
    note->thread = reader_signed(reader);
    note->ticks = (uint64_t)reader_signed(reader);
    note->arguments = take_numbers(reader, reader_signed(reader));
    reader->failed |= !note->function || note->thread < 1 || note->thread > CHECK_THREADS_MAX;
    return !reader->failed;
}

struct check_note check_note_at(const struct check_log *log, struct reader note)
{
    struct check_note read;

    check_next_note(log, &note, &read);
    return read;
}

static struct reader take_blocks(struct reader *reader)
{
    return take_numbers(reader, 2 * unzigzag(reader_bounded(reader, zigzag(LOG_RANKS_MAX))));
}

bool check_next_step(struct reader *reader, struct check_operation *operation)
{
    if (reader_left(reader) == 0)
        return false;
    operation->step = (enum check_step)reader_signed(reader);
    if (operation->step == CHECK_WAIT_ALL || operation->step == CHECK_WAIT_ANY) {
        operation->awaited = reader_part(reader, reader_left(reader));
        return true;
    }
    operation->id = reader_signed(reader);
    operation->comm = reader_signed(reader);
    if (operation->step == CHECK_COLLECTIVE) {
        operation->pattern = (enum check_pattern)reader_signed(reader);
        operation->peer = reader_signed(reader);
        operation->reduction = reader_signed(reader);
        operation->sent = take_blocks(reader);
        operation->received = take_blocks(reader);
        return !reader->failed;
    }
    operation->peer = reader_signed(reader);
    operation->tag = reader_signed(reader);
    operation->block.count = reader_signed(reader);
    operation->block.type = reader_signed(reader);
    operation->buffered = operation->step == CHECK_SEND ? reader_signed(reader) : 0;
    operation->attached = operation->step == CHECK_SEND ? reader_signed(reader) : 0;
    reader->failed |= operation->step < CHECK_SEND || operation->step > CHECK_PROBE;
    return !reader->failed;
}
