/* Encodes and decodes an annex. */
#include "analysis/annex.h"

#include <signal.h>

#define SUM_MAX (INT64_MAX / 2)

void annex_free(struct annex *annex)
{
    for (size_t i = 0; i < annex->waits.count; i++)
        free(annex->waits.items[i].bins);
    free(annex->waits.items);
    free(annex->lives.items);
    json_decref(annex->findings);
    *annex = (struct annex){0};
}

static void put_waits(struct buf *to, const struct rank_waits *waits)
{
    buf_put_varint(to, (uint64_t)waits->rank);
    buf_put_varint(to, (uint64_t)MIN(waits->waited, SUM_MAX));
    buf_put_varint(to, (uint64_t)MIN(waits->mpi, SUM_MAX));
    buf_put_varint(to, (uint64_t)MIN(waits->caused, SUM_MAX));
    buf_put_text(to, waits->call);
    buf_put_varint(to, waits->bins != NULL);
    for (int i = 0; waits->bins && i < ANNEX_BINS; i++)
        buf_put_varint(to, (uint64_t)MIN(waits->bins[i], SUM_MAX));
}

static void put_time(struct buf *to, int64_t time)
{
    buf_put_varint(to, (uint64_t)MIN(MAX(time, 0), TRACE_TIME_MAX));
}

static void put_life(struct buf *to, const struct rank_life *life)
{
    buf_put_varint(to, (uint64_t)life->rank);
    buf_put_varint(to, (uint64_t)MAX(life->pid, 0));
    buf_put_text(to, life->node);
    buf_put_text(to, life->name);
    put_time(to, MAX(life->start, life->end));
    put_time(to, life->start);
    buf_put_varint(to, life->exact);
    put_time(to, life->mpi);
    put_time(to, life->cpu);
    buf_put_varint(to, life->ending);
    buf_put_varint(to, (uint32_t)life->code);
}

static void put_findings(struct buf *to, const json_t *findings)
{
    AUTO(buf_free) struct buf texts = {0};
    size_t count = 0;

    for (; count < MIN(json_array_size(findings), ANNEX_FINDINGS_MAX); count++) {
        AUTO_FREE char *text = json_dumps(json_array_get(findings, count), JSON_STYLE);

        to->failed |= !text;
        if (!text || texts.size + strlen(text) + VARINT_SIZE_MAX > ANNEX_FINDINGS_SIZE)
            break;
        buf_put_text(&texts, text);
    }
    buf_put_varint(to, findings != NULL);
    buf_put_varint(to, count);
    if (count > 0 && !texts.failed)
        buf_put(to, texts.data, texts.size);
    to->failed |= texts.failed;
}

int annex_encode(const struct annex *annex, struct buf *bytes)
{
    buf_put_varint(bytes, (uint64_t)annex->start);
    buf_put_varint(bytes, (uint64_t)annex->bin);
    buf_put_varint(bytes, annex->waits.count);
    for (size_t i = 0; i < annex->waits.count; i++)
        put_waits(bytes, &annex->waits.items[i]);
    buf_put_varint(bytes, annex->lives.count);
    for (size_t i = 0; i < annex->lives.count; i++)
        put_life(bytes, &annex->lives.items[i]);
    put_findings(bytes, annex->findings);
    return bytes->failed ? -ENOMEM : 0;
}

/* Ranks rise, so that they can be searched. */
static int take_rank(struct reader *in, int *last)
{
    int rank = (int)reader_bounded(in, INT32_MAX);

    in->failed |= rank <= *last;
    return *last = rank;
}

static int take_waits(struct annex *annex, struct reader *in)
{
    int last = -1, series = 0;

    for (uint64_t left = reader_bounded(in, TIMELINE_THREADS_MAX); left && !in->failed; left--) {
        struct rank_waits *waits = array_add(&annex->waits);

        if (!waits)
            return -ENOMEM;
        waits->rank = take_rank(in, &last);
        waits->waited = (int64_t)reader_bounded(in, SUM_MAX);
        waits->mpi = (int64_t)reader_bounded(in, SUM_MAX);
        waits->caused = (int64_t)reader_bounded(in, SUM_MAX);
        reader_text(in, waits->call, sizeof(waits->call));
        if (!reader_bounded(in, series < ANNEX_SERIES_MAX))
            continue;
        series++;
        waits->bins = calloc(ANNEX_BINS, sizeof(*waits->bins));
        if (!waits->bins)
            return -ENOMEM;
        for (int i = 0; i < ANNEX_BINS; i++)
            waits->bins[i] = (int64_t)reader_bounded(in, (uint64_t)waits->caused);
    }
    in->failed |= annex->waits.count > 0 && annex->bin == 0;
    return 0;
}

static int take_lives(struct annex *annex, struct reader *in)
{
    int last = -1;

    for (uint64_t left = reader_bounded(in, TIMELINE_THREADS_MAX); left && !in->failed; left--) {
        struct rank_life *life = array_add(&annex->lives);

        if (!life)
            return -ENOMEM;
        life->rank = take_rank(in, &last);
        life->pid = (int)reader_bounded(in, INT32_MAX);
        reader_text(in, life->node, sizeof(life->node));
        reader_text(in, life->name, sizeof(life->name));
        life->end = (int64_t)reader_bounded(in, TRACE_TIME_MAX);
        life->start = (int64_t)reader_bounded(in, (uint64_t)life->end);
        life->exact = reader_bounded(in, 1);
        life->mpi = (int64_t)reader_bounded(in, TRACE_TIME_MAX);
        life->cpu = (int64_t)reader_bounded(in, TRACE_TIME_MAX);
        life->ending = (enum ending_kind)reader_bounded(in, ENDING_KIND_COUNT - 1);
        life->code = (int)reader_bounded(in, life->ending == ENDING_SIGNAL ? NSIG - 1 : UINT32_MAX);
    }
    return 0;
}

/* Only mistakes in the use of MPI are found where the logs are. */
static bool is_finding(json_t *finding)
{
    const json_t *ranks = json_object_get(finding, "ranks");

    for (size_t i = 0; i < json_array_size(ranks); i++) {
        if (!json_is_integer(json_array_get(ranks, i)))
            return false;
    }
    return text_equal(json_text_at(finding, "kind"), "mpi_error") && json_is_array(ranks) &&
           json_unpack(finding, "{ss ss ss}", "signature", &(const char *){0}, "summary",
                       &(const char *){0}, "advice", &(const char *){0}) == 0;
}

static int take_findings(struct annex *annex, struct reader *in)
{
    uint64_t room = ANNEX_FINDINGS_SIZE;
    bool checked = reader_bounded(in, 1);

    if (checked && !(annex->findings = json_array()))
        return -ENOMEM;
    for (uint64_t left = reader_bounded(in, checked ? ANNEX_FINDINGS_MAX : 0); left && !in->failed;
         left--) {
        struct reader text = reader_part(in, reader_bounded(in, room));
        AUTO_JSON json_t *finding =
            in->failed ? NULL : json_loadb((const char *)text.at, reader_left(&text), 0, NULL);

        if (!is_finding(finding))
            return -EBADMSG;
        room -= reader_left(&text);
        if (json_array_append(annex->findings, finding) < 0)
            return -ENOMEM;
    }
    return 0;
}

int annex_decode(const void *bytes, size_t size, struct annex *annex)
{
    struct reader in = reader_of(bytes, size);
    int r;

    annex->start = (int64_t)reader_bounded(&in, TRACE_TIME_MAX);
    annex->bin = (int64_t)reader_bounded(&in, TRACE_TIME_MAX / ANNEX_BINS + 1);
    r = take_waits(annex, &in);
    if (r == 0)
        r = take_lives(annex, &in);
    if (r == 0)
        r = take_findings(annex, &in);
    return r == 0 && in.failed ? -EBADMSG : r;
}
