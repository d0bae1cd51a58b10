/*
 * Notices that an MPI library is being loaded, and puts the back end's wrappers in front of it.
 *
 * The preloaded library defines no name of MPI's, so a program that asks whether it has MPI gets
 * the true answer. The MPI library's own MPI_ and PMPI_ symbols are redirected instead: every
 * language's bindings, and every other tool, end in one of the two, and so pass a wrapper once.
 */
#include "agent/agent.h"
#include "agent/back-end.h"
#include "agent/redirect.h"
#include "trace/log-checks.h"
#include "trace/log-format.h"

#include <dlfcn.h>
#include <limits.h>

#define MPI_FILE_PREFIX "libmpi"
#define WITNESS "PMPI_Finalize" /* an MPI is what defines it */

static const struct abi {
    const char *soname;
    const char *back_end;
    const char *checker;
} abis[] = {
    {"libmpi.so.40", "librankmon-openmpi.so", "librankmon-check-openmpi.so"},
    {"libmpich.so.12", "librankmon-mpich.so", "librankmon-check-mpich.so"},
    {"libmpi.so.12", "librankmon-mpich.so", "librankmon-check-mpich.so"},
};

DEFINE_AUTO(void *, dlclose)

static void *open_loaded(const char *file)
{
    return dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
}

static void *open_beside_self(const char *name)
{
    char path[PATH_MAX];
    Dl_info self;

    if (!dladdr(abis, &self))
        return NULL;
    snprintf(path, sizeof(path), "%.*s%s", (int)(basename(self.dli_fname) - self.dli_fname),
             self.dli_fname, name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Puts the wrappers of one of rankmon's libraries in front of those that the map has already. */
static bool add_wrappers(struct map *wrappers, void *handle, const char *name)
{
    void *back_end = open_beside_self(name);
    __typeof__(&rankmon_back_end_calls) list = back_end ? dlsym(back_end, BACK_END_ENTRY) : NULL;
    const struct wrapped_call *calls;
    size_t count;

    /* It may have been built with another installation, which it has now brought along. */
    if (!list || dlsym(back_end, WITNESS) != dlsym(handle, WITNESS))
        return false;
    calls = list(&count);
    for (size_t i = 0; i < count; i++) {
        void *own = dlsym(handle, calls[i].symbol);
        void *inner = map_get(wrappers, (uintptr_t)own);

        *calls[i].next = inner ? inner : own;
        if (own && map_put(wrappers, (uintptr_t)own, calls[i].wrapper) < 0)
            return false;
    }
    return true;
}

static bool attach(const struct dl_phdr_info *library, void *handle, const struct abi *abi)
{
    AUTO(map_free) struct map wrappers = {0};

    if (!add_wrappers(&wrappers, handle, abi->back_end))
        return false;
    if (agent_folder() && secure_getenv(CHECK_VARIABLE) &&
        !add_wrappers(&wrappers, handle, abi->checker))
        agent_note(LOG_NOTE_NO_CHECKER, abi->checker);
    return redirect(library, &wrappers);
}

static void consider(const struct dl_phdr_info *library)
{
    static bool chosen; /* a log has room for one MPI; the loader's lock guards this */
    AUTO(dlclose_p) void *handle = chosen ? NULL : open_loaded(library->dlpi_name);

    /* This passes over the bindings for other languages. */
    if (!handle || !object_holds(library, dlsym(handle, WITNESS)))
        return;
    for (size_t i = 0; i < COUNT_OF(abis); i++) {
        AUTO(dlclose_p) void *known = open_loaded(abis[i].soname);

        if (known != handle)
            continue;
        chosen = true;
        if (!attach(library, handle, &abis[i]))
            agent_note(LOG_NOTE_NO_BACK_END, abis[i].back_end);
        return;
    }
    agent_note(LOG_NOTE_OTHER_MPI, library->dlpi_name);
}

struct search {
    const void *within; /* or NULL for any */
    size_t skip;
    struct dl_phdr_info found;
};

static int find_candidate(struct dl_phdr_info *object, size_t size UNUSED, void *data)
{
    struct search *search = data;

    if (strncmp(basename(object->dlpi_name), MPI_FILE_PREFIX, strlen(MPI_FILE_PREFIX)) != 0 ||
        (search->within && !object_holds(object, search->within)) || search->skip-- > 0)
        return 0;
    search->found = *object;
    return 1;
}

/* dlopen() must not be called from inside dl_iterate_phdr(), so objects come out one by one. */
static void look_for_mpi(const void *within)
{
    KEEP_ERRNO;

    for (size_t i = 0;; i++) {
        struct search search = {.within = within, .skip = i};

        if (!dl_iterate_phdr(find_candidate, &search))
            return;
        consider(&search.found);
        dlerror(); /* the failed look-ups are not the program's to see */
    }
}

/*
 * The start-up code of every shared object calls this, if it exists, just before the object's
 * constructors. So the shim learns of a dlopen() without wrapping it, which would change where
 * libraries are searched for.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C library's name */
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    look_for_mpi(__builtin_return_address(0));
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* A program built for gprof has a __gmon_start__ of its own. */
__attribute__((constructor)) static void look_at_start(void)
{
    look_for_mpi(NULL);
}
