/* Decodes the few columns of a frame file that tell whether a rank gets on. */
#include "cli/run/tail.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"
#include "wire/frame.h"

#include <fcntl.h>

static void free_values(struct map *map)
{
    size_t at = 0;

    for (void *value; (value = map_next(map, &at));)
        free(value);
    map_free(map);
}

static void drop_columns(struct tail *tail)
{
    for (size_t i = 0; i < tail->columns.count; i++)
        free(tail->columns.items[i].call);
    tail->columns.count = 0;
}

void tails_free(struct tails *tails)
{
    for (size_t i = 0; i < tails->list.count; i++) {
        struct tail *tail = &tails->list.items[i];

        drop_columns(tail);
        free(tail->columns.items);
        free_values(&tail->ranks);
        free_values(&tail->launches);
        free(tail->path);
    }
    free(tails->list.items);
    map_free(&tails->known);
}

int tails_find(struct tails *tails, const char *nodes)
{
    AUTO(closedir_p) DIR *entries = opendir(nodes);

    if (!entries)
        return error_code(errno);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        uint64_t key = hash_text(0, entry->d_name);
        AUTO_FREE char *path = NULL;

        if (!text_equal(strchrnul(entry->d_name, '.'), ".frames") || map_get(&tails->known, key))
            continue;
        path = text_format("%s/%s", nodes, entry->d_name);
        if (!path || map_put(&tails->known, key, tails) < 0 || !array_add(&tails->list))
            return -ENOMEM;
        tails->list.items[tails->list.count - 1].path = TAKE(path);
    }
    return 0;
}

/* Finds it, or adds one of zeros. NULL when out of memory. */
static void *entry_of(struct map *map, uint64_t key, size_t size)
{
    void *entry = map_get(map, key);

    if (entry)
        return entry;
    entry = calloc(1, size);
    if (entry && map_put(map, key, entry) < 0)
        free(TAKE(entry));
    return entry;
}

static struct tailed_rank *rank_of(struct tail *tail, uint64_t launch, uint32_t rank)
{
    return entry_of(&tail->ranks, hash_number(launch, rank), sizeof(struct tailed_rank));
}

/* A chunk states all that still lives, so a run of very many launches can start afresh there. */
static void begin_chunk(struct tail *tail)
{
    drop_columns(tail);
    if (tail->ranks.count < HANG_TAIL_RANKS_MAX)
        return;
    free_values(&tail->ranks);
    free_values(&tail->launches);
}

static bool is_of_interest(enum counter counter)
{
    return counter == COUNTER_TASK_CPU_USR || counter == COUNTER_TASK_CPU_SYS ||
           counter == COUNTER_TASK_READ || counter == COUNTER_TASK_WRITE ||
           (counter >= COUNTER_MPI_TIME && counter <= COUNTER_MPI_COMM);
}

static int take_column(struct tail *tail, const struct column_head *head)
{
    struct tailed_column *column = array_add(&tail->columns);

    if (!column)
        return -ENOMEM;
    if (head->subject.scope != SCOPE_RANK || !is_of_interest(head->counter))
        return 0;
    *column = (struct tailed_column){rank_of(tail, head->subject.ref, head->subject.number),
                                     head->counter, head->has_base, head->has_base ? head->base : 0,
                                     strdup(head->subject.name)};
    return column->rank && column->call ? 0 : -ENOMEM;
}

static void take_value(const struct tailed_column *column, int64_t change, int64_t now)
{
    struct tailed_rank *rank = column->rank;
    const struct tailed_argument argument = {now, column->value};
    bool active = !rank->active;

    if (column->counter == COUNTER_MPI_TIME) {
        rank->has_agent = true;
    } else if (column->counter == COUNTER_MPI_WAIT) {
        text_copy(rank->call, sizeof(rank->call), column->call);
        rank->call_sampled = now;
        rank->call_entered = now - MIN(MAX(column->value, 0), LOG_SPAN_MAX / USEC) * USEC;
    } else if (column->counter == COUNTER_MPI_PEER) {
        rank->peer = argument;
    } else if (column->counter == COUNTER_MPI_TAG) {
        rank->tag = argument;
    } else if (column->counter == COUNTER_MPI_COMM) {
        rank->comm = argument;
    } else if (column->counter == COUNTER_TASK_READ || column->counter == COUNTER_TASK_WRITE) {
        active |= change > 0;
    } else {
        rank->idle_cpu += MIN(MAX(change, 0), LOG_SPAN_MAX / USEC) * USEC;
        active |= (double)rank->idle_cpu >
                  HANG_IDLE_CPU * (double)(now - rank->active) + HANG_CPU_TICK * SEC;
    }
    if (active) {
        rank->active = now;
        rank->idle_cpu = 0;
    }
}

static int take_tick(struct tail *tail, struct tick *tick)
{
    tail->now = tick->at.monotonic;
    for (int64_t index = -1, change; tick_next(&tick->values, &index, &change);) {
        struct tailed_column *column;

        if ((uint64_t)index >= tail->columns.count)
            return -EBADMSG;
        column = &tail->columns.items[index];
        if (!column->rank)
            continue;
        column->value = (int64_t)((uint64_t)column->value + (uint64_t)change);
        take_value(column, column->has_value ? change : 0, tail->now);
        column->has_value = true;
    }
    return 0;
}

static int take_record(struct tail *tail, struct record *record)
{
    struct launch_sighting *launch;
    struct tailed_rank *rank;

    switch (record->type) {
    case RECORD_CHUNK:
        begin_chunk(tail);
        return 0;
    case RECORD_COLUMN:
        return take_column(tail, &record->column);
    case RECORD_TICK:
        return take_tick(tail, &record->tick);
    case RECORD_LAUNCH:
        launch = entry_of(&tail->launches, record->launch.ref, sizeof(*launch));
        if (launch)
            *launch = record->launch;
        return launch ? 0 : -ENOMEM;
    case RECORD_RANK:
        launch = map_get(&tail->launches, record->rank.launch);
        rank = launch ? rank_of(tail, record->rank.launch, record->rank.rank) : NULL;
        if (rank) {
            rank->sighting = record->rank;
            rank->launch = *launch;
        }
        return rank || !launch ? 0 : -ENOMEM;
    default:
        return 0;
    }
}

static int take_frame(struct tail *tail, struct frame *frame)
{
    struct record record;
    int r = 0;

    if (frame->type == FRAME_HELLO)
        text_copy(tail->node, sizeof(tail->node), frame->hello.node);
    while (frame->type == FRAME_DATA && r == 0 &&
           (r = record_read(&frame->data.records, &record)) > 0)
        r = take_record(tail, &record);
    return r;
}

/* The file is opened each time, since only then does NFS show what another node has added. */
int tail_catch_up(struct tail *tail)
{
    AUTO_CLOSE int fd = open(tail->path, O_RDONLY | O_CLOEXEC);
    AUTO(buf_free) struct buf bytes = {0};

    if (fd < 0)
        return error_code(errno);
    while (buf_reserve(&bytes, HANG_TAIL_PIECE)) {
        ssize_t got =
            pread(fd, bytes.data + bytes.size, HANG_TAIL_PIECE, tail->offset + (off_t)bytes.size);
        struct frame frame;
        size_t used = 0;
        int size;

        if (got <= 0)
            return got < 0 ? error_code(errno) : 0;
        bytes.size += (size_t)got;
        while ((size = frame_read(bytes.data + used, bytes.size - used, &frame, NULL)) > 0) {
            int r = take_frame(tail, &frame);

            used += (size_t)size;
            tail->offset += size;
            if (r < 0)
                return r;
        }
        if (size < 0)
            return size;
        buf_consume(&bytes, used);
    }
    return -ENOMEM;
}
