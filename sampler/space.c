/* Follows the executable mappings of processes, and opens their files with libelf. */
#include "sampler/space.h"

#include "base/text.h"
#include "trace/log-format.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>

#define VDSO "[vdso]"

static struct binary *binary_of(struct map *binaries, const char *path)
{
    uint64_t stamp = log_file_stamp(path), key = hash_text(stamp, path);
    struct binary *binary = map_get(binaries, key);

    if (binary || binaries->count == STACKS_BINARIES_MAX)
        return binary;
    binary = calloc(1, sizeof(*binary) + strlen(path) + 1);
    if (!binary || map_put(binaries, key, binary) < 0) {
        free(binary);
        return NULL;
    }
    binary->stamp = stamp;
    memcpy(binary->path, path, strlen(path) + 1);
    return binary;
}

/* Every process has the same one as this. */
static Elf *open_vdso(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number
    ElfW(Ehdr) *header = (ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);

    return header ? elf_memory((char *)header,
                               header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
                  : NULL;
}

static Elf *open_file(const char *path)
{
    struct stat status;
    /* A mapped device is not to be opened. */
    AUTO_CLOSE int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                            ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                            : -1;
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);

    if (elf)
        elf_cntl(elf, ELF_C_FDDONE);
    return elf;
}

static void read_binary(struct binary *binary)
{
    binary->is_read = true;
    elf_version(EV_CURRENT);
    binary->elf = text_equal(binary->path, VDSO) ? open_vdso() : open_file(binary->path);
    if (!binary->elf)
        return;
    binary->cfi = dwarf_getcfi_elf(binary->elf);
    binary->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
}

void binaries_free(struct map *binaries)
{
    size_t position = 0;

    for (struct binary *binary; (binary = map_next(binaries, &position));) {
        if (binary->cfi)
            dwarf_cfi_end(binary->cfi);
        dwarf_end(binary->dwarf);
        elf_end(binary->elf);
        free(binary);
    }
    map_free(binaries);
}

void space_map(struct space *space, uint64_t start, uint64_t size, uint64_t offset,
               const char *path)
{
    bool has_file = (path[0] == '/' && path[1] != '/') || text_equal(path, VDSO);
    struct mapping *mapping;
    size_t kept = 0;

    /* One that is covered in part stays, and the search finds the later one first. */
    for (size_t i = 0; i < space->mappings.count; i++) {
        mapping = &space->mappings.items[i];
        if (mapping->start < start || mapping->end > start + size)
            space->mappings.items[kept++] = *mapping;
    }
    space->mappings.count = kept;
    mapping = kept < STACKS_MAPPINGS_MAX ? array_add(&space->mappings) : NULL;
    if (mapping)
        *mapping = (struct mapping){start, start + size, offset,
                                    has_file ? binary_of(space->binaries, path) : NULL};
}

void space_take_maps(struct space *space, FILE *maps)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, maps) > 0) {
        char *at;
        uint64_t start = strtoull(line, &at, 16), end = strtoull(at + (*at == '-'), &at, 16),
                 offset;
        int skipped = 0;

        if (strlen(at) < strlen(" r-xp ") || at[3] != 'x')
            continue;
        offset = strtoull(at + strlen(" r-xp "), &at, 16);
        at[strcspn(at, "\n")] = '\0';
        sscanf(at, "%*s %*s %n", &skipped);
        space_map(space, start, end - start, offset, at + skipped);
    }
}

void space_read(struct space *space)
{
    AUTO_FREE char *path = text_format("/proc/%d/maps", space->pid);
    AUTO(fclose_p) FILE *maps = path ? fopen(path, "re") : NULL;

    space->stale = false;
    if (maps)
        space_take_maps(space, maps);
}

static const struct mapping *mapping_at(const struct space *space, uint64_t address)
{
    for (size_t i = space->mappings.count; i-- > 0;) {
        if (address >= space->mappings.items[i].start && address < space->mappings.items[i].end)
            return &space->mappings.items[i];
    }
    return NULL;
}

static uint64_t address_of(Elf *elf, uint64_t offset)
{
    GElf_Phdr part;

    for (int i = 0; elf && gelf_getphdr(elf, i, &part); i++) {
        if (part.p_type == PT_LOAD && offset - part.p_offset < part.p_filesz)
            return offset - part.p_offset + part.p_vaddr;
    }
    return offset;
}

struct site space_locate(struct space *space, uint64_t address)
{
    const struct mapping *mapping = mapping_at(space, address);

    if (!mapping && space->stale) {
        space_read(space);
        mapping = mapping_at(space, address);
    }
    if (!mapping || !mapping->binary)
        return (struct site){0};
    if (!mapping->binary->is_read)
        read_binary(mapping->binary);
    return (struct site){mapping->binary, address_of(mapping->binary->elf,
                                                     address - mapping->start + mapping->offset)};
}
