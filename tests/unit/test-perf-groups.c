/*
 * The groups of counters, and lists of them. libpfm4 has only the tables of the architecture that
 * it was built for, so a system test runs this on arm64 too.
 */
#include "base/buf.h"
#include "base/text.h"
#include "daemon/sources/perf/groups.h"
#include "daemon/sources/perf/names.h"
#include "daemon/sources/perf/plan.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>

#ifdef __aarch64__
#define ON_ARM true
#define SOME_CPU "arm_n1"
#define OTHER_CPU "arm_ac57"
#else
#define ON_ARM false
#define SOME_CPU "skx"
#define OTHER_CPU "core"
#endif

#define INTEL_FLOPS "3c7*1 4c7*2 18c7*4 | 60c7*8 80c7*16"

/* The raw code and the weight of each event, with a bar between sets. */
static const struct {
    const char *group, *cpus, *codes;
} expected[] = {
    {"flops", " skl skx clx icl icx spr ", INTEL_FLOPS},
    {"flops", " amd64_fam17h_zen2 amd64_fam19h_zen3 ", "f03*1"},
    {"flops", " amd64_fam19h_zen4 ", "1f03*1"},
    {"flops", " arm_n2 arm_v2 ", "80c1*1 80c0*1"},
    {"flops", " arm_v1 ", "80c1*1 80c0*2"},
    {"cache", " skl skx clx icl icx ", "151*1 1ff1*1 412e*1"},
    {"cache", " spr ", "151*1 1f25*1 412e*1"},
    {"cache", " amd64_fam17h_zen2 amd64_fam19h_zen3 amd64_fam19h_zen4 ", "f864*1 864*1"},
    {"cache", " arm_n1 arm_n2 arm_v1 arm_v2 ", "3*1 17*1 37*1"},
    {"branch", " arm_n1 arm_n2 arm_v1 arm_v2 ", "21*1 22*1"},
    {"memory", " amd64_fam17h_zen2 ", "4843*64"},
    {"memory", " amd64_fam19h_zen3 amd64_fam19h_zen4 ", "4844*64"},
};

/* As on that CPU, on a node without /sys. */
static int plan_for(const char *cpu, const char *list, struct perf_plan *plan, struct error *err)
{
    setenv("LIBPFM_FORCE_PMU", cpu, 1);
    return perf_plan_make(plan, list, -1, NULL, err);
}

static void check_group(const char *group, const char *cpu)
{
    AUTO(perf_plan_free) struct perf_plan plan = {0};
    AUTO(buf_free) struct buf codes = {0};
    AUTO_FREE char *word = text_format(" %s ", cpu);
    struct error err;
    size_t row = 0;

    assert_int_equal(plan_for(cpu, group, &plan, &err), 0);
    assert_string_equal(plan.lacks.text, "");
    for (size_t s = 0; s < plan.sets.count; s++) {
        const struct event_set *set = &plan.sets.items[s];

        assert_in_range(set->count, 1, 3);
        for (size_t m = 0; m < set->count; m++)
            buf_printf(&codes, "%s%jx*%u",
                       m   ? " "
                       : s ? " | "
                           : "",
                       (uintmax_t)set->members[m].attr.config, set->members[m].weight);
    }
    while (!text_equal(expected[row].group, group) || !strstr(expected[row].cpus, word))
        assert_true(++row < COUNT_OF(expected));
    assert_string_equal((const char *)codes.data, expected[row].codes);
    print_message("%s on %s: %s\n", group, cpu, expected[row].codes);
}

/* An older libpfm4 lacks the newer CPUs, which then get the generic events. */
static bool libpfm4_knows(const char *cpu)
{
    AUTO_FREE char *word = text_format(" %s ", cpu);
    struct names names = {0};
    struct error err;
    int r;

    setenv("LIBPFM_FORCE_PMU", cpu, 1);
    r = names_have_pmu(&names, word, &err);
    names_close(&names);
    return r > 0;
}

UNIT_TEST(every_group_encodes_for_every_cpu_that_it_names)
{
    size_t named = 0;

    assert_true(libpfm4_knows(SOME_CPU));
    for (size_t i = 0; i < perf_group_count; i++) {
        AUTO_FREE char *cpus = text_format("%s", perf_groups[i].cpus ?: "");
        char *rest;

        for (char *cpu = strtok_r(cpus, " ", &rest); cpu; cpu = strtok_r(NULL, " ", &rest)) {
            if ((text_after(cpu, "arm_") != NULL) != ON_ARM)
                continue;
            if (libpfm4_knows(cpu))
                check_group(perf_groups[i].name, cpu);
            else
                print_message("this libpfm4 does not know %s\n", cpu);
            named++;
        }
    }
    assert_int_equal(named, ON_ARM ? 11 : 21);
}

UNIT_TEST(any_other_cpu_gets_the_generic_events)
{
    AUTO(perf_plan_free) struct perf_plan plan = {0};
    static const uint64_t configs[] = {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_CACHE_REFERENCES,
                                       PERF_COUNT_HW_BRANCH_INSTRUCTIONS};
    struct error err;

    assert_int_equal(plan_for("perf", "ipc, cache,flops,branch,memory", &plan, &err), 0);
    assert_int_equal(plan.sets.count, COUNT_OF(configs));
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        assert_int_equal(plan.sets.items[i].members[0].attr.type, PERF_TYPE_HARDWARE);
        assert_int_equal(plan.sets.items[i].members[0].attr.config, configs[i]);
        assert_int_equal(plan.sets.items[i].members[1].attr.config, configs[i] + 1);
    }
    assert_contains(plan.lacks.text, "flops is left out");
    assert_contains(plan.lacks.text, "memory is left out");
}

UNIT_TEST(events_take_labels_and_modifiers_and_leave_libpfm4_unloaded)
{
    AUTO(perf_plan_free) struct perf_plan plan = {0};
    const char *list = ON_ARM ? "CPU_CYCLES:u=1,own=INST_RETIRED:k," OTHER_CPU "::CPU_CYCLES"
                              : "L1D:u=1,own=INST_RETIRED:k," OTHER_CPU "::L1D";
    struct error err;

    assert_int_equal(plan_for(SOME_CPU, list, &plan, &err), 0);
    assert_int_equal(plan.metric_count, 2);
    assert_contains(plan.metrics[0].name, ":u=1");
    assert_true(plan.sets.items[0].members[0].attr.exclude_kernel);
    assert_string_equal(plan.metrics[1].name, "own");
    assert_true(plan.sets.items[1].members[0].attr.exclude_user);
    assert_contains(plan.lacks.text, "this node has no PMU " OTHER_CPU);
    assert_null(dlopen("libpfm.so.4", RTLD_NOW | RTLD_NOLOAD));
}

static void assert_wrong(const char *list, const char *message)
{
    struct perf_plan plan = {0};
    struct error err;

    assert_int_equal(plan_for(SOME_CPU, list, &plan, &err), -EINVAL);
    assert_contains(err.text, message);
    assert_int_equal(plan.sets.count, 0);
}

UNIT_TEST(a_wrong_list_is_refused_with_its_cause)
{
    AUTO(buf_free) struct buf many = {0};
    AUTO_FREE char *long_name = text_format("%064d", 0);

    assert_wrong("ipc,flop", "unknown counter 'flop'");
    assert_wrong("flop", "groups ipc, branch, cache, flops, memory, software");
    assert_wrong("x=INST_RETIRED:NONSENSE", "invalid event attribute");
    assert_wrong("cpu/event=0x3c/", "is perf's own");
    assert_wrong("ipc,cycles", "'cycles' twice");
    assert_wrong("=cycles", "needs a label");
    assert_wrong(long_name, "write LABEL=EVENT");
    assert_wrong("x=", "unknown counter ''");
    assert_wrong(" , ", "is empty");
    for (int i = 0; i <= PERF_METRICS_MAX; i++)
        buf_printf(&many, "e%d=cycles,", i);
    assert_wrong((const char *)many.data, "more than 32 events");
}

UNIT_TEST(lists_of_cpus)
{
    static const char *const wrong[] = {"(null)", "1-", "3-1", "1,,2", ",1", "1 2", "16384", "-1"};
    AUTO(buf_free) struct buf seen = {0};
    struct cpuset set;

    assert_int_equal(cpuset_parse("0,62-65,16383\n", &set), 0);
    CPUSET_EACH (cpu, &set)
        buf_printf(&seen, "%d ", cpu);
    assert_string_equal((const char *)seen.data, "0 62 63 64 65 16383 ");
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(cpuset_parse(wrong[i], &set), -EINVAL);
    assert_int_equal(cpuset_parse("\n", &set), 0);
    assert_int_equal(cpuset_next(&set, 0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_group_encodes_for_every_cpu_that_it_names),
        cmocka_unit_test(any_other_cpu_gets_the_generic_events),
        cmocka_unit_test(events_take_labels_and_modifiers_and_leave_libpfm4_unloaded),
        cmocka_unit_test(a_wrong_list_is_refused_with_its_cause),
        cmocka_unit_test(lists_of_cpus),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
