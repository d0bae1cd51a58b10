/* Reads and writes files of keys: one key a line, in hexadecimal. */
#include "wire/keys.h"

#include "base/buf.h"
#include "base/fs.h"
#include "base/lines.h"
#include "base/text.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <sys/stat.h>

#define KEY_DIGITS ((size_t)2 * KEY_SIZE)

char *keys_path(const char *folder, const char *holder)
{
    return text_format("%s/%s.key", folder, holder);
}

bool keys_exist(const char *folder, const char *holder)
{
    AUTO_FREE char *path = keys_path(folder, holder);

    return path && access(path, F_OK) == 0;
}

/* The message never quotes the line, which may be most of a secret. */
static int parse_line(char *line, const char *holder, struct keys *keys, struct error *err)
{
    size_t size = KEY_SIZE;
    struct key *key;

    if (keys->count == KEYS_PER_FILE_MAX)
        return error_set(err, EBADMSG, "a file holds at most %d keys; remove the last ones",
                         KEYS_PER_FILE_MAX);
    key = &keys->items[keys->count++];
    text_copy(key->holder, sizeof(key->holder), holder);
    if (lines_unquote(&line, NULL) < 0 || strlen(line) != KEY_DIGITS ||
        gnutls_hex_decode(&(gnutls_datum_t){(uint8_t *)line, KEY_DIGITS}, key->secret, &size) < 0)
        return error_set(err, EBADMSG,
                         "a key is %zu hexadecimal digits on a line of their own; copy the file "
                         "again as 'rankmon key' made it",
                         KEY_DIGITS);
    return 0;
}

static int parse(const char *path, int fd, const char *holder, struct keys *keys, struct error *err)
{
    AUTO(lines_free) struct lines lines = {0};
    struct error cause;
    int r = lines_read(&lines, fd, KEY_FILE_SIZE_MAX, &cause);

    for (char *line; r == 0 && (line = lines_next(&lines));)
        r = parse_line(line, holder, keys, &cause);
    if (r < 0)
        return error_set(err, r, "%s:%d: %s", path, lines.number, cause.text);
    if (keys->count == 0)
        return error_set(err, EBADMSG, "%s holds no key; copy it again as 'rankmon key' made it",
                         path);
    return 0;
}

static bool anyone_can_read(const char *folder, const struct stat *file)
{
    struct stat status;

    return (file->st_mode & S_IROTH) && stat(folder, &status) == 0 && (status.st_mode & S_IXOTH);
}

int keys_load(const char *folder, const char *holder, struct keys *keys, struct error *err)
{
    AUTO_FREE char *path = keys_path(folder, holder);
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct keys found = {0};
    struct stat status;
    int r;

    if (!path)
        return error_memory(err);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_system(err, errno, "cannot read the key %s", path);
    if (anyone_can_read(folder, &status))
        return error_set(err, EPERM, "every user can read the key %s; run chmod o-r on it", path);
    r = parse(path, fd, holder, &found, err);
    if (r == 0)
        *keys = found;
    return r;
}

static int write_draft(int fd, const char *folder, const struct keys *keys)
{
    AUTO(buf_free) struct buf text = {0};
    struct stat status;

    buf_printf(&text, "# rankmon's secret for %s\n", keys->items[0].holder);
    for (size_t i = 0; i < keys->count; i++) {
        for (size_t byte = 0; byte < KEY_SIZE; byte++)
            buf_printf(&text, "%02x", keys->items[i].secret[byte]);
        buf_printf(&text, "\n");
    }
    if (text.failed)
        return -ENOMEM;
    if (stat(folder, &status) < 0)
        return -errno;
    /* A folder that all can read was not set up for keys, so its group is not trusted either. */
    if (fchown(fd, status.st_uid, status.st_gid) == 0 &&
        (status.st_mode & (S_IRGRP | S_IROTH)) == S_IRGRP && fchmod(fd, 0640) < 0)
        return -errno;
    return fs_write_all(fd, text.data, text.size);
}

int keys_save(const char *folder, const struct keys *keys, struct error *err)
{
    AUTO_FREE char *path = keys_path(folder, keys->items[0].holder);
    AUTO_FREE char *draft = text_format("%s/.new-XXXXXX", folder);
    AUTO_CLOSE int fd = path && draft ? mkostemp(draft, O_CLOEXEC) : -1;
    int r;

    if (!path || !draft)
        return error_memory(err);
    if (fd < 0)
        return error_system(err, errno, "cannot write %s", path);
    r = write_draft(fd, folder, keys);
    if (r == 0 && rename(draft, path) < 0)
        r = -errno;
    if (r < 0) {
        unlink(draft);
        return error_system(err, r, "cannot write %s", path);
    }
    return 0;
}

int key_of_node(const char *folder, const char *node, struct key *key, struct error *err)
{
    struct keys keys;
    int r = keys_load(folder, node, &keys, err);

    if (r == -ENOENT)
        r = keys_load(folder, KEY_SHARED, &keys, err);
    if (r == -ENOENT)
        return error_set(err, r,
                         "there is no key %s/%s.key; make it on the collector with 'rankmon key "
                         "%s', and copy it there",
                         folder, node, node);
    if (r == 0)
        *key = keys.items[0];
    return r;
}

int key_find(const char *folder, const char *holder, const char *id, struct key *key,
             struct error *err)
{
    char other[KEY_ID_SIZE];
    struct keys keys;
    int r = keys_load(folder, holder, &keys, err);

    if (r == -ENOENT)
        return error_set(err, ENOKEY, "%s has no key in %s", holder, folder);
    for (size_t i = 0; r == 0 && i < keys.count; i++) {
        if (text_equal(key_id(&keys.items[i], other), id)) {
            *key = keys.items[i];
            return 0;
        }
    }
    return r < 0 ? r
                 : error_set(err, ENOKEY, "the key %s is not among those in %s/%s.key", id, folder,
                             holder);
}

int key_generate(const char *holder, struct key *key, struct error *err)
{
    int r = gnutls_rnd(GNUTLS_RND_KEY, key->secret, sizeof(key->secret));

    text_copy(key->holder, sizeof(key->holder), holder);
    return r < 0 ? error_set(err, EIO, "cannot make a key: %s", gnutls_strerror(r)) : 0;
}

const char *key_id(const struct key *key, char id[KEY_ID_SIZE])
{
    uint8_t digest[32] = {0};

    gnutls_hash_fast(GNUTLS_DIG_SHA256, key->secret, sizeof(key->secret), digest);
    snprintf(id, KEY_ID_SIZE, "%02x%02x%02x%02x", digest[0], digest[1], digest[2], digest[3]);
    return id;
}
