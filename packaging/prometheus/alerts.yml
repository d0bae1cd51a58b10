# Alerts on rankmon's /metrics. The first takes the scrape job to be named rankmon.
groups:
  - name: rankmon
    rules:
      - alert: RankmonCollectorDown
        expr: up{job="rankmon"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The rankmon collector {{ $labels.instance }} does not answer"

      - alert: RankmonStoreFailing
        expr: rankmon_collector_store_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The collector {{ $labels.instance }} cannot store samples; run rankmon doctor"

      - alert: RankmonRemoteWriteFailing
        expr: rankmon_collector_remote_write_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The collector {{ $labels.instance }} cannot forward samples; run rankmon doctor"

      - alert: RankmonSamplesLost
        expr: delta(rankmon_node_daemon_dropped_bytes[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The full spool of {{ $labels.node }} dropped samples; raise spool_size"

      - alert: RankmonNodeDown
        expr: max by (node) (rankmon_node_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has stopped reporting; check rankmond there"

      - alert: RankmonSourceFailing
        expr: max by (node) (rankmon_node_sources_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A source fails on {{ $labels.node }}; run rankmon doctor"

      - alert: RankmonClockOff
        expr: max by (node) (abs(rankmon_node_clock_offset_seconds) - rankmon_node_clock_error_seconds) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.node }} is off by over half a second; check its time service"

      - alert: RankmonOutOfMemory
        expr: max_over_time(rankmon_node_oom_kills_per_second[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The kernel killed a process on {{ $labels.node }} for lack of memory"

      - alert: RankmonJobWaitsForCPUs
        expr: >-
          sum by (job_id, job_key) (rankmon_job_task_runq_wait_ratio)
          / (sum by (job_id, job_key) (rankmon_job_ranks) > 0) > 0.2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} waits for CPUs a fifth of its time; rankmon report says why"
