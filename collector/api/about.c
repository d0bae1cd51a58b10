/* The routes that say what there is: the page at /, and /tracks. */
#include "collector/api/route.h"

#include "web/bundle.h"
#include "wire/catalogue-json.h"

static int answer_index(struct request *request)
{
    buf_put(&request->body, web_page, strlen(web_page));
    return request->body.failed ? refuse_work(request, -ENOMEM) : 0;
}

const struct route index_route = {
    .path = "/",
    .summary = "The page, for a browser",
    .access = ACCESS_OPEN,
    .answer = "string",
    .type = "text/html; charset=utf-8",
    .policy = web_page_policy,
    .run = answer_index,
};

static int answer_tracks(struct request *request)
{
    struct page page;
    json_t *list;
    size_t at;
    int r = request_page(request, &page);

    if (r < 0)
        return r;
    list = json_array();
    for (at = (size_t)page.cursor[0]; at < track_count && page.limit-- > 0; at++)
        request->body.failed |= json_array_append_new(list, track_describe(&tracks[at])) < 0;
    page.cursor[0] = (int64_t)at;
    return request_answer(
        request, json_pack("{so so}", "tracks", list, "next", page_next(&page, at < track_count)));
}

const struct route tracks_route = {
    .path = "/api/v1/tracks",
    .summary = "The catalogue of tracks",
    .answer = "{tracks:[{name:string unit:string kind:string scopes:[string] resolution:number?"
              " source:string description:string}] next:string?}",
    .list = "tracks",
    .run = answer_tracks,
};
