/* rankmon key: makes, rotates and revokes the keys with which nodes prove who they are. */
#include "base/config.h"
#include "base/fs.h"
#include "base/hostlist.h"
#include "base/log.h"
#include "base/options.h"
#include "base/text.h"
#include "cli/commands.h"
#include "wire/keys.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>

struct work {
    const char *folder;
    char **lists;
    bool shared, rotate, retire, revoke;
    size_t changed;
    size_t kept;
};

typedef int holder_visit(const char *holder, void *data, struct error *err);

static int each_holder(struct work *work, holder_visit *visit, struct error *err)
{
    int r = work->shared ? visit(KEY_SHARED, work, err) : 0;

    for (char **list = work->lists; r >= 0 && *list; list++)
        r = hostlist_each(*list, visit, work, err);
    return r;
}

static int check_name(const char *holder, void *data, struct error *err)
{
    const struct work *work = data;

    return work->shared && text_equal(holder, KEY_SHARED) ? 0 : node_name_check(holder, err);
}

static int check_file(const char *holder, void *data, struct error *err)
{
    const struct work *work = data;
    bool makes = !work->rotate && !work->retire && !work->revoke;
    struct keys keys = {0};
    int r = keys_load(work->folder, holder, &keys, err);

    if (r == -ENOENT && !makes)
        return error_set(err, r, "%s has no key in %s, so nothing was changed; check the name",
                         holder, work->folder);
    if (work->rotate && keys.count == KEYS_PER_FILE_MAX)
        return error_set(err, E2BIG, "%s has %d keys, which is the limit; use --retire first",
                         holder, KEYS_PER_FILE_MAX);
    return r == -ENOENT || work->revoke ? 0 : r;
}

/* Gives 1 if the keys changed. */
static int renew(const struct work *work, const char *holder, struct keys *keys, struct error *err)
{
    size_t before = keys->count;

    if (work->retire) {
        keys->count = 1;
        return before > 1;
    }
    if (before == KEYS_PER_FILE_MAX || (before > 0 && !work->rotate))
        return 0;
    memmove(keys->items + 1, keys->items, keys->count++ * sizeof(*keys->items));
    return key_generate(holder, keys->items, err) < 0 ? -EIO : 1;
}

static int change(const char *holder, void *data, struct error *err)
{
    struct work *work = data;
    AUTO_FREE char *path = keys_path(work->folder, holder);
    struct keys keys = {0};
    int r;

    if (!path)
        return error_memory(err);
    if (work->revoke) {
        if (unlink(path) < 0)
            return errno == ENOENT ? 0 : error_system(err, errno, "cannot remove %s", path);
        work->changed++;
        return 0;
    }
    r = keys_load(work->folder, holder, &keys, err);
    if (r == 0 || r == -ENOENT)
        r = renew(work, holder, &keys, err);
    work->changed += r > 0;
    work->kept += r == 0;
    if (r > 0)
        r = keys_save(work->folder, &keys, err);
    if (r == 0)
        puts(path);
    return r;
}

/* The service's collector reads it through its group. */
static int make_folder(const char *folder, struct error *err)
{
    const struct group *group = geteuid() == 0 ? getgrnam(COLLECTOR_USER) : NULL;
    int r;

    if (access(folder, F_OK) == 0)
        return 0;
    r = fs_make_folder(folder, 0700, err);
    if (r < 0)
        return error_set(err, r, "%s; run this as root, or name a folder with --keys", err->text);
    if (group && (chown(folder, 0, group->gr_gid) < 0 || chmod(folder, 0750) < 0))
        return error_system(err, errno, "cannot give %s to the group " COLLECTOR_USER, folder);
    return 0;
}

static void tell_next_step(const struct work *work)
{
    const char *plural = text_plural(work->changed);

    if (work->revoke)
        log_info("revoked %zu key%s; the collector ends their connections", work->changed, plural);
    else if (work->retire)
        log_info("retired the older keys in %zu file%s", work->changed, plural);
    else if (work->rotate)
        log_info("added a new key to %zu file%s; copy each to its node, reload rankmond there, "
                 "and then use --retire",
                 work->changed, plural);
    else
        log_info("made %zu key%s and kept %zu; copy each file into the folder of keys on its node",
                 work->changed, plural, work->kept);
}

static int run(struct work *work, struct error *err)
{
    AUTO_CLOSE int folder = -1;
    int r = each_holder(work, check_file, err);

    if (r >= 0)
        r = make_folder(work->folder, err);
    if (r < 0)
        return r;
    folder = open(work->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_system(err, errno, "cannot open the folder %s", work->folder);
    /* Where the file system has no locks, two of these commands must not run at once. */
    flock(folder, LOCK_EX);
    r = each_holder(work, change, err);
    if (r >= 0 && syncfs(folder) < 0)
        return error_system(err, errno, "cannot write in %s", work->folder);
    return r;
}

int command_key(int argc, char **argv)
{
    struct work work = {0};
    const char *config_path = NULL;
    const struct flag flags[] = {
        {"keys", 0, "DIR", "the folder of keys (default: the collector's)", .text = &work.folder},
        {"config", 0, "FILE", "the configuration file", .text = &config_path},
        {"shared", 0, NULL, "the one key for all nodes without their own", .on = &work.shared},
        {"rotate", 0, NULL, "add a new key; the old one still works", .on = &work.rotate},
        {"retire", 0, NULL, "keep only the newest key", .on = &work.retire},
        {"revoke", 0, NULL, "remove the keys", .on = &work.revoke},
        {0}};
    const struct usage usage = {
        .command = "rankmon key",
        .synopsis = "[OPTION...] NODE...",
        .summary = "Make a key for each node that has none, and print the paths of their files.\n"
                   "A NODE may be a list, as in 'n[001-128]'.",
        .flags = flags,
        .operands_most = -1};
    AUTO(config_free) struct config config = {0};
    struct error err;

    work.lists = argv + options_parse(&usage, argc, argv);
    if (work.rotate + work.retire + work.revoke > 1)
        return options_wrong(&usage, "give only one of --rotate, --retire and --revoke");
    if (!work.lists[0] && !work.shared)
        return options_wrong(&usage, "name the nodes, as in 'n[001-128]', or give --shared");
    if (each_holder(&work, check_name, &err) < 0)
        return options_wrong(&usage, "%s", err.text);
    if (config_load(config_path, &config, &err) == 0) {
        work.folder = config_pick(&config, CONFIG_COLLECTOR_KEYS, work.folder, KEYS_FOLDER_DEFAULT);
        if (run(&work, &err) >= 0) {
            fflush(stdout);
            tell_next_step(&work);
            return EXIT_SUCCESS;
        }
    }
    log_error("%s", err.text);
    return EXIT_FAILURE;
}
