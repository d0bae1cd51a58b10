/* Puts a job's data into the frame of report.html. */
#include "cli/html.h"

#include "base/fs.h"
#include "cli/html-data.h"
#include "web/bundle.h"

/* In JSON a '<' can only stand in a string, and without one no text can end the element. */
static int put_escaped(const char *bytes, size_t size, void *data)
{
    const char *end = bytes + size;
    struct buf *file = data;

    for (const char *angle; (angle = memchr(bytes, '<', (size_t)(end - bytes)));
         bytes = angle + 1) {
        buf_put(file, bytes, (size_t)(angle - bytes));
        buf_printf(file, "\\u003c");
    }
    buf_put(file, bytes, (size_t)(end - bytes));
    return 0;
}

int html_report_write(struct client *client, const char *job, const char *thresholds,
                      const char *path, struct error *err)
{
    AUTO(buf_free) struct buf file = {0};
    AUTO_JSON json_t *root = NULL;
    int r = html_data_gather(client, job, thresholds, &root, err);

    if (r < 0)
        return r;
    buf_put(&file, web_report_head, strlen(web_report_head));
    r = json_dump_callback(root, put_escaped, &file, JSON_STYLE);
    buf_put(&file, web_report_tail, strlen(web_report_tail));
    if (r < 0 || file.failed)
        return error_memory(err);
    if (path)
        return fs_replace_file(path, file.data, file.size, err);
    r = fs_write_all(STDOUT_FILENO, file.data, file.size);
    return r < 0 ? error_system(err, r, "cannot write to standard output") : 0;
}
