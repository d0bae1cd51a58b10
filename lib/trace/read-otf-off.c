/* Stands in for the reader of OTF 1 in a build without its library. */
#include "trace/reader.h"

static bool detect(const char *head UNUSED, size_t size UNUSED)
{
    return false;
}

static int refuse(struct trace *trace, struct error *err)
{
    return error_set(err, ENOTSUP,
                     "%s is OTF 1, which this rankmon was built without; install "
                     "libopen-trace-format-dev and build it again",
                     trace->files.items->path);
}

const struct trace_format otf_format = {
    .name = "otf",
    .title = "OTF",
    .pattern = "*.otf",
    .detect = detect,
    .open = refuse,
};
