/* CMocka, with the headers that it needs first and the assertions and caps that it lacks. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <cmocka.h>

#define UNIT_TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part));                                       \
    } while (0)

/*
 * A test that goes past a limit which does not hold must fail, and not take the machine with it.
 * The memory counts from what the process has, since a sanitizer maps terabytes before this runs.
 */
static __attribute__((constructor)) void cap_memory_and_time(void)
{
    const rlim_t memory = (rlim_t)2 << 30, seconds = 600;
    FILE *status = fopen("/proc/self/status", "re");
    struct rlimit cap;
    char line[256];

    while (status && fgets(line, sizeof(line), status)) {
        if (strncmp(line, "VmData:", 7) == 0 && getrlimit(RLIMIT_DATA, &cap) == 0) {
            cap.rlim_cur = strtoull(line + 7, NULL, 10) * 1024 + memory;
            setrlimit(RLIMIT_DATA, &cap);
        }
    }
    if (status)
        fclose(status);
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
}
