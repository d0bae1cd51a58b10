/* What tells a process's job: its cgroups, its slurmstepd's title and its environment, in turn. */
#include "tests/fuzz/fuzz.h"

#include "daemon/jobs/allocation.h"

bool fuzz(struct reader input)
{
    struct fuzz_file files[3];
    AUTO_FREE char *cgroups = NULL, *title = NULL;
    struct environment environment;
    bool found = false;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!fuzz_next_file(&input, &files[i]))
            return false;
    }
    cgroups = fuzz_text(files[0].bytes);
    title = fuzz_text(files[1].bytes);
    environment =
        (struct environment){(const char *)files[2].bytes.at, reader_left(&files[2].bytes)};
    for (enum family parent = FAMILY_NONE; parent <= FAMILY_SGE; parent++) {
        struct allocation allocation;
        struct identity identity = {0};
        const char *id_flag = NULL;

        allocation_from_cgroups(&allocation, cgroups);
        allocation_add_title(&allocation, title);
        allocation_add_environment(&allocation, parent, environment);
        require(memchr(allocation.job.id, 0, sizeof(allocation.job.id)));
        found |= allocation_identify(&allocation, parent, environment, &identity);
        found |=
            family_starts(parent) && launcher_identify(parent, environment, &identity, &id_flag);
        require(memchr(identity.id, 0, sizeof(identity.id)));
    }
    return found;
}
