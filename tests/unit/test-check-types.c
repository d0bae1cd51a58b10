/* Type signatures, compared by their hashes, against the same signatures written out. */
#include "tests/unit/unit.h"

#include "analysis/check-types.h"
#include "base/macros.h"
#include "base/text.h"
#include "trace/log-checks.h"

#define TYPES_MOST 16

enum {
    INT = 1,
    FLOAT,
    PACKED,
};

struct rank {
    check_types types;
    struct buf records[TYPES_MOST];
};

static void rank_free(struct rank *rank)
{
    check_types_free(&rank->types);
    for (size_t i = 0; i < TYPES_MOST; i++)
        buf_free(&rank->records[i]);
}

/* Gives its number, or 0 if it was refused. `parts` ends with a type of 0. */
static int64_t define(struct rank *rank, enum check_type kind, int64_t size, const char *name,
                      const struct check_block *parts)
{
    struct buf *record = &rank->records[rank->types.count];
    struct reader reader;

    buf_clear(record);
    buf_put_signed(record, kind);
    buf_put_signed(record, size);
    buf_put_text(record, name);
    for (; parts && parts->type; parts++) {
        buf_put_signed(record, parts->count);
        buf_put_signed(record, parts->type);
    }
    reader = reader_of(record->data, record->size);
    assert_int_equal(check_types_read(&rank->types, &reader), 0);
    return reader.failed ? 0 : (int64_t)rank->types.count;
}

#define DERIVE(rank, size, ...)                                                                    \
    define(rank, CHECK_DERIVED, size, "", (struct check_block[]){__VA_ARGS__, {0}})

static void start(struct rank *rank)
{
    define(rank, CHECK_BASIC, 4, "MPI_INT", NULL);
    define(rank, CHECK_BASIC, 4, "MPI_FLOAT", NULL);
    define(rank, CHECK_UNTYPED, 1, "MPI_PACKED", NULL);
}

static enum check_fit fit(const struct rank *rank, int64_t sent, int64_t as, int64_t room,
                          int64_t into, struct buf *difference)
{
    return check_types_compare(&rank->types, (struct check_block){sent, as}, &rank->types,
                               (struct check_block){room, into}, difference);
}

static void assert_as_written_out(const struct rank *rank, const char *const *letters,
                                  struct check_block sent, struct check_block room)
{
    const char *a = letters[sent.type], *b = letters[room.type];
    size_t given = (size_t)sent.count * strlen(a), space = (size_t)room.count * strlen(b), same = 0;
    AUTO(buf_free) struct buf difference = {0};
    enum check_fit found = fit(rank, sent.count, sent.type, room.count, room.type, &difference);
    AUTO_FREE char *told = NULL;

    while (same < MIN(given, space) && a[same % strlen(a)] == b[same % strlen(b)])
        same++;
    if (same == MIN(given, space)) {
        assert_int_equal(found, given == space  ? CHECK_FITS_EXACTLY
                                : given < space ? CHECK_FITS_WITHIN
                                                : CHECK_TOO_LONG);
        return;
    }
    assert_int_equal(found, CHECK_OTHER_TYPES);
    told = text_format("element %zu is sent as %s", same,
                       a[same % strlen(a)] == 'i' ? "MPI_INT" : "MPI_FLOAT");
    assert_contains((const char *)difference.data, told);
}

UNIT_TEST(nested_types_compare_as_if_written_out)
{
    AUTO(rank_free) struct rank rank = {0};
    const char *letters[TYPES_MOST] = {[INT] = "i", [FLOAT] = "f"};
    int64_t pair, swapped;

    start(&rank);
    pair = DERIVE(&rank, 8, {1, INT}, {1, FLOAT});
    swapped = DERIVE(&rank, 8, {1, FLOAT}, {0, PACKED}, {1, INT});
    letters[pair] = "if";
    letters[swapped] = "fi";
    letters[DERIVE(&rank, 24, {1, INT}, {2, swapped}, {1, FLOAT})] = "ififif";
    letters[DERIVE(&rank, 20, {2, pair}, {1, INT})] = "ififi";
    letters[DERIVE(&rank, 16, {3, INT}, {1, FLOAT})] = "iiif";
    for (int64_t a = 1; a < TYPES_MOST; a++) {
        for (int64_t b = 1; letters[a] && b < TYPES_MOST; b++) {
            for (int64_t counts = 0; letters[b] && counts < 25; counts++)
                assert_as_written_out(&rank, letters, (struct check_block){counts / 5, a},
                                      (struct check_block){counts % 5, b});
        }
    }
}

UNIT_TEST(a_difference_is_found_after_a_trillion_elements)
{
    AUTO(rank_free) struct rank rank = {0};
    AUTO(buf_free) struct buf difference = {0};
    int64_t million, whole;

    start(&rank);
    million = DERIVE(&rank, 4000000, {1000000, INT});
    whole = DERIVE(&rank, 4000000000004, {1000000, million}, {1, FLOAT});
    assert_int_equal(fit(&rank, 1000000, million, 1, whole, NULL), CHECK_FITS_WITHIN);
    assert_int_equal(fit(&rank, 1, whole, 2000000, million, &difference), CHECK_OTHER_TYPES);
    assert_string_equal((const char *)difference.data,
                        "element 1000000000000 is sent as MPI_FLOAT and received as MPI_INT");
}

UNIT_TEST(of_packed_data_only_the_size_counts)
{
    AUTO(rank_free) struct rank rank = {0};

    start(&rank);
    assert_int_equal(fit(&rank, 8, PACKED, 2, FLOAT, NULL), CHECK_FITS_EXACTLY);
    assert_int_equal(fit(&rank, 2, INT, 7, PACKED, NULL), CHECK_TOO_LONG);
    assert_int_equal(fit(&rank, 1, DERIVE(&rank, 8, {1, INT}, {4, PACKED}), 3, FLOAT, NULL),
                     CHECK_FITS_WITHIN);
}

UNIT_TEST(a_type_cannot_be_its_own_part)
{
    AUTO(rank_free) struct rank rank = {0};

    start(&rank);
    assert_int_equal(DERIVE(&rank, 4, {1, PACKED + 1}), 0);
    assert_int_equal(rank.types.count, PACKED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_types_compare_as_if_written_out),
        cmocka_unit_test(a_difference_is_found_after_a_trillion_elements),
        cmocka_unit_test(of_packed_data_only_the_size_counts),
        cmocka_unit_test(a_type_cannot_be_its_own_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
