/* Finds the file that holds an address, and the program's frame behind a language binding. */
#include "agent/check/sites.h"

#include "agent/check/journal.h"
#include "base/map.h"
#include "base/text.h"
#include "trace/log-format.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <unwind.h>

#define WRAPPER_FRAME_MAX 4096 /* several times what one takes */

struct site {
    enum site_owner owner;
    uint32_t id;
};

static struct {
    struct map sites; /* by address */
    uint32_t last_id;
    char path[PATH_MAX];
} self;

static enum site_owner owner_of(const char *file)
{
    static const struct {
        const char *prefix;
        enum site_owner owner;
    } libraries[] = {
        {"librankmon-", OWNER_AGENT}, {"libmpi.so", OWNER_MPI},    {"libmpich.so", OWNER_MPI},
        {"mca_", OWNER_MPI},          {"libmca_", OWNER_MPI},      {"libopen-", OWNER_MPI},
        {"libmpi_", OWNER_BINDING},   {"libmpich", OWNER_BINDING}, {"libmpifort", OWNER_BINDING},
        {"libmpicxx", OWNER_BINDING},
    };

    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (text_after(file, libraries[i].prefix))
            return libraries[i].owner;
    }
    return OWNER_PROGRAM;
}

static uint32_t define(const struct link_map *object, const void *address)
{
    struct buf *record;

    if (!realpath(*object->l_name ? object->l_name : "/proc/self/exe", self.path))
        return 0;
    record = journal_begin(CHECK_SITE);
    JOURNAL_PUT((int64_t)((uintptr_t)address - object->l_addr), (int64_t)log_file_stamp(self.path));
    buf_put_text(record, self.path);
    journal_commit();
    return ++self.last_id;
}

static struct site site_at(const void *address)
{
    struct site *site = map_get(&self.sites, (uintptr_t)address);
    struct link_map *object;
    Dl_info info;

    if (site)
        return *site;
    site = calloc(1, sizeof(*site));
    if (!site || map_put(&self.sites, (uintptr_t)address, site) < 0) {
        free(site);
        return (struct site){0};
    }
    if (dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP)) {
        site->owner = owner_of(basename(object->l_name));
        site->id = site->owner == OWNER_PROGRAM ? define(object, address) : 0;
    }
    return *site;
}

/* A return address may belong to the next line already. */
static struct site site_before(const void *address)
{
    return site_at((const char *)address - 1);
}

enum site_owner site_owner(const void *caller)
{
    return site_before(caller).owner;
}

uint32_t site_of_function(const void *address)
{
    return site_at(address).id;
}

struct search {
    int frames;
    uint32_t id;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *data)
{
    struct search *search = data;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives numbers */
    struct site site = site_before((const void *)_Unwind_GetIP(frame));

    search->id = site.id;
    return site.owner == OWNER_PROGRAM || ++search->frames == CHECK_FRAMES_MAX ? _URC_END_OF_STACK
                                                                               : _URC_NO_REASON;
}

uint32_t site_of_call(const void *caller)
{
    struct site site = site_before(caller);
    struct search search = {0};

    if (site.owner == OWNER_PROGRAM)
        return site.id;
    _Unwind_Backtrace(visit_frame, &search);
    return search.id;
}

struct frame_search {
    const void *const *caller;
    uintptr_t below; /* the stack pointer of the frame before */
    bool found;
};

/* From a signal handler's own stack the step is long, and passes over memory that is no stack. */
static _Unwind_Reason_Code match_frame(struct _Unwind_Context *frame, void *data)
{
    struct frame_search *search = data;
    uintptr_t variable = (uintptr_t)search->caller, top = _Unwind_GetCFA(frame);

    search->found = search->below <= variable && variable < top &&
                    top - search->below <= WRAPPER_FRAME_MAX &&
                    _Unwind_GetIP(frame) == (uintptr_t)*search->caller;
    search->below = top;
    return search->found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool site_is_on_stack(const void *const *caller)
{
    struct frame_search search = {.caller = caller};

    _Unwind_Backtrace(match_frame, &search);
    return search.found;
}
