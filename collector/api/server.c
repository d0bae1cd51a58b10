/* Runs libmicrohttpd with a thread for each connection, so that a slow one delays no other. */
#include "collector/api/server.h"

#include "base/waiting.h"
#include "collector/api/exchange.h"
#include "collector/api/tokens.h"

#include <fcntl.h>

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct door {
    struct listening listening;
    struct MHD_Daemon *daemon;
};

struct server {
    struct commons commons;
    struct door http;
    struct door https;
};

/* Paths are split before they are unescaped, so that a job's id may hold a slash. */
static size_t keep_escaped(void *data UNUSED, struct MHD_Connection *connection UNUSED, char *text)
{
    return strlen(text);
}

/* libmicrohttpd cannot replace its certificate, so each session is given the current one. */
static bool give_certificate(struct commons *commons, struct MHD_Connection *connection,
                             struct visit *visit)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    HOLD(&commons->lock);

    if (!info || !info->tls_session)
        return true;
    visit->certificate = certificate_hold(commons->certificate);
    return gnutls_credentials_set(info->tls_session, GNUTLS_CRD_CERTIFICATE,
                                  visit->certificate->credentials) == 0;
}

static void visit_end(struct commons *commons, struct visit *visit)
{
    if (!visit)
        return;
    if (visit->admitted)
        quota_give(commons->quotas, visit->peer.address, QUOTA_CONNECTIONS, 1);
    quota_give(commons->quotas, visit->peer.address, QUOTA_SOCKETS, 1);
    certificate_release(visit->certificate);
    free(visit);
}

/* A few connections past the limit stay open briefly to hear of it. Any more are closed. */
static struct visit *visit_begin(struct commons *commons, struct MHD_Connection *connection)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    const struct peer peer = peer_of_socket(fd);
    AUTO_FREE struct visit *visit = calloc(1, sizeof(*visit));

    if (!visit || quota_take(commons->quotas, peer.address, QUOTA_SOCKETS, 1, 0, NULL) < 0) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    visit->peer = peer;
    visit->admitted =
        quota_take(commons->quotas, peer.address, QUOTA_CONNECTIONS, 1, 0, &visit->refusal) == 0;
    if (!visit->admitted)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                  (unsigned)(HTTP_SPARE_TIMEOUT / SEC));
    if (!give_certificate(commons, connection, visit))
        shutdown(fd, SHUT_RDWR);
    return TAKE(visit);
}

static void on_connection(void *commons, struct MHD_Connection *connection, void **visit,
                          enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *visit = visit_begin(commons, connection);
    else
        visit_end(commons, TAKE(*visit));
}

static int door_open(struct door *door, struct commons *commons,
                     const struct certificate *certificate, struct error *err)
{
    const struct MHD_OptionItem tls[] = {
        {certificate ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, certificate ? certificate->chain.data : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, certificate ? certificate->key.data : NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    int fd = fcntl(door->listening.fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        return error_system(err, errno, "cannot start the HTTP server");
    /* Its own limit must not bite before the quotas do, since it refuses without a word. */
    door->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
            (certificate ? MHD_USE_TLS : 0),
        0, NULL, NULL, exchange_step, commons, MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escaped, NULL, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, commons, MHD_OPTION_NOTIFY_COMPLETED, exchange_end, NULL,
        MHD_OPTION_CONNECTION_LIMIT, 2U * HTTP_CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)(HTTP_IDLE_TIMEOUT / SEC), MHD_OPTION_THREAD_STACK_SIZE, (size_t)HTTP_STACK_SIZE,
        MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
    if (!door->daemon)
        return error_set(err, EIO, "libmicrohttpd cannot start the %s server",
                         certificate ? "HTTPS" : "HTTP");
    return 0;
}

static void door_close(struct door *door)
{
    if (door->daemon)
        MHD_stop_daemon(door->daemon);
    listening_close(&door->listening);
}

static int read_certificate(const struct config *config, struct certificate **certificate,
                            struct error *err)
{
    const char *chain = config->values[CONFIG_COLLECTOR_CERTIFICATE];
    int r;

    if (!chain)
        return error_set(err, EINVAL,
                         "HTTPS needs the site's certificate; set certificate and certificate_key "
                         "in [collector]");
    r = certificate_read(chain, config_pick(config, CONFIG_COLLECTOR_CERTIFICATE_KEY, NULL, chain),
                         certificate, err);
    return config_blame(config, CONFIG_COLLECTOR_CERTIFICATE, NULL, r, err);
}

int server_reload(struct server *server, const struct config *config, struct error *err)
{
    struct commons *commons = &server->commons;
    struct certificate *certificate = NULL;
    struct rules rules;
    int r = rules_read(config, &rules, err);

    if (r == 0 && server->https.listening.fd >= 0)
        r = read_certificate(config, &certificate, err);
    if (r < 0)
        return r;
    HOLD(&commons->lock);
    commons->rules = rules;
    certificate_release(commons->certificate);
    commons->certificate = certificate;
    return 0;
}

int server_listen(const char *http, const struct config *config, struct server **server,
                  struct error *err)
{
    AUTO(server_stop_p) struct server *made = calloc(1, sizeof(*made));
    const char *https = config->values[CONFIG_COLLECTOR_HTTPS];
    int r;

    if (!made)
        return error_memory(err);
    pthread_mutex_init(&made->commons.lock, NULL);
    made->http.listening = made->https.listening = NOT_LISTENING;
    r = listen_http(config_pick(config, CONFIG_COLLECTOR_HTTP, http, HTTP_ADDRESS_DEFAULT),
                    &made->http.listening, err);
    r = config_blame(config, CONFIG_COLLECTOR_HTTP, http, r, err);
    if (r == 0 && !listen_handed_over("https", &made->https.listening) && https)
        r = config_blame(config, CONFIG_COLLECTOR_HTTPS, NULL,
                         listen_tcp(https, HTTPS_PORT_DEFAULT, &made->https.listening, err), err);
    if (r == 0)
        r = server_reload(made, config, err);
    if (r == 0)
        *server = TAKE(made);
    return r;
}

int server_serve(struct server *server, struct store *store, const struct status *status,
                 struct error *err)
{
    struct commons *commons = &server->commons;
    int r;

    commons->store = store;
    commons->status = status;
    commons->quotas = quotas_new();
    commons->readers = readers_new(store, commons->quotas);
    commons->tokens = status->read_only ? NULL : tokens_new(store->path);
    if (!commons->quotas || !commons->readers || (!commons->tokens && !status->read_only))
        return error_memory(err);
    r = door_open(&server->http, commons, NULL, err);
    if (r == 0 && commons->certificate)
        r = door_open(&server->https, commons, commons->certificate, err);
    return r;
}

const char *server_url(const struct server *server, char url[URL_SIZE])
{
    return listening_url(&server->http.listening, url);
}

const char *server_secure_url(const struct server *server, char url[URL_SIZE])
{
    char plain[URL_SIZE];
    const char *rest = text_after(listening_url(&server->https.listening, plain), "http");

    if (!rest)
        return NULL;
    snprintf(url, URL_SIZE, "https%s", rest);
    return url;
}

void server_stop(struct server *server)
{
    struct commons *commons;

    if (!server)
        return;
    commons = &server->commons;
    if (commons->readers)
        readers_stop(commons->readers);
    if (commons->quotas)
        quotas_close(commons->quotas);
    door_close(&server->http);
    door_close(&server->https);
    readers_free(commons->readers);
    quotas_free(commons->quotas);
    tokens_free(commons->tokens);
    certificate_release(commons->certificate);
    free(server);
}
