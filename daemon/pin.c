/* Sets the daemon's affinity, and checks that the kernel gave all that was asked for. */
#include "daemon/pin.h"

#include "base/cpuset.h"

#include <sched.h>

int pin_to(const char *list, struct error *err)
{
    struct cpuset wanted, given = {0};

    if (cpuset_parse(list, &wanted) < 0 || cpuset_next(&wanted, 0) < 0)
        return error_set(err, EINVAL,
                         "pin takes a list of CPUs below %d, such as 0 or 0-1,64, not '%s'",
                         CPU_NUMBER_MAX, list);
    /* The kernel quietly leaves out the CPUs that it cannot give, unless that is all of them. */
    if (sched_setaffinity(0, sizeof(wanted), (cpu_set_t *)&wanted) == 0)
        sched_getaffinity(0, sizeof(given), (cpu_set_t *)&given);
    else if (errno != EINVAL)
        return error_system(err, errno, "cannot pin the daemon to %s", list);
    CPUSET_EACH (cpu, &wanted) {
        if (!cpuset_has(&given, (unsigned)cpu))
            return error_set(
                err, EINVAL,
                "CPU %d is not online, or not in the daemon's cpuset; pin it to another", cpu);
    }
    return 0;
}
