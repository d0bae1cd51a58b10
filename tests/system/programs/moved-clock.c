/*
 * A library to preload. The monotonic clocks are ahead by the seconds that are the size of the file
 * that MOVED_CLOCK names, and poll() returns often enough to notice. libfaketime cannot do this:
 * it breaks the timers of sd-event.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define POLL_MOST 20 /* milliseconds */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    const char *path = getenv("MOVED_CLOCK");
    int r = (int)syscall(SYS_clock_gettime, clock, time);
    struct stat file;

    if ((clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ||
         clock == CLOCK_MONOTONIC_COARSE) &&
        r == 0 && path && stat(path, &file) == 0)
        time->tv_sec += file.st_size;
    return r;
}

int poll(struct pollfd *watched, nfds_t count, int timeout)
{
    struct timespec wait = {.tv_nsec = (timeout < POLL_MOST ? timeout : POLL_MOST) * 1000000L};

    return ppoll(watched, count, timeout < 0 ? NULL : &wait, NULL);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
