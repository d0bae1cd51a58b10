/*
 * A route: what it takes, who may call it, what it answers and what runs it. The router checks
 * requests against this and openapi.json is made from it, so each fact is stated once.
 *
 * A shape describes JSON:
 *
 *   string, number, integer, boolean    as in JSON Schema
 *   object                              one whose members are not described
 *   [SHAPE]                             an array
 *   {name:SHAPE other?:SHAPE}           an object; `other` may be absent
 *   SHAPE?                              it may be null
 */
#pragma once

#include "collector/api/request.h"

enum access {
    ACCESS_ANYONE, /* the route itself leaves out what request->viewer may not see */
    ACCESS_USER,   /* a caller who is known */
    ACCESS_ADMIN,
    ACCESS_OPEN, /* it holds no data, so even `strangers = no` lets it be read */
};

/* A list of these ends with a row of zeros. */
struct route_parameter {
    const char *name;
    const char *help;
    bool required; /* for the description; the route says what is missing */
};

#define PARAMETERS(...) ((const struct route_parameter[]){__VA_ARGS__, {0}})
#define PARAMETER(name_, help_)                                                                    \
    {                                                                                              \
        .name = (name_), .help = (help_)                                                           \
    }
#define REQUIRED_PARAMETER(name_, help_)                                                           \
    {                                                                                              \
        .name = (name_), .help = (help_), .required = true                                         \
    }

struct route {
    const char *method; /* NULL is GET, and HEAD with it */
    const char *path;   /* one {word} in it stands for request->subject */
    const char *summary;
    enum access access;
    const struct route_parameter *parameters;
    size_t body_max; /* the bytes that request->upload may hold; at most HTTP_BODY_MAX */

    const char *answer; /* its shape */
    const char *list; /* the answer's array, if it comes in pages: adds limit, cursor and format */
    const char *type; /* the answer's media type, if that is not JSON */
    const char *policy; /* a document's Content-Security-Policy */

    /* Runs on any thread. A GET changes nothing, since it may be cut short and run again. */
    int (*run)(struct request *request);
};

static inline const char *route_method(const struct route *route)
{
    return route->method ? route->method : "GET";
}

/* The route's own parameters and then those of a list, by position; NULL after the last. */
const struct route_parameter *route_parameter_at(const struct route *route, size_t position);

#define API_ROUTE(name) extern const struct route name;
#include "collector/api/route-list.h"
#undef API_ROUTE

/* Ends with NULL. */
extern const struct route *const all_routes[];
