/* Where a process has its code, and the files that it comes from. */
#pragma once

#include "base/array.h"
#include "base/map.h"

#include <elfutils/libdw.h>
#include <stdio.h>
#include <sys/types.h>

/* A program or a library. All processes share it, and it is read when it is first needed. */
struct binary {
    uint64_t stamp; /* log_file_stamp() */
    bool is_read;
    Elf *elf; /* these three may be NULL */
    Dwarf_CFI *cfi;
    Dwarf *dwarf; /* for .debug_frame */
    char path[];  /* or a word in brackets */
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct binary *binary;
};

struct space {
    struct map *binaries;
    pid_t pid;
    bool stale; /* it may have mappings that nobody told of */
    ARRAY(struct mapping) mappings;
};

/* A place in a binary, as its file has the address. */
struct site {
    const struct binary *binary; /* NULL in code that has no file */
    uint64_t address;
};

/* Takes in a new executable mapping, in place of those that it covers. */
void space_map(struct space *space, uint64_t start, uint64_t size, uint64_t offset,
               const char *path);

/* Takes in what /proc lists, or such a list. */
void space_read(struct space *space);
void space_take_maps(struct space *space, FILE *maps);

struct site space_locate(struct space *space, uint64_t address);

void binaries_free(struct map *binaries);
