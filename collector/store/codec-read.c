/* Reads a column. */
#include "collector/store/codec-form.h"

/* What turns a column's codes into its values. */
struct decoder {
    struct bit_reader bits;
    uint64_t divisor;
    uint64_t step; /* the change that a residue of 0 stands for */
    unsigned order;
};

static inline __attribute__((always_inline)) uint64_t change_of(const struct decoder *decoder,
                                                                uint64_t residue, bool is_signed)
{
    return decoder->step + (is_signed ? (uint64_t)unzigzag(residue) : residue) * decoder->divisor;
}

static inline __attribute__((always_inline)) uint64_t next_change(struct decoder *decoder,
                                                                  uint64_t least, bool is_signed)
{
    return change_of(decoder, least + bits_get_code(&decoder->bits, decoder->order), is_signed);
}

static inline __attribute__((always_inline)) bool read_dense(struct decoder decoder, bool is_signed,
                                                             uint64_t *values, size_t count)
{
    uint64_t value = values[0];

    for (uint64_t *end = values + count; ++values < end;)
        *values = value += next_change(&decoder, 0, is_signed);
    return !bits_failed(&decoder.bits);
}

static inline __attribute__((always_inline)) bool
read_groups(struct decoder decoder, bool is_signed, uint64_t *values, size_t count)
{
    struct reader in = reader_of(decoder.bits.bytes, decoder.bits.size);
    uint64_t *end = values + count, value = *values++;
    struct group group;

    while (values < end) {
        size_t size = MIN((size_t)(end - values), GROUP_COUNT);

        if (!group_take(&in, size, &group))
            return false;
        for (size_t bit = 0, width = group.width; size > 0; size--, bit += width)
            *values++ = value +=
                change_of(&decoder, group_number(group.bytes, bit, width), is_signed);
    }
    return true;
}

/* Fills values[1] on from values[0]. */
static bool read_changes(struct reader in, uint64_t *values, size_t count)
{
    uint64_t divisor = reader_varint(&in);
    uint64_t step = (uint64_t)reader_signed(&in) * divisor;
    unsigned flags = reader_u8(&in);
    unsigned run_order = flags & FLAG_SPARSE ? reader_u8(&in) & ORDER_MASK : 0;
    size_t coded = flags & FLAG_SPARSE ? reader_bounded(&in, count - 1) : 0;
    struct decoder decoder = {{in.at, reader_left(&in), 0}, divisor, step, flags & ORDER_MASK};
    uint64_t value = values[0];
    size_t at = 1;

    if (in.failed)
        return false;
    if (!(flags & FLAG_SPARSE) && decoder.order == ORDER_GROUPS)
        return flags & FLAG_SIGNED ? read_groups(decoder, true, values, count)
                                   : read_groups(decoder, false, values, count);
    if (!(flags & FLAG_SPARSE))
        return flags & FLAG_SIGNED ? read_dense(decoder, true, values, count)
                                   : read_dense(decoder, false, values, count);
    for (; coded > 0; coded--) {
        uint64_t distance = bits_get_code(&decoder.bits, run_order);

        if (distance >= count - at)
            return false;
        for (; distance > 0; distance--)
            values[at++] = value += step;
        values[at++] = value += next_change(&decoder, 1, flags & FLAG_SIGNED);
    }
    while (at < count)
        values[at++] = value += step;
    return !bits_failed(&decoder.bits);
}

/* Passes over the runs, and gives the number of values in them. */
static size_t count_present(struct reader *in, size_t rows)
{
    size_t present = 0;

    for (size_t length; (length = reader_bounded(in, rows)) > 0; present += length)
        rows -= length + reader_bounded(in, rows - length);
    return present;
}

/* Moves the values, which lie at the end, to their rows. */
static void spread(struct reader runs, int64_t *values, size_t rows, size_t present)
{
    size_t row = 0, from = rows - present;

    for (size_t length; (length = reader_varint(&runs)) > 0;) {
        for (size_t gap = reader_varint(&runs); gap > 0; gap--)
            values[row++] = NO_VALUE;
        for (; length > 0; length--)
            values[row++] = values[from++];
    }
    while (row < rows)
        values[row++] = NO_VALUE;
}

COLUMN_LOOP int codec_read(struct reader in, int64_t *values, size_t rows)
{
    int64_t first = reader_signed(&in);
    bool has_gaps = reader_u8(&in);
    struct reader runs = in;
    size_t present = has_gaps ? count_present(&in, rows) : rows;
    int64_t *packed = values + rows - present;

    if (in.failed)
        return -EBADMSG;
    if (present > 0 && reader_left(&in) > 0) {
        packed[0] = first;
        if (!read_changes(in, (uint64_t *)packed, present))
            return -EBADMSG;
    } else {
        for (size_t i = 0; i < present; i++)
            packed[i] = first;
    }
    if (has_gaps)
        spread(runs, values, rows, present);
    return 0;
}
