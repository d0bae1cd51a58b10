/* Merges errors, and makes findings and markers of them. */
#include "analysis/check-errors.h"

#include "analysis/check-texts.h"
#include "analysis/finding.h"

#include <ctype.h>
#include <stdarg.h>

/* The ranks that made one call at one place. The arguments are those of the first. */
struct shown_call {
    uint64_t place;
    bool earlier;
    bool *ranks;
    int first_rank;
    struct buf text;
    struct code_place code;
};

struct check_error {
    enum check_signature signature;
    uint64_t key;
    char text[CHECK_TEXT_SIZE];
    int64_t *times; /* when each rank first had it, or 0 */
    bool spread;    /* to ranks that the text does not tell of */
    size_t call_count;
    struct shown_call calls[CHECK_SIDES_MAX];
};

void check_errors_start(struct check_errors *errors, uint32_t checks, int size)
{
    *errors = (struct check_errors){.checks = checks, .size = size};
    code_names_start(&errors->names);
}

void check_errors_free(struct check_errors *errors)
{
    size_t position = 0;

    for (size_t i = 0; i < errors->list.count; i++) {
        struct check_error *error = errors->list.items[i];

        for (size_t k = 0; k < error->call_count; k++) {
            free(error->calls[k].ranks);
            buf_free(&error->calls[k].text);
        }
        free(error->times);
        free(error);
    }
    free(errors->list.items);
    for (void *place; (place = map_next(&errors->places, &position));)
        free(place);
    map_free(&errors->places);
    code_names_free(&errors->names);
}

/* The compiler may have made several calls of one line. */
static uint64_t place_of(struct check_errors *errors, const struct check_side *side)
{
    struct check_note note;
    struct code_place code;
    uint64_t key, *place;

    if (!side->note.at)
        return 0;
    note = check_note_at(side->log, side->note);
    key = hash_number(hash_number(side->earlier, (uintptr_t)note.function), (uintptr_t)note.site);
    place = map_get(&errors->places, key);
    if (place)
        return *place;
    place = malloc(sizeof(*place));
    if (!place || map_put(&errors->places, key, place) < 0) {
        free(place);
        errors->failed = true;
        return 0;
    }
    check_name_site(note.site, &errors->names, &code);
    *place = hash_text(hash_text(side->earlier, note.function->name),
                       code.file ? code.file : code.object);
    *place =
        hash_number(*place, code.file || !note.site ? (uint64_t)code.line : note.site->address);
    return *place;
}

static bool is_exit(enum check_signature signature)
{
    return signature == CHECK_EXIT_EARLY || signature == CHECK_EXIT_SIGNAL;
}

/* Neither the order of the places counts, nor how many ranks were at each. */
static uint64_t key_of(struct check_errors *errors, enum check_signature signature,
                       const struct check_side *sides, size_t count)
{
    AUTO(map_free) struct map seen = {0};
    uint64_t key = signature;

    for (size_t i = 0; i < count; i++) {
        uint64_t place = place_of(errors, &sides[i]);

        key += map_get(&seen, place) ? 0 : place;
        errors->failed |= map_put(&seen, place, errors) < 0;
    }
    return key;
}

static struct check_error *error_for(struct check_errors *errors, uint64_t key)
{
    struct check_error *error;

    for (size_t i = 0; i < errors->list.count; i++) {
        if (errors->list.items[i]->key == key)
            return errors->list.items[i];
    }
    errors->overflowed |= errors->list.count == CHECK_ERRORS_MAX;
    if (errors->overflowed)
        return NULL;
    error =
        array_reserve(&errors->list, errors->list.count + 1) < 0 ? NULL : calloc(1, sizeof(*error));
    if (error) {
        errors->list.items[errors->list.count++] = error;
        error->key = key;
        error->times = calloc((size_t)errors->size, sizeof(*error->times));
    }
    errors->failed |= !error || !error->times;
    return errors->failed ? NULL : error;
}

/* The first sides of an error are shown apart, since their arguments may be what differs. */
static void add_call(struct check_errors *errors, struct check_error *error,
                     const struct check_side *side, bool apart, size_t from)
{
    uint64_t place = place_of(errors, side);
    struct check_note note = check_note_at(side->log, side->note);
    struct shown_call *call = NULL;

    for (size_t i = 0; !apart && i < error->call_count; i++) {
        if (error->calls[i].place == place && (!call || i <= from))
            call = &error->calls[i];
    }
    if (!call && error->call_count < CHECK_SIDES_MAX) {
        call = &error->calls[error->call_count++];
        *call = (struct shown_call){.place = place,
                                    .earlier = side->earlier,
                                    .first_rank = side->log->rank,
                                    .ranks = calloc((size_t)errors->size, sizeof(bool))};
        check_tell_call(side->log, &note, &errors->names, &call->text);
        check_name_site(note.site, &errors->names, &call->code);
        errors->failed |= !call->ranks || call->text.failed;
    }
    if (call && call->ranks)
        call->ranks[side->log->rank] = true;
}

void check_errors_add(struct check_errors *errors, enum check_signature signature,
                      const struct check_side *sides, size_t count, const char *format, ...)
{
    char text[CHECK_TEXT_SIZE];
    struct check_error *error;
    va_list arguments;
    bool first;

    if (!(errors->checks & CHECK_BIT(signature)) || errors->failed)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    error = error_for(errors, is_exit(signature) ? hash_text(signature, text)
                                                 : key_of(errors, signature, sides, count));
    if (!error)
        return;
    first = !error->text[0];
    if (first)
        text_copy(error->text, sizeof(error->text), text);
    error->signature = signature;
    for (size_t i = 0; i < count; i++) {
        const struct check_log *log = sides[i].log;
        int64_t *time = &error->times[log->rank];

        error->spread |= !first && !*time;
        if (!*time && log->traced)
            *time = sides[i].note.at && !sides[i].earlier && !is_exit(signature)
                        ? log_time(&log->traced->clock, check_note_at(log, sides[i].note).ticks)
                        : log->traced->process.end;
        if (sides[i].note.at)
            add_call(errors, error, &sides[i], first && count == 2, i);
    }
}

/* A send that nothing receives would block too, but that is not another mistake. */
static bool follows_from_another(const struct check_errors *errors, const struct check_error *error)
{
    for (size_t i = 0; error->signature == CHECK_POTENTIAL && i < errors->list.count; i++) {
        const struct check_error *other = errors->list.items[i];

        for (size_t k = 0; other->signature == CHECK_PENDING && k < error->call_count; k++) {
            if (error->calls[k].place == other->calls[0].place)
                return true;
        }
    }
    return false;
}

static json_t *show_call(const struct shown_call *call, int size, struct finding *finding)
{
    AUTO(finding_free) struct finding callers = {0};
    AUTO(buf_free) struct buf place = {0};
    json_t *ranks = json_array();
    const char *text = (const char *)call->text.data;

    for (int rank = 0; rank < size; rank++) {
        if (!call->ranks[rank])
            continue;
        finding_add_number(&callers, rank);
        json_array_append_new(ranks, json_integer(rank));
    }
    buf_printf(&place, "%s", call->code.name);
    if (call->code.file)
        buf_printf(&place, " at %s:%d", call->code.file, call->code.line);
    if (callers.ranks.count > 1)
        buf_printf(&place, " (the arguments are those of rank %d)", call->first_rank);
    finding->failed |= place.failed || callers.failed;
    if (!place.failed)
        finding_add_evidence(finding, "call", NAN, NULL, NULL, "%s%s: %s in %s", WHERE(&callers),
                             call->earlier ? ", last call" : "", text, (const char *)place.data);
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "ranks", ranks, "call", json_text(text),
                     "function", json_text(call->code.name), "file", json_text(call->code.file),
                     "line", json_integer_if(call->code.file, call->code.line));
}

static void add_ranks(const struct check_error *error, struct log_launch *launch,
                      struct finding *finding)
{
    finding->from = INT64_MAX;
    for (size_t i = 0; i < launch->ranks.count; i++) {
        struct log_rank *rank = &launch->ranks.items[i];
        int64_t time = error->times[rank->process.rank];
        struct log_mark *mark;
        const char **node;

        if (!time)
            continue;
        finding_add_number(finding, rank->process.rank);
        finding->from = MIN(finding->from, time);
        finding->to = MAX(finding->to, time);
        node = array_add(&finding->nodes);
        mark = array_add(&rank->marks);
        if (node)
            *node = rank->process.host;
        if (mark)
            *mark = (struct log_mark){time, text_format("%s: %s", finding->signature, error->text)};
        rank->marks.count -= mark && !mark->text;
        finding->failed |= !node || !mark || !mark->text;
    }
}

static json_t *make_finding(const struct check_error *error, struct log_launch *launch, int number)
{
#define ADVICE(id, name, advice) advice,
    static const char *const advice[] = {CHECK_SIGNATURES(ADVICE)};
    AUTO(finding_free) struct finding finding = {.kind = FINDING_MPI_ERROR, .launch = number};
    json_t *calls = json_array();

    text_copy(finding.signature, sizeof(finding.signature), check_signature_name(error->signature));
    add_ranks(error, launch, &finding);
    if (text_after(finding.signature, "LOCAL:"))
        buf_printf(&finding.summary, "In %s, %s.", WHERE(&finding), error->text);
    else
        buf_printf(&finding.summary, "%c%s.", toupper((unsigned char)*error->text),
                   error->text + 1);
    if (error->spread && text_after(finding.signature, "GLOBAL:"))
        buf_printf(&finding.summary, " In all it involves %s.", WHERE(&finding));
    buf_printf(&finding.advice, "%s", advice[error->signature]);
    for (size_t i = 0; i < error->call_count; i++)
        finding.failed |=
            json_array_append_new(calls, show_call(&error->calls[i], launch->size, &finding)) < 0;
    finding.details = json_pack("{s:o}", "calls", calls);
    return finding.details ? finding_json(&finding) : NULL;
}

static int compare_marks(const void *left, const void *right)
{
    return ORDER(((const struct log_mark *)left)->time, ((const struct log_mark *)right)->time);
}

int check_errors_finish(struct check_errors *errors, struct log_launch *launch, int number,
                        json_t **findings)
{
    AUTO_JSON json_t *all = json_array();

    for (size_t i = 0; !errors->failed && i < errors->list.count; i++) {
        const struct check_error *error = errors->list.items[i];

        if (!follows_from_another(errors, error))
            errors->failed = json_array_append_new(all, make_finding(error, launch, number)) < 0;
    }
    for (size_t i = 0; i < launch->ranks.count; i++)
        array_sort(&launch->ranks.items[i].marks, compare_marks);
    if (errors->failed || !all)
        return -ENOMEM;
    *findings = TAKE(all);
    return 0;
}
