/* Reads the global definitions that an outline is made of. */
#include "trace/otf2-definitions.h"

#include <string.h>

/* A callback interrupts only when it is out of memory. */
static OTF2_CallbackCode keep(struct map *map, uint64_t id, const void *value, size_t size)
{
    void *copy;

    if (map_get(map, id))
        return OTF2_CALLBACK_SUCCESS;
    copy = malloc(size);
    if (copy && map_put(map, id, memcpy(copy, value, size)) == 0)
        return OTF2_CALLBACK_SUCCESS;
    free(copy);
    return OTF2_CALLBACK_INTERRUPT;
}

static void use_id(uint64_t *free_id, uint64_t id)
{
    *free_id = MAX(*free_id, id < UINT64_MAX ? id + 1 : id);
}

static OTF2_CallbackCode on_clock(void *data, uint64_t resolution, uint64_t offset, uint64_t length,
                                  uint64_t date)
{
    struct otf2_definitions *definitions = data;
    bool dated = date >= TRACE_DATE_MIN && date < TRACE_TIME_MAX;

    definitions->clock = (struct outline_clock){
        resolution, offset, MIN(length, UINT64_MAX - offset), dated ? (int64_t)date : 0};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *data, OTF2_StringRef id, const char *text)
{
    struct otf2_definitions *definitions = data;

    use_id(&definitions->free_ids.string, id);
    return keep(&definitions->strings, id, text, strlen(text) + 1);
}

static OTF2_CallbackCode on_attribute(void *data, OTF2_AttributeRef id, OTF2_StringRef name,
                                      OTF2_StringRef description UNUSED, OTF2_Type type UNUSED)
{
    struct otf2_definitions *definitions = data;

    return keep(&definitions->attributes, id, &name, sizeof(name));
}

static OTF2_CallbackCode on_tree_node(void *data, OTF2_SystemTreeNodeRef id, OTF2_StringRef name,
                                      OTF2_StringRef class, OTF2_SystemTreeNodeRef parent)
{
    struct otf2_definitions *definitions = data;
    struct otf2_tree_node node = {id, name, class, parent};

    use_id(&definitions->free_ids.tree_node, id);
    return keep(&definitions->tree_nodes, id, &node, sizeof(node));
}

static OTF2_CallbackCode on_location_group(void *data, OTF2_LocationGroupRef id,
                                           OTF2_StringRef name, OTF2_LocationGroupType type,
                                           OTF2_SystemTreeNodeRef parent,
                                           OTF2_LocationGroupRef creator)
{
    struct otf2_definitions *definitions = data;
    struct otf2_group group = {id, parent, type != OTF2_LOCATION_GROUP_TYPE_ACCELERATOR, name,
                               creator};

    return keep(&definitions->groups, id, &group, sizeof(group));
}

static OTF2_CallbackCode on_location(void *data, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef group)
{
    struct otf2_definitions *definitions = data;
    struct otf2_location location = {id, group, events, name, type};

    use_id(&definitions->free_ids.location, id);
    return keep(&definitions->locations, id, &location, sizeof(location));
}

static OTF2_CallbackCode on_property(void *data, OTF2_LocationGroupRef group, OTF2_StringRef name,
                                     OTF2_Type type, OTF2_AttributeValue value)
{
    struct otf2_definitions *definitions = data;
    struct otf2_property *property = array_add(&definitions->properties);

    if (!property)
        return OTF2_CALLBACK_INTERRUPT;
    *property = (struct otf2_property){group, name, type, value};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_group(void *data, OTF2_GroupRef id UNUSED, OTF2_StringRef name UNUSED,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm,
                                  OTF2_GroupFlag flags UNUSED, uint32_t count,
                                  const uint64_t *members)
{
    struct otf2_definitions *definitions = data;

    if (type != OTF2_GROUP_TYPE_COMM_LOCATIONS || paradigm != OTF2_PARADIGM_MPI ||
        count <= definitions->ranks.count)
        return OTF2_CALLBACK_SUCCESS;
    if (array_reserve(&definitions->ranks, count) < 0)
        return OTF2_CALLBACK_INTERRUPT;
    memcpy(definitions->ranks.items, members, count * sizeof(*members));
    definitions->ranks.count = count;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_member(void *data, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description UNUSED, OTF2_MetricType type UNUSED,
                                   OTF2_MetricMode mode UNUSED, OTF2_Type value_type UNUSED,
                                   OTF2_Base base UNUSED, int64_t exponent UNUSED,
                                   OTF2_StringRef unit UNUSED)
{
    struct otf2_definitions *definitions = data;

    use_id(&definitions->free_ids.member, id);
    return keep(&definitions->members, id, &name, sizeof(name));
}

static OTF2_CallbackCode on_class(void *data, OTF2_MetricRef id, uint8_t count,
                                  const OTF2_MetricMemberRef *members,
                                  OTF2_MetricOccurrence occurrence UNUSED,
                                  OTF2_RecorderKind kind UNUSED)
{
    struct otf2_definitions *definitions = data;

    use_id(&definitions->free_ids.metric, id);
    if (count != 1)
        return OTF2_CALLBACK_SUCCESS;
    return keep(&definitions->classes, id, members, sizeof(*members));
}

static OTF2_CallbackCode on_instance(void *data, OTF2_MetricRef id, OTF2_MetricRef class,
                                     OTF2_LocationRef recorder, OTF2_MetricScope kind UNUSED,
                                     uint64_t scope UNUSED)
{
    struct otf2_definitions *definitions = data;
    struct otf2_instance *instance = array_add(&definitions->instances);

    if (!instance)
        return OTF2_CALLBACK_INTERRUPT;
    *instance = (struct otf2_instance){class, recorder};
    use_id(&definitions->free_ids.metric, id);
    return OTF2_CALLBACK_SUCCESS;
}

int otf2_open(const char *anchor, OTF2_Reader **reader, struct error *err)
{
    AUTO(OTF2_Reader_Close_p) OTF2_Reader *opened = NULL;
    int r;

    otf2_errors_reset();
    opened = OTF2_Reader_Open(anchor);
    r = otf2_check(opened ? OTF2_Reader_SetSerialCollectiveCallbacks(opened) : OTF2_ERROR_INVALID,
                   err, "cannot read the trace %s, which is damaged or needs a newer OTF2", anchor);
    if (r < 0)
        return r;
    *reader = TAKE(opened);
    return 0;
}

OTF2_ErrorCode otf2_each_definition(OTF2_Reader *reader,
                                    const OTF2_GlobalDefReaderCallbacks *callbacks, void *data)
{
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    OTF2_ErrorCode code;
    uint64_t declared = 0;
    uint64_t count = 0, most;

    if (!definitions)
        return OTF2_ERROR_INVALID;
    OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, data);
    OTF2_Reader_GetNumberOfGlobalDefinitions(reader, &declared);
    /* The reason for a bound is at otf2_records_bound(). */
    most = 2 * MIN(declared, UINT32_MAX) + 1;
    code = OTF2_Reader_ReadGlobalDefinitions(reader, definitions, most, &count);
    OTF2_Reader_CloseGlobalDefReader(reader, definitions);
    return code == OTF2_SUCCESS && (count < declared || count == most) ? OTF2_ERROR_INTEGRITY_FAULT
                                                                       : code;
}

int otf2_definitions_read(OTF2_Reader *reader, const char *anchor,
                          struct otf2_definitions *definitions, struct error *err)
{
    AUTO(OTF2_GlobalDefReaderCallbacks_Delete_p)
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    OTF2_ErrorCode code;

    if (!callbacks)
        return error_memory(err);
    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, on_clock);
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, on_string);
    OTF2_GlobalDefReaderCallbacks_SetAttributeCallback(callbacks, on_attribute);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, on_tree_node);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, on_location_group);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, on_location);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback(callbacks, on_property);
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, on_group);
    OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback(callbacks, on_member);
    OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback(callbacks, on_class);
    OTF2_GlobalDefReaderCallbacks_SetMetricInstanceCallback(callbacks, on_instance);
    code = otf2_each_definition(reader, callbacks, definitions);
    if (code == OTF2_ERROR_INTERRUPTED_BY_CALLBACK)
        return error_memory(err);
    return otf2_check(code, err, "the definitions of %s are damaged; copy or record it again",
                      anchor);
}

void otf2_definitions_free(struct otf2_definitions *definitions)
{
    struct map *maps[] = {&definitions->strings, &definitions->attributes, &definitions->tree_nodes,
                          &definitions->groups,  &definitions->locations,  &definitions->members,
                          &definitions->classes};

    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        size_t position = 0;

        for (void *value; (value = map_next(maps[i], &position));)
            free(value);
        map_free(maps[i]);
    }
    free(definitions->properties.items);
    free(definitions->instances.items);
    free(definitions->ranks.items);
}

const char *otf2_string(const struct otf2_definitions *definitions, OTF2_StringRef id)
{
    const char *text = map_get(&definitions->strings, id);

    return text ? text : "";
}
