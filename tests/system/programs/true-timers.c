/*
 * A library to preload before libfaketime. That takes its offset from monotonic timers too, which
 * then fire early, or are refused on a machine that has been up for less than the offset.
 */
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int timerfd_settime(int fd, int flags, const struct itimerspec *wanted, struct itimerspec *before)
{
    return (int)syscall(SYS_timerfd_settime, fd, flags, wanted, before);
}
