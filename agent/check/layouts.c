/* Follows each of MPI's constructors. The order of the arguments is the standard's. */
#include "agent/check/layouts.h"

static void add_block(struct region *layout, const struct type *part, intptr_t offset, int length)
{
    region_repeat(layout, &part->layout, offset, length, part->extent);
}

static void add_vector(struct region *layout, const struct recipe *recipe, intptr_t stride)
{
    AUTO(region_free) struct region block = {0};

    add_block(&block, recipe->parts, 0, recipe->integers[1]);
    region_repeat(layout, &block, 0, recipe->integers[0], stride);
}

static void add_blocks(struct region *layout, const struct recipe *recipe, bool alike,
                       bool in_bytes)
{
    int count = recipe->integers[0];
    const int *lengths = recipe->integers + 1;
    const int *offsets = lengths + (alike ? 1 : count);

    for (int i = 0; i < count; i++) {
        const struct type *part = &recipe->parts[recipe->combiner == MPI_COMBINER_STRUCT ? i : 0];

        add_block(layout, part, in_bytes ? recipe->addresses[i] : offsets[i] * part->extent,
                  lengths[alike ? 0 : i]);
    }
}

/* Of `size` indexes, the type takes `length` from `start`, and again after each `period`. */
struct dimension {
    int64_t size;
    int64_t start;
    int64_t length;
    int64_t period;
};

static struct dimension subarray_dimension(const int *integers, ptrdiff_t index)
{
    ptrdiff_t count = integers[0];
    const int *own = integers + 1 + index;

    return (struct dimension){own[0], own[2 * count], own[count], own[0]};
}

static struct dimension darray_dimension(const int *integers, ptrdiff_t index)
{
    ptrdiff_t count = integers[2];
    const int *own = integers + 3 + index;
    int64_t size = own[0], length = own[2 * count], processes = own[3 * count];
    int64_t place = integers[1];

    if (own[count] == MPI_DISTRIBUTE_NONE)
        return (struct dimension){size, 0, size, size};
    /* The grid of processes is in C's order, whatever the array's is. */
    for (ptrdiff_t later = 1; index + later < count; later++)
        place /= own[3 * count + later];
    if (length == MPI_DISTRIBUTE_DFLT_DARG)
        length = own[count] == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
    return (struct dimension){size, place % processes * length, length, processes * length};
}

static void add_array(struct region *layout, const struct recipe *recipe)
{
    bool distributed = recipe->combiner == MPI_COMBINER_DARRAY;
    int count = recipe->integers[distributed ? 2 : 0];
    int order = recipe->integers[distributed ? 3 + 4 * count : 1 + 3 * count];
    intptr_t stride = recipe->parts->extent;

    add_block(layout, recipe->parts, 0, 1);
    for (int i = 0; i < count; i++) {
        struct dimension dimension = (distributed ? darray_dimension : subarray_dimension)(
            recipe->integers, order == MPI_ORDER_C ? count - 1 - i : i);
        AUTO(region_free) struct region inner = *layout;

        *layout = (struct region){0};
        for (int64_t at = dimension.start; at < dimension.size; at += MAX(dimension.period, 1))
            region_repeat(layout, &inner, at * stride, MIN(dimension.length, dimension.size - at),
                          stride);
        stride *= dimension.size;
    }
}

void layout_build(struct region *layout, const struct recipe *recipe)
{
    switch (recipe->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        add_block(layout, recipe->parts, 0, 1);
        break;
    case MPI_COMBINER_CONTIGUOUS:
        add_block(layout, recipe->parts, 0, recipe->integers[0]);
        break;
    case MPI_COMBINER_VECTOR:
        add_vector(layout, recipe, recipe->integers[2] * recipe->parts->extent);
        break;
    case MPI_COMBINER_HVECTOR:
        add_vector(layout, recipe, recipe->addresses[0]);
        break;
    case MPI_COMBINER_INDEXED:
        add_blocks(layout, recipe, false, false);
        break;
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT:
        add_blocks(layout, recipe, false, true);
        break;
    case MPI_COMBINER_INDEXED_BLOCK:
        add_blocks(layout, recipe, true, false);
        break;
    case MPI_COMBINER_HINDEXED_BLOCK:
        add_blocks(layout, recipe, true, true);
        break;
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        add_array(layout, recipe);
        break;
    default:
        region_give_up(layout);
    }
}
