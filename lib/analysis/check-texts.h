/* Calls, as a report shows them. Each function appends to `text`. */
#pragma once

#include "analysis/check-log.h"
#include "trace/code-names.h"

/* As in "MPI_Recv(buffer=0x7ffd10, count=4, type=MPI_INT, source=0, tag=7, comm=MPI_COMM_WORLD)".
 */
void check_tell_call(const struct check_log *log, const struct check_note *note,
                     struct code_names *names, struct buf *text);

/* As in "4 x MPI_INT". */
void check_tell_block(const struct check_log *log, struct check_block block, struct buf *text);

void check_tell_reduction(const struct check_log *log, int64_t reduction, struct code_names *names,
                          struct buf *text);

/* `site` may be NULL. A file that has changed since the run is not read. */
void check_name_site(const struct check_site *site, struct code_names *names,
                     struct code_place *place);
