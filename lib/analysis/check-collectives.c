/* Compares what the members of a communicator gave to one collective. */
#include "analysis/check-replay.h"
#include "analysis/check-texts.h"

/* Something that all members must agree on. */
struct aspect {
    enum check_signature signature;
    int64_t (*value)(const struct operation *part);
    void (*tell)(struct replay *replay, const struct operation *part, struct buf *text);
};

static int64_t function_of(const struct operation *part)
{
    return (int64_t)check_note_at(part->owner->log, part->note).function->hash;
}

static void tell_function(struct replay *replay UNUSED, const struct operation *part,
                          struct buf *text)
{
    buf_printf(text, "calls %s", name_of(side_of(part)));
}

int64_t collectives_root(const struct operation *part)
{
    int64_t root = part->posted.peer;

    if (root == CHECK_IS_ROOT)
        return part->comm->index;
    return root >= 0 && root < part->comm->peers ? part->comm->first_peer + root : UNSAID;
}

static void tell_root(struct replay *replay UNUSED, const struct operation *part, struct buf *text)
{
    buf_printf(text, "takes rank %" PRIu64 " for the root of %s",
               part->comm->group->members[collectives_root(part)], name_of(side_of(part)));
}

static const struct check_site *reducing_function(const struct operation *part)
{
    return CHECK_NUMBERED(part->owner->log->sites, 0 - (uint64_t)part->posted.reduction);
}

/* Functions can be told apart only within one program, so that is done apart from this. */
static int64_t reduction_of(const struct operation *part)
{
    return part->posted.reduction == 0 ? UNSAID : MAX(part->posted.reduction, -1);
}

static void tell_reduction(struct replay *replay, const struct operation *part, struct buf *text)
{
    buf_printf(text, "gives %s the operation ", name_of(side_of(part)));
    check_tell_reduction(part->owner->log, part->posted.reduction, &replay->errors->names, text);
}

void gathering_doom(struct replay *replay, const struct gathering *gathering,
                    enum check_signature signature)
{
    for (int i = 0; replay->errors->checks & CHECK_BIT(signature) && i < gathering->group->size;
         i++) {
        const struct operation *part = gathering->parts[i];

        if (part)
            replay->failed |= map_put(&part->owner->doomed, (uint64_t)part->posted.id, replay) < 0;
    }
}

void collectives_report(struct replay *replay, enum check_signature signature,
                        struct check_side first, struct check_side second, struct buf *text)
{
    replay->failed |= text->failed;
    if (!text->failed)
        check_errors_add(replay->errors, signature, (struct check_side[]){first, second}, 2, "%s",
                         (const char *)text->data);
    buf_free(text);
}

static void report_aspect(struct replay *replay, const struct aspect *aspect,
                          const struct operation *usual, const struct operation *odd)
{
    struct buf text = {0};

    buf_printf(&text, "rank %d ", usual->owner->log->rank);
    aspect->tell(replay, usual, &text);
    buf_printf(&text, ", while rank %d ", odd->owner->log->rank);
    aspect->tell(replay, odd, &text);
    collectives_report(replay, aspect->signature, side_of(usual), side_of(odd), &text);
}

/* The first that says what most do, by Boyer and Moore's vote; or NULL if all say the same. */
static const struct operation *usual_part(const struct gathering *gathering,
                                          const struct aspect *aspect)
{
    int64_t leading = UNSAID;
    int lead = 0, said = 0;

    for (int i = 0; i < gathering->group->size; i++) {
        int64_t value = gathering->parts[i] ? aspect->value(gathering->parts[i]) : UNSAID;

        if (value == UNSAID)
            continue;
        said++;
        if (lead == 0)
            leading = value;
        lead += value == leading ? 1 : -1;
    }
    for (int i = 0; lead != said && i < gathering->group->size; i++) {
        if (gathering->parts[i] && aspect->value(gathering->parts[i]) == leading)
            return gathering->parts[i];
    }
    return NULL;
}

static bool agree(struct replay *replay, const struct gathering *gathering,
                  const struct aspect *aspect)
{
    const struct operation *usual = usual_part(gathering, aspect);

    for (int i = 0; usual && i < gathering->group->size; i++) {
        const struct operation *part = gathering->parts[i];

        if (part && aspect->value(part) != UNSAID && aspect->value(part) != aspect->value(usual))
            report_aspect(replay, aspect, usual, part);
    }
    return !usual;
}

static void compare_functions(struct replay *replay, const struct gathering *gathering,
                              const struct aspect *aspect)
{
    const struct operation *first = NULL;

    for (int i = 0; i < gathering->group->size; i++) {
        const struct operation *part = gathering->parts[i];
        const struct check_site *own = part ? reducing_function(part) : NULL;

        first = first || !own ? first : part;
        if (own && own->address != reducing_function(first)->address &&
            text_equal(own->path, reducing_function(first)->path))
            report_aspect(replay, aspect, first, part);
    }
}

/* Once the calls or the roots differ, the rest cannot be compared. */
static void judge(struct replay *replay, const struct gathering *gathering)
{
    static const struct aspect function = {CHECK_OPERATION, function_of, tell_function};
    static const struct aspect root = {CHECK_ROOT, collectives_root, tell_root};
    static const struct aspect reduction = {CHECK_REDUCTION, reduction_of, tell_reduction};

    if (!agree(replay, gathering, &function)) {
        gathering_doom(replay, gathering, CHECK_OPERATION);
    } else if (!agree(replay, gathering, &root)) {
        gathering_doom(replay, gathering, CHECK_ROOT);
    } else {
        if (agree(replay, gathering, &reduction))
            compare_functions(replay, gathering, &reduction);
        blocks_compare(replay, gathering);
    }
}

static struct gathering *gathering_for(struct replay *replay, const struct group *group,
                                       uint64_t key)
{
    struct gathering *gathering = map_get(&replay->gatherings, key);

    if (gathering)
        return gathering;
    gathering = calloc(1, sizeof(*gathering) + (size_t)group->size * sizeof(struct operation *));
    if (!gathering || map_put(&replay->gatherings, key, gathering) < 0) {
        free(gathering);
        replay->failed = true;
        return NULL;
    }
    gathering->group = group;
    gathering->key = key;
    for (int i = 0; i < group->size; i++)
        gathering->missing += !replay->players[group->members[i]].absent;
    return gathering;
}

void collectives_post(struct replay *replay, struct operation *operation, struct check_comm *comm)
{
    struct gathering *gathering =
        gathering_for(replay, comm->group, hash_number(comm->group->key, ++comm->collectives));

    if (!gathering)
        return;
    operation->gathering = gathering;
    gathering->parts[comm->index] = operation;
    if (--gathering->missing > 0)
        return;
    judge(replay, gathering);
    for (int i = 0; i < comm->group->size; i++) {
        if (gathering->parts[i])
            replay_complete(replay, gathering->parts[i]);
    }
    free(map_remove(&replay->gatherings, gathering->key));
}

static void report_finalizers(struct replay *replay, const struct gathering *gathering)
{
    const struct group *group = gathering->group;
    const struct operation *first = NULL;
    bool any = false;

    for (int i = 0; !first && i < group->size; i++)
        first = gathering->parts[i];
    for (int i = 0; first && i < group->size; i++) {
        const struct player *member = &replay->players[group->members[i]];
        struct buf text = {0};

        if (gathering->parts[i] || member->absent || !member->log->finalizing.at)
            continue;
        buf_printf(&text, "rank %d calls %s, while rank %d calls MPI_Finalize without it",
                   first->owner->log->rank, name_of(side_of(first)), member->log->rank);
        collectives_report(replay, CHECK_OPERATION, side_of(first),
                           (struct check_side){member->log, member->log->finalizing, false}, &text);
        any = true;
    }
    if (any)
        gathering_doom(replay, gathering, CHECK_OPERATION);
}

void collectives_finish(struct replay *replay)
{
    size_t position = 0;

    for (const struct gathering *one; (one = map_next(&replay->gatherings, &position));) {
        judge(replay, one);
        report_finalizers(replay, one);
    }
}

void collectives_free(struct replay *replay)
{
    size_t position = 0;

    for (void *gathering; (gathering = map_next(&replay->gatherings, &position));)
        free(gathering);
    map_free(&replay->gatherings);
}
