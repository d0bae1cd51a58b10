/* The sweeps find each kind of fault that they are to find, and pass a scene that has none. */
#include "base/fs.h"
#include "tests/failures/sweep.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/stat.h>

#define TEXT "some text"

enum mistake {
    NO_MISTAKE,
    USES_NULL,
    LEAKS_MEMORY,
    LEAKS_DESCRIPTOR,
    IGNORES_WRITE,
    OMITS_SYNC,
    REPEATS_SYNC,
};

/* Gives whether the text is safe on the disk. */
static bool save(enum mistake mistake)
{
    AUTO_FREE char *text = strdup(TEXT);
    AUTO_CLOSE int fd = -1;

    if (!text && mistake != USES_NULL)
        return false;
    fd = open("scene/file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it is one of the mistakes. */
    if (fs_write_all(fd, text, strlen(text)) < 0 && mistake != IGNORES_WRITE) {
        text = mistake == LEAKS_MEMORY ? NULL : text;
        fd = mistake == LEAKS_DESCRIPTOR ? -1 : fd;
        return false;
    }
    return mistake == OMITS_SYNC || fsync(fd) == 0 || (mistake == REPEATS_SYNC && fsync(fd) == 0);
}

static void insist_on_text(const char *path)
{
    AUTO(buf_free) struct buf content = trial_read_file(path);

    insist(strcmp((const char *)content.data, TEXT) == 0);
}

static void play_saving(const struct scene *scene)
{
    saboteur_arm();
    if (!save(*(const enum mistake *)scene->data))
        return;
    saboteur_disarm();
    saboteur_cut_power("scene", "after");
    insist_on_text("after/file");
}

static size_t failures(enum mistake mistake, enum call_kind calls)
{
    return sweep_one_way(&(struct scene){"saving", "empty", play_saving, &mistake, .faulty = true},
                         (struct plan){.calls = calls}, 1);
}

UNIT_TEST(each_mistake_is_found)
{
    assert_int_equal(failures(NO_MISTAKE, CALLS_ALLOCATION) + failures(NO_MISTAKE, CALLS_WRITE) +
                         failures(NO_MISTAKE, CALLS_SYNC),
                     0);
    assert_int_equal(failures(USES_NULL, CALLS_ALLOCATION), 1);
    assert_int_equal(failures(USES_NULL, CALLS_OWN_ALLOCATION), 1);
    assert_int_equal(failures(LEAKS_MEMORY, CALLS_WRITE), 2);
    assert_int_equal(failures(LEAKS_DESCRIPTOR, CALLS_WRITE), 1);
    assert_int_equal(failures(IGNORES_WRITE, CALLS_WRITE), 2);
    assert_int_equal(failures(OMITS_SYNC, CALLS_SYNC), 1);
    assert_int_equal(failures(REPEATS_SYNC, CALLS_SYNC), 1);
}

static void play_trusting(const struct scene *scene UNUSED)
{
    insist_on_text("scene/file");
}

UNIT_TEST(each_offset_is_damaged_in_each_way)
{
    const struct scene trusting = {"trusting", "text", play_trusting, .faulty = true};

    assert_int_equal(mkdir("text", 0700) | setenv("FAILURE_TRIALS", "all", true), 0);
    trial_write("text/file", TEXT, strlen(TEXT));
    assert_int_equal(sweep_files(&trusting, "."), 3 * strlen(TEXT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mistake_is_found),
        cmocka_unit_test(each_offset_is_damaged_in_each_way),
    };

    return cmocka_run_group_tests(tests, sweep_set_up, sweep_tear_down);
}
