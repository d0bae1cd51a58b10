/* Takes datatypes apart at their first use, and keeps track of those that the program makes. */
#include "agent/check/types.h"

#include "agent/check/layouts.h"
#include "base/map.h"
#include "base/text.h"

static struct {
    struct map described; /* struct type by handle */
    struct map made;      /* struct note by handle */
    uint32_t last_id;
} self;

static void begin_record(struct type *type, enum check_type kind, const char *name)
{
    struct buf *record = journal_begin(CHECK_TYPE);

    type->id = ++self.last_id;
    JOURNAL_PUT(kind, type->size);
    buf_put_text(record, name);
}

/* NOLINTBEGIN(misc-no-recursion): types nest, to at most CHECK_TYPE_DEPTH_MAX */

/* The types for MPI_MINLOC and MPI_MAXLOC have the signatures of their two members. */
static void describe_named(struct type *type, MPI_Datatype handle, bool has_name)
{
    const MPI_Datatype pairs[][3] = {
        {MPI_2INT, MPI_INT, MPI_INT},
        {MPI_FLOAT_INT, MPI_FLOAT, MPI_INT},
        {MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT},
        {MPI_LONG_INT, MPI_LONG, MPI_INT},
        {MPI_SHORT_INT, MPI_SHORT, MPI_INT},
        {MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT},
        {MPI_2REAL, MPI_REAL, MPI_REAL},
        {MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER},
        {MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION},
    };
    const struct type *first = NULL, *second = NULL;
    char name[MPI_MAX_OBJECT_NAME] = "";
    MPI_Aint start, extent;
    int length;

    if (has_name)
        PMPI_Type_get_name(handle, name, &length);
    PMPI_Type_get_true_extent(handle, &start, &extent);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (handle == pairs[i][0]) {
            first = type_describe(pairs[i][1]);
            second = type_describe(pairs[i][2]);
        }
    }
    if (first && second) {
        /* Padding may lie between them. */
        region_add_span(&type->layout, start, start + first->size);
        region_add_span(&type->layout, start + extent - second->size, start + extent);
        begin_record(type, CHECK_DERIVED, name);
        JOURNAL_PUT(1, first->id, 1, second->id);
    } else {
        region_add_span(&type->layout, start, type->size > 0 ? start + extent : start);
        begin_record(type, has_name && handle != MPI_PACKED ? CHECK_BASIC : CHECK_UNTYPED, name);
    }
    journal_commit();
}

struct envelope {
    int integers;
    int addresses;
    int types;
    int combiner;
    bool large; /* made by a call of MPI 4, so that those of MPI 3 refuse to take it apart */
};

static bool read_envelope(MPI_Datatype handle, struct envelope *envelope)
{
    *envelope = (struct envelope){0};
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, large, types;

    if (PMPI_Type_get_envelope_c(handle, &integers, &addresses, &large, &types,
                                 &envelope->combiner) != MPI_SUCCESS)
        return false;
    envelope->large = large > 0;
#endif
    return envelope->large ||
           PMPI_Type_get_envelope(handle, &envelope->integers, &envelope->addresses,
                                  &envelope->types, &envelope->combiner) == MPI_SUCCESS;
}

/* Those for Fortran's kinds are not named, and yet must not be freed. */
static bool is_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

static bool describe(struct type *type, MPI_Datatype handle, int depth);

/* Describes one of the handles that MPI_Type_get_contents() gave, and lets go of it. */
static bool describe_part(struct type *part, MPI_Datatype handle, int depth)
{
    struct envelope envelope;
    const struct type *known;
    bool described;

    if (!read_envelope(handle, &envelope))
        return false;
    if (!is_predefined(envelope.combiner)) {
        described = depth < CHECK_TYPE_DEPTH_MAX && describe(part, handle, depth);
        PMPI_Type_free(&handle);
        return described;
    }
    known = type_describe(handle);
    if (!known)
        return false;
    *part = (struct type){.id = known->id, .size = known->size, .extent = known->extent};
    region_repeat(&part->layout, &known->layout, 0, 1, 0);
    return true;
}

static void recipe_free(struct recipe *recipe)
{
    for (int i = 0; i < recipe->part_count; i++)
        region_free(&recipe->parts[i].layout);
    free(recipe->integers);
    free(recipe->addresses);
    free(recipe->parts);
}

static bool describe_derived(struct type *type, MPI_Datatype handle, struct envelope envelope,
                             int depth)
{
    AUTO_FREE MPI_Datatype *handles = calloc((size_t)envelope.types + 1, sizeof(MPI_Datatype));
    AUTO(recipe_free)
    struct recipe recipe = {
        .combiner = envelope.combiner,
        .integers = calloc((size_t)envelope.integers + 1, sizeof(int)),
        .addresses = calloc((size_t)envelope.addresses + 1, sizeof(MPI_Aint)),
        .parts = calloc((size_t)envelope.types + 1, sizeof(struct type)),
    };
    bool whole = true;

    if (!handles || !recipe.integers || !recipe.addresses || !recipe.parts ||
        PMPI_Type_get_contents(handle, envelope.integers, envelope.addresses, envelope.types,
                               recipe.integers, recipe.addresses, handles) != MPI_SUCCESS)
        return false;
    recipe.part_count = envelope.types;
    for (int i = 0; i < envelope.types; i++)
        whole &= describe_part(&recipe.parts[i], handles[i], depth + 1);
    if (!whole)
        return false;
    layout_build(&type->layout, &recipe);
    begin_record(type, CHECK_DERIVED, "");
    for (int i = 0; i < envelope.types; i++) {
        const struct type *part = &recipe.parts[i];

        if (part->size > 0)
            JOURNAL_PUT(envelope.combiner == MPI_COMBINER_STRUCT ? recipe.integers[1 + i]
                                                                 : type->size / part->size,
                        part->id);
    }
    journal_commit();
    return true;
}

static bool describe(struct type *type, MPI_Datatype handle, int depth)
{
    struct envelope envelope;
    MPI_Aint start, extent;

    if (!read_envelope(handle, &envelope))
        return false;
    PMPI_Type_get_extent(handle, &start, &extent);
    type->size = abi_type_size(handle);
    type->extent = extent;
    if (is_predefined(envelope.combiner)) {
        describe_named(type, handle, envelope.combiner == MPI_COMBINER_NAMED);
    } else if (type->size == 0 || envelope.large ||
               !describe_derived(type, handle, envelope, depth)) {
        type->layout.unknown = type->size > 0;
        begin_record(type, CHECK_UNTYPED, "");
        journal_commit();
    }
    return true;
}

const struct type *type_describe(MPI_Datatype handle)
{
    struct type *type = map_get(&self.described, HANDLE_KEY(handle));

    if (type || !abi_type_is_valid(handle))
        return type;
    type = calloc(1, sizeof(*type));
    if (!type)
        return NULL;
    if (describe(type, handle, 0) && map_put(&self.described, HANDLE_KEY(handle), type) == 0)
        return type;
    region_free(&type->layout);
    free(type);
    return NULL;
}
/* NOLINTEND(misc-no-recursion) */

uint32_t type_id(MPI_Datatype handle)
{
    const struct type *type = map_get(&self.described, HANDLE_KEY(handle));

    return type ? type->id : 0;
}

void type_add_buffer(struct region *region, const struct type *type, intptr_t start, int64_t count)
{
    if (type)
        region_repeat(region, &type->layout, start, count, type->extent);
}

void type_forget(MPI_Datatype handle)
{
    struct type *type = map_remove(&self.described, HANDLE_KEY(handle));

    if (type)
        region_free(&type->layout);
    free(type);
    free(map_remove(&self.made, HANDLE_KEY(handle)));
}

static void after_making(struct checked *call)
{
    struct note *note = call->result == MPI_SUCCESS ? malloc(sizeof(*note)) : NULL;
    MPI_Datatype made;

    if (!note)
        return;
    made = *ARG(call, MPI_Datatype *, MADE);
    type_forget(made);
    if (HAS(call, TYPE))
        type_describe(ARG(call, MPI_Datatype, TYPE));
    *note = *call_note(call);
    if (map_put(&self.made, HANDLE_KEY(made), note) < 0)
        free(note);
}

/* Ranks match a predefined type by the name that MPI gave it. */
static void before_naming(struct checked *call)
{
    type_describe(ARG(call, MPI_Datatype, TYPE));
}

const struct rules *type_rules(struct function *function)
{
    static const struct rules making = {.after = after_making, .local = true};
    static const struct rules naming = {.before = before_naming, .local = true};

    if (function_is(function, "Type_set_name"))
        return &naming;
    return text_after(function->name, "MPI_Type_") && function->places[ARG_MADE] ? &making : NULL;
}

void types_report_leaks(void)
{
    size_t position = 0;

    for (const struct note *note; (note = map_next(&self.made, &position));)
        check_error(CHECK_TYPE_NOT_FREED, false, note, NULL,
                    "a datatype from %s was not freed by MPI_Finalize", note->function->name);
}
