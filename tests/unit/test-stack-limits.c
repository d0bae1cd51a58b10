/* What the sampler does past its limits for one process, and for a node. */
#include "tests/unit/unit.h"

#include "base/fs.h"
#include "sampler/sampler.h"

#include <pthread.h>

#define SAMPLES_A_WRITE 4096
#define PAGE 4096

/* Samples go to no disk. Each has one frame, of `frames` in turn. Gives how many were kept. */
static size_t sample_until_refused(size_t frames, int name_size)
{
    char folder[] = "/tmp/rankmon-test-XXXXXX", path[PATH_MAX], name[PATH_MAX] = "[vdso]";
    AUTO(output_free) struct output output = {0};
    struct error err;
    size_t kept;
    int r = 0;

    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/p" STACKS_SAMPLES_SUFFIX, folder);
    assert_int_equal(symlink("/dev/null", path), 0);
    assert_int_equal(output_open(&output, folder, "p", MSEC, ""), 0);
    for (size_t i = 0; r == 0; i++) {
        if (name_size > 0)
            snprintf(name, sizeof(name), "%0*zu", name_size, i % frames);
        output_add(&output, 0, 1, &(struct level){.text = name, .address = i % frames}, 1);
        if (i % SAMPLES_A_WRITE == 0)
            r = output_write(&output, &err);
    }
    fs_remove_tree(folder);
    assert_int_equal(r, -EFBIG);
    assert_contains(err.text, "lower --sample-rate");

    kept = output.sample_count;
    output_add(&output, 0, 1, &(struct level){.text = name}, 1);
    assert_int_equal(output_write(&output, &err), 0);
    assert_int_equal(output.sample_count, kept);
    return kept;
}

UNIT_TEST(a_process_keeps_its_first_samples_and_is_told_once)
{
    assert_int_equal(sample_until_refused(1, 0), STACKS_SAMPLES_MAX);
    assert_int_equal(sample_until_refused(SIZE_MAX, 0), STACKS_FRAMES_MAX);
    assert_in_range(sample_until_refused(SIZE_MAX, 1024), STACKS_DEFINITIONS_SIZE_MAX / 1100,
                    STACKS_DEFINITIONS_SIZE_MAX / 1024);
}

UNIT_TEST(only_the_first_threads_are_read_back)
{
    const struct level level = {.kind = STACKS_FILE, .text = "[vdso]"};
    char folder[] = "/tmp/rankmon-test-XXXXXX";
    AUTO(log_stacks_free) struct log_stacks stacks = {0};
    AUTO(output_free) struct output output = {0};

    assert_int_equal(output_open(&output, mkdtemp(folder), "p", MSEC, ""), 0);
    for (uint32_t thread = 0; thread <= STACKS_THREADS_MAX; thread++)
        output_add(&output, thread, thread, &level, 1);
    assert_int_equal(output_write(&output, NULL), 0);
    assert_int_equal(log_stacks_read(output.stem, &stacks), 0);
    fs_remove_tree(folder);
    assert_int_equal(stacks.threads.count, STACKS_THREADS_MAX);
    assert_int_equal(stacks.threads.items[STACKS_THREADS_MAX - 1].thread, STACKS_THREADS_MAX - 1);
}

UNIT_TEST(code_past_the_mappings_or_the_binaries_has_no_file)
{
    AUTO(binaries_free) struct map binaries = {0};
    struct space space = {.binaries = &binaries};
    char path[64];

    for (uint64_t i = 0; i <= STACKS_MAPPINGS_MAX; i++)
        space_map(&space, i * PAGE, PAGE, 0, "/nonexistent/0");
    assert_int_equal(space.mappings.count, STACKS_MAPPINGS_MAX);
    assert_non_null(space_locate(&space, (uint64_t)(STACKS_MAPPINGS_MAX - 1) * PAGE).binary);
    assert_null(space_locate(&space, (uint64_t)STACKS_MAPPINGS_MAX * PAGE).binary);

    space.mappings.count = 0;
    for (int i = 0; i <= STACKS_BINARIES_MAX; i++) {
        snprintf(path, sizeof(path), "/nonexistent/%d", i);
        space_map(&space, 0, PAGE, 0, path);
        assert_int_equal(space.mappings.items[0].binary != NULL, i < STACKS_BINARIES_MAX);
    }
    free(space.mappings.items);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

/* Each ring is of one page here, since rings of the usual size would lock gigabytes. */
UNIT_TEST(threads_past_the_rings_go_unsampled_and_are_told_of)
{
    char folder[] = "/tmp/rankmon-test-XXXXXX";
    struct rlimit files = {2 * (rlim_t)STACKS_RINGS_MAX, 2 * (rlim_t)STACKS_RINGS_MAX};
    static struct sampler sampler;
    pthread_attr_t small;
    pthread_t thread;

    assert_non_null(mkdtemp(folder));
    if (geteuid() != 0 || setrlimit(RLIMIT_NOFILE, &files) < 0 ||
        sampler_start(&sampler, folder, 1, false) < 0) {
        print_message("it needs root, perf_event and many open files\n");
        rmdir(folder);
        skip();
    }
    sampler.order.size = (size_t)getpagesize();
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 * KIB);
    for (int i = 0; i < STACKS_RINGS_MAX; i++)
        assert_int_equal(pthread_create(&thread, &small, rest, NULL), 0);
    sampler_admit(&sampler, getpid(), "p");
    assert_int_equal(sampler.feeds.count, STACKS_RINGS_MAX);
    assert_int_equal(sampler.troubles.thread, -EMFILE);
    sampler_free(&sampler);
    fs_remove_tree(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_keeps_its_first_samples_and_is_told_once),
        cmocka_unit_test(only_the_first_threads_are_read_back),
        cmocka_unit_test(code_past_the_mappings_or_the_binaries_has_no_file),
        cmocka_unit_test(threads_past_the_rings_go_unsampled_and_are_told_of),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
