/* What a daemon sends: ingest, sealing, and every route that then reads it. */
#include "tests/fuzz/asking.h"

#include "base/text.h"

static const char *const targets[] = {
    "nodes",
    "nodes/n1/anchors",
    "nodes/n1/tasks",
    "jobs",
    "jobs/7",
    "jobs/7/neighbours?rank=0",
    "jobs/7/timeline",
    "jobs/7/report",
    "query?track=cpu_usr,net_io,mem_used,fs_io,ipc,task_cpu_usr,mpi_wait",
    "query?track=task_cpu_usr,task_rss&scope=thread&step=2s&reduce=sum",
};

bool fuzz(struct reader input)
{
    bool sound;
    AUTO(store_close_p) struct store *store = asking_store(input, &sound);

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        AUTO_FREE char *target = text_format("/api/v1/%s", targets[i]);

        sound &= asking_get(store, target);
    }
    return sound;
}
