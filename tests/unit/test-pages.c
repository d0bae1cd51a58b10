/* The checksums of a database's pages, asked as each version of SQLite reads its file. */
#include "tests/unit/unit.h"

#include "collector/store/db.h"
#include "collector/store/pages.h"

#include <fcntl.h>
#include <unistd.h>

#define PAGE 4096
#define PAGES 4 /* the schema, the table, and two more for its long row */
#define PART_AT 4
#define PART_SIZE 100

struct rig {
    char path[32];
    int fd;
    struct db *db;
    sqlite3_file *file;
};

static int set_up(void **state)
{
    static struct rig rig;
    struct error err;

    rig = (struct rig){.path = "/tmp/rankmon-pages-XXXXXX"};
    rig.fd = mkostemp(rig.path, O_CLOEXEC);
    assert_int_equal(db_open(rig.path, SQLITE_OPEN_READWRITE, true, &rig.db, &err), 0);
    pages_add_checksums(rig.db->handle);
    db_script(rig.db, "CREATE TABLE long AS SELECT printf('%.9000c', 'x')");
    assert_int_equal(lseek(rig.fd, 0, SEEK_END), PAGES * PAGE);
    sqlite3_file_control(rig.db->handle, "main", SQLITE_FCNTL_FILE_POINTER, &rig.file);
    *state = &rig;
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;

    db_close(rig->db);
    close(rig->fd);
    return unlink(rig->path);
}

static void flip(const struct rig *rig, int offset, int bit)
{
    uint8_t byte;

    assert_int_equal(pread(rig->fd, &byte, 1, offset), 1);
    byte ^= 1 << bit;
    assert_int_equal(pwrite(rig->fd, &byte, 1, offset), 1);
}

static int read_at(const struct rig *rig, void *bytes, int size, int offset)
{
    return rig->file->pMethods->xRead(rig->file, bytes, size, offset);
}

static void a_part_of_a_page_comes_as_it_was_written(void **state)
{
    char part[PART_SIZE], written[PART_SIZE];

    memset(written, 'x', sizeof(written));
    assert_int_equal(read_at(*state, part, PART_SIZE, (PAGES - 1) * PAGE + PART_AT), SQLITE_OK);
    assert_memory_equal(part, written, PART_SIZE);
}

static void any_flipped_bit_fails_the_read_of_its_page_and_of_a_part_of_that(void **state)
{
    uint8_t bytes[PAGE];

    for (int offset = 0; offset < PAGES * PAGE; offset++) {
        int start = offset / PAGE * PAGE;

        for (int bit = 0; bit < 8; bit++) {
            flip(*state, offset, bit);
            if (read_at(*state, bytes, PAGE, start) != SQLITE_CORRUPT)
                fail_msg("bit %d at %d passes", bit, offset);
            if (start > 0)
                assert_int_equal(read_at(*state, bytes, PART_SIZE, start + PART_AT),
                                 SQLITE_CORRUPT);
            flip(*state, offset, bit);
        }
        assert_int_equal(read_at(*state, bytes, PAGE, start), SQLITE_OK);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_part_of_a_page_comes_as_it_was_written),
        cmocka_unit_test(any_flipped_bit_fails_the_read_of_its_page_and_of_a_part_of_that),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
