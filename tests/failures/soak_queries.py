"""Asks a collector everything, over windows of one length, so that the work does not grow."""

import contextlib
import json

from api_rig import make_token, send

ALWAYS = [
    "../..", "openapi.json", "health", "tracks", "caller", "tokens", "nodes", "nodes/{node}",
    "nodes/{node}/anchors?limit=20", "nodes/{node}/tasks", "jobs?limit=20", "jobs?limit=20&format=csv",
    "slow-nodes?min_jobs=1&from=-1m", "../../metrics",
    "query?track=cpu_usr,disk_io,net_io,mem_used&from=-1m",
    "query?track=cpu_usr&scope=cpu&from=-1m&step=5s&reduce=max&format=csv",
    "query?track=task_cpu_usr&scope=thread&from=-30s&step=1s",
]
OF_A_JOB = [
    "jobs/{job}", "jobs/{job}/neighbours?rank=0", "jobs/{job}/traces", "jobs/{job}/report",
    "jobs/{job}/timeline?track=task_cpu_usr",
    "query?track=task_cpu_usr,task_rss,mpi_time&job={job}&scope=rank",
]
OF_A_TRACE = ["jobs/{job}/profile", "jobs/{job}/timeline?width=500"]
WRONG = ["query?track=none", "jobs/none", "query?track=cpu_usr&from=later", "none"]


def ask(collector, target, method="GET", statuses=(200,)):
    with contextlib.closing(send(collector, target, method, {"Accept-Encoding": "identity"})) as response:
        body = response.read()
    assert response.status in statuses, f"{method} {target} gave {response.status}: {body}"
    return body


def newest_job(collector):
    """The key of the newest job that has ranks."""
    for job in json.loads(ask(collector, "jobs?limit=5"))["jobs"]:
        if json.loads(ask(collector, f"jobs/{job['key']}"))["ranks"]:
            return job["key"]
    return None


def ask_all(collector, node):
    """Gives the number of requests."""
    job = newest_job(collector)
    targets = ALWAYS + (OF_A_JOB if job else [])
    # A caller who leaves in the middle of a stream must cost nothing either.
    with contextlib.closing(send(collector, "stream?track=load1,task_cpu_usr&from=-5s")) as stream:
        assert stream.status == 200
        for target in targets:
            ask(collector, target.format(node=node, job=job))
    for target in WRONG:
        ask(collector, target, statuses=(400, 404))
    ask(collector, f"tokens/{make_token(collector)['id']}", "DELETE")
    return len(targets) + len(WRONG) + 3
