/* The source gpu, on a stand-in for NVML. */
#include "base/text.h"
#include "tests/unit/rig.h"
#include "tests/unit/unit.h"

/* Naming it links the stand-in, which dlopen() then finds among the loaded libraries. */
const char *nvmlErrorString(int result);

static void gpus(struct rig *rig, const char *text)
{
    AUTO_FREE char *path = text_format("%s/gpus", rig->folder);

    setenv("STAND_IN_GPUS", path, 1);
    rig_write(rig, "gpus", "%s", text);
    if (!rig->sampler)
        rig_start(rig, NULL, "gpu");
    rig_tick(rig);
}

static void add_process(struct rig *rig, pid_t pid, uint64_t job)
{
    *array_add(&rig->census.processes) = (struct census_process){.pid = pid, .job = job};
}

static int64_t job_value(const struct rig *rig, enum counter counter, uint64_t job)
{
    for (size_t i = 0; i < rig->columns.count; i++) {
        const struct column_head *head = &rig->columns.items[i].head;

        if (rig->columns.items[i].known == rig->tick && head->counter == counter &&
            head->subject.scope == SCOPE_JOB && head->subject.ref == job)
            return head->base;
    }
    return GAP;
}

#define assert_job(job, use, memory, power)                                                        \
    do {                                                                                           \
        assert_int_equal(job_value(rig, COUNTER_JOB_GPU_USE, job), use);                           \
        assert_int_equal(job_value(rig, COUNTER_JOB_GPU_MEMORY, job), memory);                     \
        assert_int_equal(job_value(rig, COUNTER_JOB_GPU_POWER, job), power);                       \
    } while (0)

static void each_gpu_and_the_node_have_values(void **state)
{
    struct rig *rig = *state;

    gpus(rig, "gpu 0 100 80000000000 700000\ngpu 1 25 5 60000\n");
    assert_value(GPU_USE, "gpu0", 10000);
    assert_value(GPU_MEMORY, "gpu0", 80000000000);
    assert_value(GPU_POWER, "gpu1", 60000);
    assert_value(GPU_USE, "", 6250);
    assert_value(GPU_MEMORY, "", 80000000005);
    assert_value(GPU_POWER, "", 760000);
}

static void what_a_gpu_lacks_is_a_gap_and_a_lost_one_is_a_failure(void **state)
{
    struct rig *rig = *state;

    gpus(rig, "gpu 0 -3 10 20\ngpu 1 50 30 40\n");
    assert_state("gpu", OK, "the use of gpu0");
    assert_value(GPU_USE, "gpu0", GAP);
    assert_value(GPU_USE, "", GAP);
    assert_value(GPU_POWER, "", 60);
    gpus(rig, "gpu 0 -15 -15 -15\ngpu 1 50 30 40\n");
    assert_state("gpu", FAILING, nvmlErrorString(15));
    assert_value(GPU_POWER, "", GAP);
    assert_value(GPU_POWER, "gpu1", 40);
    gpus(rig, "gpu 0 -15 -15 -15\n");
    gpus(rig, "gpu 0 1 2 3\n");
    assert_state("gpu", OK, "");
    assert_value(GPU_POWER, "", 3);
}

static void a_driver_that_comes_later_is_found(void **state)
{
    struct rig *rig = *state;

    gpus(rig, "init 9\n");
    assert_state("gpu", OFF, "nvidia-smi");
    rig->clock.monotonic += SOURCE_REST;
    gpus(rig, "gpu 0 1 2 3\n");
    assert_state("gpu", OK, "");
    assert_value(GPU_MEMORY, "", 2);
}

static void a_job_has_its_own_gpus_and_its_part_of_shared_ones(void **state)
{
    struct rig *rig = *state;

    add_process(rig, 11, 1);
    add_process(rig, 12, 1);
    add_process(rig, 21, 2);
    gpus(rig, "gpu 0 90 999 1000\nprocess 0 11 100 -1\nprocess 0 12 20 -1\n"
              "gpu 1 80 999 2000\nprocess 1 12 3 10\nprocess 1 21 50 20\nprocess 1 99 7 10\n"
              "gpu 2 70 999 4000\n");
    assert_job(1, 9000 + 2000, 123, 1000 + 500);
    assert_job(2, 4000, 50, 1000);
    assert_job(0, GAP, GAP, GAP);

    /* Idle processes share the power evenly. */
    gpus(rig, "gpu 0 0 999 1000\nprocess 0 11 1 0\nprocess 0 21 2 0\n");
    assert_job(1, 0, 1, 500);
    /* Without samples nothing tells whose the use is. */
    gpus(rig, "gpu 0 50 999 1000\nprocess 0 11 1 -1\nprocess 0 21 -1 -1\n");
    assert_job(1, GAP, 1, GAP);
    assert_job(2, GAP, GAP, GAP);
}

static void too_many_gpus_or_processes_are_told(void **state)
{
    AUTO(buf_free) struct buf text = {0};
    struct rig *rig = *state;

    for (int i = 0; i <= GPUS_MAX; i++)
        buf_printf(&text, "gpu %d 1 2 3\n", i);
    gpus(rig, (const char *)text.data);
    assert_state("gpu", OFF, "more than 64 GPUs");

    rig->clock.monotonic += SOURCE_REST;
    buf_clear(&text);
    buf_printf(&text, "gpu 0 1 2 3\n");
    for (int pid = 1; pid <= GPU_PROCESSES_MAX + 1; pid++)
        buf_printf(&text, "process 0 %d 1 1\n", pid);
    add_process(rig, 1, 1);
    gpus(rig, (const char *)text.data);
    assert_state("gpu", OK, "processes of gpu0");
    assert_value(GPU_MEMORY, "gpu0", 2);
    assert_job(1, GAP, GAP, GAP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_gpu_and_the_node_have_values),
        RIG_TEST(what_a_gpu_lacks_is_a_gap_and_a_lost_one_is_a_failure),
        RIG_TEST(a_driver_that_comes_later_is_found),
        RIG_TEST(a_job_has_its_own_gpus_and_its_part_of_shared_ones),
        RIG_TEST(too_many_gpus_or_processes_are_told),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
