/* Counts calls, and says which fail. */
#include "tests/failures/saboteur.h"

#include "base/macros.h"

#include <execinfo.h>
#include <pthread.h>

static struct {
    struct plan plan;
    bool working, armed;
    size_t count;
    void *frames[4096]; /* the stacks of the calls that failed, as far as they fit */
    int frame_count, depth;
} self;

static void stand_down(void)
{
    self.working = false;
}

void saboteur_begin(const struct plan *plan)
{
    /* A child's calls would have the same numbers as its parent's. */
    pthread_atfork(NULL, NULL, stand_down);
    self.plan = *plan;
    self.working = true;
}

void saboteur_arm(void)
{
    self.armed = true;
}

void saboteur_disarm(void)
{
    self.armed = false;
}

size_t saboteur_count(void)
{
    return self.count;
}

bool saboteur_has_struck(void)
{
    return self.depth > 0;
}

int saboteur_stack(void *const **stack, bool of_all)
{
    *stack = self.frames;
    return of_all ? self.frame_count : self.depth;
}

const struct plan *saboteur_plan(void)
{
    return self.working ? &self.plan : NULL;
}

bool saboteur_pause(void)
{
    bool former = self.working;

    self.working = false;
    return former;
}

void saboteur_resume(const bool *former)
{
    self.working = *former;
}

bool saboteur_strikes(enum call_kind calls)
{
    if (!self.working || !self.armed || calls != self.plan.calls)
        return false;
    if (++self.count != self.plan.nth && !(self.plan.lasting && saboteur_has_struck()))
        return false;
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();
    self.frame_count +=
        backtrace(self.frames + self.frame_count, (int)COUNT_OF(self.frames) - self.frame_count);
    self.depth = self.depth ?: self.frame_count;
    return true;
}
