/* Chooses the form of a column, and writes it. */
#include "collector/store/codec-form.h"

#define MEDIAN_SAMPLES 11
#define MODEL_SAMPLES 32   /* of a column's changes, by which its model is chosen */
#define GROUPS_PERCENT 133 /* of the smallest form's size, up to which groups are chosen */

/* A column's changes, as a typical one and the others. */
struct changes {
    size_t count;
    size_t exceptions;
    int64_t values[CHUNK_TICKS_MAX + 2]; /* of the exceptions, and then the typical one */
    uint16_t places[CHUNK_TICKS_MAX + 1];
};

/* How they are written. */
struct model {
    uint64_t centre;
    bool is_signed; /* some lie below the centre */
    bool sparse;
    unsigned order;     /* of the code of residues */
    unsigned run_order; /* of the code of distances */
    size_t bits;        /* that the codes take, about */
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (a > 0) {
        uint64_t rest = b % a;

        b = a;
        a = rest;
    }
    return b;
}

/* Divides the changes by their greatest common divisor, and gives it; 0 if all are 0. */
static uint64_t divide(int64_t *changes, size_t count)
{
    uint64_t any = 0, divisor = 0;
    int shift;

    /* As a rule it is a power of two, and a shift is far quicker than a division. */
    for (size_t i = 0; i < count; i++)
        any |= (uint64_t)changes[i];
    if (any == 0)
        return 0;
    shift = __builtin_ctzll(any);
    for (size_t i = 0; shift > 0 && i < count; i++)
        changes[i] >>= shift;
    /* One of them is odd now, so the rest of the divisor is too, and fits a signed number. */
    for (size_t i = 0; i < count && divisor != 1; i++) {
        if (changes[i] != 0)
            divisor = common_divisor(divisor, changes[i] < 0 ? 0 - (uint64_t)changes[i]
                                                             : (uint64_t)changes[i]);
    }
    for (size_t i = 0; divisor > 1 && i < count; i++)
        changes[i] = changes[i] ? changes[i] / (int64_t)divisor : 0;
    return divisor << shift;
}

static uint64_t residue_of(const struct model *model, int64_t change)
{
    uint64_t residue = (uint64_t)change - model->centre;

    return model->is_signed ? zigzag((int64_t)residue) : residue;
}

/* It counts ranks, since the branches of a sort would often be mispredicted. */
static int64_t rough_median(const int64_t *changes, size_t count)
{
    int64_t samples[MEDIAN_SAMPLES], median = INT64_MIN;

    for (size_t i = 0; i < MEDIAN_SAMPLES; i++)
        samples[i] = changes[(2 * i + 1) * count / 2 / MEDIAN_SAMPLES];
    for (size_t i = 0; i < MEDIAN_SAMPLES; i++) {
        size_t below = 0;

        for (size_t other = 0; other < MEDIAN_SAMPLES; other++)
            below += samples[other] < samples[i];
        median = MAX(median, below <= MEDIAN_SAMPLES / 2 ? samples[i] : INT64_MIN);
    }
    return median;
}

static void find_exceptions(const int64_t *all, size_t count, struct changes *changes)
{
    int64_t median = rough_median(all, count);
    size_t found = 0;

    for (size_t i = 0; i < count; i++) {
        changes->places[found] = (uint16_t)i;
        changes->values[found] = all[i];
        found += all[i] != median;
    }
    changes->values[found] = median;
    changes->count = count;
    changes->exceptions = found;
}

/* The number of typical changes between an exception and the one before. */
static uint64_t distance_of(const struct changes *changes, size_t i)
{
    return i ? changes->places[i] - changes->places[i - 1] - 1U : changes->places[0];
}

/* Residues lie around the typical change, or for `*dense` perhaps above the least. */
static void weigh_models(const struct changes *changes, struct model *dense, struct model *sparse)
{
    size_t count = changes->exceptions, stride = count / MODEL_SAMPLES + 1;
    struct widths around = {0}, exceptions = {0}, distances = {0}, above = {0};
    int64_t typical = changes->values[count], least = typical;
    struct model plain;

    for (size_t i = 0; i < count; i++)
        least = MIN(least, changes->values[i]);
    *dense = *sparse = (struct model){.centre = (uint64_t)typical, .is_signed = least < typical};
    plain = (struct model){.centre = (uint64_t)least};
    widths_add(&around, 0, changes->count - count);
    widths_add(&above, residue_of(&plain, typical), changes->count - count);
    for (size_t i = 0; i < count; i += stride) {
        uint64_t residue = residue_of(dense, changes->values[i]);
        size_t times = MIN(stride, count - i);

        widths_add(&around, residue, times);
        widths_add(&exceptions, residue - 1, times);
        widths_add(&distances, distance_of(changes, i), times);
        widths_add(&above, residue_of(&plain, changes->values[i]), times);
    }
    sparse->sparse = true;
    sparse->bits =
        widths_best(&exceptions, &sparse->order) + widths_best(&distances, &sparse->run_order);
    dense->bits = widths_best(&around, &dense->order);
    plain.bits = dense->is_signed ? widths_best(&above, &plain.order) : SIZE_MAX;
    if (plain.bits <= dense->bits)
        *dense = plain;
}

static void put_sparse(struct bit_writer *bits, struct model model, const struct changes *changes)
{
    for (size_t i = 0, count = changes->exceptions; i < count; i++) {
        bits_put_code(bits, distance_of(changes, i), model.run_order);
        bits_put_code(bits, residue_of(&model, changes->values[i]) - 1, model.order);
    }
}

static void list_residues(struct model model, const struct changes *changes, uint64_t *residues)
{
    size_t count = changes->count, exceptions = changes->exceptions;
    uint64_t typical = residue_of(&model, changes->values[exceptions]);

    for (size_t i = 0; i < count; i++)
        residues[i] = typical;
    for (size_t i = 0; i < exceptions; i++)
        residues[changes->places[i]] = residue_of(&model, changes->values[i]);
}

/* Unless it is sparse, it also fills `residues`, and for groups `widths`. */
static struct model choose_model(const struct changes *changes, uint64_t *residues, uint8_t *widths)
{
    struct model dense, sparse;
    size_t groups_most;

    weigh_models(changes, &dense, &sparse);
    groups_most = MIN(dense.bits, sparse.bits) * GROUPS_PERCENT / 100;
    if (dense.bits > groups_most)
        return sparse;
    list_residues(dense, changes, residues);
    if (groups_measure(residues, changes->count, widths) <= groups_most)
        dense.order = ORDER_GROUPS;
    return dense.order != ORDER_GROUPS && sparse.bits < dense.bits ? sparse : dense;
}

static void put_model(struct buf *out, struct model model, uint64_t divisor, size_t exceptions)
{
    buf_put_varint(out, divisor);
    buf_put_signed(out, (int64_t)model.centre);
    buf_put_u8(out, (uint8_t)(model.order | (model.is_signed ? FLAG_SIGNED : 0) |
                              (model.sparse ? FLAG_SPARSE : 0)));
    if (model.sparse) {
        buf_put_u8(out, (uint8_t)model.run_order);
        buf_put_varint(out, exceptions);
    }
}

/* It overwrites `all`. */
COLUMN_LOOP static void write_changes(struct buf *out, int64_t *all, size_t count)
{
    uint8_t widths[CHUNK_TICKS_MAX / GROUP_COUNT + 1] = {0};
    uint64_t divisor, *residues = (uint64_t *)all;
    struct changes changes;
    struct bit_writer bits;
    struct model model;

    find_exceptions(all, count, &changes);
    divisor = divide(changes.values, changes.exceptions + 1);
    if (divisor == 0)
        return;
    model = choose_model(&changes, residues, widths);
    put_model(out, model, divisor, changes.exceptions);
    if (!buf_reserve(out, 2 * count * CODE_SIZE_MAX + sizeof(uint64_t)))
        return;
    bits = (struct bit_writer){.at = out->data + out->size};
    if (model.sparse) {
        put_sparse(&bits, model, &changes);
    } else if (model.order == ORDER_GROUPS) {
        groups_put(&bits, residues, count, widths);
    } else {
        for (size_t i = 0; i < count; i++)
            bits_put_code(&bits, residues[i], model.order);
    }
    out->size = (size_t)(bits_end(&bits) - out->data);
}

static size_t run_length(const int64_t *values, size_t count, bool missing)
{
    size_t length = 0;

    while (length < count && (values[length] == NO_VALUE) == missing)
        length++;
    return length;
}

static void write_runs(struct buf *out, size_t first_row, const int64_t *values, size_t count)
{
    for (size_t at = 0, gap; (gap = run_length(values + at, count - at, true)) < count - at;) {
        size_t length = run_length(values + at + gap, count - at - gap, false);

        buf_put_varint(out, length);
        buf_put_varint(out, gap + (at == 0 ? first_row : 0));
        at += gap + length;
    }
    buf_put_u8(out, 0);
}

/* Gives the number of values that are there, and fills changes[1] on with the steps between. */
COLUMN_LOOP static size_t take_changes(const int64_t *values, size_t count,
                                       int64_t *restrict changes)
{
    size_t missing = 0, present = 0;
    uint64_t previous = 0;

    for (size_t i = 1; i < count; i++) {
        changes[i] = (int64_t)((uint64_t)values[i] - (uint64_t)values[i - 1]);
        missing += values[i] == NO_VALUE;
    }
    if (missing == 0)
        return count;
    for (size_t i = 0; i < count; i++) {
        if (values[i] == NO_VALUE)
            continue;
        changes[present++] = (int64_t)((uint64_t)values[i] - previous);
        previous = (uint64_t)values[i];
    }
    return present;
}

void codec_write(struct buf *out, size_t first_row, const int64_t *values, size_t count)
{
    int64_t changes[CHUNK_TICKS_MAX + 1];
    size_t at = run_length(values, count, true);
    size_t present = take_changes(values + at, count - at, changes);

    buf_put_signed(out, at < count ? values[at] : 0);
    buf_put_u8(out, present < first_row + count);
    if (present < first_row + count)
        write_runs(out, first_row, values, count);
    if (present > 1)
        write_changes(out, changes + 1, present - 1);
}
