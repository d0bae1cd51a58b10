/* Encodes and decodes an annex, and answers what detectors ask of it. */
#include "analysis/annex.h"

#include <signal.h>

#define SUM_MAX (INT64_MAX / 2)
#define TRIMMED_SHARE 0.01

void annex_free(struct annex *annex)
{
    for (size_t i = 0; i < annex->waits.count; i++)
        free(annex->waits.items[i].bins);
    free(annex->waits.items);
    free(annex->endings.items);
    json_decref(annex->findings);
    *annex = (struct annex){0};
}

static void put_waits(struct buf *to, const struct rank_waits *waits)
{
    buf_put_varint(to, (uint64_t)waits->rank);
    buf_put_varint(to, (uint64_t)MIN(waits->waited, SUM_MAX));
    buf_put_varint(to, (uint64_t)MIN(waits->direct, SUM_MAX));
    buf_put_varint(to, (uint64_t)MIN(waits->caused, SUM_MAX));
    buf_put_text(to, waits->call);
    buf_put_varint(to, waits->bins != NULL);
    for (int i = 0; waits->bins && i < ANNEX_BINS; i++)
        buf_put_varint(to, (uint64_t)MIN(waits->bins[i], SUM_MAX));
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
    buf_put_varint(bytes, annex->endings.count);
    for (size_t i = 0; i < annex->endings.count; i++) {
        const struct rank_ending *ending = &annex->endings.items[i];

        buf_put_varint(bytes, (uint64_t)ending->rank);
        buf_put_varint(bytes, ending->kind);
        buf_put_varint(bytes, (uint32_t)ending->code);
        buf_put_varint(bytes, (uint64_t)MIN(MAX(ending->time, 0), TRACE_TIME_MAX));
    }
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
        waits->direct = (int64_t)reader_bounded(in, SUM_MAX);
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

static int take_endings(struct annex *annex, struct reader *in)
{
    int last = -1;

    for (uint64_t left = reader_bounded(in, LOG_RANKS_MAX); left && !in->failed; left--) {
        struct rank_ending *ending = array_add(&annex->endings);

        if (!ending)
            return -ENOMEM;
        ending->rank = take_rank(in, &last);
        ending->kind = (enum ending_kind)reader_bounded(in, ENDING_KIND_COUNT - 1);
        ending->code =
            (int)reader_bounded(in, ending->kind == ENDING_SIGNAL ? NSIG - 1 : UINT32_MAX);
        ending->time = (int64_t)reader_bounded(in, TRACE_TIME_MAX);
    }
    return 0;
}

static int take_findings(struct annex *annex, struct reader *in)
{
    uint64_t room = ANNEX_FINDINGS_SIZE;

    for (uint64_t left = reader_bounded(in, ANNEX_FINDINGS_MAX); left && !in->failed; left--) {
        struct reader text = reader_part(in, reader_bounded(in, room));
        AUTO_JSON json_t *finding =
            in->failed ? NULL : json_loadb((const char *)text.at, reader_left(&text), 0, NULL);

        if (!*json_text_at(finding, "kind") || !*json_text_at(finding, "summary"))
            return -EBADMSG;
        room -= reader_left(&text);
        if (!annex->findings)
            annex->findings = json_array();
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
        r = take_endings(annex, &in);
    if (r == 0)
        r = take_findings(annex, &in);
    return r == 0 && in.failed ? -EBADMSG : r;
}

static int by_rank(const void *rank, const void *waits)
{
    return ORDER(*(const int *)rank, ((const struct rank_waits *)waits)->rank);
}

const struct rank_waits *annex_waits_of(const struct annex *annex, int rank)
{
    if (annex->waits.count == 0)
        return NULL;
    return bsearch(&rank, annex->waits.items, annex->waits.count, sizeof(*annex->waits.items),
                   by_rank);
}

int64_t annex_caused_within(const struct annex *annex, const struct rank_waits *waits, int64_t from,
                            int64_t to)
{
    double sum = 0;

    for (int i = 0; i < ANNEX_BINS; i++) {
        int64_t start = annex->start + i * annex->bin;
        int64_t least = MAX(from, start), most = MIN(to, start + annex->bin);
        double caused = waits->bins ? (double)waits->bins[i] : (double)waits->caused / ANNEX_BINS;

        if (least < most)
            sum += caused * (double)(most - least) / (double)annex->bin;
    }
    return (int64_t)MIN(sum, (double)waits->caused);
}

void annex_caused_span(const struct annex *annex, const struct rank_waits *waits, int64_t *from,
                       int64_t *to)
{
    double trimmed = TRIMMED_SHARE * (double)waits->caused, head = 0, tail = 0;
    int first = 0, last = ANNEX_BINS - 1;

    while (waits->bins && first < last && (head += (double)waits->bins[first]) <= trimmed)
        first++;
    while (waits->bins && first < last && (tail += (double)waits->bins[last]) <= trimmed)
        last--;
    *from = annex->start + first * annex->bin;
    *to = annex->start + (last + 1) * annex->bin;
}
