/* Each story takes a process past a limit of the agent or of its stacks: STORY [NUMBER] */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <rankmon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MIB (1024 * 1024)

static int number;

static void long_name(void)
{
    char name[600] = "";

    memset(name, 'x', sizeof(name) - 1);
    rankmon_region_begin(name);
    rankmon_region_end(name);
}

/* Loads ./0.so and the following ones, and calls the first and the last. */
static void libraries(void)
{
    for (int i = 0; i < number; i++) {
        char path[32];
        void (*work)(void);

        snprintf(path, sizeof(path), "./%d.so", i);
        work = (void (*)(void))dlsym(dlopen(path, RTLD_NOW), "work");
        if (i == 0 || i == number - 1)
            work();
    }
}

static void descriptors(void)
{
    int fd = open("file", O_WRONLY | O_CREAT, 0600);

    if (write(dup2(fd, number - 1), "a", 1) != 1 || write(dup2(fd, number), "bb", 2) != 2)
        exit(1);
}

static void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
}

static void rest(void)
{
    prctl(PR_SET_PDEATHSIG, 9);
    fputs("resting\n", stderr);
    pause();
}

/* NOLINTNEXTLINE(misc-no-recursion): to make a deep stack */
static __attribute__((noinline)) void descend(int depth, void (*then)(void))
{
    if (depth > 0)
        descend(depth - 1, then);
    else
        then();
    __asm__ volatile("");
}

static void spins_deep(void)
{
    descend(number, spin);
}

static void *roomy(void *unused)
{
    volatile char room[17 * MIB];

    room[0] = 0;
    descend(0, rest);
    return room[0] ? unused : NULL;
}

/* Generations of processes, of which the first rests deep in calls and has a thread with room. */
static void rests(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    if (fork() == 0) {
        for (int generation = 1; generation < number && fork() == 0; generation++)
            continue;
        rest();
    }
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 18 * (size_t)MIB);
    pthread_create(&thread, &attributes, roomy, NULL);
    descend(300, rest);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*tell)(void);
    } stories[] = {{"long_name", long_name},
                   {"libraries", libraries},
                   {"rests", rests},
                   {"spins_deep", spins_deep},
                   {"descriptors", descriptors}};

    number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof(stories) / sizeof(*stories); i++) {
        if (strcmp(argv[1], stories[i].name) == 0)
            stories[i].tell();
    }
    return 0;
}
