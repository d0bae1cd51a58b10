/* Weighs a request's credential, or else its socket. */
#include "collector/api/access.h"

#include "base/credential.h"
#include "base/loopback.h"
#include "collector/api/route.h"
#include "collector/api/tokens.h"

#include <microhttpd.h>

#define FORWARDED_PREFIX "X-Forwarded-"

static bool is_yes(const struct config *config, enum config_key key, const char *fallback)
{
    return text_equal(config_pick(config, key, NULL, fallback), "yes");
}

int rules_read(const struct config *config, struct rules *rules, struct error *err)
{
    const char *group = config_pick(config, CONFIG_COLLECTOR_ADMIN_GROUP, NULL, "");

    if (strlen(group) >= sizeof(rules->admin_group))
        return error_set(err, EINVAL, "admin_group is longer than %zu bytes; name one group",
                         sizeof(rules->admin_group) - 1);
    *rules = (struct rules){
        .trust_loopback = is_yes(config, CONFIG_COLLECTOR_TRUST_LOOPBACK, "yes"),
        .plain_credentials = is_yes(config, CONFIG_COLLECTOR_PLAIN_CREDENTIALS, "no"),
        .strangers = is_yes(config, CONFIG_COLLECTOR_STRANGERS, "yes"),
    };
    text_copy(rules->admin_group, sizeof(rules->admin_group), group);
    text_copy(rules->munge_socket, sizeof(rules->munge_socket),
              config_pick(config, CONFIG_COLLECTOR_MUNGE_SOCKET, NULL, ""));
    return 0;
}

static void grant(struct request *request, const struct rules *rules, enum proof proof, uid_t uid,
                  bool may_be_admin)
{
    struct viewer viewer = viewer_of(uid);
    int member = may_be_admin && !viewer.admin && rules->admin_group[0]
                     ? user_in_group(uid, rules->admin_group)
                     : 0;

    viewer.admin = may_be_admin && (viewer.admin || member > 0);
    request->viewer = viewer;
    request->proof = proof;
    if (member == -ENOENT)
        request->doubt = "the collector's host has no such group as its admin_group; correct that "
                         "key";
    else if (member < 0)
        request->doubt = "the name service does not answer, so nobody counts as a member of "
                         "admin_group; repair it on the collector's host";
}

static int check_token(struct request *request, const struct rules *rules, const char *secret)
{
    struct token token;
    int r = request->tokens ? token_find(request->tokens, secret, &token, &request->error) : 0;

    if (r < 0)
        return refuse(request, 500, "store_failed", "%s", request->error.text);
    if (r == 0 || token.expires <= request->now)
        return refuse(request, 401, "bad_token",
                      "the token %s; make another with 'rankmon token make'",
                      r == 0 ? "is unknown to this collector, or was revoked" : "has expired");
    /* An admin's token lies in some scraper's files, so it can read everything but not delete it.
     */
    grant(request, rules, PROOF_TOKEN, token.uid, token.admin && !request->route->method);
    return 0;
}

static int check_munge(struct request *request, const struct rules *rules, const char *credential)
{
    uid_t uid = request->viewer.uid;

    /* munged accepts a credential only once, so a stream keeps its user. */
    if (request->proof != PROOF_MUNGE &&
        credential_check(rules->munge_socket[0] ? rules->munge_socket : NULL, credential, &uid,
                         &request->error) < 0)
        return refuse(request, 401, "bad_credential", "%s", request->error.text);
    grant(request, rules, PROOF_MUNGE, uid, true);
    return 0;
}

static enum MHD_Result note_forwarded(void *found, enum MHD_ValueKind kind UNUSED, const char *name,
                                      const char *value UNUSED)
{
    *(bool *)found |= strncasecmp(name, FORWARDED_PREFIX, strlen(FORWARDED_PREFIX)) == 0;
    return MHD_YES;
}

static bool came_through_proxy(const struct request *request)
{
    static const char *const signs[] = {
        "Forwarded", "Via", "X-Real-IP", "Authorization", /* the proxy's own, such as Basic */
    };
    bool found = false;

    for (size_t i = 0; i < COUNT_OF(signs); i++)
        found |= request_header(request, signs[i]) != NULL;
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, note_forwarded, &found);
    return found;
}

/* A browser owns its socket, but asks for whichever page it shows. */
static bool came_from_foreign_page(const struct request *request)
{
    const char *host = request_header(request, "Host");
    const char *origin = request_header(request, "Origin");
    const char *site = request_header(request, "Sec-Fetch-Site");
    const char *page = origin ? text_after(origin, request->secure ? "https://" : "http://") : NULL;

    return (host && !host_is_loopback(host)) ||
           (origin && !(page && host && text_equal(page, host))) ||
           (site && !text_equal(site, "same-origin") && !text_equal(site, "none"));
}

/* Why the socket's owner is not the caller; NULL if they are. */
static const char *doubt_socket(const struct request *request, const struct rules *rules)
{
    if (!request->peer->owned)
        return "the request has no credential, and its socket is not on the collector's host; send "
               "a token or a MUNGE credential";
    if (!rules->trust_loopback)
        return "the collector does not go by a socket's owner; send a token or a MUNGE credential";
    if (came_through_proxy(request))
        return "the request came through a proxy; send a token or a MUNGE credential";
    if (came_from_foreign_page(request))
        return "the request names a foreign Host or Origin; ask for localhost, or send a token";
    return NULL;
}

static const char *credential_of(const struct request *request, const char *scheme)
{
    const char *header = request_header(request, "Authorization");
    size_t length = strlen(scheme);

    if (!header || strncasecmp(header, scheme, length) != 0 ||
        (header[length] && header[length] != ' '))
        return NULL;
    return header + length + strspn(header + length, " ");
}

int access_decide(struct request *request, const struct rules *rules)
{
    const char *token = credential_of(request, "Bearer"), *munge = credential_of(request, "Munge");

    request->doubt = NULL;
    if (request->route->access == ACCESS_OPEN)
        return 0;
    if ((token || munge) && !request->secure && !request->peer->local && !rules->plain_credentials)
        return refuse(
            request, 403, "plain_credentials",
            "the credential crossed a network in the clear; use https, and revoke it if "
            "it is a token (insecure_plain_credentials = yes in [collector] allows this)");
    if (token)
        return check_token(request, rules, token);
    if (munge)
        return check_munge(request, rules, munge);
    request->viewer = (struct viewer){0};
    request->proof = PROOF_NONE;
    request->doubt = doubt_socket(request, rules);
    if (!request->doubt)
        grant(request, rules, PROOF_SOCKET, request->peer->owner, true);
    else if (!rules->strangers || request->route->access != ACCESS_ANYONE)
        return refuse(request, 401, "unknown_caller", "%s", request->doubt);
    return 0;
}
