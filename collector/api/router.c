/* Matches paths, methods and parameters against the list of routes. */
#include "collector/api/router.h"

#include "base/text.h"

#include <microhttpd.h>

const struct route *const all_routes[] = {
#define API_ROUTE(name) &(name),
#include "collector/api/route-list.h"
#undef API_ROUTE
    NULL,
};

const struct route_parameter *route_parameter_at(const struct route *route, size_t position)
{
    static const struct route_parameter of_lists[] = {
        PARAMETER("limit", "How many a page holds"),
        PARAMETER("cursor", "The 'next' of the page before"),
        PARAMETER("format", "json or csv"),
    };
    size_t own = 0;

    while (route->parameters && route->parameters[own].name)
        own++;
    if (position < own)
        return &route->parameters[position];
    return route->list && position - own < COUNT_OF(of_lists) ? &of_lists[position - own] : NULL;
}

/* Gives the subject's start and length, if the pattern has one. A last '/' is ignored. */
static bool matches(const char *pattern, const char *path, const char **subject, size_t *length)
{
    for (; *pattern; pattern++) {
        if (*pattern == '{') {
            *subject = path;
            *length = strcspn(path, "/");
            if (*length == 0)
                return false;
            path += *length;
            pattern = strchr(pattern, '}');
        } else if (*pattern != *path++) {
            return false;
        }
    }
    return !*path || text_equal(path, "/");
}

static int unescape(struct request *request, char *text)
{
    size_t length = MHD_http_unescape(text);

    return length == strlen(text) ? 0 : refuse_parameter(request, "the URL holds %%00; remove it");
}

static void list_name(char *list, size_t size, const char *name)
{
    size_t used = strlen(list);

    snprintf(list + used, size - used, "%s%s", used ? ", " : "", name);
}

static int check_name(struct request *request, const char *name)
{
    const struct route_parameter *parameter;
    char known[ERROR_TEXT_SIZE / 2] = "";

    for (size_t i = 0; (parameter = route_parameter_at(request->route, i)); i++) {
        if (text_equal(parameter->name, name))
            return 0;
        list_name(known, sizeof(known), parameter->name);
    }
    return refuse(request, 400, "unknown_parameter",
                  "there is no parameter '%.100s'; this route takes %s", name,
                  known[0] ? known : "none");
}

static int check_arguments(struct request *request)
{
    for (size_t i = 0; i < request->arguments.count; i++) {
        const struct argument *argument = &request->arguments.items[i];

        if (unescape(request, argument->name) < 0 || unescape(request, argument->value) < 0 ||
            check_name(request, argument->name) < 0)
            return -EINVAL;
        if (request_text(request, argument->name) != argument->value)
            return refuse_parameter(request, "'%s' is given twice; join its values with commas",
                                    argument->name);
    }
    return 0;
}

static int choose_format(struct request *request)
{
    const char *format = request_text(request, "format");
    const char *accepted = request_header(request, "Accept");

    if (format && !text_equal(format, "json") && !text_equal(format, "csv"))
        return refuse_parameter(request, "format: '%.100s' is neither json nor csv", format);
    request->csv = format ? text_equal(format, "csv") : accepted && text_after(accepted, TYPE_CSV);
    return 0;
}

int router_find(struct request *request, const char *method, const char *path)
{
    const char *wanted = text_equal(method, "HEAD") ? "GET" : method;

    for (size_t i = 0; all_routes[i]; i++) {
        const struct route *route = all_routes[i];
        const char *start = "";
        size_t length = 0;

        if (!matches(route->path, path, &start, &length))
            continue;
        if (!text_equal(route_method(route), wanted)) {
            list_name(request->allowed, sizeof(request->allowed),
                      route->method ? route->method : "GET, HEAD");
            continue;
        }
        request->route = route;
        request->subject = strndup(start, length);
        if (!request->subject)
            return refuse_work(request, -ENOMEM);
        if (unescape(request, request->subject) < 0 || check_arguments(request) < 0)
            return -EINVAL;
        return route->list ? choose_format(request) : 0;
    }
    if (request->allowed[0])
        return refuse(request, 405, "method_not_allowed", "%.20s is not allowed here; use %s",
                      method, request->allowed);
    return refuse(request, 404, "not_found",
                  "there is no route %.300s; /api/v1/openapi.json lists the routes", path);
}

int router_admit(struct request *request)
{
    const struct route *route = request->route;

    if (route->access == ACCESS_ADMIN && !request->viewer.admin)
        return refuse(request, 403, "not_admin",
                      "only an admin may do this, and not with a token; ask as root, as the "
                      "collector's user or as a member of its admin_group");
    if ((route->method || route->access == ACCESS_USER) && request->status->read_only)
        return refuse(request, 409, "read_only",
                      "this collector serves its store read-only; ask one that takes samples");
    return 0;
}
