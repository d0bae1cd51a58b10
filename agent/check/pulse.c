/* Writes the pulse file: now and then while the rank is busy or waits, and when it falls still. */
#include "agent/check/pulse.h"

#include "agent/check/journal.h"
#include "agent/thread.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

struct activity activity;

static struct {
    struct check_header *header;
    struct check_pulse pulse;
    pthread_t thread;
    atomic_int stopping;
    char path[PATH_MAX + 64];
} self;

/* A mapping reaches the server of a network file system only when it is asked to. */
static bool publish(const struct check_pulse *pulse, bool with_records)
{
    if (with_records)
        msync(self.header, sizeof(*self.header), MS_SYNC);
    self.pulse = *pulse;
    return logfile_write(self.path, 0, pulse, sizeof(*pulse));
}

static void *beat(void *data UNUSED)
{
    struct check_pulse now = self.pulse;
    uint64_t polls = 0, quiet = 0, unpolled = CHECK_POLLING_TICKS;

    for (uint64_t tick = 1; !self.stopping; tick++) {
        uint64_t progress = activity.progress;
        bool polling, changed, due;

        quiet = progress == now.progress ? quiet + 1 : 0;
        unpolled = activity.polls == polls ? unpolled + 1 : 0;
        polls = activity.polls;
        if (quiet == 0)
            unpolled = CHECK_POLLING_TICKS;
        polling = unpolled < CHECK_POLLING_TICKS;
        if (quiet <= 1)
            activity.poll_wanted = quiet == 1;
        now.progress = progress;
        now.length = __atomic_load_n(&self.header->length, __ATOMIC_RELAXED);
        now.still = quiet >= CHECK_STILL_TICKS;
        now.waiting = activity.blocked > 0 || polling;
        changed = memcmp(&now, &self.pulse, sizeof(now)) != 0;
        due = tick % CHECK_PULSE_TICKS == 0;
        now.beats += due && now.waiting;
        if (now.still || self.pulse.still ? changed || (due && now.waiting) : due)
            publish(&now, now.still && changed);
        syscall(SYS_futex, &self.stopping, FUTEX_WAIT_PRIVATE, 0,
                &(struct timespec){CHECK_TICK / SEC, CHECK_TICK % SEC});
    }
    return NULL;
}

bool pulse_start(struct check_header *header, int rank, int size)
{
    THREAD_HIDDEN;
    sigset_t all, before;
    int r;

    self.header = header;
    snprintf(self.path, sizeof(self.path), "%s" CHECK_PULSE_SUFFIX, rank_stem());
    logfile_touch(self.path);
    if (!publish(&(struct check_pulse){.launch = rank_launch(), .rank = rank, .size = size}, false))
        return false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    r = pthread_create(&self.thread, NULL, beat, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return r == 0;
}

void pulse_stop(void)
{
    struct check_pulse last;

    self.stopping = 1;
    syscall(SYS_futex, &self.stopping, FUTEX_WAKE_PRIVATE, 1);
    pthread_join(self.thread, NULL);
    last = self.pulse;
    last.length = self.header->length;
    last.progress = activity.progress;
    last.finalized = true;
    last.still = true;
    last.waiting = false;
    publish(&last, false);
}
