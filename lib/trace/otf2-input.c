/* Checks an OTF2 archive, and works out its hosts, ranks and pids. */
#include "trace/otf2-input.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>

#define SCOREP_PID_ATTRIBUTE "ProcessId"

static int check_substrate(const struct otf2_input *input, OTF2_Reader *reader, struct error *err)
{
    OTF2_FileSubstrate substrate = OTF2_SUBSTRATE_POSIX;

    OTF2_Reader_GetFileSubstrate(reader, &substrate);
    if (substrate != OTF2_SUBSTRATE_POSIX)
        return error_set(err, ENOTSUP, "%s keeps its events in SION files; record it without them",
                         input->files.anchor);
    return 0;
}

static bool is_host(const struct otf2_definitions *definitions, const struct otf2_tree_node *node)
{
    const char *class = otf2_string(definitions, node->class);

    return strcasecmp(class, "node") == 0 || strcasecmp(class, "host") == 0;
}

/* The nearest host above a group, or else its parent. The steps are counted in case of a loop. */
static OTF2_SystemTreeNodeRef host_of(const struct otf2_definitions *definitions,
                                      const struct otf2_group *group)
{
    OTF2_SystemTreeNodeRef id = group->parent;

    for (size_t steps = definitions->tree_nodes.count; steps > 0; steps--) {
        const struct otf2_tree_node *node = map_get(&definitions->tree_nodes, id);

        if (!node)
            break;
        if (is_host(definitions, node))
            return id;
        id = node->parent;
    }
    return group->parent;
}

/* Ranks in order, then the rest by group. */
static int compare_processes(const void *left, const void *right)
{
    const struct otf2_process *a = left;
    const struct otf2_process *b = right;

    return a->rank != b->rank ? ORDER((unsigned)a->rank, (unsigned)b->rank)
                              : ORDER(a->group, b->group);
}

/* Fills `by_group` with the processes. They have been reserved, so they stay where they are. */
static int list_processes(struct otf2_input *input, struct map *by_group)
{
    const struct otf2_definitions *definitions = &input->definitions;
    size_t position = 0;

    if (array_reserve(&input->processes, definitions->groups.count) < 0)
        return -ENOMEM;
    for (const struct otf2_location *at; (at = map_next(&definitions->locations, &position));) {
        const struct otf2_group *group = map_get(&definitions->groups, at->group);
        struct otf2_process *process = map_get(by_group, at->group);

        if (process) {
            process->location = MIN(process->location, at->id);
        } else if (group && group->is_process) {
            process = &input->processes.items[input->processes.count++];
            *process = (struct otf2_process){group->id, host_of(definitions, group), at->id, -1};
            if (map_put(by_group, group->id, process) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

static int find_processes(struct otf2_input *input)
{
    const struct otf2_definitions *definitions = &input->definitions;
    AUTO(map_free) struct map by_group = {0};
    int r = list_processes(input, &by_group);

    for (size_t rank = 0; r == 0 && rank < definitions->ranks.count; rank++) {
        const struct otf2_location *location =
            map_get(&definitions->locations, definitions->ranks.items[rank]);
        struct otf2_process *process = location ? map_get(&by_group, location->group) : NULL;

        if (process && process->rank < 0) {
            process->rank = (int)rank;
            process->location = location->id;
        }
    }
    for (size_t i = 0; r == 0 && i < definitions->properties.count; i++) {
        const struct otf2_property *property = &definitions->properties.items[i];
        struct otf2_process *process = map_get(&by_group, property->group);

        if (process && property->type == OTF2_TYPE_INT32 &&
            text_equal(otf2_string(definitions, property->name), GROUP_PROPERTY_RANK))
            process->rank = MAX(property->value.int32, -1);
    }
    array_sort(&input->processes, compare_processes);
    for (size_t i = 0; definitions->ranks.count == 0 && i < input->processes.count; i++)
        input->processes.items[i].rank = (int)i;
    return r;
}

static pid_t to_pid(const struct otf2_definitions *definitions, OTF2_Type type,
                    OTF2_AttributeValue value)
{
    int64_t pid = 0;

    if (type == OTF2_TYPE_STRING)
        text_to_integer(otf2_string(definitions, value.stringRef), 1, INT_MAX, &pid);
    else if (type == OTF2_TYPE_UINT64 || type == OTF2_TYPE_INT64)
        pid = value.int64;
    else if (type == OTF2_TYPE_UINT32 || type == OTF2_TYPE_INT32)
        pid = value.int32;
    return pid > 0 && pid <= INT_MAX ? (pid_t)pid : 0;
}

static int make_outline(struct otf2_input *input)
{
    const struct otf2_definitions *definitions = &input->definitions;
    struct outline *outline = &input->outline;
    AUTO(map_free) struct map hosts = {0};
    AUTO(map_free) struct map by_group = {0};

    if (array_reserve(&outline->hosts, input->processes.count) < 0 ||
        array_reserve(&outline->processes, input->processes.count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < input->processes.count; i++) {
        const struct otf2_process *source = &input->processes.items[i];
        const struct otf2_tree_node *node = map_get(&definitions->tree_nodes, source->host);
        struct outline_process *process = &outline->processes.items[outline->processes.count++];
        struct outline_host *host = map_get(&hosts, source->host);

        if (!host) {
            host = &outline->hosts.items[outline->hosts.count++];
            *host = (struct outline_host){node ? otf2_string(definitions, node->name) : "",
                                          node && is_host(definitions, node)};
        }
        *process = (struct outline_process){source->rank, 0, host - outline->hosts.items};
        if (map_put(&hosts, source->host, host) < 0 ||
            map_put(&by_group, source->group, process) < 0)
            return -ENOMEM;
    }
    for (size_t i = 0; i < definitions->properties.count; i++) {
        const struct otf2_property *property = &definitions->properties.items[i];
        struct outline_process *process = map_get(&by_group, property->group);

        if (process && text_equal(otf2_string(definitions, property->name), GROUP_PROPERTY_PID))
            process->pid = to_pid(definitions, property->type, property->value);
    }
    outline->clock = definitions->clock;
    return 0;
}

static uint64_t metric_key(OTF2_LocationGroupRef group, const char *name)
{
    return hash_text(hash_number(0, group), name);
}

static int index_metrics(struct otf2_input *input)
{
    const struct otf2_definitions *definitions = &input->definitions;

    for (size_t i = 0; i < definitions->instances.count; i++) {
        struct otf2_instance *instance = &definitions->instances.items[i];
        const struct otf2_location *recorder = map_get(&definitions->locations, instance->recorder);
        const OTF2_MetricMemberRef *member = map_get(&definitions->classes, instance->class);
        const OTF2_StringRef *name = member ? map_get(&definitions->members, *member) : NULL;

        if (recorder && name &&
            map_put(&input->recorded, metric_key(recorder->group, otf2_string(definitions, *name)),
                    instance) < 0)
            return -ENOMEM;
    }
    return 0;
}

bool otf2_input_has_metric(const struct otf2_input *input, size_t process, const char *name)
{
    return map_get(&input->recorded, metric_key(input->processes.items[process].group, name));
}

struct pid_search {
    const struct otf2_definitions *definitions;
    pid_t pid;
};

static OTF2_CallbackCode on_program_begin(OTF2_LocationRef location UNUSED,
                                          OTF2_TimeStamp time UNUSED, uint64_t position UNUSED,
                                          void *data, OTF2_AttributeList *attributes,
                                          OTF2_StringRef program UNUSED, uint32_t count UNUSED,
                                          const OTF2_StringRef *arguments UNUSED)
{
    struct pid_search *search = data;
    OTF2_AttributeValue value;
    OTF2_AttributeRef id;
    OTF2_Type type;

    while (OTF2_AttributeList_GetNumberOfElements(attributes) > 0 &&
           OTF2_AttributeList_PopAttribute(attributes, &id, &type, &value) == OTF2_SUCCESS) {
        const OTF2_StringRef *name = map_get(&search->definitions->attributes, id);

        if (name && text_equal(otf2_string(search->definitions, *name), SCOREP_PID_ATTRIBUTE))
            search->pid = to_pid(search->definitions, type, value);
    }
    return OTF2_CALLBACK_SUCCESS;
}

/* The local definitions come first, because they map the attribute's id. */
static void read_first_event(OTF2_Reader *reader, const struct otf2_files *files,
                             OTF2_LocationRef location, const OTF2_EvtReaderCallbacks *callbacks,
                             struct pid_search *search)
{
    OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(reader, location);
    OTF2_DefReader *local = events ? OTF2_Reader_GetDefReader(reader, location) : NULL;
    uint64_t count;

    if (local) {
        AUTO_FREE char *path = text_format("%s/%" PRIu64 ".def", files->events, location);

        OTF2_Reader_ReadLocalDefinitions(reader, local, otf2_records_bound(path), &count);
        OTF2_Reader_CloseDefReader(reader, local);
    }
    if (events) {
        OTF2_Reader_RegisterEvtCallbacks(reader, events, callbacks, search);
        OTF2_Reader_ReadLocalEvents(reader, events, 1, &count);
        OTF2_Reader_CloseEvtReader(reader, events);
    }
}

/* Score-P puts the pid on a process's first event. A few are enough to tell the launch by. */
static void read_event_pids(struct otf2_input *input, OTF2_Reader *reader)
{
    size_t count = MIN(input->processes.count, TRACE_PIDS_READ);
    OTF2_EvtReaderCallbacks *callbacks;

    if (input->definitions.attributes.count == 0 || input->outline.processes.items->pid)
        return;
    callbacks = OTF2_EvtReaderCallbacks_New();
    if (!callbacks)
        return;
    OTF2_EvtReaderCallbacks_SetProgramBeginCallback(callbacks, on_program_begin);
    for (size_t i = 0; i < count; i++)
        OTF2_Reader_SelectLocation(reader, input->processes.items[i].location);
    OTF2_Reader_OpenDefFiles(reader);
    OTF2_Reader_OpenEvtFiles(reader);
    for (size_t i = 0; i < count; i++) {
        OTF2_LocationRef location = input->processes.items[i].location;
        struct pid_search search = {.definitions = &input->definitions};

        if (otf2_files_check_location(&input->files, location, true, NULL) == 0)
            read_first_event(reader, &input->files, location, callbacks, &search);
        input->outline.processes.items[i].pid = search.pid;
    }
    OTF2_Reader_CloseEvtFiles(reader);
    OTF2_Reader_CloseDefFiles(reader);
    OTF2_EvtReaderCallbacks_Delete(callbacks);
}

static int read_archive(struct otf2_input *input, struct error *err)
{
    AUTO(OTF2_Reader_Close_p) OTF2_Reader *reader = NULL;
    const char *anchor = input->files.anchor;
    int r = otf2_open(anchor, &reader, err);

    if (r == 0)
        r = otf2_definitions_read(reader, anchor, &input->definitions, err);
    if (r == 0)
        r = check_substrate(input, reader, err);
    if (r < 0)
        return r;
    if (find_processes(input) < 0 || make_outline(input) < 0 || index_metrics(input) < 0)
        return error_memory(err);
    if (input->definitions.clock.resolution == 0 || input->processes.count == 0)
        return error_set(err, EBADMSG, "%s defines no %s; record it again", anchor,
                         input->processes.count ? "clock" : "process");
    /* Both are hints, and a trace may lack them. */
    read_event_pids(input, reader);
    if (OTF2_Reader_GetProperty(reader, ARCHIVE_PROPERTY_JOB, &input->job) == OTF2_SUCCESS)
        input->outline.job = input->job;
    otf2_errors_reset();
    return 0;
}

int otf2_input_open(const char *path, struct otf2_input **input, struct error *err)
{
    AUTO(otf2_input_close_p) struct otf2_input *opened = calloc(1, sizeof(*opened));
    int r = opened ? otf2_files_find(path, &opened->files, err) : error_memory(err);

    if (r == 0)
        r = read_archive(opened, err);
    if (r < 0)
        return r;
    *input = TAKE(opened);
    return 0;
}

int otf2_input_check(const struct otf2_input *input, struct error *err)
{
    const struct otf2_location *location;
    size_t position = 0;
    int r = 0;

    while (r == 0 && (location = map_next(&input->definitions.locations, &position)))
        r = otf2_files_check_location(&input->files, location->id, location->events > 0, err);
    return r;
}

void otf2_input_close(struct otf2_input *input)
{
    if (!input)
        return;
    otf2_files_free(&input->files);
    otf2_definitions_free(&input->definitions);
    free(input->outline.hosts.items);
    free(input->outline.processes.items);
    free(input->processes.items);
    map_free(&input->recorded);
    free(input->job);
    free(input);
}
