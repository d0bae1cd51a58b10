/* Chooses between a token, a MUNGE credential and nothing. */
#include "cli/identity.h"

#include "base/credential.h"

#include <ctype.h>
#include <pwd.h>

/* Which the file that a token was kept in may have added. */
#define SPACES " \t\r\n"

static int take_token(const char *token, bool in_the_clear, struct identity *identity,
                      struct error *err)
{
    token = text_after(token, TEXT_ORDER_MARK) ?: token;
    token += strspn(token, SPACES);
    for (const char *at = token; at[strspn(at, SPACES)]; at++) {
        if (!isgraph((unsigned char)*at) || strchr("\"'", *at))
            return error_set(err, EINVAL,
                             "RANKMON_TOKEN holds more than a token; set it to what 'rankmon token "
                             "make' printed");
    }
    if (in_the_clear)
        return error_set(err, EACCES,
                         "RANKMON_TOKEN would cross the network in the clear; use an https:// URL, "
                         "or allow it with insecure_plain_credentials = yes in [client]");
    identity->token = token;
    return 0;
}

/* Without the service's own user the collector is taken to be root's, who can be anyone anyway. */
static int find_collector_user(const char *named, uid_t *uid, struct error *err)
{
    const struct passwd *user;
    int64_t number;

    if (named && text_to_integer(named, 0, UINT32_MAX - 1, &number) == 0) {
        *uid = (uid_t)number;
        return 0;
    }
    user = getpwnam(named ? named : COLLECTOR_USER_DEFAULT);
    if (named && !user)
        return error_set(err, ENOENT,
                         "this host has no user '%s'; set collector_user in [client] to the number "
                         "of the collector's user",
                         named);
    *uid = user ? user->pw_uid : 0;
    return 0;
}

int identity_choose(const struct config *config, enum way way, bool configured,
                    struct identity *identity, struct error *err)
{
    const char *allowed = config_pick(config, CONFIG_CLIENT_PLAIN_CREDENTIALS, NULL, "no");
    bool in_the_clear = way == WAY_PLAIN && !text_equal(allowed, "yes");
    const char *token = getenv("RANKMON_TOKEN");

    *identity = (struct identity){.munge_socket = config->values[CONFIG_CLIENT_MUNGE_SOCKET]};
    if (token && token[0])
        return take_token(token, in_the_clear, identity, err);
    /* Any user can listen on loopback, and could pass a credential on to the real collector. */
    if (way == WAY_LOCAL)
        return 0;
    if (!configured)
        error_format(&identity->lack,
                     "a MUNGE credential goes only to the configured collector; set url in "
                     "[client], or set RANKMON_TOKEN");
    else if (in_the_clear)
        error_format(&identity->lack,
                     "a MUNGE credential would cross the network in the clear; use an https:// "
                     "URL, or allow it with insecure_plain_credentials = yes in [client]");
    else
        identity->munge = find_collector_user(config->values[CONFIG_CLIENT_COLLECTOR_USER],
                                              &identity->collector_user, &identity->lack) == 0;
    return 0;
}

char *identity_header(struct identity *identity)
{
    AUTO_FREE char *credential = NULL;

    if (identity->token)
        return text_format("Authorization: Bearer %.*s", (int)strcspn(identity->token, SPACES),
                           identity->token);
    /* Node tracks need no credential, so the request goes on without one. */
    identity->munge =
        identity->munge && credential_make(identity->munge_socket, identity->collector_user,
                                           &credential, &identity->lack) == 0;
    return identity->munge ? text_format("Authorization: Munge %s", credential) : NULL;
}
