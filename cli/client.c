/* Makes requests with libcurl, and turns refusals into errors. */
#include "cli/client.h"

#include "base/buf.h"
#include "base/config.h"
#include "base/hash.h"
#include "base/local.h"
#include "base/loopback.h"
#include "base/shortage.h"
#include "cli/identity.h"
#include "cli/run-folder.h"

#include <curl/curl.h>
#include <inttypes.h>

struct client {
    CURL *curl;
    char *name; /* for messages */
    char *base;
    struct config config;
    struct identity identity;
    struct service collector; /* of a run folder */
};

static int open_run_folder(struct client *client, const char *folder, struct error *err)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    char name[32];
    int size;

    snprintf(name, sizeof(name), "@rankmon-%016" PRIx64, hash_unique());
    size = local_address(name, &address, err);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, (socklen_t)size) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_system(err, errno, "cannot make a socket to read %s through", folder);
    curl_easy_setopt(client->curl, CURLOPT_ABSTRACT_UNIX_SOCKET, name + 1);
    client->name = strdup(folder);
    client->base = strdup("http://localhost");
    return run_folder_serve(folder, fd, &client->collector, err);
}

DEFINE_AUTO(CURLU *, curl_url_cleanup)
DEFINE_AUTO(char *, curl_free)
DEFINE_AUTO(struct curl_slist *, curl_slist_free_all)

static char *base_of(const char *url)
{
    size_t length = strlen(url);

    while (length > 0 && url[length - 1] == '/')
        length--;
    return text_format("%s%.*s", strstr(url, "://") ? "" : "http://", (int)length, url);
}

/* By libcurl's own reading of the URL, since that decides where the bytes go. */
static int way_of(const char *base)
{
    AUTO(curl_url_cleanup_p) CURLU *parsed = curl_url();
    AUTO(curl_free_p) char *host = NULL;

    if (!parsed || curl_url_set(parsed, CURLUPART_URL, base, 0) != CURLUE_OK ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) != CURLUE_OK)
        return -EINVAL;
    if (text_after(base, "https://"))
        return WAY_SECURE;
    if (!text_after(base, "http://"))
        return -EINVAL;
    return host_is_loopback(host) ? WAY_LOCAL : WAY_PLAIN;
}

static int open_url(struct client *client, const char *flag, struct error *err)
{
    const struct config *config = &client->config;
    const char *variable = getenv("RANKMON_URL");
    const char *named = flag ? flag : variable && variable[0] ? variable : NULL, *url;
    AUTO_FREE char *configured = NULL;
    int r = config_load(NULL, &client->config, err);
    int way;

    if (r < 0)
        return r;
    url = config_pick(config, CONFIG_CLIENT_URL, named, "http://" HTTP_ADDRESS_DEFAULT);
    client->name = strdup(url);
    if (url[0] == '/')
        curl_easy_setopt(client->curl, CURLOPT_UNIX_SOCKET_PATH, url);
    client->base = base_of(url[0] == '/' ? "localhost" : url);
    configured = base_of(config_pick(config, CONFIG_CLIENT_URL, NULL, ""));
    if (!client->base || !configured)
        return error_memory(err);
    way = way_of(client->base);
    if (way < 0) {
        error_format(err, "'%s' is not a collector's URL; write it as in http://%s", url,
                     HTTP_ADDRESS_DEFAULT);
        return config_blame(config, CONFIG_CLIENT_URL, named, way, err);
    }
    if (way != WAY_LOCAL)
        curl_easy_setopt(client->curl, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (config->values[CONFIG_CLIENT_CA]) {
        curl_easy_setopt(client->curl, CURLOPT_CAINFO, config->values[CONFIG_CLIENT_CA]);
        curl_easy_setopt(client->curl, CURLOPT_CAPATH, NULL);
    }
    return identity_choose(config, way, text_equal(client->base, configured), &client->identity,
                           err);
}

static size_t take_bytes(char *bytes, size_t size, size_t count, void *data)
{
    struct buf *body = data;

    buf_put(body, bytes, size * count);
    return body->failed || body->size > CLIENT_ANSWER_MAX ? 0 : size * count;
}

int client_open(const struct client_target *target, struct client **client, struct error *err)
{
    AUTO(client_close_p) struct client *opened = calloc(1, sizeof(*opened));
    int r;

    if (!opened)
        return error_memory(err);
    opened->collector = NO_SERVICE;
    if (target->run && target->url)
        return error_set(err, EINVAL, "--run and --url both name where to ask; give one");
    json_set_alloc_funcs(shortage_malloc, free);
    curl_global_init_mem(CURL_GLOBAL_DEFAULT, shortage_malloc, free, shortage_realloc,
                         shortage_strdup, shortage_calloc);
    opened->curl = curl_easy_init();
    if (!opened->curl)
        return error_memory(err);
    /* The collector knows a caller by their socket, which a proxy would replace with its own. */
    curl_easy_setopt(opened->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(opened->curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(opened->curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(opened->curl, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(opened->curl, CURLOPT_CONNECTTIMEOUT, (long)(CLIENT_CONNECT_TIMEOUT / SEC));
    curl_easy_setopt(opened->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(opened->curl, CURLOPT_LOW_SPEED_TIME, (long)(CLIENT_SILENCE_TIMEOUT / SEC));

    r = target->run ? open_run_folder(opened, target->run, err)
                    : open_url(opened, target->url, err);
    if (r < 0)
        return r;
    if (!opened->name || !opened->base)
        return error_memory(err);
    *client = TAKE(opened);
    return 0;
}

void client_close(struct client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    service_close(&client->collector);
    config_free(&client->config);
    free(client->name);
    free(client->base);
    free(client);
}

const char *client_lack(const struct client *client)
{
    return client->identity.lack.text[0] ? client->identity.lack.text : NULL;
}

static void put_escaped(struct client *client, struct buf *url, const char *text)
{
    char *escaped = curl_easy_escape(client->curl, text, 0);

    if (escaped)
        buf_printf(url, "%s", escaped);
    url->failed |= !escaped;
    curl_free(escaped);
}

static void make_url(struct client *client, struct buf *url, const char *const *route,
                     const struct parameter *parameters, const char *cursor)
{
    char separator = '?';

    buf_printf(url, "%s/api/v1", client->base);
    for (; *route; route++) {
        buf_printf(url, "/");
        put_escaped(client, url, *route);
    }
    for (; parameters && parameters->name; parameters++) {
        if (!parameters->value)
            continue;
        buf_printf(url, "%c%s=", separator, parameters->name);
        put_escaped(client, url, parameters->value);
        separator = '&';
    }
    if (cursor) {
        buf_printf(url, "%ccursor=", separator);
        put_escaped(client, url, cursor);
    }
}

static int interpret(const struct client *client, long status, const struct buf *body,
                     json_t **answer, struct error *err)
{
    AUTO_JSON json_t *parsed = json_loadb((const char *)body->data, body->size, 0, NULL);
    const json_t *refusal = json_object_get(parsed, "error");
    const char *message = json_text_at(refusal, "message");
    const char *code = json_text_at(refusal, "code");

    if (shortage_take())
        return error_memory(err);
    if (!json_is_object(parsed) || (status != 200 && !message[0]))
        return error_set(err, EPROTO,
                         "%s gave HTTP status %ld and is not a rankmon collector; name one with "
                         "--url",
                         client->name, status);
    if (status == 200) {
        *answer = TAKE(parsed);
        return 0;
    }
    if (client_lack(client) && text_equal(code, "unknown_caller"))
        return error_set(err, EACCES, "%s", client_lack(client));
    if (client_lack(client) && text_equal(code, "unknown_job"))
        return error_set(err, ENOENT, "%s (%s)", message, client_lack(client));
    if (text_equal(code, "too_many_points"))
        return error_set(err, E2BIG, "%s", message);
    if (status == 401 || status == 403)
        return error_set(err, EACCES, "%s", message);
    return error_set(err, status == 404 ? ENOENT : status < 500 ? EINVAL : EIO, "%s", message);
}

struct call {
    const char *method; /* NULL is GET */
    const char *const *route;
    const struct parameter *parameters;
    const char *cursor;
    const void *body; /* NULL for none */
    size_t size;
};

static struct curl_slist *make_headers(struct client *client, const struct call *call)
{
    AUTO_FREE char *authorization = identity_header(&client->identity);
    AUTO(curl_slist_free_all_p)
    struct curl_slist *headers = curl_slist_append(
        NULL, call->body ? "Content-Type: application/octet-stream" : "Content-Type:");

    if (headers && authorization && !curl_slist_append(headers, authorization))
        return NULL;
    return TAKE(headers);
}

static int explain_failure(const struct client *client, CURLcode result, const char *detail,
                           struct error *err)
{
    long sent = 0;

    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent);
    if (result == CURLE_WRITE_ERROR)
        return error_set(err, EMSGSIZE, "the answer of %s is over %d MiB; ask for less",
                         client->name, (int)(CLIENT_ANSWER_MAX / MIB));
    if (result == CURLE_OPERATION_TIMEDOUT && sent > 0)
        return error_set(err, ETIMEDOUT,
                         "%s has sent nothing for %d minutes; check its load and its log",
                         client->name, (int)(CLIENT_SILENCE_TIMEOUT / MINUTE));
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err, EKEYREJECTED,
                         "the certificate of %s is not accepted (%s); it must be current, name "
                         "that host, and come from an authority that the system or ca in [client] "
                         "names",
                         client->name, detail);
    if (result == CURLE_SSL_CACERT_BADFILE)
        return error_set(err, EKEYREJECTED,
                         "no certificate can be checked (%s); set ca in [client] to a PEM file "
                         "that you can read",
                         detail);
    if (result == CURLE_SSL_CONNECT_ERROR)
        return error_set(err, EKEYREJECTED,
                         "%s does not speak TLS (%s); use the port of the collector's https key",
                         client->name, detail);
    return error_set(err, EHOSTUNREACH,
                     "no collector answers at %s (%s); start rankmon-collector, name one with "
                     "--url, or read a run folder with --run",
                     client->name, curl_easy_strerror(result));
}

static int ask(struct client *client, const struct call *call, json_t **answer, struct error *err)
{
    AUTO(curl_slist_free_all_p) struct curl_slist *headers = make_headers(client, call);
    char detail[CURL_ERROR_SIZE] = "";
    AUTO(buf_free) struct buf url = {0};
    AUTO(buf_free) struct buf body = {0};
    long status = 0;
    CURLcode result;

    make_url(client, &url, call->route, call->parameters, call->cursor);
    if (url.failed || !headers)
        return error_memory(err);
    curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    if (call->body) {
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->size);
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, call->body);
    }
    curl_easy_setopt(client->curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->curl, CURLOPT_URL, (const char *)url.data);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(client->curl, CURLOPT_ERRORBUFFER, detail);
    result = curl_easy_perform(client->curl);
    curl_easy_setopt(client->curl, CURLOPT_ERRORBUFFER, NULL);
    if (shortage_take() || body.failed || result == CURLE_OUT_OF_MEMORY)
        return error_memory(err);
    if (result != CURLE_OK)
        return explain_failure(client, result, detail, err);
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return interpret(client, status, &body, answer, err);
}

int client_get(struct client *client, const char *const *route, const struct parameter *parameters,
               json_t **answer, struct error *err)
{
    return ask(client, &(struct call){.route = route, .parameters = parameters}, answer, err);
}

int client_post(struct client *client, const char *const *route, const struct parameter *parameters,
                const void *body, size_t size, json_t **answer, struct error *err)
{
    const struct call call = {"POST", route, parameters, .body = body ? body : "", .size = size};

    return ask(client, &call, answer, err);
}

int client_delete(struct client *client, const char *const *route,
                  const struct parameter *parameters, json_t **answer, struct error *err)
{
    const struct call call = {.method = "DELETE", .route = route, .parameters = parameters};

    return ask(client, &call, answer, err);
}

int client_get_all(struct client *client, const char *const *route,
                   const struct parameter *parameters, const char *list, json_t **answer,
                   struct error *err)
{
    AUTO_JSON json_t *all = NULL;
    int r = client_get(client, route, parameters, &all, err);

    while (r == 0 && json_text_at(all, "next")[0]) {
        AUTO_JSON json_t *page = NULL;

        r = ask(client,
                &(struct call){NULL, route, parameters, .cursor = json_text_at(all, "next")}, &page,
                err);
        if (r == 0 &&
            (text_equal(json_text_at(page, "next"), json_text_at(all, "next")) ||
             json_array_extend(json_object_get(all, list), json_object_get(page, list)) < 0 ||
             json_object_set(all, "next", json_object_get(page, "next")) < 0))
            r = error_set(err, EPROTO, "%s gave a page that does not follow the one before",
                          client->name);
    }
    if (r == 0)
        *answer = TAKE(all);
    return r;
}
