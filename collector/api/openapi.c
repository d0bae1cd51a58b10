/* The route /openapi.json, made from the routes' own descriptions. */
#include "collector/api/route.h"
#include "collector/api/shape.h"

#include <ctype.h>

#define ERROR_SHAPE "{error:{code:string message:string step?:string}}"
#define WORD_SIZE 64

static json_t *describe_parameter(const char *name, const char *place, bool required,
                                  const char *help)
{
    return json_pack("{ss ss sb ss* s{ss}}", "name", name, "in", place, "required", required,
                     "description", help, "schema", "type", "string");
}

static json_t *describe_parameters(const struct route *route)
{
    AUTO_JSON json_t *list = json_array();
    const char *subject = strchr(route->path, '{');
    const struct route_parameter *parameter;
    char name[WORD_SIZE];
    int r = 0;

    if (subject) {
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(subject + 1, "}"), subject + 1);
        r = json_array_append_new(list, describe_parameter(name, "path", true, NULL));
    }
    for (size_t i = 0; r == 0 && (parameter = route_parameter_at(route, i)); i++)
        r = json_array_append_new(list, describe_parameter(parameter->name, "query",
                                                           parameter->required, parameter->help));
    return r == 0 ? TAKE(list) : NULL;
}

static json_t *describe_responses(const struct route *route)
{
    json_t *schema = route->answer ? shape_schema(route->answer) : json_object();
    bool of_events = route->type && text_equal(route->type, TYPE_EVENTS);

    /* In a stream, the shape is that of each event. */
    return json_pack("{s{ss s{s{so} so*}} s{ss}}", "200", "description", route->summary, "content",
                     route->type ? route->type : TYPE_JSON, of_events ? "x-item-schema" : "schema",
                     schema, TYPE_CSV, route->list ? json_object() : NULL, "default", "$ref",
                     "#/components/responses/Refusal");
}

static json_t *describe_body(const struct route *route)
{
    if (route->body_max == 0)
        return NULL;
    return json_pack("{so s{s{}}}", "description",
                     json_sprintf("At most %zu bytes", route->body_max), "content",
                     "application/octet-stream");
}

static int add_route(json_t *paths, const struct route *route)
{
    static const char *const callers[] = {
        [ACCESS_OPEN] = "anyone",
        [ACCESS_ANYONE] = "anyone",
        [ACCESS_USER] = "user",
        [ACCESS_ADMIN] = "admin",
    };
    char method[WORD_SIZE];

    text_copy(method, sizeof(method), route_method(route));
    for (char *at = method; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!json_object_get(paths, route->path))
        json_object_set_new(paths, route->path, json_object());
    return json_object_set_new(
        json_object_get(paths, route->path), method,
        json_pack("{ss ss so so* so}", "summary", route->summary, "x-access",
                  callers[route->access], "parameters", describe_parameters(route), "requestBody",
                  describe_body(route), "responses", describe_responses(route)));
}

static json_t *describe_components(void)
{
    return json_pack("{s{s{ss s{s{so}}}} s{s{ss ss} s{ss ss}}}", "responses", "Refusal",
                     "description", "The cause, and the next step", "content", TYPE_JSON, "schema",
                     shape_schema(ERROR_SHAPE), "securitySchemes", "token", "type", "http",
                     "scheme", "bearer", "munge", "type", "http", "scheme", "munge");
}

static int answer_openapi(struct request *request)
{
    json_t *paths = json_object();

    for (size_t i = 0; all_routes[i]; i++) {
        if (add_route(paths, all_routes[i]) < 0) {
            json_decref(paths);
            return refuse(request, 500, "bad_description",
                          "%s lacks a summary, or its shape is malformed; report this as a bug",
                          all_routes[i]->path);
        }
    }
    return request_answer(request, json_pack("{ss s{ss ss} s[{} {s[]} {s[]}] so so}", "openapi",
                                             "3.1.0", "info", "title", PACKAGE_NAME, "version",
                                             PACKAGE_VERSION, "security", "token", "munge", "paths",
                                             paths, "components", describe_components()));
}

const struct route openapi_route = {
    .path = "/api/v1/openapi.json",
    .summary = "This description",
    .answer = "{openapi:string info:object security:[object] paths:object components:object}",
    .run = answer_openapi,
};
