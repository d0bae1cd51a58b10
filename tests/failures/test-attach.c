/*
 * `rankmon attach` writes its whole output or none, says why if none, and never changes its input.
 * It asks a real collector.
 */
#include "base/fs.h"
#include "base/text.h"
#include "cli/commands.h"
#include "tests/failures/samples.h"
#include "tests/failures/sweep.h"
#include "tests/unit/unit.h"
#include "trace/trace.h"

#include <math.h>
#include <otf2/otf2.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#ifndef COLLECTOR_PROGRAM
#define COLLECTOR_PROGRAM BINDIR "/rankmon-collector"
#endif

#define FRAMES 2
#define JSON_TRACE                                                                                 \
    "{\"host_name\":\"n1\",\"distributedInfo\":{\"rank\":0},\"traceEvents\":[\n"                   \
    "{\"ph\":\"X\",\"name\":\"step\",\"pid\":100,\"tid\":100,\"ts\":1704067201000000,"             \
    "\"dur\":2000000,\"args\":{\"k\":[1]}}]}\n"

struct way {
    const char *start; /* the scene; its trace is in/ */
    const char *input, *output;
    bool replaces;   /* the scene has an output already */
    uint64_t digest; /* of the output, where nothing fails */
};

static pid_t collector;
static char url[PATH_MAX];

static pid_t start_collector(const char *flag, const char *value, const char *last)
{
    pid_t pid = fork();

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl(COLLECTOR_PROGRAM, COLLECTOR_PROGRAM, "--data", "store", flag, value, last, NULL);
        _exit(EXIT_FAILURE);
    }
    return pid;
}

static void serve_samples(void)
{
    AUTO(buf_free) struct buf frames = {0};
    AUTO(buf_free) struct buf records = {0};
    int status;

    frame_write(&frames, &(struct frame){FRAME_HELLO, .hello = samples_hello});
    for (unsigned i = 0; i < FRAMES; i++)
        frame_write(&frames, &(struct frame){FRAME_DATA, .data = samples_frame(i, &records)});
    trial_write("n1.frames", frames.data, frames.size);
    insist(waitpid(start_collector("--import", "n1.frames", NULL), &status, 0) > 0 && status == 0);
    insist(getcwd(url, sizeof(url) / 2));
    snprintf(url + strlen(url), sizeof(url) / 2, "/http.sock");
    collector = start_collector("--http", url, "--read-only");
    while (access(url, F_OK) < 0)
        insist(waitpid(collector, NULL, WNOHANG) == 0 && poll(NULL, 0, 10) == 0);
}

#define RUN(command, ...)                                                                          \
    (optind = 0, command(COUNT_OF(((const char *[]){#command, __VA_ARGS__})),                      \
                         (char **)(const char *[]){#command, __VA_ARGS__, NULL}))

static int attach(const char *input, const char *output)
{
    return RUN(command_attach, input, "-o", output, "--url", url, "--force", "--tracks",
               "mem_used,task_rss");
}

static int set_up(void **state)
{
    if (sweep_set_up(state) < 0 || setenv("RANKMON_CONFIG", "/dev/null", true) < 0)
        return -1;
    serve_samples();
    insist(fs_make_folder("json/in", 0700, NULL) == 0);
    trial_write("json/in/t.json", JSON_TRACE, strlen(JSON_TRACE));
    insist(RUN(command_convert, "json/in", "-o", "gzip/in/t.json.gz") == 0);
    insist(RUN(command_convert, "json/in", "-o", "otf2/in") == 0);
    trial_walk("otf2", "again", trial_copy_file);
    insist(RUN(command_convert, "json/in", "-o", "again/out") == 0);
    return 0;
}

static int tear_down(void **state)
{
    kill(collector, SIGTERM);
    waitpid(collector, NULL, 0);
    return sweep_tear_down(state);
}

/* An anchor has a random id, so it is known by what can be read through it. */
static uint64_t digest_of(const char *output)
{
    AUTO_FREE char *anchor = text_format("%s/traces.otf2", output);
    AUTO(trace_close_p) struct trace *trace = NULL;

    insist(trace_open(output, NULL, &trace, NULL) == 0);
    unlink(anchor);
    return trial_digest(output);
}

/* Runs it, insists on all that holds whatever went wrong, and gives whether it succeeded. */
static bool attach_in_scene(const struct way *way)
{
    const uint64_t input = trial_digest("scene/in"), scene = trial_digest("scene");
    const size_t entries = trial_count_entries("scene");
    const off_t said_before = lseek(STDERR_FILENO, 0, SEEK_END);
    int status;

    saboteur_arm();
    status = attach(way->input, way->output);
    saboteur_disarm();
    insist(trial_digest("scene/in") == input);
    if (status != EXIT_SUCCESS) {
        AUTO(buf_free) struct buf said = trial_read(STDERR_FILENO);
        const char *message = (const char *)said.data + said_before;

        insist(status == EXIT_FAILURE);
        insist(trial_digest("scene") == scene && trial_count_entries("scene") == entries);
        insist(sweep_damage.path || saboteur_has_struck());
        insist_that(sweep_damage.path || strcasestr(message, "memory") ||
                        strcasestr(message, "No space") || strcasestr(message, "Input/output") ||
                        strstr(message, "I/O error"),
                    "the message does not name the cause");
        insist(strchr(message, '\n'));
        return false;
    }
    insist(trial_count_entries("scene") == entries + !way->replaces);
    return true;
}

static void play_calls(const struct scene *scene)
{
    struct way *way = (struct way *)scene->data;

    if (!attach_in_scene(way))
        return;
    way->digest = way->digest ?: digest_of(way->output);
    insist(!saboteur_plan() || digest_of(way->output) == way->digest);
}

static struct way ways[] = {
    {"otf2", "scene/in", .output = "scene/out"},
    {"json", "scene/in/t.json", .output = "scene/out.json"},
    {"gzip", "scene/in", .output = "scene/out"},
    {"again", "scene/in", .output = "scene/out", .replaces = true},
    {"otf2", "scene/in", .output = "scene/out.json.gz"},
};
#define WAYS_THAT_COPY 3

UNIT_TEST(a_failed_call_leaves_the_whole_output_or_none)
{
    size_t failures = 0;

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        AUTO_FREE char *name = text_format("%s to %s", ways[i].start, basename(ways[i].output));

        failures += sweep_calls(
            &(struct scene){name, ways[i].start, .play = play_calls, &ways[i], OTF2_Archive_Open});
    }
    assert_int_equal(failures, 0);
}

struct reading {
    struct trace *trace;
    size_t calls;
};

static int check_event(void *data, const struct trace_event *event)
{
    struct reading *reading = data;
    const char *name;
    bool sampled = false;

    reading->calls += event->kind == TRACE_ENTER;
    if (event->kind != TRACE_METRIC || isnan(event->metric.value))
        return 0;
    name = reading->trace->metrics.items[event->metric.metric].name;
    for (unsigned tick = 0; tick < FRAMES * FRAME_TICKS; tick++)
        sampled |= event->metric.value == samples_value(name, tick);
    insist(sampled || !(text_equal(name, "mem_used") || text_equal(name, "task_rss")));
    return 0;
}

/* Gives the number of calls, or -1 if it cannot be read. */
static ssize_t read_back(const char *path)
{
    AUTO(trace_close_p) struct trace *trace = NULL;
    struct error err;
    int r = trace_open(path, NULL, &trace, &err);
    struct reading reading = {.trace = trace};

    return r < 0 || trace_read_all(trace, check_event, &reading, &err) < 0 ? -1
                                                                           : (ssize_t)reading.calls;
}

/* These formats have no checksums, so a changed trace is often just another trace. */
static void play_damage(const struct scene *scene)
{
    const struct way *way = scene->data;

    if (attach_in_scene(way))
        insist(read_back(way->output) >= read_back(way->input));
}

UNIT_TEST(a_damaged_input_is_refused_or_keeps_what_can_be_read)
{
    size_t failures = 0;

    for (size_t i = 0; i < WAYS_THAT_COPY; i++)
        failures += sweep_files(&(struct scene){ways[i].start, ways[i].start, .play = play_damage,
                                                &ways[i], i == 0 ? OTF2_Archive_Open : NULL},
                                "in");
    assert_int_equal(failures, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_call_leaves_the_whole_output_or_none),
        cmocka_unit_test(a_damaged_input_is_refused_or_keeps_what_can_be_read),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
