/* Keeps tokens in SQLite. */
#include "collector/api/tokens.h"

#include "base/text.h"
#include "base/waiting.h"
#include "collector/store/db.h"
#include "collector/store/pages.h"

#include <gnutls/crypto.h>

#define TOKENS_FILE "tokens.db"
#define TOKENS_FORMAT 1
#define HASH_SIZE 32
#define SELECT_TOKENS "SELECT id, name, uid, admin, created, expires FROM tokens"

struct tokens {
    pthread_mutex_t lock;
    char *path;
    struct db *db; /* NULL until there is a file */
};

struct tokens *tokens_new(const char *neighbour)
{
    AUTO_FREE struct tokens *tokens = calloc(1, sizeof(*tokens));
    const char *slash = strrchr(neighbour, '/');

    if (!tokens)
        return NULL;
    pthread_mutex_init(&tokens->lock, NULL);
    tokens->path =
        text_format("%.*s" TOKENS_FILE, slash ? (int)(slash + 1 - neighbour) : 0, neighbour);
    return tokens->path ? TAKE(tokens) : NULL;
}

void tokens_free(struct tokens *tokens)
{
    if (!tokens)
        return;
    db_close(tokens->db);
    free(tokens->path);
    free(tokens);
}

static int finish(const struct tokens *tokens, struct db *db, struct error *err)
{
    int r = db_commit(db, err);

    return r < 0 ? error_set(err, EIO, "%s: %s; check that file and its disk", tokens->path,
                             err->text)
                 : 0;
}

/* Gives 1 if the file is open, and 0 if there is none and none is to be made. */
static int open_file(struct tokens *tokens, bool create, struct error *err)
{
    AUTO(db_close_p) struct db *db = NULL;
    int64_t format;
    int r;

    if (tokens->db || (!create && access(tokens->path, F_OK) < 0))
        return tokens->db != NULL;
    r = db_open(tokens->path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, true, &db, err);
    if (r < 0)
        return r;
    format = db_number(db, "PRAGMA user_version");
    if (format > TOKENS_FORMAT)
        return error_set(err, EPROTONOSUPPORT, "%s has a newer format; upgrade rankmon",
                         tokens->path);
    if (format == 0)
        pages_add_checksums(db->handle);
    /* A journal that keeps its room on the disk lets a token be revoked when that is full. */
    db_script(db, "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL");
    db_begin(db);
    if (format == 0)
        db_script(db, "CREATE TABLE tokens (id TEXT NOT NULL UNIQUE, hash BLOB NOT NULL UNIQUE,"
                      " name TEXT NOT NULL, uid INTEGER NOT NULL, admin INTEGER NOT NULL,"
                      " created INTEGER NOT NULL, expires INTEGER NOT NULL);"
                      "PRAGMA user_version = 1");
    r = finish(tokens, db, err);
    if (r < 0)
        return r;
    tokens->db = TAKE(db);
    return 1;
}

static bool fill_random(char *text, size_t size)
{
    if (gnutls_rnd(GNUTLS_RND_KEY, text, size) < 0)
        return false;
    for (size_t i = 0; i + 1 < size; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
    return true;
}

/* A secret has 256 random bits, so a quick hash without salt is enough. */
static bool hash_secret(const char *secret, uint8_t hash[HASH_SIZE])
{
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, secret, strlen(secret), hash) == 0;
}

int token_make(struct tokens *tokens, struct token *token, char secret[TOKEN_SECRET_SIZE],
               struct error *err)
{
    const size_t prefix = strlen(text_copy(secret, TOKEN_SECRET_SIZE, TOKEN_PREFIX));
    uint8_t hash[HASH_SIZE];
    bool made;
    HOLD(&tokens->lock);
    int r = open_file(tokens, true, err);

    if (r < 0)
        return r;
    if (!fill_random(token->id, sizeof(token->id)) ||
        !fill_random(secret + prefix, TOKEN_SECRET_SIZE - prefix) || !hash_secret(secret, hash))
        return error_set(err, EIO, "GnuTLS cannot make a secret; restart the collector");
    db_begin(tokens->db);
    db_run(tokens->db, "DELETE FROM tokens WHERE expires <= ?1", DB_INT(token->created));
    made = db_run(tokens->db,
                  "INSERT INTO tokens SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7"
                  " WHERE (SELECT count(*) FROM tokens WHERE uid = ?4) < ?8",
                  DB_TEXT(token->id), DB_BLOB(hash, sizeof(hash)), DB_TEXT(token->name),
                  DB_INT(token->uid), DB_INT(token->admin), DB_INT(token->created),
                  DB_INT(token->expires), DB_INT(TOKENS_EACH_MAX)) > 0;
    r = finish(tokens, tokens->db, err);
    if (r == 0 && !made)
        return error_set(err, EDQUOT, "a user may have %d tokens; revoke one first",
                         TOKENS_EACH_MAX);
    return r;
}

static struct token token_of(sqlite3_stmt *row)
{
    struct token token = {.uid = (uid_t)row_number(row, 2),
                          .admin = row_number(row, 3),
                          .created = row_number(row, 4),
                          .expires = row_number(row, 5)};

    text_copy(token.id, sizeof(token.id), row_text(row, 0));
    text_copy(token.name, sizeof(token.name), row_text(row, 1));
    return token;
}

int token_find(struct tokens *tokens, const char *secret, struct token *token, struct error *err)
{
    uint8_t hash[HASH_SIZE];
    sqlite3_stmt *row;
    bool found;
    HOLD(&tokens->lock);
    int r = open_file(tokens, false, err);

    if (r <= 0 || !hash_secret(secret, hash))
        return MIN(r, 0);
    row = db_select(tokens->db, SELECT_TOKENS " WHERE hash = ?1", DB_BLOB(hash, sizeof(hash)));
    found = db_next(tokens->db, row);
    if (found)
        *token = token_of(row);
    sqlite3_reset(row);
    return finish(tokens, tokens->db, err) < 0 ? -EIO : found;
}

int token_revoke(struct tokens *tokens, const char *id, const uid_t *owner, struct error *err)
{
    HOLD(&tokens->lock);
    int r = open_file(tokens, false, err);

    if (r <= 0)
        return r;
    r = db_run(tokens->db, "DELETE FROM tokens WHERE id = ?1 AND coalesce(uid = ?2, 1)",
               DB_TEXT(id), DB_INT_IF(owner, owner ? *owner : 0));
    return finish(tokens, tokens->db, err) < 0 ? -EIO : r > 0;
}

int tokens_list(struct tokens *tokens, const uid_t *owner, int64_t now, token_list *list,
                struct error *err)
{
    sqlite3_stmt *rows;
    HOLD(&tokens->lock);
    int r = open_file(tokens, false, err);

    if (r <= 0)
        return r;
    rows = db_select(tokens->db,
                     SELECT_TOKENS " WHERE expires > ?1 AND coalesce(uid = ?2, 1)"
                                   " ORDER BY created, id",
                     DB_INT(now), DB_INT_IF(owner, owner ? *owner : 0));
    while (db_next(tokens->db, rows)) {
        struct token *token = array_add(list);

        if (token)
            *token = token_of(rows);
        else
            db_fail(tokens->db, ENOMEM, "out of memory");
    }
    sqlite3_reset(rows);
    return finish(tokens, tokens->db, err);
}
