/*
 * The first process of an arm64 guest. It runs the source perf on a rank with a loop of known
 * length, once for each of its arguments, which are lists of counters. It stands in for the
 * encoder, and prints each column's rise.
 */

#include "daemon/sources/source.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define INSTRUCTIONS 80000000 /* in each of two threads and one child */

static const char *label;
static int go[2], done[2];

void encoder_seed(const struct encoder *encoder UNUSED, struct column *column UNUSED,
                  int64_t value UNUSED)
{
}

bool encoder_put(struct encoder *encoder UNUSED, struct column *column, int64_t value)
{
    const struct subject *subject = &column->subject;

    printf("RISE %s %d %d %s %jd\n", label, subject->scope, column->counter,
           subject->name[0] ? subject->name : "-", (intmax_t)(value - column->state.value));
    column->state.value = value;
    return true;
}

static void must(bool condition, const char *what)
{
    if (condition)
        return;
    printf("FAILED %s: %s\n", what, strerror(errno));
    exit(EXIT_FAILURE);
}

static void *spin(void *unused UNUSED)
{
#ifdef __aarch64__
    unsigned long left = INSTRUCTIONS / 2;

    __asm__ volatile("0: sub %0, %0, 1; cbnz %0, 0b" : "+r"(left));
#endif
    return NULL;
}

static void *work_on_request(void *unused UNUSED)
{
    for (char byte; read(go[0], &byte, 1) == 1;) {
        pthread_t late;
        pid_t child = fork();

        if (child == 0)
            _exit(spin(NULL) != NULL);
        must(pthread_create(&late, NULL, spin, NULL) == 0, "start a thread");
        spin(NULL);
        pthread_join(late, NULL);
        waitpid(child, NULL, 0);
        must(write(done[1], "", 1) == 1, "report");
    }
    return NULL;
}

/* The work is done by a thread that was there before the counters, and by what it starts later. */
static pid_t start_rank(void)
{
    pthread_t early;
    char byte;
    pid_t pid;

    must(pipe(go) == 0 && pipe(done) == 0, "make pipes");
    pid = fork();
    if (pid == 0) {
        must(pthread_create(&early, NULL, work_on_request, NULL) == 0, "start a thread");
        must(write(done[1], "", 1) == 1, "report");
        pause();
    }
    must(read(done[0], &byte, 1) == 1, "await the rank");
    return pid;
}

static void count(const char *list, pid_t rank, bool without_ranks, int run)
{
    struct census_process process = {.pid = rank, .job = 1, .launch = 1};
    struct census census = {.processes = {&process, 1, 1}};
    struct source_setup setup = {
        .root = open("/", O_PATH),
        .interval = SEC,
        .census = &census,
        .perf = {.counters = list, .interval = SEC, .without_ranks = without_ranks}};
    void *perf = perf_source.create(&setup);

    for (int tick = 0; tick < 3; tick++) {
        struct error note = {""}, err = {""};
        struct sample sample = {.note = &note};
        char name[32], byte;

        snprintf(name, sizeof(name), "%d.%s.%d", run, without_ranks ? "cpus" : "both", tick);
        label = name;
        must(tick == 0 || (write(go[1], "", 1) == 1 && read(done[0], &byte, 1) == 1), "work");
        must(perf_source.sample(perf, &sample, &err) == 0, err.text);
        printf("NOTE %s %s\n", name, note.text);
    }
    perf_source.destroy(perf);
    close(setup.root);
}

int main(int argc, char **argv)
{
    static char output[1 << 20];
    pid_t rank, tests;
    int status;

    mkdir("/proc", 0755);
    mkdir("/sys", 0755);
    must(mount("proc", "/proc", "proc", 0, NULL) == 0 &&
             mount("sysfs", "/sys", "sysfs", 0, NULL) == 0,
         "mount");
    tests = fork();
    if (tests == 0)
        must(execl("/test-perf-groups", "test-perf-groups", NULL) == 0, "run the unit tests");
    must(waitpid(tests, &status, 0) == tests, "await the unit tests");
    printf("UNIT %d\n", status);
    fflush(stdout);

    rank = start_rank();
    /* The console is slow, and would add its instructions to the CPU's. */
    setvbuf(stdout, output, _IOFBF, sizeof(output));
    for (int i = 1; i < argc; i++) {
        count(argv[i], rank, false, i);
        count(argv[i], rank, true, i);
    }
    printf("END\n");
    fflush(stdout);
    return reboot(RB_POWER_OFF);
}
