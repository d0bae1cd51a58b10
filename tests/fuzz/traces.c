/* A folder of TAU or Trace Event JSON files: read, profiled and written as JSON. */
#include "tests/fuzz/fuzz.h"

#include "analysis/profiler.h"
#include "base/json.h"
#include "base/text.h"
#include "trace/writer.h"

static int add_part(void *sum, const struct profile *part, int rank, struct error *err)
{
    AUTO(buf_free) struct buf bytes = {0};

    return profile_encode(part, &bytes, err)
               ?: profile_add_encoded(sum, bytes.data, bytes.size, rank, err);
}

static bool profiles(struct trace *trace)
{
    AUTO(profile_free) struct profile sum = {0};
    AUTO_JSON json_t *answer = NULL;
    struct error err;

    if (profile_trace(trace, &(struct profile_request){0}, add_part, &sum, &err) < 0)
        return false;
    answer = profile_json(&sum);
    require(answer);
    return true;
}

static bool converts(struct trace *trace)
{
    AUTO_FREE char *path = text_format("%s", fuzz_path("out.json"));
    AUTO(trace_writer_close_p) struct trace_writer *writer = NULL;
    struct error err;

    return trace_writer_open(trace, OUTPUT_JSON, path, &writer, &err) == 0 &&
           trace_writer_copy(writer, &err) == 0 && trace_writer_finish(writer, &err) == 0;
}

bool fuzz(struct reader input)
{
    AUTO_FREE char *path = text_format("%s", fuzz_unpack(input, "trace"));
    AUTO(trace_close_p) struct trace *trace = NULL;
    struct error err = {0};
    bool sound;

    /* The other formats are their own libraries' to read. */
    if (memmem(input.at, reader_left(&input), ".otf", 4))
        return false;
    if (trace_open(path, &(struct trace_options){.details = true}, &trace, &err) < 0) {
        require(err.text[0]);
        return false;
    }
    sound = profiles(trace);
    return converts(trace) && sound;
}
