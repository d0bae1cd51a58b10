/* Puts names in place of the numbers of a note. */
#include "analysis/check-texts.h"

void check_name_site(const struct check_site *site, struct code_names *names,
                     struct code_place *place)
{
    if (!site)
        *place = (struct code_place){.name = "an unknown place", .object = ""};
    else if (log_file_stamp(site->path) == site->stamp)
        code_names_find(names, site->path, site->address, true, place);
    else
        code_names_unknown(site->path, site->address, place);
}

void check_tell_block(const struct check_log *log, struct check_block block, struct buf *text)
{
    buf_printf(text, "%" PRId64 " x ", block.count);
    check_types_tell(&log->types, block.type, text);
}

void check_tell_reduction(const struct check_log *log, int64_t reduction, struct code_names *names,
                          struct buf *text)
{
#define REDUCTION_NAME(name) "MPI_" #name,
    static const char *const predefined[] = {CHECK_REDUCTIONS(REDUCTION_NAME)};
    const struct check_site *site = CHECK_NUMBERED(log->sites, 0 - (uint64_t)reduction);
    struct code_place place;

    if (site) {
        check_name_site(site, names, &place);
        buf_printf(text, "%s()", place.name);
    } else if (reduction > 0 && (size_t)reduction <= COUNT_OF(predefined)) {
        buf_printf(text, "%s", predefined[reduction - 1]);
    } else {
        buf_printf(text, reduction == CHECK_NULL ? "MPI_OP_NULL" : "?");
    }
}

static void tell_comm(const struct check_log *log, int64_t number, struct buf *text)
{
    const struct check_comm *comm = CHECK_NUMBERED(log->comms, number);

    if (number == LOG_COMM_WORLD || number == LOG_COMM_SELF)
        buf_printf(text, number == LOG_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
    else if (comm)
        buf_printf(text, "#%" PRId64 " from %s", number - LOG_COMM_SELF,
                   log->functions.items[comm->function - 1].name);
    else
        buf_printf(text, number == CHECK_NULL ? "MPI_COMM_NULL" : "?");
}

static const char *constant_name(enum check_shown shown, int64_t value)
{
    if (shown == CHECK_SHOW_RANK && value == CHECK_ANY)
        return "MPI_ANY_SOURCE";
    if (shown == CHECK_SHOW_RANK && value == CHECK_NULL)
        return "MPI_PROC_NULL";
    if (shown == CHECK_SHOW_RANK && value == CHECK_IS_ROOT)
        return "MPI_ROOT";
    if (shown == CHECK_SHOW_TAG && value == CHECK_ANY)
        return "MPI_ANY_TAG";
    if (shown == CHECK_SHOW_ADDRESS && (value == CHECK_IN_PLACE || value == 0))
        return value ? "MPI_IN_PLACE" : "NULL";
    return NULL;
}

void check_tell_call(const struct check_log *log, const struct check_note *note,
                     struct code_names *names, struct buf *text)
{
    struct reader parameters = note->function->parameters, arguments = note->arguments;

    buf_printf(text, "%s(", note->function->name);
    for (const char *comma = ""; reader_left(&parameters) > 0 && !parameters.failed; comma = ", ") {
        enum check_shown shown = (enum check_shown)reader_signed(&parameters);
        int64_t value = reader_signed(&arguments);
        char name[LOG_NAME_SIZE] = "";

        reader_text(&parameters, name, sizeof(name));
        buf_printf(text, "%s%s=", comma, name);
        if (constant_name(shown, value))
            buf_printf(text, "%s", constant_name(shown, value));
        else if (shown == CHECK_SHOW_ADDRESS)
            buf_printf(text, "0x%" PRIx64, (uint64_t)value);
        else if (shown == CHECK_SHOW_TYPE)
            check_types_tell(&log->types, value, text);
        else if (shown == CHECK_SHOW_COMM)
            tell_comm(log, value, text);
        else if (shown == CHECK_SHOW_REDUCTION)
            check_tell_reduction(log, value, names, text);
        else
            buf_printf(text, "%" PRId64, value);
    }
    buf_printf(text, ")");
}
