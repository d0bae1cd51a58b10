/* Compresses answers, and gives them their headers. */
#include "collector/api/response.h"

#include "base/timetext.h"

#include <strings.h>
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16) /* zlib's way to ask for a gzip header */
#define GZIP_MEMORY 8
#define POLICY_OF_DATA "default-src 'none'; frame-ancestors 'none'"

void response_write_refusal(struct request *request, const char *before, const char *after)
{
    char step[TIME_TEXT_SIZE];

    request->csv = false;
    buf_free(&request->body);
    buf_printf(&request->body, "%s", before);
    request_append(
        request,
        json_pack("{s{ss so ss*}}", "error", "code", request->error_code, "message",
                  json_text(request->error.text), "step",
                  request->fitting_step ? duration_format(step, request->fitting_step) : NULL));
    buf_printf(&request->body, "%s", after);
}

static bool accepts_gzip(const struct request *request)
{
    const char *accepted = request_header(request, "Accept-Encoding");
    const char *at = accepted ? strcasestr(accepted, "gzip") : NULL;

    if (!at)
        return false;
    at += strlen("gzip");
    at += strspn(at, " ;");
    return strncasecmp(at, "q=", 2) != 0 || strtod(at + 2, NULL) > 0;
}

static bool compress_body(struct buf *body)
{
    AUTO(buf_free) struct buf packed = {0};
    z_stream zip = {.next_in = body->data, .avail_in = (uInt)body->size};
    int result =
        deflateInit2(&zip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY, Z_DEFAULT_STRATEGY);

    while (result == Z_OK && buf_reserve(&packed, body->size / 8 + 1)) {
        zip.next_out = packed.data + packed.size;
        zip.avail_out = (uInt)(packed.capacity - packed.size);
        result = deflate(&zip, Z_FINISH);
        packed.size = zip.total_out;
    }
    deflateEnd(&zip);
    if (result != Z_STREAM_END)
        return false;
    buf_free(body);
    *body = packed;
    packed = (struct buf){0};
    return true;
}

bool response_pack(struct request *request)
{
    struct buf *body = &request->body;

    if (!request->csv && !request->route->type)
        buf_put_u8(body, '\n');
    return !body->failed && body->size >= HTTP_GZIP_LEAST && body->size <= INT32_MAX &&
           accepts_gzip(request) && compress_body(body);
}

struct MHD_Response *response_of_body(struct request *request, bool compressed)
{
    struct buf *body = &request->body;
    struct MHD_Response *response =
        body->failed
            ? NULL
            : MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_FREE);

    if (!response)
        return NULL;
    *body = (struct buf){0};
    if (compressed)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
    return response;
}

static const char *type_of(const struct request *request, unsigned status)
{
    if (request->csv)
        return TYPE_CSV "; charset=utf-8";
    if (status != MHD_HTTP_OK || !request->route)
        return TYPE_JSON;
    return request->route->type ?: TYPE_JSON;
}

enum MHD_Result response_send(struct request *request, struct MHD_Response *response,
                              unsigned status)
{
    const char *policy = request->route ? request->route->policy : NULL;
    const char *const headers[][2] = {
        {"Content-Type", type_of(request, status)},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", policy ? policy : POLICY_OF_DATA},
        {"Cache-Control", "no-store"},
        {"Rankmon-Next", request->csv && request->next[0] ? request->next : NULL},
        {"Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? request->allowed : NULL},
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer, Munge" : NULL},
        {"Retry-After", status == MHD_HTTP_SERVICE_UNAVAILABLE ? "1" : NULL},
        /* A thread that has lowered its priority must not serve the next request. */
        {"Connection", request->yields || status == MHD_HTTP_SERVICE_UNAVAILABLE ? "close" : NULL},
        /* Or nginx holds events back until it has a buffer's worth. */
        {"X-Accel-Buffering", request->stream.began ? "no" : NULL},
    };
    enum MHD_Result result;

    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    }
    result = MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    return result;
}
