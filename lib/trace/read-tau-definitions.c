/* Finds and reads the .edf file that says what a TAU trace's event numbers mean. */
#include "base/text.h"
#include "trace/read-tau.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#define TAG_SEND (-7)
#define TAG_RECEIVE (-8)
#define RANK_FILE "tautrace.+([0-9]).+([0-9]).+([0-9]).trc?(.gz)"

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* TAU writes facts about the process as counters named "KEY | VALUE". */
static struct meaning meaning_of_value(struct tau *tau, const char *name, bool rising)
{
    const char *host = text_after(name, "Hostname | ");
    const char *pid = text_after(name, "pid | ");
    struct trace_metric metric = {name, .mode = rising ? TRACE_TOTAL : TRACE_LEVEL,
                                  .type = TRACE_SIGNED};
    int64_t number;

    if (host)
        return (struct meaning){HOST, .host = trace_text(tau->trace, host)};
    if (pid && text_to_integer(pid, 1, INT_MAX, &number) == 0)
        return (struct meaning){PID, (uint32_t)number};
    if (strstr(name, " | ") || fnmatch("* |", name, 0) == 0)
        return (struct meaning){IGNORED};
    return (struct meaning){VALUE, trace_add_metric(tau->trace, metric)};
}

/* `id group tag "name" kind`. Names are not escaped, and a group may hold spaces. */
static bool define(struct tau *tau, char *line)
{
    char *opening = strchr(line, '"');
    char *closing = strrchr(line, '"');
    struct meaning *meaning;
    char *group, *tag_text, *name, *kind;
    unsigned long long id = strtoull(line, &group, 10);
    int64_t tag;

    if (group == line || opening == closing)
        return false;
    *opening = *closing = '\0';
    group = trim(group);
    tag_text = strrchr(group, ' ');
    if (!tag_text || text_to_integer(tag_text + 1, INT_MIN, INT_MAX, &tag) < 0)
        return false;
    *tag_text = '\0';
    name = trim(opening + 1);
    kind = trim(closing + 1);
    meaning = array_add(&tau->meanings);
    tau->trace->inner->out_of_memory |= !meaning;
    if (!meaning)
        return true;
    if (text_equal(kind, "EntryExit"))
        *meaning = (struct meaning){
            CALL, trace_add_region(tau->trace, (struct trace_region){name, trim(group)})};
    else if (text_equal(kind, "TriggerValue"))
        *meaning = meaning_of_value(tau, name, tag == 1);
    else if (tag == TAG_SEND || tag == TAG_RECEIVE)
        meaning->kind = tag == TAG_SEND ? SEND : RECEIVE;
    else if (text_equal(name, "FLUSH_CLOSE"))
        meaning->kind = CLOSE;
    meaning->is_root = text_equal(name, ".TAU application");
    trace_remember(tau->trace, &tau->events, id, tau->meanings.count - 1);
    return true;
}

static int read_definitions(struct tau *tau, struct error *err)
{
    AUTO(fclose_p) FILE *file = fopen(tau->definitions, "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    ssize_t length;

    if (!file)
        return error_system(err, errno, "cannot read %s", tau->definitions);
    map_free(&tau->events);
    tau->meanings.count = 0;
    for (size_t number = 1; (length = getline(&line, &capacity, file)) > 0; number++) {
        bool whole = line[length - 1] == '\n';
        char *text = trim(line);

        if (!*text || *text == '#' || (number == 1 && !strchr(text, '"')) || define(tau, text))
            continue;
        if (whole)
            return error_set(err, EBADMSG,
                             "%s, line %zu: not `id group tag \"name\" kind`; copy the trace again",
                             tau->definitions, number);
        trace_warn(tau->trace, "%s is cut off in line %zu", tau->definitions, number);
    }
    return ferror(file) ? error_system(err, errno, "cannot read %s", tau->definitions) : 0;
}

bool tau_is_rank_file(const char *path)
{
    return fnmatch(RANK_FILE, basename(path), FNM_EXTMATCH) == 0;
}

/* A rank's file has events.NODE.edf; a merged one has the .edf of its own name, or tau.edf. */
int tau_find_definitions(struct tau *tau, const char *path, unsigned node, struct error *err)
{
    int folder = (int)(basename(path) - path);
    const char *suffix = strstr(path + folder, ".trc") ?: strchr(path, '\0');
    AUTO_FREE char *of_rank = text_format("%.*sevents.%u.edf", folder, path, node);
    AUTO_FREE char *of_name = text_format("%.*s.edf", (int)(suffix - path), path);
    AUTO_FREE char *merged = text_format("%.*stau.edf", folder, path);
    const char *for_rank[] = {of_rank, of_name, NULL};
    const char *for_other[] = {of_name, merged, of_rank, NULL};
    const char *const *choices = tau_is_rank_file(path) ? for_rank : for_other;

    if (!of_rank || !of_name || !merged)
        return error_memory(err);
    for (size_t i = 0; choices[i]; i++) {
        if (tau->definitions && text_equal(choices[i], tau->definitions))
            return 0;
        if (access(choices[i], F_OK) == 0) {
            free(tau->definitions);
            tau->definitions = strdup(choices[i]);
            return tau->definitions ? read_definitions(tau, err) : error_memory(err);
        }
    }
    return error_set(err, ENOENT, "%s cannot be read without %s; copy that beside it", path,
                     choices[0]);
}
