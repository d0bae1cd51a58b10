/*
 * An iterative solver in outline: each step computes, swaps a halo with the neighbours and sums a
 * residual. Its work is an amount of CPU time, so whatever takes its CPU makes it slower, but a
 * change in the CPU's speed, which on a virtual machine can cost as much as a fault, does not.
 * Arguments are NAME=NUMBER, of those in main().
 */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KIB 1024L
#define PAGE (4 * KIB)
#define WORK 6000000L /* nanoseconds in a step, of all ranks */
#define HALO (32 * KIB)
#define CHECKPOINT_STEPS 25
#define LOOKUPS 100

enum bug {
    NO_BUG,
    BOTH_RECEIVE,
    SKIPS_SUM,
    NULL_POINTER,
    HUGE_ARRAY
};

/* All after `rank` concern that rank alone. */
struct settings {
    long steps;
    long rank;
    long extra;      /* percent more than an even share of the work, which the others are spared */
    long checkpoint; /* KiB that it writes through to the disk now and then */
    long table;      /* KiB of a file that it makes, maps and looks things up in */
    long leak;       /* KiB a step */
    long bug;        /* strikes halfway */
};

static void require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static long cpu_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static double compute(long work)
{
    double sum = 0;

#pragma omp parallel for reduction(+ : sum)
    for (int part = 0; part < 2; part++) {
        double x = part;

        for (long end = cpu_time() + work / 2; cpu_time() < end;) {
            for (int i = 0; i < 4000; i++)
                x = x * 0.999 + 1;
        }
        sum += x;
    }
    return sum;
}

static int write_file(const char *name, long size)
{
    static char block[64 * KIB];
    int fd = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    require(fd >= 0, name);
    memset(block, 1, sizeof(block));
    for (long at = 0; at < size; at += (long)sizeof(block))
        require(write(fd, block, sizeof(block)) > 0, name);
    return fd;
}

static void checkpoint(long size)
{
    int fd = write_file("checkpoint", size);

    require(fdatasync(fd) == 0 && close(fd) == 0, "checkpoint");
}

static const char *map_table(long size)
{
    char *table = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, write_file("table", size), 0);

    require(table != MAP_FAILED && madvise(table, (size_t)size, MADV_RANDOM) == 0, "table");
    unlink("table");
    for (long at = 0; at < size; at += PAGE)
        (void)*(volatile char *)(table + at);
    return table;
}

static void use_memory(long size)
{
    require(mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED,
            "mmap");
}

static void strike(const struct settings *settings, int rank, int size)
{
    int word, chosen = rank == settings->rank;

    if (settings->bug == BOTH_RECEIVE || (settings->bug == SKIPS_SUM && chosen))
        MPI_Recv(&word, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (settings->bug == NULL_POINTER && chosen)
        *(volatile int *)NULL = 0; /* NOLINT(clang-analyzer-core.NullDereference): the bug */
    if (settings->bug == HUGE_ARRAY && chosen)
        use_memory(KIB * KIB * KIB);
}

static void solve(const struct settings *settings, int rank, int size)
{
    static char out[HALO], in[HALO];
    int chosen = rank == settings->rank;
    long percent = chosen ? 100 + settings->extra : 100 - settings->extra / (size - 1);
    const char *table = chosen && settings->table ? map_table(settings->table * KIB) : NULL;

    for (long step = 1; step <= settings->steps; step++) {
        double residual = compute(WORK / size * percent / 100);

        for (int i = 0; table && i < LOOKUPS; i++)
            residual += table[random() % (settings->table * KIB)];
        if (chosen && settings->leak)
            use_memory(settings->leak * KIB);
        if (chosen && settings->checkpoint && step % CHECKPOINT_STEPS == 0)
            checkpoint(settings->checkpoint * KIB);
        MPI_Sendrecv(out, HALO, MPI_BYTE, (rank + 1) % size, 0, in, HALO, MPI_BYTE,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (step == settings->steps / 2)
            strike(settings, rank, size);
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    struct settings settings = {.steps = 600};
    const struct {
        const char *name;
        long *value;
    } names[] = {{"steps=", &settings.steps}, {"rank=", &settings.rank},
                 {"extra=", &settings.extra}, {"checkpoint=", &settings.checkpoint},
                 {"table=", &settings.table}, {"leak=", &settings.leak},
                 {"bug=", &settings.bug}};
    int rank, size, level;

    for (int i = 1; i < argc; i++) {
        for (size_t k = 0; k < sizeof(names) / sizeof(*names); k++) {
            if (strncmp(argv[i], names[k].name, strlen(names[k].name)) == 0)
                *names[k].value = strtol(argv[i] + strlen(names[k].name), NULL, 10);
        }
    }
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    solve(&settings, rank, size);
    return MPI_Finalize();
}
