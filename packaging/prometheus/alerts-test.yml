# For `promtool test rules`. Each test has series that must raise its alert, and some that must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rankmon", instance="a"}', values: 0x30}
      - {series: 'up{job="rankmon", instance="b"}', values: 1x30}
      - {series: 'up{job="other", instance="c"}', values: 0x30}
    alert_rule_test:
      - alertname: RankmonCollectorDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: "rankmon", instance: "a"}
            exp_annotations:
              summary: The rankmon collector a does not answer

  - interval: 1m
    input_series:
      - {series: 'rankmon_collector_store_failing{instance="a"}', values: 1x30}
      - {series: 'rankmon_collector_store_failing{instance="b"}', values: 0x30}
    alert_rule_test:
      - alertname: RankmonStoreFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "a"}
            exp_annotations:
              summary: The collector a cannot store samples; run rankmon doctor

  - interval: 1m
    input_series:
      - {series: 'rankmon_collector_remote_write_failing{instance="a"}', values: 1x30}
      - {series: 'rankmon_collector_remote_write_failing{instance="b"}', values: 0x15 1x15}
    alert_rule_test:
      - alertname: RankmonRemoteWriteFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a"}
            exp_annotations:
              summary: The collector a cannot forward samples; run rankmon doctor

  - interval: 1m
    input_series:
      - {series: 'rankmon_node_daemon_dropped_bytes{node="n1"}', values: 0x15 4096x15}
      - {series: 'rankmon_node_daemon_dropped_bytes{node="n2"}', values: 4096x30}
    alert_rule_test:
      - alertname: RankmonSamplesLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: "n1"}
            exp_annotations:
              summary: The full spool of n1 dropped samples; raise spool_size

  - interval: 1m
    input_series:
      - {series: 'rankmon_node_up{node="n1", instance="a"}', values: 0x30}
      - {series: 'rankmon_node_up{node="n2", instance="a"}', values: 0x30}
      - {series: 'rankmon_node_up{node="n2", instance="b"}', values: 1x30}
    alert_rule_test:
      - alertname: RankmonNodeDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: "n1"}
            exp_annotations:
              summary: n1 has stopped reporting; check rankmond there

  - interval: 1m
    input_series:
      - {series: 'rankmon_node_sources_failing{node="n1"}', values: 1x30}
      - {series: 'rankmon_node_sources_failing{node="n2"}', values: 0x15 1x15}
    alert_rule_test:
      - alertname: RankmonSourceFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: "n1"}
            exp_annotations:
              summary: A source fails on n1; run rankmon doctor

  - interval: 1m
    input_series:
      - {series: 'rankmon_node_clock_offset_seconds{node="n1"}', values: -2+0x30}
      - {series: 'rankmon_node_clock_error_seconds{node="n1"}', values: 0.001x30}
      - {series: 'rankmon_node_clock_offset_seconds{node="n2"}', values: 2x30}
      - {series: 'rankmon_node_clock_error_seconds{node="n2"}', values: 3x30}
    alert_rule_test:
      - alertname: RankmonClockOff
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: "n1"}
            exp_annotations:
              summary: The clock of n1 is off by over half a second; check its time service

  - interval: 1m
    input_series:
      - {series: 'rankmon_node_oom_kills_per_second{node="n1"}', values: 0x15 0.03 0x15}
      - {series: 'rankmon_node_oom_kills_per_second{node="n2"}', values: 0x30}
    alert_rule_test:
      - alertname: RankmonOutOfMemory
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: "n1"}
            exp_annotations:
              summary: The kernel killed a process on n1 for lack of memory

  - interval: 1m
    input_series:
      - {series: 'rankmon_job_task_runq_wait_ratio{job_id="1"}', values: 2x30}
      - {series: 'rankmon_job_ranks{job_id="1"}', values: 4x30}
      - {series: 'rankmon_job_task_runq_wait_ratio{job_id="2"}', values: 2x30}
      - {series: 'rankmon_job_ranks{job_id="2"}', values: 400x30}
    alert_rule_test:
      - alertname: RankmonJobWaitsForCPUs
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, job_id: "1"}
            exp_annotations:
              summary: Job 1 waits for CPUs a fifth of its time; rankmon report says why
