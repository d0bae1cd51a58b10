/* Chooses trials, runs them, and shows those that fail. */
#include "tests/failures/sweep.h"

#include "base/array.h"
#include "base/fs.h"
#include "base/text.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define TRIALS_DEFAULT 6
#define TRIAL_SECONDS 120
#define TRIAL_CPU_SECONDS 3
#define FAILURES_SHOWN 10

struct damage sweep_damage;

static char *home;
static size_t *counted; /* shared with the trials */
static ARRAY(struct damage) damages;

int sweep_set_up(void **state UNUSED)
{
    void *frame;

    home = text_format("%s/rankmon-failures-XXXXXX",
                       access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir);
    counted =
        mmap(NULL, sizeof(*counted), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* Its first call loads a library. */
    backtrace(&frame, 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!home || counted == MAP_FAILED || !mkdtemp(home) || chdir(home) < 0)
        return -1;
    return mkdir("empty", 0700) | setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

int sweep_tear_down(void **state UNUSED)
{
    AUTO_FREE char *folder = TAKE(home);

    return fs_remove_tree(folder);
}

static size_t stride_for(size_t count)
{
    const char *wanted = getenv("FAILURE_TRIALS");
    int64_t most = TRIALS_DEFAULT;

    if (wanted && text_equal(wanted, "all"))
        return 1;
    insist_that(!wanted || text_to_integer(wanted, 1, INT32_MAX, &most) == 0,
                "FAILURE_TRIALS is a number or 'all'");
    return MAX((count + (size_t)most - 1) / (size_t)most, 1);
}

void sweep_rehearse(const struct scene *scene)
{
    trial_walk(scene->start, "scene", trial_copy_file);
    scene->play(scene);
}

static void show_crash(int number)
{
    void *stack[16], *const *struck;
    int depth = saboteur_stack(&struck, false);

    saboteur_pause();
    if (number != SIGABRT)
        backtrace_symbols_fd(stack, backtrace(stack, COUNT_OF(stack)), STDERR_FILENO);
    if (depth > 0)
        fputs("The call that was made to fail:\n", stderr);
    backtrace_symbols_fd(struck, depth, STDERR_FILENO);
    raise(number);
}

static void do_damage(uint8_t flipped)
{
    AUTO(buf_free) struct buf content = trial_read_file(sweep_damage.path);

    content.data[sweep_damage.offset] ^= flipped;
    trial_write(sweep_damage.path, content.data,
                sweep_damage.cut ? sweep_damage.offset : content.size);
}

static _Noreturn void be_trial(const struct scene *scene, const struct plan *plan, uint8_t flipped)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM, SIGXCPU};
    const struct sigaction action = {.sa_handler = show_crash, .sa_flags = (int)SA_RESETHAND};
    size_t descriptors = trial_count_entries("/proc/self/fd");

    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        sigaction(fatal[i], &action, NULL);
    alarm(TRIAL_SECONDS);
    setrlimit(RLIMIT_CPU, &(struct rlimit){TRIAL_CPU_SECONDS, TRIAL_SECONDS});
    trial_walk(scene->start, "scene", trial_copy_file);
    if (sweep_damage.path)
        do_damage(flipped);
    saboteur_begin(plan);
    scene->play(scene);
    saboteur_disarm();
    saboteur_forget_files();
    if (!scene->leaky || !(sweep_damage.path || saboteur_struck_within(scene->leaky))) {
        insist_that(saboteur_leaks() == 0, "%zu blocks of memory leak", saboteur_leaks());
        insist_that(trial_count_entries("/proc/self/fd") == descriptors, "a descriptor leaks");
    }
    insist_that(plan->nth == 0 || saboteur_has_struck(), "the scene is not the same each time");
    *counted = saboteur_count();
    _exit(EXIT_SUCCESS);
}

/* Adds to `failures` if the trial fails. */
static void try(const struct scene *scene, const struct plan *plan, uint8_t flipped,
                size_t *failures)
{
    AUTO_CLOSE int log = memfd_create("trial", MFD_CLOEXEC);
    AUTO(buf_free) struct buf said = {0};
    pid_t pid = fork();
    int status;

    insist(log >= 0 && pid >= 0);
    if (pid == 0) {
        dup2(log, STDERR_FILENO);
        be_trial(scene, plan, flipped);
    }
    insist(waitpid(pid, &status, 0) == pid);
    if (status == 0 || ++*failures > FAILURES_SHOWN || scene->faulty)
        return;
    said = trial_read(log);
    if (sweep_damage.path)
        printf("FAILED: %s, with %s %s at %zu (xor %#x)", scene->name, sweep_damage.path,
               sweep_damage.cut ? "cut" : "changed", sweep_damage.offset, flipped);
    else
        printf("FAILED: %s, at call %zu", scene->name, plan->nth);
    printf(", with the status %#x:\n%s", (unsigned)status, (const char *)said.data);
}

size_t sweep_one_way(const struct scene *scene, struct plan plan, size_t stride)
{
    static const char *const names[] = {"", "allocations", "own allocations", "writes", "syncs"};
    size_t failures = 0, trials = 0, count;

    try(scene, &plan, 0, &failures);
    count = failures ? 0 : *counted;
    stride = stride ?: stride_for(count);
    for (plan.nth = 1 + stride / 2; plan.nth <= count; plan.nth += stride, trials++)
        try(scene, &plan, 0, &failures);
    if (!scene->faulty && count > 0)
        printf("%s: %zu of %zu %s, %s; %zu failed\n", scene->name, trials, count, names[plan.calls],
               plan.lasting ? "with all after" : "alone", failures);
    return failures;
}

size_t sweep_calls(const struct scene *scene)
{
    size_t failures = 0;

    /* What a library sets up once is no leak. */
    sweep_rehearse(scene);
    for (enum call_kind calls = CALLS_ALLOCATION; calls <= CALLS_SYNC; calls++) {
        /* They are among all allocations, but so few that a sample of those would miss them. */
        if (calls == CALLS_OWN_ALLOCATION && stride_for(SIZE_MAX / 2) == 1)
            continue;
        failures += sweep_one_way(scene, (struct plan){calls, .lasting = false}, 0);
        failures += sweep_one_way(scene, (struct plan){calls, .lasting = true}, 0);
    }
    return failures;
}

static void list_damages(const char *path, const char *copy UNUSED)
{
    AUTO(buf_free) struct buf content = trial_read_file(path);

    for (size_t offset = 0; offset < content.size; offset++) {
        insist(array_add(&damages));
        damages.items[damages.count - 1] = (struct damage){strdup(path), .offset = offset};
    }
}

static size_t sweep_damages(const struct scene *scene, size_t stride)
{
    /* A cut; a length or a value that is a little off; and one that is far off. */
    static const uint8_t flips[] = {0, 0x01, 0xff};
    size_t failures = 0, trials = 0;

    insist(damages.count > 0);
    stride = MAX(stride, stride_for(damages.count));
    for (size_t i = stride / 2; i < damages.count; i += stride, trials++) {
        for (size_t way = 0; way < COUNT_OF(flips); way++) {
            sweep_damage = damages.items[i];
            sweep_damage.cut = flips[way] == 0;
            try(scene, &(struct plan){.calls = CALLS_NONE}, flips[way], &failures);
        }
    }
    if (!scene->faulty)
        printf("%s: %zu of %zu offsets, in 3 ways; %zu failed\n", scene->name, trials,
               damages.count, failures);
    while (damages.count > 0)
        free((char *)damages.items[--damages.count].path);
    sweep_damage = (struct damage){0};
    return failures;
}

size_t sweep_files(const struct scene *scene, const char *within)
{
    AUTO_FREE char *folder = text_format("scene/%s", within);

    sweep_rehearse(scene);
    trial_walk(scene->start, "scene", trial_copy_file);
    trial_walk(folder, NULL, list_damages);
    return sweep_damages(scene, 1);
}

size_t sweep_file(const struct scene *scene, const char *name, size_t stride)
{
    AUTO_FREE char *path = text_format("scene/%s", name);

    sweep_rehearse(scene);
    trial_walk(scene->start, "scene", trial_copy_file);
    list_damages(path, NULL);
    return sweep_damages(scene, stride);
}
