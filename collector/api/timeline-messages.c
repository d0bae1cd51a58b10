/* The messages of a timeline's window, if they are few enough to be drawn. */
#include "collector/api/traces.h"
#include "timeline/cursor.h"

struct arrows {
    const struct timeline_file *timeline;
    const struct timeline_cut *cut;
    size_t seen; /* ends; it bounds the work whatever the file holds */
    ARRAY(struct timeline_end) sends;
};

static void arrows_free(struct arrows *arrows)
{
    free(arrows->sends.items);
}

static bool holds(const struct timeline_cut *cut, uint32_t thread, uint64_t time)
{
    return cut->shown[thread] && time >= cut->from && time < cut->to;
}

/* Gives -E2BIG as soon as there are too many. */
static int gather(struct arrows *arrows, uint32_t thread)
{
    const struct timeline_cut *cut = arrows->cut;
    struct cursor cursor;

    cursor_start(&cursor, arrows->timeline,
                 arrows->timeline->threads.items[thread].lanes[LANE_MESSAGES]);
    cursor_seek(&cursor, cut->from);
    while (cursor_next(&cursor) && cursor.key < cut->to) {
        struct timeline_end end = cursor_end(&cursor), *send;

        if (end.time < cut->from)
            continue;
        if (++arrows->seen > 2 * cut->messages_most)
            return -E2BIG;
        if (end.receives && holds(cut, end.peer, end.peer_time))
            continue;
        send = array_add(&arrows->sends);
        if (!send)
            return -ENOMEM;
        *send = end;
        send->thread = end.receives ? end.peer : thread;
        if (end.receives) {
            send->peer = thread;
            send->time = end.peer_time;
            send->peer_time = end.time;
        }
    }
    return arrows->sends.count > cut->messages_most ? -E2BIG : cursor_result(&cursor);
}

static int compare_sends(const void *left, const void *right)
{
    const struct timeline_end *a = left, *b = right;

    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->thread, b->thread);
}

static json_t *rank_of(const struct timeline_file *timeline, uint32_t thread)
{
    int rank = timeline->processes.items[timeline->threads.items[thread].process].rank;

    return json_integer_if(rank >= 0, rank);
}

static json_t *describe(const struct arrows *arrows, const struct timeline_end *send)
{
    return json_pack("{so so sI sI so so sI sI}", "sender", rank_of(arrows->timeline, send->thread),
                     "receiver", rank_of(arrows->timeline, send->peer), "sender_thread",
                     (json_int_t)send->thread, "receiver_thread", (json_int_t)send->peer, "sent",
                     json_seconds((int64_t)(send->time - arrows->cut->zero)), "received",
                     json_seconds((int64_t)(send->peer_time - arrows->cut->zero)), "bytes",
                     (json_int_t)MIN(send->bytes, INT64_MAX), "tag", (json_int_t)send->tag);
}

int timeline_append_messages(struct request *request, const struct timeline_file *timeline,
                             const struct timeline_cut *cut)
{
    AUTO(arrows_free) struct arrows arrows = {.timeline = timeline, .cut = cut};
    int r = 0;

    for (uint32_t i = 0; r == 0 && i < timeline->threads.count; i++) {
        if (cut->shown[i] && db_goes_on(request->db))
            r = gather(&arrows, i);
    }
    if (r == -E2BIG) {
        buf_printf(&request->body, ",\"messages\":null");
        return 0;
    }
    if (r < 0)
        return refuse_trace(request, r);
    array_sort(&arrows.sends, compare_sends);
    buf_printf(&request->body, ",\"messages\":[");
    for (size_t i = 0; i < arrows.sends.count; i++) {
        buf_printf(&request->body, "%s", i ? "," : "");
        request_append(request, describe(&arrows, &arrows.sends.items[i]));
    }
    buf_printf(&request->body, "]");
    return 0;
}
