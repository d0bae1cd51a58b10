/* rankmon-threads: prints the stack of every thread of some processes and of their descendants. */
#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "sampler/thread-copy.h"
#include "trace/code-names.h"
#include "wire/stack-lines.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#define PRINTABLE(text) text_printable((char[4 *NAME_TEXT_SIZE]){0}, 4 * NAME_TEXT_SIZE, text)

struct task {
    pid_t pid;
    pid_t parent;
    char state;
    char name[TASK_NAME_SIZE];
};

struct survey {
    int64_t uid;
    struct map asked; /* the pids */
    ARRAY(struct task) processes;
    struct map binaries;
    struct code_names names;
};

static bool read_task(int folder, const char *entry, struct task *task)
{
    char path[64], text[512], *name, *rest;
    AUTO_CLOSE int fd = -1;
    int64_t pid;
    ssize_t size;

    if (text_to_integer(entry, 1, INT32_MAX, &pid) < 0)
        return false;
    snprintf(path, sizeof(path), "%d/stat", (int)pid);
    fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    text[MAX(size, 0)] = '\0';
    name = strchr(text, '(');
    rest = strrchr(text, ')');
    if (!name || !rest || strlen(rest) < strlen(") S 1"))
        return false;
    *rest = '\0';
    *task =
        (struct task){(pid_t)pid, (pid_t)strtol(rest + strlen(") S"), NULL, 10), .state = rest[2]};
    text_copy(task->name, sizeof(task->name), name + 1);
    return true;
}

static int list_processes(struct survey *survey)
{
    AUTO(closedir_p) DIR *entries = opendir("/proc");
    struct task task;

    if (!entries)
        return error_code(errno);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (!read_task(dirfd(entries), entry->d_name, &task))
            continue;
        if (!array_add(&survey->processes))
            return -ENOMEM;
        survey->processes.items[survey->processes.count - 1] = task;
    }
    return 0;
}

static void print_frame(struct survey *survey, const struct site *site)
{
    struct code_place place = {.name = "??", .object = ""};

    if (site->binary)
        code_names_find(&survey->names, site->binary->path, site->address, true, &place);
    printf("F\t%s\t%s\t%s\t%d\n", PRINTABLE(place.name), PRINTABLE(place.object),
           PRINTABLE(place.file ? place.file : ""), place.line);
}

static void print_thread(struct survey *survey, struct space *space, pid_t asked,
                         const struct task *thread)
{
    struct thread_stack stack;
    struct error err;
    int r = thread_unwind(space, thread->pid, thread->state, &stack, &err);

    if (r < 0 && r != -ESRCH)
        printf("E\t%d\t%d\t%d\t%s\n", asked, space->pid, thread->pid, err.text);
    if (r < 0)
        return;
    printf("T\t%d\t%d\t%d\t%c\t%d\t%s\n", asked, space->pid, thread->pid, thread->state,
           stack.whole, PRINTABLE(thread->name));
    for (size_t i = 0; i < stack.count; i++)
        print_frame(survey, &stack.sites[i]);
}

/* Gives whether it has a thread that lives. */
static bool print_process(struct survey *survey, pid_t asked, pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d/task", pid);
    AUTO(closedir_p) DIR *entries = path ? opendir(path) : NULL;
    struct space space = {&survey->binaries, pid, .stale = true};
    bool lives = false;
    struct task thread;

    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (!read_task(dirfd(entries), entry->d_name, &thread) || strchr("ZX", thread.state))
            continue;
        print_thread(survey, &space, asked, &thread);
        lives = true;
    }
    free(space.mappings.items);
    return lives;
}

/* A rank may be a script that runs the program. */
static void print_descendants(struct survey *survey, pid_t asked, pid_t parent, int depth)
{
    for (size_t i = 0; depth < THREAD_DESCENT_MAX && i < survey->processes.count; i++) {
        pid_t pid = survey->processes.items[i].pid;

        if (survey->processes.items[i].parent != parent || pid == getpid() ||
            map_get(&survey->asked, (uint64_t)pid))
            continue;
        print_process(survey, asked, pid);
        print_descendants(survey, asked, pid, depth + 1);
    }
}

/* The owner tells a rank from a later process that has its pid. */
static void print_rank(struct survey *survey, pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d", pid);
    struct stat folder;

    if (path && stat(path, &folder) == 0 && folder.st_uid == survey->uid &&
        print_process(survey, pid, pid))
        print_descendants(survey, pid, pid, 0);
    else
        printf("E\t%d\t%d\t0\tit has ended, or is hidden from this user\n", pid, pid);
}

int main(int argc, char **argv)
{
    static struct survey survey;
    bool understood = argc > 2 && text_to_integer(argv[1], 0, UINT32_MAX, &survey.uid) == 0;
    int64_t pid;
    int r = 0;

    for (int i = 2; understood && r == 0 && i < argc; i++) {
        understood = text_to_integer(argv[i], 1, INT32_MAX, &pid) == 0;
        r = understood ? map_put(&survey.asked, (uint64_t)pid, &survey) : 0;
    }
    if (!understood) {
        log_error("it takes a user's number and pids; use 'rankmon stacks', which starts it");
        return EXIT_USAGE;
    }
    if (r < 0 || (r = list_processes(&survey)) < 0) {
        log_error("cannot list the processes: %s", strerror(-r));
        return EXIT_FAILURE;
    }
    /* If this program were stopped, so might be a thread of the job. */
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    code_names_start(&survey.names);
    puts("\n" THREADS_FIRST_LINE);
    for (int i = 2; i < argc; i++) {
        text_to_integer(argv[i], 1, INT32_MAX, &pid);
        print_rank(&survey, (pid_t)pid);
    }
    puts(THREADS_LAST_LINE);
    code_names_free(&survey.names);
    binaries_free(&survey.binaries);
    return fflush(stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
