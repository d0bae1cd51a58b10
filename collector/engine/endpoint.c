/* Makes requests with libcurl, and says in words why one failed. */
#include "collector/engine/endpoint.h"

#include "base/lines.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>

DEFINE_AUTO(struct curl_slist *, curl_slist_free_all)

static bool is_authorization(const char *text)
{
    size_t scheme = 0;

    while (isalnum((unsigned char)text[scheme]) || text[scheme] == '-')
        scheme++;
    for (const char *at = text; *at; at++) {
        if (!isprint((unsigned char)*at))
            return false;
    }
    return text[scheme] == ' ';
}

static int read_credentials(const char *path, char **header, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(lines_free) struct lines lines = {0};
    struct error cause;
    char *line;
    int r;

    if (fd < 0)
        return error_system(err, errno, "cannot read the credentials in %s", path);
    r = lines_read(&lines, fd, ENDPOINT_CREDENTIALS_SIZE, &cause);
    if (r < 0)
        return error_set(err, r, "%s:%d: %s", path, lines.number, cause.text);
    line = lines_next(&lines);
    if (!line || lines_unquote(&line, NULL) < 0 || !is_authorization(line) || lines_next(&lines))
        return error_set(err, EINVAL,
                         "%s:%d: credentials are one line; write 'Bearer TOKEN' or 'Basic BASE64'",
                         path, MAX(lines.number, 1));
    *header = text_format("Authorization: %s", line);
    return *header ? 0 : error_memory(err);
}

int service_address_set(struct service_address *address, const char *url, const char *path,
                        const char *credentials, struct error *err)
{
    size_t length = strlen(url);

    address->url =
        text_format("%.*s%s", (int)length - (path[0] && url[length - 1] == '/'), url, path);
    if (!address->url)
        return error_memory(err);
    return credentials ? read_credentials(credentials, &address->authorization, err) : 0;
}

void service_address_free(struct service_address *address)
{
    free(address->url);
    free(address->authorization);
}

void endpoint_close(struct endpoint *endpoint)
{
    curl_easy_cleanup(endpoint->curl);
    buf_free(&endpoint->answer);
}

static size_t take_body(char *bytes, size_t one UNUSED, size_t size, void *data)
{
    struct endpoint *endpoint = data;
    struct buf *answer = &endpoint->answer;

    if (answer->size + size > (endpoint->answer_most ?: (size_t)ENDPOINT_ANSWER_MAX))
        return 0;
    buf_put(answer, bytes, size);
    return answer->failed ? 0 : size;
}

/* Only a number of seconds is heeded. With a date, the usual pause serves. */
static size_t take_header(char *line, size_t one UNUSED, size_t size, void *data)
{
    static const char name[] = "Retry-After: ", farewell[] = "Connection: close";
    struct endpoint *endpoint = data;

    if (size >= sizeof(farewell) && strncasecmp(line, farewell, sizeof(farewell) - 1) == 0)
        endpoint->closing = true;
    if (size < sizeof(name) || strncasecmp(line, name, sizeof(name) - 1) != 0)
        return size;
    for (size_t at = sizeof(name) - 1; at < size && isdigit((unsigned char)line[at]); at++)
        endpoint->retry_after =
            MIN(10 * endpoint->retry_after + (line[at] - '0') * SEC, RELAY_RETRY_AFTER_MOST);
    return size;
}

static int is_stopping(void *data, curl_off_t a UNUSED, curl_off_t b UNUSED, curl_off_t c UNUSED,
                       curl_off_t d UNUSED)
{
    const struct endpoint *endpoint = data;

    return *endpoint->address->stopping;
}

static CURL *make_handle(struct endpoint *endpoint)
{
    CURL *curl = curl_easy_init();

    if (!curl)
        return NULL;
    curl_easy_setopt(curl, CURLOPT_URL, endpoint->address->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "rankmon/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(ENDPOINT_CONNECT_TIMEOUT / MSEC));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(ENDPOINT_TIMEOUT / MSEC));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, endpoint);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, endpoint);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopping);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, endpoint);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return curl;
}

static bool add_header(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = line ? curl_slist_append(*list, line) : *list;

    *list = longer ? longer : *list;
    return longer;
}

static int judge(struct endpoint *endpoint, long status, struct error *err)
{
    const struct service_address *address = endpoint->address;
    char *text = (char *)endpoint->answer.data, quote[ENDPOINT_QUOTE_SIZE];
    bool passing = status == 429 || status >= 500;

    if (status >= 200 && status < 300)
        return 0;
    /* A semicolon parts the cause from the advice. */
    text[strcspn(text, "\r\n")] = '\0';
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ',';
    text_printable(quote, sizeof(quote), text);
    return error_set(err, passing ? EAGAIN : EPERM, "%s answers %ld%s%s; %s'%s' names",
                     address->url, status, quote[0] ? ": " : "", quote,
                     passing                          ? "check the load and the log of what "
                     : status == 401 || status == 403 ? "check the credentials for what "
                                                      : "check the address that ",
                     address->key);
}

int endpoint_post(struct endpoint *endpoint, const char *const *headers, const struct buf *body,
                  struct error *err)
{
    AUTO(curl_slist_free_all_p) struct curl_slist *list = NULL;
    bool ready =
        add_header(&list, "Expect:") && add_header(&list, endpoint->address->authorization);
    long status = 0, connections = 0;
    CURLcode result;

    while (*headers)
        ready &= add_header(&list, *headers++);
    if (!endpoint->curl)
        endpoint->curl = make_handle(endpoint);
    if (!ready || !endpoint->curl || body->failed)
        return error_memory(err);
    buf_clear(&endpoint->answer);
    endpoint->retry_after = 0;
    endpoint->closing = false;
    curl_easy_setopt(endpoint->curl, CURLOPT_HTTPHEADER, list);
    curl_easy_setopt(endpoint->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    curl_easy_setopt(endpoint->curl, CURLOPT_POSTFIELDS, body->data);
    result = curl_easy_perform(endpoint->curl);
    curl_easy_getinfo(endpoint->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(endpoint->curl, CURLINFO_NUM_CONNECTS, &connections);
    endpoint->reconnected = connections > 0;
    endpoint->throttled = status == 429;
    if (result == CURLE_WRITE_ERROR)
        return error_set(
            err, endpoint->answer_most ? ENOMEM : EAGAIN,
            "the answer of %s is too large; ask for less, or check the address that '%s' names",
            endpoint->address->url, endpoint->address->key);
    if (result != CURLE_OK)
        return error_set(
            err, EAGAIN, "cannot reach %s: %s; start it, or check the address that '%s' names",
            endpoint->address->url, curl_easy_strerror(result), endpoint->address->key);
    if (!buf_reserve(&endpoint->answer, 1))
        return error_memory(err);
    endpoint->answer.data[endpoint->answer.size] = '\0';
    return judge(endpoint, status, err);
}
