/* Where the elements of a derived datatype lie. */
#pragma once

#include "agent/check/types.h"

/* What MPI_Type_get_contents() gives, with the datatypes described. */
struct recipe {
    int combiner;
    int *integers;
    MPI_Aint *addresses;
    struct type *parts;
    int part_count;
};

void layout_build(struct region *layout, const struct recipe *recipe);
