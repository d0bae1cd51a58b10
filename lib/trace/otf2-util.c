/* Turns the OTF2 library's errors into ours, and opens archives for writing. */
#include "trace/otf2-util.h"

#include "base/fs.h"
#include "base/shortage.h"
#include "base/text.h"

#include <setjmp.h>

const char *const otf2_paradigm_names[] = {
    "",           "user",        "compiler", "OpenMP",  "MPI",
    "CUDA",       "measurement", "Pthread",  "HMPP",    "OmpSs",
    "hardware",   "GASPI",       "UPC",      "SHMEM",   "Windows threads",
    "Qt threads", "ACE threads", "TBB",      "OpenACC", "OpenCL",
    "MTAPI",      "sampling",    "none",     "HIP",     "Kokkos",
    NULL};

/* The library has one error callback for the whole process, so this cannot live in a context. */
static _Thread_local struct {
    OTF2_ErrorCode code;
    char detail[REASON_SIZE];
} first_failure;

static _Thread_local bool write_failed; /* in the archive that was created last */
static _Thread_local jmp_buf *way_out;  /* of a call that closes */

PRINTF_LIKE(6, 0)
static OTF2_ErrorCode keep_failure(void *data UNUSED, const char *file UNUSED, uint64_t line UNUSED,
                                   const char *function, OTF2_ErrorCode code, const char *format,
                                   va_list arguments)
{
    if (code == OTF2_WARNING || code == OTF2_DEPRECATED)
        return code;
    if (code == OTF2_ERROR_ENOMEM || code == OTF2_ERROR_MEM_ALLOC_FAILED ||
        code == OTF2_ERROR_MEM_FAULT)
        shortage_note();
    if (first_failure.code == OTF2_SUCCESS) {
        first_failure.code = code;
        if (format)
            vsnprintf(first_failure.detail, sizeof(first_failure.detail), format, arguments);
    }
    write_failed |= strstr(function, "posix_write") != NULL;
    if (write_failed && way_out)
        longjmp(*way_out, 1);
    return code;
}

void otf2_errors_reset(void)
{
    OTF2_Error_RegisterCallback(keep_failure, NULL);
    first_failure.code = OTF2_SUCCESS;
    first_failure.detail[0] = '\0';
}

int otf2_check(OTF2_ErrorCode code, struct error *err, const char *format, ...)
{
    char what[ERROR_TEXT_SIZE];
    va_list arguments;

    if (first_failure.code != OTF2_SUCCESS)
        code = first_failure.code;
    if (code == OTF2_SUCCESS)
        return 0;
    va_start(arguments, format);
    vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);
    if (first_failure.detail[0])
        error_format(err, "%s: %s (%s)", what, OTF2_Error_GetDescription(code),
                     first_failure.detail);
    else
        error_format(err, "%s: %s", what, OTF2_Error_GetDescription(code));
    otf2_errors_reset();
    return -EIO;
}

static OTF2_FlushType always_flush(void *data UNUSED, OTF2_FileType type UNUSED,
                                   OTF2_LocationRef location UNUSED, void *caller UNUSED,
                                   bool final UNUSED)
{
    return OTF2_FLUSH;
}

int otf2_create(const char *folder, uint64_t event_chunk, uint64_t definition_chunk,
                OTF2_Archive **archive, struct error *err)
{
    static const OTF2_FlushCallbacks flush = {.otf2_pre_flush = always_flush};
    AUTO(otf2_close_p) OTF2_Archive *opened = NULL;
    OTF2_ErrorCode code;
    int r;

    otf2_errors_reset();
    write_failed = false;
    opened = OTF2_Archive_Open(folder, ARCHIVE_NAME, OTF2_FILEMODE_WRITE, event_chunk,
                               definition_chunk, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    code = opened ? OTF2_Archive_SetFlushCallbacks(opened, &flush, NULL) : OTF2_ERROR_INVALID;
    if (code == OTF2_SUCCESS)
        code = OTF2_Archive_SetSerialCollectiveCallbacks(opened);
    r = otf2_check(code, err, "cannot write a trace in %s", folder);
    if (r < 0)
        return r;
    *archive = TAKE(opened);
    return 0;
}

/* Refused a second chunk, the library writes the first. */
static void *lend_chunk(void *data UNUSED, OTF2_FileType type UNUSED,
                        OTF2_LocationRef location UNUSED, void **lent, uint64_t size)
{
    if (*lent)
        return NULL;
    *lent = shortage_malloc(size);
    return *lent;
}

static void take_chunk(void *data UNUSED, OTF2_FileType type UNUSED,
                       OTF2_LocationRef location UNUSED, void **lent, bool final UNUSED)
{
    free(TAKE(*lent));
}

OTF2_ErrorCode otf2_limit_memory(OTF2_Archive *archive)
{
    static const OTF2_MemoryCallbacks memory = {lend_chunk, take_chunk};

    return OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
}

/* Closes the writer, or with NULL the archive. */
static OTF2_ErrorCode close_guarded(OTF2_Archive *archive, OTF2_EvtWriter *writer)
{
    volatile OTF2_ErrorCode code = OTF2_ERROR_EIO;
    jmp_buf here;

    if (write_failed)
        return code;
    way_out = &here;
    if (setjmp(here) == 0)
        code = writer ? OTF2_Archive_CloseEvtWriter(archive, writer) : OTF2_Archive_Close(archive);
    way_out = NULL;
    return code;
}

OTF2_ErrorCode otf2_close_events(OTF2_Archive *archive, OTF2_EvtWriter *writer)
{
    return writer ? close_guarded(archive, writer) : OTF2_ERROR_INVALID;
}

OTF2_ErrorCode otf2_close(OTF2_Archive *archive)
{
    return close_guarded(archive, NULL);
}

void otf2_remove(const char *folder)
{
    AUTO(closedir_p) DIR *entries = opendir(folder);

    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *rest = text_after(entry->d_name, ARCHIVE_NAME);
        AUTO_FREE char *path = NULL;

        if (!rest || (*rest != '\0' && *rest != '.'))
            continue;
        path = text_format("%s/%s", folder, entry->d_name);
        if (path)
            fs_remove_tree(path);
    }
}
