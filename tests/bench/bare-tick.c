/*
 * bare-tick RATE FILE...: the floor of a sampler. It wakes RATE times a second and reads each file
 * through a descriptor that stays open. Once a second it sends a few bytes to its standard input,
 * which is a socket. It parses nothing, and awaits no answer.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000L
#define FILES_MAX 16
#define FRAME_SIZE 512
#define PAGE_NEARLY 3072 /* the kernel ends a read of many lines at the last that fits a page */

static char text[1 << 20];

static void read_whole(int fd)
{
    ssize_t size = PAGE_NEARLY;

    for (off_t offset = 0; size >= PAGE_NEARLY; offset += size) {
        size = pread(fd, text, sizeof(text), offset);
        if (size < 0)
            err(EXIT_FAILURE, "cannot read");
    }
}

/* Halfway between the daemon's ticks, since the second to read finds the kernel's code cached. */
static void await_tick(long period)
{
    struct timespec at;

    clock_gettime(CLOCK_REALTIME, &at);
    at.tv_nsec += period - (at.tv_nsec + period / 2) % period;
    at = (struct timespec){at.tv_sec + at.tv_nsec / SECOND, at.tv_nsec % SECOND};
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &at, NULL);
}

int main(int argc, char **argv)
{
    long rate = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    int count = argc - 2, files[FILES_MAX];

    if (rate < 1 || count > FILES_MAX)
        errx(EXIT_FAILURE, "usage: bare-tick RATE FILE...");
    for (int i = 0; i < count; i++)
        files[i] = open(argv[i + 2], O_RDONLY);
    for (long tick = 1;; tick++) {
        await_tick(SECOND / rate);
        for (int i = 0; i < count; i++)
            read_whole(files[i]);
        if (tick % rate == 0 && send(STDIN_FILENO, text, FRAME_SIZE, 0) < 0)
            err(EXIT_FAILURE, "cannot send");
    }
}
