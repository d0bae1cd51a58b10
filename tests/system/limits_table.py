"""Where each limit stands: the test that goes past it, or why it is no limit for a user.

test_limits.py holds this table, lib/base/limits.h and docs/limits.md to one another.
"""

import resource

import pytest

from support import RANKMON

GIB = 2**30

# From a test, as FILE::NAME without "test_", to the limits that it goes past. Where a key or a flag sets a
# limit, the test may set a lower one.
PASSED = {
    "agent-pages.c::all_users_together_have_a_limit": "LIVE_PAGES_MAX",
    "agent-pages.c::one_user_cannot_crowd_out_another": "LIVE_PAGES_PER_USER",
    "assemble.c::the_log_of_too_large_a_launch_is_left_out_with_a_warning": "LOG_RANKS_MAX",
    "backlog.c::a_full_backlog_drops_its_oldest_chunks_whole": "BACKLOG_SIZE",
    "base.c::host_lists": "HOSTLIST_NAMES_MAX BRACKETS_MAX NUMBER_DIGITS_MAX",
    "config.c::a_line_has_any_length_and_a_file_has_a_limit": "CONFIG_FILE_SIZE_MAX",
    "gpu.c::too_many_gpus_or_processes_are_told": "GPUS_MAX GPU_PROCESSES_MAX",
    "html.c::lists_past_the_room_for_all_are_empty_and_named": "HTML_DATA_SIZE",
    "jobs.c::past_so_many_reads_that_hang_the_next_waits_for_one_of_them": "HELPER_THREADS_MAX",
    "log-limits.c::past_its_size_or_its_threads_a_check_file_takes_only_errors":
        "CHECK_LOG_SIZE_MAX CHECK_THREADS_MAX",
    "log-limits.c::the_correction_of_clocks_ends_with_its_cause": "CLOCK_MESSAGES_MAX CLOCK_STEPS_MAX",
    "node-sources.c::one_zone_wraps_and_a_reset_is_no_wrap": "ENERGY_SPAN_MAX",
    "otf2-attach.c::only_the_first_thumbnails_are_counted": "TRACE_THUMBNAILS_MAX",
    "perf-groups.c::a_wrong_list_is_refused_with_its_cause": "PERF_METRICS_MAX",
    "perf.c::descriptors_stay_within_the_budget": "PERF_FILES_MAX PERF_FILES_SHARE",
    "profile.c::pairs_past_the_limit_share_a_row": "PROFILE_ROWS_MAX",
    "profile.c::the_heaviest_paths_are_kept_with_their_callers": "PROFILE_PATHS_SERVED",
    "readers.c::a_small_request_passes_the_large_ones_and_each_of_those_is_answered_once":
        "HTTP_SMALL_TIME HTTP_QUEUE_TIME",
    "readers.c::one_address_cannot_take_all_and_all_together_have_a_limit": """HTTP_CONNECTIONS_MAX
        HTTP_STREAMS_MAX HTTP_HELD_MAX HTTP_SMALL_MAX HTTP_SMALL_EACH HTTP_LARGE_MAX HTTP_LARGE_EACH""",
    "schedulers.c::a_long_cgroup_path_is_read_as_far_as_it_fits": "CGROUP_PATH_SIZE",
    "spool.c::only_the_latest_of_what_was_not_passed_on_is_kept": "SPOOL_KEPT_MAX",
    "spool.c::the_default_bound_is_small_in_memory": "SPOOL_SIZE_IN_MEMORY",
    "stack-limits.c::a_process_keeps_its_first_samples_and_is_told_once":
        "STACKS_SAMPLES_MAX STACKS_FRAMES_MAX STACKS_DEFINITIONS_SIZE_MAX",
    "stack-limits.c::only_the_first_threads_are_read_back": "STACKS_THREADS_MAX",
    "stack-limits.c::code_past_the_mappings_or_the_binaries_has_no_file":
        "STACKS_MAPPINGS_MAX STACKS_BINARIES_MAX",
    "stack-limits.c::threads_past_the_rings_go_unsampled_and_are_told_of": "STACKS_RINGS_MAX",
    "survey.c::a_reading_that_hangs_fails_and_is_not_used": "SURVEY_DEADLINE",
    "task-limits.c::a_brief_process_too_far_below_a_job_counts_for_none": "TASK_ANCESTORS_MAX",
    "task-limits.c::exits_past_the_queue_are_a_gap_with_a_note": "TASK_EXITS_QUEUE",
    "task-limits.c::past_so_many_that_hang_nothing_is_read_until_one_ends": "GUARD_THREADS_MAX",
    "tasks.c::masks_become_lists_or_nothing": "CPU_LIST_SIZE",
    "users.c::a_hanging_name_service_costs_names_and_a_few_threads_and_grants_nothing": "NAME_WAIT",

    "api.py::a_bad_request_gets_a_4xx_that_names_the_cause": "PAGE_MAX QUERY_STEP_MIN TIME_MAX",
    "check.py::a_mistake_is_reported_though_the_job_aborts_or_hangs": "CHECK_TIMEOUT_DEFAULT",
    "cli.py::a_list_longer_than_a_page_comes_whole": "PAGE_DEFAULT",
    "collector.py::bytes_that_are_not_a_frame_close_that_one_connection": "FRAME_PAYLOAD_MAX",
    "collector.py::a_frame_that_can_never_be_stored_is_acknowledged_and_told_so_that_its_node_goes_on":
        "CHUNK_TICKS_MAX",
    "credentials.py::bad_wishes_for_a_token_get_one_message":
        "TOKENS_EACH_MAX TOKEN_NAME_SIZE TOKEN_LIFETIME_MAX",
    "daemon_jobs.py::only_the_nearest_launchers_count_to_a_launch": "LAUNCHER_DEPTH_MAX",
    "election.py::a_rank_goes_on_without_a_sampler_that_always_fails": "NODE_ELECTION_TRIES",
    "election.py::a_rank_goes_on_without_a_sampler_that_never_answers": "NODE_START_WAIT",
    "engine.py::wrong_settings_are_refused": "RELAY_PERIOD_MOST",
    "guests.py::a_run_that_takes_no_samples_is_dropped": "GUEST_BACKLOG_MAX",
    "guests.py::runs_that_start_too_often_are_refused": "GUEST_ADMIT_BURST GUEST_ADMIT_SHARE",
    "http.py::callers_who_do_not_read_hold_up_nothing_and_only_so_much_memory": "HTTP_HELD_EACH",
    "http.py::too_many_connections_are_refused_by_name": "HTTP_CONNECTIONS_EACH",
    "http.py::too_many_streams_are_refused_by_name": "HTTP_STREAMS_EACH",
    "job_stacks.py::what_was_not_reached_is_told_with_its_reason": "THREADS_TIMEOUT_DEFAULT",
    "limits_jobs.py::a_deep_sample_keeps_its_innermost_frames": "STACKS_DEPTH_MAX",
    "limits_jobs.py::stacks_end_at_their_depth_size_and_generation":
        "THREAD_FRAMES_MAX THREAD_STACK_MAX THREAD_DESCENT_MAX",
    "limits_jobs.py::a_run_offers_the_first_addresses_of_its_host": "CLOCK_SYNC_ADDRESSES",
    "limits_jobs.py::a_type_that_is_too_intricate_goes_unchecked": "CHECK_TYPE_DEPTH_MAX CHECK_SPANS_MAX",
    "limits_jobs.py::calls_from_too_many_sites_are_traced_with_a_warning": "CALL_SITES_MAX",
    "limits_jobs.py::calls_on_a_high_descriptor_have_no_records": "IO_DESCRIPTORS_MAX",
    "limits_jobs.py::functions_of_too_many_libraries_have_addresses_for_names": "OBJECTS_MAX",
    "limits_jobs.py::long_names_of_a_job_and_a_region_are_cut": "JOB_TEXT_SIZE NAME_TEXT_SIZE",
    "limits_jobs.py::messages_past_the_rows_of_statistics_count_without_a_peer": "DIGEST_TRAFFIC",
    "limits_jobs.py::only_so_many_different_errors_are_reported": "CHECK_ERRORS_MAX",
    "limits_jobs.py::the_service_samples_only_so_many_runs": "GUESTS_MAX",
    "limits_service.py::a_chunk_of_too_many_series_values_or_bytes_is_dropped":
        "CHUNK_COLUMNS_MAX CHUNK_CELLS_MAX CHUNK_BYTES_MAX",
    "limits_service.py::a_flood_of_refusals_is_kept_and_logged_in_part":
        "REFUSALS_KEPT REFUSALS_LOGGED_MAX REFUSALS_LOGGED_PERIOD",
    "limits_service.py::a_group_with_too_long_an_entry_has_no_admins": "NAME_ENTRY_MAX",
    "limits_service.py::a_hang_lists_its_first_ranks": "HANG_DETAILS_MAX",
    "limits_service.py::a_launch_names_its_costliest_culprits": "REPORT_CULPRITS_MAX",
    "limits_service.py::a_node_keeps_its_first_sources": "NODE_SOURCES_MAX",
    "limits_service.py::a_query_of_too_many_series_is_refused": "QUERY_SERIES_MAX",
    "limits_service.py::a_request_that_is_too_large_is_refused_unread": "HTTP_BODY_MAX",
    "limits_service.py::a_setting_past_its_limit_is_refused": """NODE_NAME_SIZE INTERVAL_MIN INTERVAL_MAX
        CPU_NUMBER_MAX DEVICE_NAME_SIZE COLLECTOR_LIST_SIZE KEYS_PER_FILE_MAX KEY_FILE_SIZE_MAX
        INGEST_CONNECTIONS_MOST ENDPOINT_CREDENTIALS_SIZE INGEST_SOCKETS_MAX STACKS_RATE_MAX
        CALL_SITE_DEPTH_MAX""",
    "limits_service.py::a_step_after_too_long_a_pause_begins_another_job": "JOB_PAUSE_MAX",
    "limits_service.py::connections_leave_files_for_the_store": "INGEST_FILES_SPARED",
    "limits_service.py::the_collector_gives_up_on_a_vast_answer": "ENDPOINT_ANSWER_MAX",
    "limits_service.py::the_command_gives_up_on_a_vast_answer": "CLIENT_ANSWER_MAX",
    "limits_timeouts.py::a_collector_gives_up_on_a_receiver": "ENDPOINT_CONNECT_TIMEOUT ENDPOINT_TIMEOUT",
    "limits_timeouts.py::a_daemon_gives_up_on_a_collector": "ACK_TIMEOUT",
    "limits_timeouts.py::a_daemon_gives_up_on_a_peer_that_tcp_cannot_reach": "LINK_SILENCE",
    "limits_timeouts.py::a_daemon_gives_up_on_a_port_that_is_mute": "CONNECT_TIMEOUT WELCOME_TIMEOUT",
    "limits_timeouts.py::a_query_that_takes_too_long_is_refused": "HTTP_LARGE_TIME",
    "limits_timeouts.py::a_silent_connection_is_closed": "HTTP_IDLE_TIMEOUT",
    "limits_timeouts.py::attach_gives_up_on_the_last_samples": "ATTACH_WAIT_MAX",
    "limits_timeouts.py::run_gives_up_on_a_node_that_does_not_finish": "NODE_END_WAIT",
    "limits_timeouts.py::run_gives_up_on_its_daemon": "SERVICE_START_TIMEOUT SERVICE_STOP_TIMEOUT",
    "limits_timeouts.py::the_command_gives_up_on_a_collector":
        "CLIENT_CONNECT_TIMEOUT CLIENT_SILENCE_TIMEOUT",
    "limits_traces.py::a_json_event_that_is_too_deep_or_too_large":
        "JSON_PIECE_MAX NESTING_MAX DETAILS_SIZE_MAX",
    "limits_traces.py::a_leave_ends_only_so_many_calls_inside_its_own": "TRACE_UNWIND_MAX",
    "limits_traces.py::a_long_name_is_cut_in_a_graph_and_in_an_import": "DOT_LABEL_MAX TIMELINE_TEXT_MAX",
    "limits_traces.py::a_page_says_what_it_leaves_out": "HTML_THREADS HTML_MESSAGES HTML_LIST_SIZE",
    "limits_traces.py::a_timeline_that_is_too_wide_is_refused": "TIMELINE_WIDTH_MAX TIMELINE_CELLS_MAX",
    "limits_traces.py::a_trace_that_is_too_large_is_not_imported": """TIMELINE_LEVEL_MAX PROFILE_PART_MAX
        TIMELINE_HEAD_MAX TIMELINE_ROUTINES_MAX TIMELINE_THREADS_MAX""",
    "limits_traces.py::an_upload_past_the_size_or_the_number_of_traces_is_refused":
        "TIMELINE_SIZE_MAX TRACES_SHARE_EACH TRACES_EACH_MAX",
    "limits_traces.py::only_the_first_warnings_are_told": "TRACE_WARNINGS_MAX",
    "limits_traces.py::the_wait_for_a_send_past_the_open_requests_is_not_charged": "WAIT_REQUESTS_MAX",
    "limits_traces.py::tracks_of_too_many_values_are_read_in_longer_steps": "PROFILE_TRACK_POINTS",
    "link.py::a_handshake_has_a_deadline": "HELLO_TIMEOUT",
    "link.py::a_long_handshake_is_refused_by_its_size": "INGEST_GREETING_MAX",
    "link.py::the_limit_is_named_and_strangers_give_way": "INGEST_CONNECTIONS_DEFAULT",
    "metrics.py::a_wrong_parameter_is_named": "METRICS_STEP_MAX",
    "metrics.py::past_the_limit_the_smallest_jobs_are_left_out_and_counted": "METRICS_JOBS_MAX",
    "outages.py::a_full_spool_drops_its_oldest_and_says_so": "SPOOL_SIZE_DEFAULT",
    "profile.py::deep_paths_lose_no_time": "PROFILE_DEPTH_MAX",
    "query.py::too_many_points_are_refused_with_a_step_that_fits_and_pages_do_fit": "QUERY_POINTS_MAX",
    "report_vast.py::a_vast_job_is_estimated_and_its_end_is_read": "REPORT_TICKS_MAX",
    "rollups.py::a_query_that_would_read_too_much_is_refused_and_fewer_nodes_fit": "QUERY_WORK_MAX",
    "routines.py::longjmp_and_deep_recursion_leave_the_calls_balanced": "ROUTINE_DEPTH_MAX",
    "routines.py::names_past_the_limits_are_left_out_with_a_warning":
        "LOG_NAMES_MAX LOG_MPI_REGIONS MARKER_TEXTS_MAX DIGEST_ROUTINES",
    "routines.py::past_the_cap_a_trace_goes_on_as_statistics": "TRACE_SIZE_DEFAULT",
    "routines.py::shells_get_no_log_and_other_processes_only_so_many": "PLAIN_PROCESSES_MAX",
    "routines.py::threads_past_the_limit_run_untraced_with_a_warning": "LOG_TOTALS_COUNT",
    "routines.py::threads_that_come_late_share_a_location": "THREAD_LOCATIONS_MAX",
    "routines.py::wrong_flags_are_refused": "PATTERNS_SIZE",
    "run_ranks.py::a_run_that_the_service_refuses_has_a_private_daemon": "GUESTS_PER_USER",
    "run_ranks.py::the_service_samples_a_run_within_its_bound": "RUN_INTERVAL_MIN_DEFAULT",
    "stacks.py::signal_handlers_and_alloca_are_unwound_and_a_cut_stack_says_so": "STACKS_COPY_SIZE",
    "store.py::a_bad_limit_is_refused": "RETENTION_SIZE_MIN",
    "store.py::a_full_disk_stops_ingest_but_not_queries_or_a_restart_and_then_it_resumes":
        "DISK_RESERVE DISK_RESERVE_SHARE",
    "store.py::a_clock_that_leaps_forward_expires_nothing": "RETENTION_LEAP_MIN RETENTION_LEAP_WAIT",
    "store.py::a_node_past_the_limit_on_series_loses_only_the_excess_and_is_told": "SERIES_LIMIT_DEFAULT",
    "store.py::by_default_the_store_makes_its_own_room_on_a_small_disk": "RETENTION_DISK_PERCENT",
    "store.py::old_samples_go_with_their_space_and_job_summaries_stay":
        "RETENTION_DEFAULT RETENTION_JOBS_DEFAULT",
    "timeline.py::a_users_quota_counts_unfinished_uploads_until_they_are_abandoned":
        "TRACES_SIZE_EACH_DEFAULT IMPORT_PAUSE_MAX",
    "timeline.py::all_traces_together_keep_to_their_share_of_the_store": "TRACES_SHARE",
    "timeline_limits.py::a_small_trace_cannot_ask_for_a_vast_answer": "PROFILE_SERVED_MAX",
    "trace_formats.py::calls_that_only_begin_do_not_take_all_memory": "TRACE_DEPTH_MAX",
    "waits.py::a_run_charges_the_head_of_a_chain_however_large_its_trace": "RUN_IMPORT_SIZE_MAX",
}

# Constants that are no limit on what a user may do or give.
NO_LIMITS = {
    "A default, a name, or a number of a format": """
        BLOCK_ZSTD_LEVEL CGROUP_MOUNTS CGROUP_UNLIMITED COLLECTOR_USER COLLECTOR_USER_DEFAULT DAEMON_USER
        ENGINE_DELAY_DEFAULT HTTPS_PORT_DEFAULT HTTP_ADDRESS_DEFAULT HTTP_LARGE_NICE HTTP_PORT_DEFAULT
        INGEST_PORT_DEFAULT INTERVAL_DEFAULT JSON_ATTACHED_ID_FIRST JSON_HOST_PID_FIRST
        KEYS_FOLDER_DEFAULT KEY_SIZE METRICS_STEP_DEFAULT PERF_COUNTERS_DEFAULT PERF_INTERVAL_DEFAULT
        QUERY_WINDOW_DEFAULT RELAY_PERIOD_DEFAULT RUN_INTERVAL_DEFAULT SLOW_NODES_JOBS_DEFAULT
        SLOW_NODES_WINDOW SPOOL_DISK_SHARE STACKS_RATE_DEFAULT TASKS_WINDOW_DEFAULT
        THROTTLE_BELOW_DEFAULT THROTTLE_CALLS_DEFAULT TILE_BLOCKS TILE_CELLS TIMELINE_BLOCK_ITEMS
        TIMELINE_WIDTH_DEFAULT TOKEN_LIFETIME_DEFAULT TOP_INTERVAL_DEFAULT VERDICTS_NICE""",
    "Room for what rankmon, the kernel or MPI makes, which another limit bounds": """
        AGENT_STACK_SIZE ANNEX_CALL_SIZE ANNEX_FINDINGS_MAX ANNEX_FINDINGS_SIZE
        ANNEX_SIZE_MAX BOOT_ID_SIZE CALL_SITE_SLACK CHECK_ARGUMENTS_MAX ENDING_TEXT_SIZE ERROR_TEXT_SIZE
        HELPER_STACK_SIZE HTML_RUNS_SIZE HTTP_STACK_SIZE LINK_ANSWER_SIZE LINK_SIZE_MAX LIVE_CALLS_MAX
        LIVE_CALL_NAME_SIZE LIVE_THREADS_MAX LOG_BUFFER_SLACK LOG_DEFINITIONS_PAST_CAP LOG_NAME_SIZE
        LOG_SINK_SIZE
        MEMBER_PATH_SIZE METRICS_LABEL_SIZE PERF_GROUP_TERMS_MAX PERF_PMU_NUMBERS PERF_SET_EVENTS_MAX
        REASON_SIZE SOURCE_NAME_SIZE SQL_PRAGMA_SIZE TASK_EXITS_MAX TASK_NAME_SIZE
        TIMELINE_BLOCK_SIZE_MAX TRACE_HEAD_SIZE""",
    "Only damage, or a peer that is not rankmon, gets past it": """
        BLOCK_SECTION_MAX BLOCK_SIZE_MAX DOOR_PATIENCE DOOR_WAITING_MAX DOOR_WAITING_PER_USER
        GPU_MEMORY_MAX HTTP_CONNECTIONS_SPARE HTTP_SPARE_TIMEOUT INGEST_REPLIES_MAX JOURNAL_MESSAGE_MAX
        LOG_DEFINITIONS_MAX LOG_SPAN_MAX PERF_COUNT_MAX PROCFILE_SIZE_MAX STACKS_CALLERS_MAX
        STATISTICS_RANK_SIZE_MAX TRACE_TIME_MAX""",
    "The size of a piece, a batch or a cache; more takes several, or longer": """
        ASSEMBLE_THREADS_MAX BACKFILL_WINDOW_LEAST BACKFILL_WINDOW_MOST BLOCK_PACKED_PERCENT
        CHECK_BUFFER_SIZE CHUNK_SPAN CHUNK_SPAN_LEAST CHUNK_TICKS
        CLOCK_LOOK_AHEAD CLOCK_MARKS_AHEAD ENGINE_GROUP_ANSWER_MAX ENGINE_READERS_IDLE ENGINE_READ_CHUNKS
        ENGINE_READ_NODES FRAMES_SEGMENT_SPAN GUEST_MESSAGE_SIZE HANG_TAIL_PIECE HANG_TAIL_RANKS_MAX
        HEAPS_MAX HEAP_BLOCK_MAX HEAP_SPARE_MAX HTTP_GZIP_LEAST HTTP_HELD_FREE IMPORT_PIECE_SIZE
        IMPORT_PLACEMENTS_KEPT INGEST_CROWD INGEST_READ_SIZE INGEST_ROUND_HANDSHAKES INGEST_ROUND_NODES
        JOURNAL_BATCH_SIZE JOURNAL_STRIDE JSON_READ_SIZE KEYS_CHECKED_IN_TURN LOG_BUFFER_SIZE
        MEMBER_FILES_MAX METRICS_NODES_AT_ONCE NAMES_KEPT_MAX NAME_THREADS_MAX PROFILE_WEIGH_EVERY
        QUERY_CELLS_MAX QUERY_TAPES_SIZE RECAP_FRAMES RECAP_FRAMES_MAX RELAY_BATCH RELAY_REQUEST_SIZE
        RETENTION_FRAMES_SHARE RETENTION_STEPS ROLLUP_BUCKET ROLLUP_SERIES_MAX ROLLUP_SIZE_MAX
        ROLLUP_TOUCHED_MAX SEGMENT_FILES_MAX SEGMENT_SIZE_MAX SEGMENT_SPAN_MAX SEGMENT_WRITE_SIZE
        SEND_BATCH_SIZE SORT_BLOCK_RECORDS SORT_MEMORY STACKS_RING_SIZE STACKS_RING_SMALL
        STACKS_STRANGERS_MAX STORE_CACHE_SIZE STORE_LOG_SIZE STORE_LOG_SIZE_MAX STORE_SPARE_PAGES
        TASK_BPF_BATCH TASK_IO_FILES_MAX TASK_LATELY_TICKS TASK_REFRESHED_THREADS THREADS_NODES_AT_ONCE
        THREAD_STACK_USUAL TIMELINE_WRITE_SIZE TOP_NODE_LIST_SIZE TOP_ROWS_AT_ONCE
        TRACES_CHECKED_KEPT VERDICTS_BATCH""",
    "A period, a short wait, a share of the time, or a number of tries": """
        ACCEPT_PAUSE ANCHOR_PERIOD ATTACH_POLL_PAUSE ATTACH_SEND_DELAY BACKFILL_LAG CALL_SITE_PROBES
        CERTIFICATE_NOTICE CHECK_KILL_GRACE CHECK_POLLING_TICKS CHECK_PULSE_GRACE CHECK_PULSE_TICKS
        CHECK_STILL_TICKS CHECK_TICK CHECK_WATCH_SHARE CLOCK_SYNC_PERIOD CLOCK_SYNC_TRIES
        CLOCK_SYNC_TRIPS CLOCK_SYNC_WAIT COMMIT_CROWD_DELAY COMMIT_DELAY ENGINE_DOUBT ENGINE_REPEATS_MAX
        FIRST_OFFSET_WAIT FRAMES_AGE_MAX GUARD_PATIENCE GUEST_ANSWER_WAIT HANG_LOOKS HANG_LOOK_MAX
        HANG_LOOK_MIN HEAP_TRIM_PERIOD HELPER_STUCK HELPER_WAIT HELPER_WAIT_EDGE HELPER_WAIT_GUEST
        HTTP_HANG_UP_TIME INGEST_CROWD_REST INGEST_GREETING_GRACE INGEST_ROUND_TIME JOURNAL_OVERLAP
        JOURNAL_POLL KEYS_CHECK_PERIOD LAST_ACK_WAIT LAST_WRITE_WAIT LIVE_OFFER_PERIOD LIVE_USAGE_PERIOD
        METRICS_DELAY NAME_LIFETIME NAME_WAIT_BRIEF NODE_CHECK_PERIOD NODE_ELECTION_PAUSE OUTBOX_AGE
        PERF_ATTACH_TRIES PERF_READ_TRIES PING_BURST PING_BURST_LEAST PING_BURST_TIME
        PING_PERIOD_LEAST PING_PERIOD_MOST PROGRESS_EVENTS PROGRESS_INTERVAL RECONNECT_DELAY_LEAST
        RECONNECT_DELAY_MOST REFUSAL_SHOWN RELAY_REFUSAL_SHOWN RELAY_RETRY_AFTER_MOST RELAY_RETRY_LEAST
        RELAY_RETRY_MOST ROLLUP_DELAY RUN_SIGNAL_ECHO RUN_SIGNAL_WAIT RUN_STRAY_GRACE SEND_PERIOD
        SHORT_PAUSE SOURCE_REST SPOOL_DELAY SPOOL_DROP_SHOWN SPOOL_LOCK_WAIT SPOOL_RETRY
        STACKS_READ_PERIOD STACKS_WRITE_PERIOD STORE_BUSY_TIMEOUT STORE_CLOSE_TIME STORE_LOG_PAUSE
        STORE_LOG_WAIT STREAM_CUT_MARGIN STREAM_DELAY_MAX STREAM_PERIOD STREAM_REST STREAM_SILENCE_MAX
        SURVEY_COST_MAX SURVEY_FILE_COST SURVEY_PERIOD SURVEY_RESCAN SURVEY_WAIT_EDGE TASK_CLOCK_TRIES
        TASK_ENVIRONMENT_TRIES TASK_IO_LATE_MAX TASK_SCAN_TRIES THREADS_POLL THREAD_STOP_POLL
        THREAD_STOP_WAIT TICK_DISTANCE_ENOUGH TOP_ESCAPE_WAIT TOP_INTERVAL_LEAST TOP_LAG_MAX TOP_REST
        TRACES_SWEEP_PERIOD TRACES_SWEEP_REST UPKEEP_PERIOD UPKEEP_ROLLUPS_SHARE UPKEEP_SLICE
        VERDICTS_BATCH_TIME VERDICTS_PERIOD VERDICTS_RETRY WATCHDOG_PROBES""",
    "A threshold or a tolerance, by which a value is judged": """
        ANCHOR_REACH ATTACH_LAUNCH_SLACK ATTACH_WINDOW_MARGIN CLOCK_GAP_MAX CLOCK_INDEX_SLACK
        CLOCK_OFFSET_NOTICEABLE CLOCK_RATE_APART CLOCK_RATE_TOLERANCE CLOCK_SLEW_MAX CLOCK_STEP_LEAST
        CLOCK_STEP_MARGIN CLOCK_STEP_SLACK CLOCK_TRIP_POOR CLOCK_TWINS_APART_MAX CLOCK_WANDER
        COUNT_DIP_MAX COUNT_RATE_MAX CPU_DIP_MAX CPU_LATE_MAX CRASH_CANCEL_SPREAD CRASH_TOGETHER
        DATE_AGREEMENT DEVICE_DIP_MAX DEVICE_RATE_MAX ENERGY_RATE_MAX HANG_CPU_TICK HANG_END_SLACK
        HANG_IDLE_CPU HOSTS_START_NOISE HOSTS_START_SHARE INTERRUPT_RATE_MAX JOB_MERGE_SLACK
        JUMP_DEPTH_MAX LAUNCH_EDGE_ERROR LAUNCH_START_NEAR NODE_SILENCE PERF_STARVED_LEAST
        PERF_STARVED_PERCENT PING_ERROR_ENOUGH PING_HELD_MAX PLAIN_LOG_SHARE PROFILE_LONG_CALL
        QUERY_NODES_TRIAL QUERY_WORK_TRIAL REPORT_CPU_QUANTUM REPORT_FAULT_COST REPORT_GROWTH_PARTS
        REPORT_LOADING_SIZE REPORT_LOADING_TIME REPORT_MEMORY_MARGIN REPORT_OOM_SLACK
        REPORT_RETRANSMITS_LEAST REPORT_RETRANSMIT_COST RUN_CALLS_MANY TASK_BIRTH_SLACK
        TASK_NOTICEABLE_PERCENT TRACE_DATE_MIN TRACE_RATE_ERROR TRACE_ZERO_NEAR VERDICTS_SAMPLES_KEPT
        WAIT_CLOCK_SLACK WAIT_POLL_SHARE WAIT_SHORTEST WAIT_TRACE_COVERS""",
    "How finely an estimate is made or a picture drawn, from input of any size": """
        ANNEX_BINS ANNEX_SERIES_MAX CHECK_FRAMES_MAX CLOCK_MARKS_NEAR DIGEST_SHARES HTML_CELLS_FINEST
        HTML_CELLS_WHOLE HTML_LEVEL_FACTOR HTML_LINES HTML_POINTS HTML_RANKS_NAMED HTML_WIDTH
        ORDERING_MEETINGS_MAX ORDERING_PAIRS_MAX PLACEMENT_POINTS_MAX REPORT_CELLS_MAX REPORT_RIVALS_MAX
        REPORT_STEPS_LEAST REPORT_STEPS_MAX TIMELINE_MESSAGES_A_CELL TIMELINE_NODES_APART_MAX
        TIMELINE_ROLLUP_STEP TOP_POINTS TRACE_PIDS_READ WAIT_CALLS_KEPT WAIT_DELAYS_KEPT WAIT_PEERS_KEPT""",
    "How much a screen or a sentence shows": """
        ATTACH_NAMES_SHOWN CHECK_SIDES_MAX CHECK_TEXT_SIZE CHECK_TOLD_MAX ENDPOINT_QUOTE_SIZE
        HANG_CYCLE_TOLD HANG_LINES HANG_RUNS_TOLD NODE_WARNINGS_MAX PROFILE_ROWS_SHOWN REPORT_FACTS_SHOWN
        REPORT_FINDINGS_NAMED REPORT_HEIGHT REPORT_NAMES_SHOWN REPORT_RANKS_SHOWN REPORT_TEXT_SIZE
        REPORT_WIDTH SLOW_NODES_CULPRITS STATISTICS_ROWS_SHOWN THREADS_NODES_TOLD THREADS_REASONS_TOLD
        TOP_DEPTH_MAX TOP_NAME_SIZE""",
}

# Of each process, and of those that it starts. Every thread's stack counts as memory.
MEMORY = 2 * GIB
MEMORY_OF_MANY_THREADS = {"LOG_TOTALS_COUNT": 8 * GIB}
CPU_SECONDS = 120


@pytest.fixture(autouse=True)
def capped(request):
    """A test that goes past a limit runs as under prlimit, so that one which does not hold ends it."""
    test = f"{request.node.fspath.basename}::{request.node.originalname or request.node.name}"
    names = PASSED.get(test.removeprefix("test_").replace("::test_", "::"), "").split()
    own = resource.getrusage(resource.RUSAGE_SELF)
    caps = {resource.RLIMIT_CPU: int(own.ru_utime + own.ru_stime) + CPU_SECONDS} if names else {}
    # The sanitizer maps terabytes.
    if names and b"libasan" not in RANKMON.read_bytes():
        caps[resource.RLIMIT_DATA] = max(MEMORY_OF_MANY_THREADS.get(name, MEMORY) for name in names)
    before = {kind: resource.getrlimit(kind) for kind in caps}
    for kind, (soft, hard) in before.items():
        resource.setrlimit(kind, (caps[kind] if soft == resource.RLIM_INFINITY else soft, hard))
    yield
    for kind, limits in before.items():
        resource.setrlimit(kind, limits)
