/* Jobs and ranks from made-up cgroup paths and environments, and the source cgroup. */
#include "daemon/jobs/allocation.h"
#include "daemon/jobs/grant.h"
#include "tests/unit/rig.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

#define ENVIRONMENT(strings) ((struct environment){strings, sizeof(strings) - 1})
#define IDENTIFY(family, strings)                                                                  \
    launcher_identify(family, ENVIRONMENT(strings), &identity, &id_flag)

#define V1_JOB "/slurm_n1/uid_1000/job_42"
#define V2_JOB "/system.slice/n1_slurmstepd.scope/job_42"
#define OPAQUE_JOB "/system.slice/slurmstepd.scope/sEKNKTV3WPV500"

UNIT_TEST(a_rank_is_told_by_its_launchers_variables)
{
    struct identity identity;
    const char *id_flag;

    assert_true(IDENTIFY(FAMILY_MPI, "PMI_RANK=0\0PMIX_NAMESPACE=77\0OMPI_COMM_WORLD_RANK=3\0"
                                     "OMPI_COMM_WORLD_SIZE=8\0"));
    assert_int_equal(identity.rank, 3);
    assert_int_equal(identity.size, 8);
    assert_string_equal(identity.id, "77");
    assert_null(id_flag);

    assert_true(IDENTIFY(FAMILY_MPI, "PMI_SIZE=2\0PMI_RANK=5\0"));
    assert_int_equal(identity.size, 0);
    assert_string_equal(id_flag, "--control-port");

    assert_true(IDENTIFY(FAMILY_TORCH, "PMI_RANK=0\0RANK=6\0TORCHELASTIC_RUN_ID=none\0"
                                       "MASTER_ADDR=n1\0MASTER_PORT=29500\0"));
    assert_int_equal(identity.rank, 6);
    assert_string_equal(identity.id, "n1:29500");

    assert_false(IDENTIFY(FAMILY_MPI, ""));
    assert_false(IDENTIFY(FAMILY_MPI, "RANK=1\0X=PMI_RANK=1\0PMI_RANKS=1\0"));
    assert_false(IDENTIFY(FAMILY_MPI, "PMI_RANK=-1\0PMIX_RANK=99999999999\0"));
    assert_false(IDENTIFY(FAMILY_MPI, "A=1\0PMI_RANK=1"));
}

UNIT_TEST(a_cgroup_gives_the_job_step_and_task)
{
    static const struct {
        const char *text, *id, *cgroup;
        int step, task;
        bool is_overhead;
    } cases[] = {
        {"3:freezer:" V1_JOB "/step_2\n2:cpu,cpuacct:" V1_JOB "/step_2/task_7\n1:pids:/\n0::/\n",
         "42", V1_JOB, 2, 7, false},
        {"3:freezer:/slurm/uid_0/job_9/step_batch\n", "9", "/slurm/uid_0/job_9", STEP_SCRIPT, -1,
         false},
        {"0::" V2_JOB "/step_0/user/task_3/mine\n", "42", V2_JOB, 0, 3, false},
        {"0::" V2_JOB "/step_0/user/task_special\n", "42", V2_JOB, 0, -1, true},
        {"0::" V2_JOB "/step_0/slurm\n", "42", V2_JOB, 0, -1, true},
        {"0::" V2_JOB "/step_extern/user/task_0\n", "42", V2_JOB, STEP_EXTERN, 0, true},
        {"0::" V2_JOB "/step_interactive/user/task_0\n", "42", V2_JOB, STEP_SCRIPT, 0, false},
        {"0::" OPAQUE_JOB "/step_1/user/task_0\n", "", OPAQUE_JOB, 1, 0, false},
        {"4:memory:/pbs_jobs.service/jobid/12[3].head\n", "12[3].head",
         "/pbs_jobs.service/jobid/12[3].head", STEP_UNKNOWN, -1, false},
        {"0::/system.slice/slurmstepd.scope/system\n", "", "", STEP_UNKNOWN, -1, false},
        {"0::/user.slice/job_42/step_0/user/task_0\n", "", "", STEP_UNKNOWN, -1, false},
        {"4:memory:/pbs_jobs.service/jobid\n\nno path\n", "", "", STEP_UNKNOWN, -1, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct allocation allocation;

        allocation_from_cgroups(&allocation, cases[i].text);
        assert_string_equal(allocation.job.id, cases[i].id);
        assert_string_equal(allocation.cgroup, cases[i].cgroup);
        assert_int_equal(allocation.step, cases[i].step);
        assert_int_equal(allocation.task, cases[i].task);
        assert_int_equal(allocation.is_overhead, cases[i].is_overhead);
    }
}

UNIT_TEST(the_cgroup_and_the_title_count_before_any_variable)
{
    struct environment environment =
        ENVIRONMENT("SLURM_JOB_ID=1\0SLURM_PROCID=0\0SLURM_STEP_NUM_TASKS=8\0"
                    "SLURM_RESTART_COUNT=2\0SLURM_ARRAY_JOB_ID=40\0SLURM_ARRAY_TASK_ID=4\0");
    const char *texts[] = {"0::" V2_JOB "/step_1/user/task_5\n",
                           "0::" OPAQUE_JOB "/step_1/user/task_5\n", "0::/\n"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct allocation allocation;
        struct identity identity;

        allocation_from_cgroups(&allocation, texts[i]);
        allocation_add_title(&allocation, "slurmstepd: [42.1]");
        allocation_add_environment(&allocation, FAMILY_SLURM, environment);
        assert_string_equal(allocation.job.id, "42");
        assert_string_equal(allocation.job.alias, "40_4");
        assert_int_equal(allocation.job.attempt, 2);
        assert_int_equal(allocation.job.origin, JOB_RESUMED);
        assert_true(allocation_identify(&allocation, FAMILY_SLURM, environment, &identity));
        assert_int_equal(identity.rank, allocation.cgroup[0] ? 5 : 0);
        assert_int_equal(identity.size, 8);
        assert_string_equal(identity.id, "step 1");
    }
}

UNIT_TEST(only_a_task_of_a_numbered_step_is_a_rank)
{
    const char *texts[] = {
        "0::" V2_JOB "/step_batch/user/task_0\n", "0::" V2_JOB "/step_extern/user/task_0\n",
        "0::" V2_JOB "/step_0/slurm\n", "0::" V2_JOB "/step_0/user/task_special\n"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct allocation allocation;
        struct identity identity;

        allocation_from_cgroups(&allocation, texts[i]);
        assert_false(allocation_identify(&allocation, FAMILY_SLURM, ENVIRONMENT("SLURM_PROCID=0\0"),
                                         &identity));
    }
}

static void add_job(struct rig *rig, const char *cgroup)
{
    struct census_job *job = array_add(&rig->census.jobs);

    job->ref = 7;
    text_copy(job->cgroup, sizeof(job->cgroup), cgroup);
}

static void write_v2(struct rig *rig, int step, const char *limit)
{
    rig_write(rig, "sys/fs/cgroup" V2_JOB "/cpu.stat",
              "usage_usec %d\nnr_throttled 3\nthrottled_usec %d\n", 900 * step, 40 * step);
    rig_write(rig, "sys/fs/cgroup" V2_JOB "/memory.current", "%d\n", 4096 * step);
    rig_write(rig, "sys/fs/cgroup" V2_JOB "/memory.max", "%s\n", limit ? limit : "max");
    rig_write(rig, "sys/fs/cgroup" V2_JOB "/memory.events", "oom 99\noom_kill %d\n", 2 * step);
}

static void write_v1(struct rig *rig, int step, const char *limit)
{
    const char *control = "oom_kill_disable 0\nunder_oom 0\noom_kill";

    rig_write(rig, "sys/fs/cgroup/cpuacct" V1_JOB "/cpuacct.usage", "%d\n", 900000 * step);
    rig_write(rig, "sys/fs/cgroup/cpu" V1_JOB "/cpu.stat", "throttled_time %d\n", 40000 * step);
    rig_write(rig, "sys/fs/cgroup/memory" V1_JOB "/memory.usage_in_bytes", "%d\n", 4096 * step);
    rig_write(rig, "sys/fs/cgroup/memory" V1_JOB "/memory.limit_in_bytes", "%s\n",
              limit ? limit : "9223372036854771712");
    rig_write(rig, "sys/fs/cgroup/memory" V1_JOB "/memory.oom_control", "%s 0\n", control);
    rig_write(rig, "sys/fs/cgroup/memory" V1_JOB "/step_0/memory.oom_control", "%s %d\n", control,
              step);
    rig_write(rig, "sys/fs/cgroup/memory" V1_JOB "/step_0/task_0/memory.oom_control", "%s %d\n",
              control, step);
}

static int64_t job_value(const struct rig *rig, enum counter counter, bool rise)
{
    for (size_t i = 0; i < rig->columns.count; i++) {
        const struct rig_column *column = &rig->columns.items[i];

        if (column->head.counter != counter || column->known != rig->tick)
            continue;
        assert_int_equal(column->head.subject.scope, SCOPE_JOB);
        assert_int_equal(column->head.subject.ref, 7);
        return rise ? column->rise : column->head.base;
    }
    return GAP;
}

static void check_cgroup(struct rig *rig, const char *cgroup,
                         void (*write_files)(struct rig *rig, int step, const char *limit))
{
    add_job(rig, cgroup);
    write_files(rig, 5, NULL);
    rig_start(rig, NULL, "cgroup");
    write_files(rig, 6, "65536");
    rig_tick(rig);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_CPU, true), 900);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_THROTTLED, true), 40);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_OOM_KILLS, true), 2);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_MEMORY, false), 6 * 4096);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_MEMORY_LIMIT, false), 65536);

    /* It was made anew, and without a limit. */
    write_files(rig, 1, NULL);
    rig_tick(rig);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_CPU, true), 0);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_MEMORY, false), 4096);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_MEMORY_LIMIT, false), GAP);

    rig->census.jobs.count = 0;
    rig_tick(rig);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_CPU, true), GAP);
}

static void version_2_gives_every_counter(void **state)
{
    check_cgroup(*state, V2_JOB, write_v2);
}

static void version_1_gives_the_same(void **state)
{
    check_cgroup(*state, V1_JOB, write_v1);
}

static void a_cgroup_without_counters_has_a_reason(void **state)
{
    add_job(*state, V1_JOB);
    rig_start(*state, NULL, "cgroup");
    rig_tick(*state);
    assert_int_equal(rig_status(*state, "cgroup")->state, SOURCE_OK);
    assert_non_null(strstr(rig_status(*state, "cgroup")->reason, "/sys/fs/cgroup"));
}

static void a_job_without_a_scheduler_has_the_limits_above_it(void **state)
{
    struct rig *rig = *state;
    AUTO_CLOSE int root = open(rig->folder, O_PATH | O_CLOEXEC);
    struct grant *grant;

    add_job(rig, "");
    grant = &rig->census.jobs.items[0].grant;
    rig_write(rig, "sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    rig_write(rig, "sys/fs/cgroup/a/cpu.max", "150000 100000\n");
    rig_write(rig, "sys/fs/cgroup/a/cpu.stat", "usage_usec 5\nthrottled_usec 70\n");
    rig_write(rig, "sys/fs/cgroup/memory/m/n/memory.limit_in_bytes", "9223372036854771712\n");
    rig_write(rig, "sys/fs/cgroup/memory/memory.limit_in_bytes", "65536\n");
    grant_from_cgroups(grant, root, "5:cpuset:/x\n4:hugetlb,memory:/m/n\nnonsense\n0::/a/b\n");
    assert_string_equal(grant->quota_cgroup, "/a");
    assert_string_equal(grant->memory_cgroup, "/");

    rig_start(rig, NULL, "cgroup");
    rig_write(rig, "sys/fs/cgroup/a/cpu.stat", "usage_usec 9\nthrottled_usec 100\n");
    rig_tick(rig);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_THROTTLED, true), 30);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_QUOTA, false), 1500);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_MEMORY_LIMIT, false), 65536);
    assert_int_equal(job_value(rig, COUNTER_CGROUP_CPU, true), GAP);
    assert_int_equal(job_value(rig, COUNTER_JOB_CPUS, false), GAP);
}

static void slurms_word_on_cpus_counts_before_the_cpuset(void **state)
{
    static const char variables[] = "SLURM_CPUS_ON_NODE=4\0SLURM_JOB_NUM_NODES=3";
    struct rig *rig = *state;

    add_job(rig, "");
    rig_write(rig, "sys/fs/cgroup" V2_JOB "/cpuset.cpus", "2-5,66-69\n");
    rig_write(rig, "sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "2,66\n");
    rig_start(rig, NULL, "cgroup");
    /* A run's cgroup is known only once its command has been asked. */
    text_copy(rig->census.jobs.items[0].cgroup, CGROUP_PATH_SIZE, V2_JOB);
    rig_tick(rig);
    assert_int_equal(job_value(rig, COUNTER_JOB_CPUS, false), 8);
    assert_int_equal(job_value(rig, COUNTER_JOB_CORES, false), 4);

    grant_from_environment(&rig->census.jobs.items[0].grant,
                           (struct environment){variables, sizeof(variables)});
    rig_tick(rig);
    assert_int_equal(job_value(rig, COUNTER_JOB_CPUS, false), 4);
    assert_int_equal(job_value(rig, COUNTER_JOB_NODES, false), 3);
}

UNIT_TEST(a_long_cgroup_path_is_read_as_far_as_it_fits)
{
    char text[2 * CGROUP_PATH_SIZE];
    struct allocation allocation;

    snprintf(text, sizeof(text), "0::" V2_JOB "/step_0/user/task_3/%0*d\n", CGROUP_PATH_SIZE, 0);
    allocation_from_cgroups(&allocation, text);
    assert_string_equal(allocation.job.id, "42");
    assert_int_equal(allocation.task, 3);
    snprintf(text, sizeof(text), "0::/%0*d" V2_JOB "\n", CGROUP_PATH_SIZE, 0);
    allocation_from_cgroups(&allocation, text);
    assert_string_equal(allocation.job.id, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_is_told_by_its_launchers_variables),
        cmocka_unit_test(a_cgroup_gives_the_job_step_and_task),
        cmocka_unit_test(the_cgroup_and_the_title_count_before_any_variable),
        cmocka_unit_test(only_a_task_of_a_numbered_step_is_a_rank),
        RIG_TEST(version_2_gives_every_counter),
        RIG_TEST(version_1_gives_the_same),
        RIG_TEST(a_cgroup_without_counters_has_a_reason),
        RIG_TEST(a_job_without_a_scheduler_has_the_limits_above_it),
        RIG_TEST(slurms_word_on_cpus_counts_before_the_cpuset),
        cmocka_unit_test(a_long_cgroup_path_is_read_as_far_as_it_fits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
