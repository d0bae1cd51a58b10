/* Reads the INI file with inih, and names the line of anything wrong in it. */
#include "base/config.h"

#include "base/config-rules.h"
#include "base/lines.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <strings.h>

struct parse {
    struct lines lines;
    char *line; /* whole; inih may have only its start */
    bool taken; /* whether inih has made sense of it */
    struct config config;
    int result;
    struct error err;
};

/*
 * Feeds inih one line at a time. Left to itself it would take an indented key for the rest of the
 * previous value, keep a trailing '#' comment in the value, pass over what follows a section's
 * name, and split a long line in two.
 */
static char *next_line(char *to, int size, void *data)
{
    struct parse *parse = data;
    const char *close;

    if (parse->line && !parse->taken)
        parse->result = error_set(&parse->err, EINVAL, "expected [section] or key = value");
    parse->line = parse->result == 0 ? lines_next(&parse->lines) : NULL;
    if (!parse->line)
        return NULL;
    text_copy(to, (size_t)size - strlen("\r\n"), parse->line);
    close = to[0] == '[' ? strchr(to, ']') : NULL;
    parse->taken = close && !close[1];
    return to;
}

static bool same_word(const char *text, const char *word)
{
    size_t length = strlen(word);

    text += strspn(text, " \t");
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, " \t")];
}

static int unknown_key(const char *section, const char *name, struct error *err)
{
    char known[ERROR_TEXT_SIZE / 2] = "";

    if (!section[0])
        return error_set(err, EINVAL,
                         "the key '%s' is in no section; put [daemon], [collector], [client] or "
                         "[findings] above it",
                         name);
    for (size_t i = 0; i < CONFIG_KEY_COUNT; i++) {
        size_t used = strlen(known);

        if (same_word(section, config_rules[i].section))
            snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "",
                     config_rules[i].name);
    }
    if (!known[0])
        return error_set(err, EINVAL,
                         "unknown section [%s]; the sections are daemon, collector, client and "
                         "findings",
                         section);
    return error_set(err, EINVAL, "unknown key '%s' in [%s]; its keys are %s", name, section,
                     known);
}

static void lower(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] = (char)tolower((unsigned char)text[i]);
}

static void close_up_commas(char *list)
{
    char *to = list;

    for (const char *at = list; *at;) {
        size_t blanks = strspn(at, " \t");

        if (blanks > 0 && (at[blanks] == ',' || (to > list && to[-1] == ',')))
            at += blanks;
        else
            *to++ = *at++;
    }
    *to = '\0';
}

static int respell(char *value, enum config_form form, struct error *err)
{
    if (form == FORM_WORDS || (form == FORM_PATH_OR_NONE && same_word(value, "none")))
        lower(value, strlen(value));
    else if (form == FORM_URL && strstr(value, "://"))
        lower(value, strcspn(value, ":"));
    else if (form == FORM_LIST)
        close_up_commas(value);
    else if ((form == FORM_PATH || form == FORM_PATH_OR_NONE) && strchr("~$", value[0]))
        return error_set(err, EINVAL, "only a shell expands '%c'; write the whole path", value[0]);
    return 0;
}

static int set_key(struct config *config, size_t index, char *value, struct error *err)
{
    const struct config_rule *key = &config_rules[index];
    int r = lines_unquote(&value, err);

    if (r < 0)
        return error_set(err, r, "the value of '%s' %s", key->name, err->text);
    if (config->values[index])
        return error_set(err, EINVAL, "'%s' is set twice; keep one", key->name);
    if (!value[0])
        return error_set(err, EINVAL, "'%s' has no value; give one or remove the line", key->name);
    r = respell(value, key->form, err);
    if (r == 0 && key->check)
        r = key->check(value, err);
    if (r < 0)
        return r;
    config->values[index] = strdup(value);
    return config->values[index] ? 0 : error_memory(err);
}

/* inih ends a value at " ;" even inside quotes, so it is taken from the line instead. */
static int take_pair(void *data, const char *section, const char *name, const char *cut UNUSED)
{
    struct parse *parse = data;
    char *value = strpbrk(parse->line, "=:") + 1;
    size_t key = 0;

    parse->taken = true;
    while (key < CONFIG_KEY_COUNT && !(same_word(section, config_rules[key].section) &&
                                       same_word(name, config_rules[key].name)))
        key++;
    if (key == CONFIG_KEY_COUNT) {
        parse->result = unknown_key(section, name, &parse->err);
    } else {
        parse->config.lines[key] = parse->lines.number;
        parse->result = set_key(&parse->config, key, value + strspn(value, " \t"), &parse->err);
    }
    return parse->result == 0;
}

int config_load(const char *path, struct config *config, struct error *err)
{
    const char *variable = getenv("RANKMON_CONFIG");
    const char *named = path ? path : variable && variable[0] ? variable : NULL;
    AUTO_CLOSE int fd = -1;
    struct parse parse = {0};

    path = named ? named : CONFIG_PATH_DEFAULT;
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && (named || errno != ENOENT))
        return error_system(err, errno, "cannot read the configuration file %s", path);
    if (fd >= 0)
        parse.result = lines_read(&parse.lines, fd, CONFIG_FILE_SIZE_MAX, &parse.err);
    parse.config.path = strdup(path);
    if (!parse.config.path || ini_parse_stream(next_line, &parse, take_pair, &parse) < 0)
        parse.result = error_memory(&parse.err);
    lines_free(&parse.lines);
    if (parse.result < 0) {
        config_free(&parse.config);
        return error_set(err, parse.result, "%s:%d: %s", path, parse.lines.number, parse.err.text);
    }
    *config = parse.config;
    return 0;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < COUNT_OF(config->values); i++)
        free(TAKE(config->values[i]));
    free(TAKE(config->path));
}

const char *config_pick(const struct config *config, enum config_key key, const char *flag,
                        const char *fallback)
{
    return flag ? flag : config->values[key] ? config->values[key] : fallback;
}

int config_blame(const struct config *config, enum config_key key, const char *flag, int result,
                 struct error *err)
{
    if (result >= 0 || flag || !config->values[key])
        return result;
    return error_set(err, result, "%s:%d: %s", config->path, config->lines[key], err->text);
}
