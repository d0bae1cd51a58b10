/* Reads a launch's check files, and gathers the errors of its ranks, its replay and its endings. */
#include "analysis/check.h"

#include "analysis/check-replay.h"
#include "base/fs.h"

#include <fcntl.h>
#include <signal.h>

struct case_file {
    struct check_log *logs; /* by rank */
    int size;
    struct check_verdict *verdict; /* NULL unless the launch was ended for being stuck */
    bool *ended_by_error;          /* by rank */
};

static void case_file_free(struct case_file *file)
{
    for (int rank = 0; file->logs && rank < file->size; rank++)
        check_log_free(&file->logs[rank]);
    free(file->logs);
    free(file->verdict);
    free(file->ended_by_error);
}

static int case_file_start(struct case_file *file, int size)
{
    file->size = size;
    file->logs = calloc((size_t)size, sizeof(*file->logs));
    file->ended_by_error = calloc((size_t)size, sizeof(bool));
    for (int rank = 0; file->logs && rank < size; rank++)
        file->logs[rank].rank = rank;
    return file->logs && file->ended_by_error ? 0 : -ENOMEM;
}

/* A file that cannot be read leaves its rank unchecked. */
static int read_log(struct check_log *log, const char *stem, uint64_t length)
{
    int r = check_log_read(log, stem, length);

    if (r < 0)
        check_log_free(log);
    return r == -ENOMEM ? r : 0;
}

static size_t verdict_size(int ranks)
{
    return sizeof(struct check_verdict) + (size_t)ranks * sizeof(uint64_t);
}

static uint64_t still_length(const struct check_pulse *pulse)
{
    return pulse->still ? pulse->length : 0;
}

int check_leave_verdict(const char *folder, const struct check_runner *ranks, int size,
                        uint64_t launch, int64_t timeout, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" CHECK_VERDICT_FORMAT, folder, launch);
    AUTO_FREE struct check_verdict *verdict = malloc(verdict_size(size));

    if (!path || !verdict)
        return error_memory(err);
    verdict->timeout = timeout;
    for (int rank = 0; rank < size; rank++)
        verdict->lengths[rank] = still_length(&ranks[rank].pulse);
    return fs_replace_file(path, verdict, verdict_size(size), err);
}

static int read_verdict(struct case_file *file, const struct log_launch *launch)
{
    const char *stem = launch->ranks.items[0].stem;
    AUTO_FREE char *path =
        text_format("%.*s" CHECK_VERDICT_FORMAT, (int)(basename(stem) - stem), stem, launch->id);
    AUTO_FREE struct check_verdict *verdict = malloc(verdict_size(file->size));
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    if (!path || !verdict)
        return -ENOMEM;
    if (fd >= 0 && read(fd, verdict, verdict_size(file->size)) == (ssize_t)verdict_size(file->size))
        file->verdict = TAKE(verdict);
    return 0;
}

int check_is_stuck(const struct check_runner *ranks, int size, uint32_t checks)
{
    AUTO(case_file_free) struct case_file file = {0};
    AUTO(check_errors_free) struct check_errors errors = {0};
    int r = case_file_start(&file, size);

    check_errors_start(
        &errors, checks & ~(CHECK_BIT(CHECK_POTENTIAL) | CHECK_BIT(CHECK_INSUFFICIENT_BUFFER)),
        size);
    for (int rank = 0; r == 0 && rank < size; rank++) {
        struct check_log *log = &file.logs[rank];

        if (!ranks[rank].pulse.still)
            continue;
        r = read_log(log, ranks[rank].stem, 0);
        log->still = reader_left(&log->records) == ranks[rank].pulse.length;
        if (!log->still)
            check_log_free(log);
    }
    return r < 0 ? r : check_replay(file.logs, size, 0, &errors);
}

static int read_rank(struct case_file *file, const struct log_rank *rank)
{
    struct check_log *log = &file->logs[rank->process.rank];
    uint64_t limit = file->verdict ? file->verdict->lengths[log->rank] : 0;
    struct check_pulse pulse = {0};
    int r;

    if (log->traced)
        return 0;
    log->traced = rank;
    r = read_log(log, rank->stem, limit);
    /* A job that hung may also have been ended by its user, or by a time limit. */
    if (!file->verdict && check_pulse_read(rank->stem, &pulse) == 0)
        limit = still_length(&pulse);
    log->still = limit > 0 && reader_left(&log->records) == limit;
    return r;
}

static void add_own_errors(struct case_file *file, const struct check_log *log,
                           struct check_errors *errors)
{
    for (size_t i = 0; i < log->errors.count; i++) {
        struct reader record = log->errors.items[i];
        uint64_t signature = (uint64_t)reader_signed(&record);
        bool fatal = reader_signed(&record);
        struct check_side sides[2];
        char text[CHECK_TEXT_SIZE];
        struct check_note note;
        size_t count = 0;

        reader_text(&record, text, sizeof(text));
        do
            sides[count++] = (struct check_side){log, record, false};
        while (check_next_note(log, &record, &note) && reader_left(&record) > 0 &&
               count < COUNT_OF(sides));
        if (record.failed || signature >= CHECK_SIGNATURE_COUNT || !*text)
            continue;
        file->ended_by_error[log->rank] |= fatal;
        check_errors_add(errors, (enum check_signature)signature, sides, count, "%s", text);
    }
}

/* How much an early end points to the rank itself, and not to a launcher that was clearing up. */
enum blame {
    BLAME_NONE,
    BLAME_KILLED_WAITING,
    BLAME_KILLED,
    BLAME_OWN,
};

static enum blame blame_of(const struct case_file *file, const struct log_rank *rank)
{
    const struct assemble_ending *ending = &rank->process.ending;
    bool killed = ending->kind == LOG_ENDING_UNKNOWN ||
                  (ending->kind == LOG_ENDING_SIGNAL &&
                   (ending->code == SIGTERM || ending->code == SIGKILL || ending->code == SIGINT ||
                    ending->code == SIGHUP || ending->code == SIGPIPE));

    if (rank->finalized || file->ended_by_error[rank->process.rank] ||
        ending->kind == LOG_ENDING_ABORT)
        return BLAME_NONE;
    if (killed)
        return rank->in_call ? BLAME_KILLED_WAITING : BLAME_KILLED;
    /* MPI exits by itself when it loses its launcher. */
    return ending->kind == LOG_ENDING_EXIT && rank->in_call ? BLAME_KILLED_WAITING : BLAME_OWN;
}

static void add_early_ends(const struct case_file *file, const struct log_launch *launch,
                           bool stuck, struct check_errors *errors)
{
    enum blame most = stuck ? BLAME_OWN : BLAME_KILLED_WAITING;

    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct log_rank *rank = &launch->ranks.items[i];

        most = MAX(most, blame_of(file, rank));
        if (file->ended_by_error[rank->process.rank] ||
            rank->process.ending.kind == LOG_ENDING_ABORT)
            most = BLAME_OWN;
    }
    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct log_rank *rank = &launch->ranks.items[i];
        const struct check_log *log = &file->logs[rank->process.rank];
        const struct assemble_ending *ending = &rank->process.ending;
        bool signalled = ending->kind == LOG_ENDING_SIGNAL || ending->kind == LOG_ENDING_UNKNOWN;

        if (blame_of(file, rank) == most)
            check_errors_add(errors, signalled ? CHECK_EXIT_SIGNAL : CHECK_EXIT_EARLY,
                             &(struct check_side){log, log->last_call, true}, 1,
                             "the process %s, in or after the call shown", ending->text);
    }
}

int check_launch(struct log_launch *launch, int number, struct check_result *result)
{
    AUTO(case_file_free) struct case_file file = {0};
    AUTO(check_errors_free) struct check_errors errors = {0};
    uint32_t checks = 0;
    int r = case_file_start(&file, launch->size);

    *result = (struct check_result){0};
    if (r == 0)
        r = read_verdict(&file, launch);
    for (size_t i = 0; r == 0 && i < launch->ranks.count; i++)
        r = read_rank(&file, &launch->ranks.items[i]);
    for (int rank = 0; r == 0 && rank < file.size; rank++) {
        checks |= file.logs[rank].checks;
        result->unchecked += !file.logs[rank].checks;
        result->cut += (file.logs[rank].flags & CHECK_CUT) != 0;
        result->blind += (file.logs[rank].flags & CHECK_BLIND) != 0;
    }
    if (r < 0 || !checks)
        return r;
    check_errors_start(&errors, checks, file.size);
    r = check_replay(file.logs, file.size, file.verdict ? file.verdict->timeout : 0, &errors);
    if (r < 0)
        return r;
    for (int rank = 0; rank < file.size; rank++)
        add_own_errors(&file, &file.logs[rank], &errors);
    if (!file.verdict)
        add_early_ends(&file, launch, r > 0, &errors);
    result->overflowed = errors.overflowed;
    return check_errors_finish(&errors, launch, number, &result->findings);
}
