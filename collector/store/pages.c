/* Stands between SQLite and its own VFS, for the reads and writes of a database's file. */
#include "collector/store/pages.h"

#include "base/macros.h"
#include "collector/store/crc.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

#define PAGE_BYTES 4096
#define SUM_BYTES 4
#define SUM_AT (PAGE_BYTES - SUM_BYTES)

/* In the file's header. */
enum {
    PAGE_SIZE_AT = 16,
    RESERVED_AT = 20,
};

struct layer {
    sqlite3_vfs vfs;
    sqlite3_vfs *below;
};

/* It lies after the file of the VFS below, whose pMethods then points here. */
struct checker {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *below;
    bool on;
};

static struct checker *checker_of(const sqlite3_file *file)
{
    return (struct checker *)file->pMethods;
}

/* Gives whether these bytes are a page with a checksum. */
static bool is_checked(struct checker *checker, const uint8_t *bytes, int size, int64_t offset)
{
    if (offset == 0 && size > RESERVED_AT)
        checker->on = (bytes[PAGE_SIZE_AT] << 8 | bytes[PAGE_SIZE_AT + 1]) == PAGE_BYTES &&
                      bytes[RESERVED_AT] == SUM_BYTES;
    return checker->on && size == PAGE_BYTES;
}

/* Each byte has its top bit set, so that no change of one makes them all zeros. */
static uint32_t sum_of(const uint8_t *page, int64_t offset)
{
    return htole32(crc32c((uint32_t)(offset / PAGE_BYTES), page, SUM_AT) | 0x80808080);
}

static bool sum_holds(const uint8_t *page, int64_t offset)
{
    uint32_t sum = sum_of(page, offset);

    return memcmp(page + SUM_AT, &sum, SUM_BYTES) == 0;
}

/* Whether it is damage by which the first page says that there are no checksums. */
static bool hides_its_checksums(const uint8_t *first)
{
    uint8_t page[PAGE_BYTES];

    memcpy(page, first, sizeof(page));
    page[PAGE_SIZE_AT] = PAGE_BYTES >> 8;
    page[PAGE_SIZE_AT + 1] = PAGE_BYTES & 0xff;
    page[RESERVED_AT] = SUM_BYTES;
    return sum_holds(page, 0);
}

static int read_and_check(sqlite3_file *file, uint8_t *bytes, int size, sqlite3_int64 offset)
{
    static const uint8_t unchecked[SUM_BYTES];
    struct checker *checker = checker_of(file);
    int r = checker->below->xRead(file, bytes, size, offset);
    sqlite3_int64 length = 0;

    /* SQLite would take the missing end of a page for zeros. */
    if (r == SQLITE_IOERR_SHORT_READ && size == PAGE_BYTES &&
        checker->below->xFileSize(file, &length) == SQLITE_OK && length > offset)
        return SQLITE_CORRUPT;
    if (r != SQLITE_OK)
        return r;
    if (!is_checked(checker, bytes, size, offset))
        return offset == 0 && size == PAGE_BYTES && hides_its_checksums(bytes) ? SQLITE_CORRUPT : r;
    if (memcmp(bytes + SUM_AT, unchecked, SUM_BYTES) != 0 && !sum_holds(bytes, offset))
        return SQLITE_CORRUPT;
    memcpy(bytes + SUM_AT, unchecked, SUM_BYTES);
    return SQLITE_OK;
}

/* From version 3.45 on, SQLite reads only what it needs of a long row's pages. */
static int checked_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    int64_t within = offset % PAGE_BYTES;
    uint8_t page[PAGE_BYTES];
    int r;

    if (!checker_of(file)->on || offset < PAGE_BYTES || size >= PAGE_BYTES ||
        within + size > PAGE_BYTES)
        return read_and_check(file, bytes, size, offset);
    r = read_and_check(file, page, PAGE_BYTES, offset - within);
    memcpy(bytes, page + within, (size_t)size);
    return r;
}

static int checked_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct checker *checker = checker_of(file);
    uint8_t page[PAGE_BYTES];

    if (is_checked(checker, bytes, size, offset)) {
        uint32_t sum = sum_of(bytes, offset);

        memcpy(mempcpy(page, bytes, SUM_AT), &sum, SUM_BYTES);
        bytes = page;
    }
    return checker->below->xWrite(file, bytes, size, offset);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *given)
{
    sqlite3_vfs *below = ((struct layer *)vfs)->below;
    struct checker *checker = (struct checker *)((char *)file + below->szOsFile);
    int r = below->xOpen(below, name, file, flags, given);

    if (r != SQLITE_OK || !(flags & SQLITE_OPEN_MAIN_DB))
        return r;
    *checker = (struct checker){*file->pMethods, file->pMethods, false};
    checker->methods.iVersion = MIN(checker->methods.iVersion, 2); /* without mapping */
    checker->methods.xRead = checked_read;
    checker->methods.xWrite = checked_write;
    file->pMethods = &checker->methods;
    return SQLITE_OK;
}

static const char *const names[] = {"rankmon-without-locks", "rankmon"};

static void add_layers(void)
{
    static struct layer layers[COUNT_OF(names)];

    for (size_t locks = 0; locks < COUNT_OF(layers); locks++) {
        sqlite3_vfs *below = sqlite3_vfs_find(locks ? "unix" : "unix-none");

        if (!below)
            return;
        layers[locks] = (struct layer){*below, below};
        layers[locks].vfs.zName = names[locks];
        layers[locks].vfs.szOsFile += (int)sizeof(struct checker);
        layers[locks].vfs.xOpen = open_file;
        sqlite3_vfs_register(&layers[locks].vfs, false);
    }
}

const char *pages_vfs(bool locks)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    /* If this lacks memory, the opening fails, and the next one tries again. */
    if (sqlite3_initialize() == SQLITE_OK)
        pthread_once(&once, add_layers);
    return names[locks];
}

void pages_add_checksums(sqlite3 *handle)
{
#ifdef SQLITE_FCNTL_RESERVE_BYTES
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_RESERVE_BYTES, &(int){SUM_BYTES});
#else
    sqlite3_test_control(SQLITE_TESTCTRL_RESERVE, handle, SUM_BYTES);
#endif
}

bool pages_have_checksums(sqlite3 *handle)
{
    sqlite3_file *file = NULL;

    sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file && file->pMethods && checker_of(file)->on;
}
