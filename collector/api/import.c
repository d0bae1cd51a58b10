/* The route that takes a trace in pieces, and checks all of it before it gets its name. */
#include "base/fs.h"
#include "base/waiting.h"
#include "collector/api/traces.h"
#include "collector/traces/annexes.h"
#include "collector/verdicts/queue.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

static int check_quota(struct request *request, const struct shelved *upload)
{
    AUTO(shelf_list_free) struct shelf_list list = {0};
    int64_t quota =
        MIN(request->store->shelf.quota, request->status->store_limit / TRACES_SHARE_EACH);
    int64_t held = 0, count = 0;
    struct statvfs disk;
    int r = shelf_list(request->store, &upload->uid, NULL, &list);

    if (r < 0)
        return refuse_trace(request, r);
    for (size_t i = 0; i < list.files.count; i++) {
        const struct shelved *file = &list.files.items[i];

        /* What this one will replace does not count. */
        if (file->id != upload->id || !text_equal(file->job, upload->job)) {
            held += file->size;
            count++;
        }
    }
    if (held + upload->size > quota || count >= TRACES_EACH_MAX)
        return refuse(request, 413, "quota_exceeded",
                      "the trace takes %" PRId64 " KiB, and the job's owner has %" PRId64
                      " of %" PRId64 " KiB in %" PRId64 " of %d traces; remove one with 'rankmon "
                      "import --remove', or cut this one with 'rankmon convert'",
                      upload->size / KIB, held / KIB, quota / KIB, count, TRACES_EACH_MAX);
    if (request->status->store_failure ||
        (fstatvfs(request->store->lock, &disk) == 0 && disk.f_blocks > 0 &&
         (int64_t)(disk.f_bavail * disk.f_frsize) < upload->size + DISK_RESERVE))
        return refuse(request, 507, "store_full",
                      "the collector's disk is too full or failing; tell its admin");
    return 0;
}

/* The file has its full size from the start, so that the quota counts what is still to come. */
static int begin_upload(struct request *request, const struct shelved *upload)
{
    HOLD(&request->store->shelf.admission);
    AUTO_CLOSE int fd = -1;
    int r = check_quota(request, upload);

    if (r < 0)
        return r;
    fd = shelf_open(request->store, upload, O_RDWR | O_CREAT);
    if (fd < 0 || ftruncate(fd, upload->size) < 0)
        return refuse_trace(request, fd < 0 ? fd : error_code(errno));
    return TAKE_FD(fd);
}

static int resume_upload(struct request *request, const struct shelved *upload)
{
    AUTO_CLOSE int fd = shelf_open(request->store, upload, O_RDWR);
    struct stat file;

    if (fd < 0 && fd != -ENOENT)
        return refuse_trace(request, fd);
    if (fd < 0 || fstat(fd, &file) < 0 || file.st_size != upload->size)
        return refuse(request, 409, "no_upload",
                      "no import with that id and size is under way; import the trace again");
    return TAKE_FD(fd);
}

/* Each piece goes to the disk at once, so that a commit of samples never waits behind many. */
static int write_piece(struct request *request, int fd, int64_t offset)
{
    int r = lseek(fd, offset, SEEK_SET) < 0
                ? error_code(errno)
                : fs_write_all(fd, request->upload.data, request->upload.size);

    return r == 0 && fdatasync(fd) < 0 ? error_code(errno) : r;
}

static int check_upload(struct request *request, struct trace_choice *choice)
{
    AUTO(annex_free) struct annex annex = {0};
    int r = timeline_read_head(&choice->timeline);

    if (r == 0 && choice->timeline.summary.id != choice->file.id)
        r = -EBADMSG;
    if (r == 0)
        r = timeline_check(&choice->timeline);
    if (r == 0)
        shelf_trust(request->store, &choice->timeline);
    if (r == 0)
        r = annex_read(&choice->timeline, &annex);
    return r < 0 ? r : trace_add_profile(request, choice, NULL);
}

static int refuse_upload(struct request *request, int code)
{
    if (code == -EPROTONOSUPPORT)
        return refuse(request, 400, "bad_trace",
                      "this collector takes traces of format %d; use the rankmon of its version",
                      TIMELINE_FORMAT);
    if (code == -EBADMSG)
        return refuse(request, 400, "bad_trace",
                      "the upload is damaged, lacks a piece or is not in rankmon's format; send "
                      "the trace with 'rankmon import'");
    return refuse_trace(request, code);
}

static int read_place(struct request *request, struct shelved *upload, int64_t *offset)
{
    int r = trace_read_id(request, "id", &upload->id);

    if (r == 0 && !(request_text(request, "id") && request_text(request, "size")))
        r = refuse_parameter(request, "'id' or 'size' is missing; use 'rankmon import'");
    if (r == 0)
        r = request_integer(request, "size", TIMELINE_SUMMARY_SIZE, TIMELINE_SIZE_MAX,
                            &upload->size);
    if (r == 0)
        r = request_integer(request, "offset", 0, upload->size, offset);
    if (r == 0 &&
        (request->upload.size == 0 || *offset + (int64_t)request->upload.size > upload->size))
        r = refuse_parameter(request,
                             "the body is empty or goes past 'size'; use 'rankmon import'");
    return r;
}

static int answer_import(struct request *request)
{
    AUTO(trace_choice_free) struct trace_choice choice = NO_TRACE_CHOICE;
    struct shelved *upload = &choice.file;
    int64_t offset = 0;
    bool last;
    int r = trace_find_job(request, &choice);

    if (r == 0)
        r = read_place(request, upload, &offset);
    if (r < 0)
        return r;
    /* From here on it must hold up neither the store's log nor the CPU that ingest needs. */
    db_commit(request->db, NULL);
    request_yield(request);
    choice.timeline.fd = offset ? resume_upload(request, upload) : begin_upload(request, upload);
    if (choice.timeline.fd < 0)
        return choice.timeline.fd;
    last = offset + (int64_t)request->upload.size == upload->size;
    r = write_piece(request, choice.timeline.fd, offset);
    if (r == 0 && last)
        r = check_upload(request, &choice);
    if (r < 0)
        shelf_remove(request->store, upload);
    else if (last)
        r = shelf_commit(request->store, upload);
    shelf_changed(request->store);
    if (r < 0)
        return refuse_upload(request, r);
    if (last)
        verdicts_renew(request->store, upload->job);
    upload->written = request->now;
    return request_answer(request,
                          json_pack("{so}", "trace", last ? trace_describe(&choice) : json_null()));
}

const struct route import_route = {
    .method = "POST",
    .path = "/api/v1/jobs/{job}/traces",
    .summary = "Takes a piece of what 'rankmon import' makes of a trace; the last one completes it",
    .access = ACCESS_USER,
    .parameters = PARAMETERS(REQUIRED_PARAMETER("id", "The trace's id"),
                             REQUIRED_PARAMETER("size", "The bytes of all pieces"),
                             PARAMETER("offset", "Where this piece goes; the first has 0")),
    .body_max = HTTP_BODY_MAX,
    .answer = "{trace:" TRACE_SHAPE "?}",
    .run = answer_import,
};
