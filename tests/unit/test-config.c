/* The configuration file, as people save it. */
#include "tests/unit/unit.h"

#include "base/config.h"
#include "base/fs.h"
#include "base/text.h"

#include <sys/mman.h>

static int load(const char *text, struct config *config, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("rankmon.conf", 0);
    char path[32];

    assert_int_equal(fs_write_all(fd, text, strlen(text)), 0);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return config_load(path, config, err);
}

UNIT_TEST(every_spelling_means_the_same)
{
    static const char *const files[] = {
        "[daemon]\nnode=n1\ninterval=2s",
        "\xef\xbb\xbf[daemon]\r\nnode = n1\r\n\r\ninterval = 2s\r\n",
        "# site\n[ Daemon ] ; all nodes\n  NODE = n1  # it's ours\n\tInterval: 2s ; slow\n",
        "[daemon]\nnode = \"n1\"\n[client]\n[daemon]\ninterval='2s' # \"quoted\"\n",
        "[daemon]\rnode:\" n1 \"\r\xef\xbb\xbf# joined\rinterval = 2s \t",
        "[daemon]\nnode = n1\n\f\n\f[daemon]\n\vinterval = 2s\f",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO(config_free) struct config config = {0};

        assert_int_equal(load(files[i], &config, NULL), 0);
        assert_string_equal(config.values[CONFIG_DAEMON_NODE], "n1");
        assert_string_equal(config_pick(&config, CONFIG_DAEMON_INTERVAL, NULL, "1s"), "2s");
        assert_string_equal(config_pick(&config, CONFIG_DAEMON_INTERVAL, "3s", "1s"), "3s");
        assert_null(config.values[CONFIG_CLIENT_URL]);
    }
}

UNIT_TEST(a_comment_sign_in_a_word_or_in_quotes_is_text)
{
    AUTO(config_free) struct config config = {0};

    assert_int_equal(load("[collector]\ndata = \"/a ;b #c\"\nlisten = /x#y;z\n", &config, NULL), 0);
    assert_string_equal(config.values[CONFIG_COLLECTOR_DATA], "/a ;b #c");
    assert_string_equal(config.values[CONFIG_COLLECTOR_LISTEN], "/x#y;z");
}

UNIT_TEST(words_and_lists_have_one_spelling)
{
    AUTO(config_free) struct config config = {0};

    assert_int_equal(load("[daemon]\nsources = CPU, Net\npin = 0 , 2-3,\t8\nagent_socket = None\n"
                          "[collector]\nstrangers = NO\nengine = HTTP://Head/A\n",
                          &config, NULL),
                     0);
    assert_string_equal(config.values[CONFIG_DAEMON_SOURCES], "cpu, net");
    assert_string_equal(config.values[CONFIG_DAEMON_PIN], "0,2-3,8");
    assert_string_equal(config.values[CONFIG_DAEMON_AGENT_SOCKET], "none");
    assert_string_equal(config.values[CONFIG_COLLECTOR_STRANGERS], "no");
    assert_string_equal(config.values[CONFIG_COLLECTOR_ENGINE], "http://Head/A");
}

UNIT_TEST(a_line_has_any_length_and_a_file_has_a_limit)
{
    AUTO(config_free) struct config config = {0};
    AUTO_FREE char *text = text_format("[collector]\ndata = /%05000d\n", 0);
    struct error err;

    assert_int_equal(load(text, &config, NULL), 0);
    assert_int_equal(strlen(config.values[CONFIG_COLLECTOR_DATA]), 5001);
    assert_int_equal(config_load("/dev/zero", &config, &err), -EBADMSG);
    assert_contains(err.text, "over 1024 KiB");
}

UNIT_TEST(a_mistake_is_told_with_its_line)
{
    static const char *const cases[][2] = {
        {"[daemon]\n\nintervall = 1s\n", ":3: unknown key 'intervall' in [daemon]; its keys are"},
        {"[demon]\nnode = a\n", ":2: unknown section [demon]"},
        {"node = a\n", ":1: the key 'node' is in no section"},
        {"[daemon]\nnode = a\nnode = b\n", ":3: 'node' is set twice"},
        {"[daemon]\nnode =\n", ":2: 'node' has no value"},
        {"[daemon]\nnode = \"a\n", ":2: the value of 'node' lacks its closing quote"},
        {"[daemon]\ninterval = 5\n", ":2: '5' is not a duration"},
        {"[daemon]\nnonsense\nnode = a b\n", ":2: expected [section] or key = value"},
        {"[daemon]\rnode = a\r\rinterval = 1\r", ":4: '1' is not a duration"},
        {"[daemon] node = a\n", ":1: expected [section] or key = value"},
        {"[daemon]\nnode = a\n[client", ":3: expected [section] or key = value"},
        {"[daemon]\ncollector = \"a\", \"b\"\n", ":2: the value of 'collector' goes on after"},
        {"[daemon]\nstate = “/a”\n", ":2: the value of 'state' holds a quote"},
        {"[daemon]\nstate = /a\"\n", ":2: the value of 'state' holds a quote"},
        {"[daemon]\nstate = /a\u00a0\n", ":2: the value of 'state' holds a space"},
        {"[daemon]\nstate = /a // local\n", ":2: the value of 'state' ends in code"},
        {"[daemon]\nstate = /a;\n", ":2: the value of 'state' ends in code"},
        {"[daemon]\nstate = /a; local\n", ":2: the value of 'state' runs into a comment"},
        {"[daemon]\nstate = /a# local\n", ":2: the value of 'state' runs into a comment"},
        {"[daemon]\nstate=#later\n", ":2: the value of 'state' runs into a comment"},
        {"[daemon]\nnode = a\n\fword\n", ":3: expected [section] or key = value"},
        {"[daemon]\nstate = ~/a\n", ":2: only a shell expands '~'"},
    };
    struct config config = {0};
    struct error err;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(load(cases[i][0], &config, &err) < 0);
        assert_contains(err.text, cases[i][1]);
    }
    assert_int_equal(config_load("/nonexistent/rankmon.conf", &config, &err), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_means_the_same),
        cmocka_unit_test(a_comment_sign_in_a_word_or_in_quotes_is_text),
        cmocka_unit_test(words_and_lists_have_one_spelling),
        cmocka_unit_test(a_line_has_any_length_and_a_file_has_a_limit),
        cmocka_unit_test(a_mistake_is_told_with_its_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
