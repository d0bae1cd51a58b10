/* Every limit, default and timeout. Times are nanoseconds; text sizes include the NUL. */
#pragma once

#include <stdint.h>

#define USEC INT64_C(1000)
#define MSEC INT64_C(1000000)
#define SEC INT64_C(1000000000)
#define MINUTE (60 * SEC)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Text */
#define CONFIG_FILE_SIZE_MAX MIB
#define ERROR_TEXT_SIZE 1024
#define NODE_NAME_SIZE 256
#define DEVICE_NAME_SIZE 64
#define TASK_NAME_SIZE 64
#define JOB_TEXT_SIZE 128 /* a job's id or name, a launch's token */
#define CPU_LIST_SIZE 128
#define SOURCE_NAME_SIZE 32
#define REASON_SIZE 512
#define BOOT_ID_SIZE 37
#define HOSTLIST_NAMES_MAX 200000

/* Sampling */
#define INTERVAL_MIN (10 * MSEC)
#define INTERVAL_MAX HOUR
#define INTERVAL_DEFAULT SEC

/* Frames and chunks. A chunk aims at the first figures, and is refused past the _MAX ones. */
#define FRAME_PAYLOAD_MAX (16 * MIB)
#define CHUNK_TICKS 256
#define CHUNK_SPAN_LEAST (10 * SEC)
#define CHUNK_SPAN (5 * MINUTE)
#define CHUNK_TICKS_MAX 4096
#define CHUNK_COLUMNS_MAX 262144
#define CHUNK_CELLS_MAX (8 * MIB) /* ticks times columns */
#define CHUNK_BYTES_MAX (128 * MIB)

/* The daemon */
#define TICK_DISTANCE_ENOUGH (100 * MSEC) /* or half the interval, if that is less */
#define SOURCE_REST MINUTE /* before a source that found nothing to measure looks again */
#define ANCHOR_PERIOD (30 * SEC)
#define CLOCK_STEP_LEAST (50 * USEC)
#define SEND_PERIOD SEC
#define SEND_BATCH_SIZE (64 * KIB)
#define RECONNECT_DELAY_LEAST (100 * MSEC)
#define RECONNECT_DELAY_MOST (5 * SEC)
#define LAST_ACK_WAIT (2 * SEC)
#define LAST_WRITE_WAIT (20 * SEC)
#define BACKLOG_SIZE (32 * MIB)
#define PROCFILE_SIZE_MAX (BACKLOG_SIZE + CHUNK_BYTES_MAX) /* the saved backlog is the largest */
#define CPU_NUMBER_MAX 16384
#define CPU_DIP_MAX SEC        /* a CPU's time that falls by more was reset */
#define CPU_LATE_MAX (5 * SEC) /* and so was one that gains this much on the clock */
#define DEVICE_DIP_MAX (64 * KIB)
#define DEVICE_RATE_MAX (1024 * GIB) /* a second; a larger rise is a new baseline */
#define GUARD_THREADS_MAX 256        /* each waits for a process that hangs inside exec */
#define GUARD_PATIENCE (20 * MSEC)   /* such a wait is given up after one to two of these */
#define HELPER_THREADS_MAX 16
#define HELPER_STACK_SIZE (256 * KIB)
#define HELPER_STUCK (200 * MSEC)     /* a read that takes longer no longer holds up the others */
#define HELPER_WAIT (10 * MSEC)       /* in a tick, or a quarter of the interval if that is less */
#define HELPER_WAIT_GUEST (50 * MSEC) /* as the next, for a run that the service samples */
#define GUEST_ADMIT_SHARE 10          /* admitting such runs takes at most 1/10 of the time, */
#define GUEST_ADMIT_BURST (30 * SEC)  /* over this long */
#define HELPER_WAIT_EDGE SEC          /* in the first tick and in the final one */
#define TASK_IO_LATE_MAX SEC          /* a rank's I/O is a gap while a read of it takes longer */
#define TASK_IO_FILES_MAX 512         /* kept open */
#define TASK_NOTICEABLE_PERCENT 2     /* of one CPU, over a tick */
#define TASK_BIRTH_SLACK SEC          /* from a task's start time until /proc lists it */
#define TASK_ENVIRONMENT_TRIES 20     /* while it is empty, as it is during an exec */
#define CGROUP_PATH_SIZE 512
#define LAUNCHER_DEPTH_MAX 8 /* launchers that started one another */

/* The task scans */
#define TASK_LATELY_TICKS 16     /* a thread that ran within so many is checked before the others */
#define TASK_REFRESHED_THREADS 2 /* of a job's process, read in each tick even if they slept */
#define TASK_SCAN_TRIES 4        /* in one tick, while processes turn out to hang */
#define TASK_CLOCK_TRIES                                                                           \
    3 /* to read a process's CPU clock while its threads' times stand still                        \
       */
#define TASK_ANCESTORS_MAX 16
#define TASK_BPF_BATCH 128         /* records in one read */
#define TASK_EXITS_QUEUE (8 * MIB) /* the kernel doubles it, and takes only what is in use */
#define TASK_EXITS_MAX 65536       /* read in one tick; more than that queue holds */

/* Hardware counters */
#define PERF_COUNTERS_DEFAULT "ipc"
#define PERF_INTERVAL_DEFAULT (5 * SEC) /* of the service; a followed job is read in every tick */
#define PERF_FILES_MAX 8192
#define PERF_FILES_SHARE 4 /* and at most this part of the limit on open files */
#define PERF_METRICS_MAX 32
#define PERF_GROUP_TERMS_MAX 5
#define PERF_SET_EVENTS_MAX PERF_GROUP_TERMS_MAX
#define PERF_ATTACH_TRIES 4             /* while a rank keeps starting threads or processes */
#define PERF_READ_TRIES 8               /* one in each tick, before its counters are opened anew */
#define PERF_STARVED_LEAST (100 * MSEC) /* a rank that ran this long */
#define PERF_STARVED_PERCENT 5          /* and was counted for less of it, is starved */
#define PERF_COUNT_MAX (INT64_C(1) << 55) /* in one interval, so that no sum overflows */
#define PERF_PMU_NUMBERS 2048             /* a newer libpfm4 has more than its header says */

/* The daemon's surveys: sources that are dear, slow or can block */
#define SURVEY_PERIOD SEC             /* between readings of a dear one */
#define SURVEY_COST_MAX (128 * KIB)   /* read in a tick or a second, on average */
#define SURVEY_FILE_COST KIB          /* what a small file counts as */
#define SURVEY_RESCAN (30 * SEC)      /* between searches for ports, zones and CPUs */
#define SURVEY_DEADLINE (5 * SEC)     /* a reading that takes longer is a failure */
#define SURVEY_WAIT_EDGE (200 * MSEC) /* for a reading in the first tick and in the final one */
#define MEMBER_FILES_MAX 64           /* kept open by one source */
#define MEMBER_PATH_SIZE 160
#define COUNT_DIP_MAX 1024                  /* a count that falls by more was reset */
#define COUNT_RATE_MAX INT64_C(10000000000) /* these are a second; more is a new baseline */
#define INTERRUPT_RATE_MAX 10000000         /* on one CPU */
#define ENERGY_RATE_MAX INT64_C(5000000000) /* microjoules, in one zone */
#define ENERGY_SPAN_MAX (4 * MINUTE)        /* a package's counter lasts that long at 1 kW */
#define GPUS_MAX 64
#define GPU_PROCESSES_MAX 256 /* on one GPU */
#define GPU_MEMORY_MAX (UINT64_C(1) << 50)

/* The agent and its logs */
#define TRACE_SIZE_DEFAULT (64 * MIB) /* of one rank's logs */
#define LOG_BUFFER_SIZE (128 * KIB)   /* each thread's events wait here until they are written */
#define LOG_DEFINITIONS_MAX GIB
#define LOG_SPAN_MAX (3650 * DAY) /* a longer time can only come from damage */
#define LOG_RANKS_MAX (1 << 20)
#define LOG_NAME_SIZE 128 /* of a region or a communicator */

/* Traces */
#define TRACE_DATE_MIN (946684800 * SEC)  /* the year 2000; an earlier date means none */
#define TRACE_TIME_MAX (4102444800 * SEC) /* the year 2100; twice this fits in 63 bits */
#define TRACE_RATE_ERROR 1e-5             /* of the rate of ticks that a trace states */
#define TRACE_PIDS_READ 16                /* processes whose first event is read for a pid */
#define TRACE_THUMBNAILS_MAX 256

/* Attaching */
#define PLACEMENT_POINTS_MAX 128
#define ANCHOR_REACH (2 * MINUTE)   /* how long after a boot's last anchor a trace may start */
#define CLOCK_RATE_TOLERANCE 0.01   /* between a trace's stated rate and its clock's */
#define CLOCK_SLEW_MAX 5e-4         /* the most that NTP changes a clock's rate */
#define CLOCK_WANDER 1e-6           /* of a measured rate, away from the anchors */
#define CLOCK_TWINS_APART_MAX SEC   /* two clocks that fit a trace, before the user must choose */
#define DATE_AGREEMENT (10 * MSEC)  /* between a trace's date and a clock that it confirms */
#define ATTACH_LAUNCH_SLACK SEC     /* past an interval, between a trace's ends and its launch's */
#define ATTACH_WINDOW_MARGIN SEC    /* past an interval, for the sample that covers the end */
#define ATTACH_SEND_DELAY (2 * SEC) /* past an interval, for that sample to reach the collector */
#define ATTACH_WAIT_MAX (15 * SEC)
#define ATTACH_POLL_PAUSE (100 * MSEC)
#define ATTACH_NAMES_SHOWN 8

/* The collector */
#define COMMIT_DELAY (100 * MSEC) /* how long a frame waits for others to share its commit */
#define HELLO_TIMEOUT (10 * SEC)
#define INGEST_READ_SIZE (64 * KIB)
#define INGEST_REPLIES_MAX (64 * KIB) /* unread by a daemon, before it is dropped */
#define ACCEPT_PAUSE SEC              /* when out of descriptors */
#define STORE_BUSY_TIMEOUT (5 * SEC)
#define NODE_SOURCES_MAX 128
#define NODE_SILENCE (10 * SEC)    /* past three intervals, before a node is down */
#define JOB_MERGE_SLACK (10 * SEC) /* between two nodes' sightings of one job */
#define JOB_PAUSE_MAX DAY          /* between two steps of a job that has no script */
#define BLOCK_SECTION_MAX (256 * MIB)
#define BLOCK_ZSTD_LEVEL 3
#define HEAPS_MAX 4                /* that the collector's threads share */
#define HEAP_BLOCK_MAX MIB         /* a larger one is mapped, and given back when freed */
#define HEAP_SPARE_MAX (8 * MIB)   /* free, that a heap keeps for the next query */
#define HEAP_TRIM_PERIOD (5 * SEC) /* between returns of free memory to the kernel */
/*
 * From so many nodes on the network, waking and committing for a few frames at a time would be half
 * of the work. Their sockets then rest between reads, and more frames share a commit.
 */
#define INGEST_CROWD 64
#define INGEST_CROWD_REST (125 * MSEC)
#define COMMIT_CROWD_DELAY (300 * MSEC)

/* HTTP */
#define HTTP_PORT_DEFAULT 7461
#define HTTP_ADDRESS_DEFAULT "127.0.0.1:7461"
#define HTTP_CONNECTIONS_MAX 512
#define HTTP_IDLE_TIMEOUT (30 * SEC)
#define PAGE_DEFAULT 1000
#define PAGE_MAX 10000
#define QUERY_WINDOW_DEFAULT (5 * MINUTE)
#define QUERY_STEP_MIN MSEC
#define QUERY_POINTS_MAX 1000000
#define QUERY_CELLS_MAX 2000000 /* in which one query adds series up */
#define QUERY_SERIES_MAX 500000 /* that one query may look at */
#define TASKS_WINDOW_DEFAULT (2 * SEC)

/* The rankmon command */
#define CLIENT_CONNECT_TIMEOUT (10 * SEC)
#define CLIENT_SILENCE_TIMEOUT (5 * MINUTE)
#define CLIENT_ANSWER_MAX (256 * MIB)
#define CLOCK_OFFSET_NOTICEABLE (10 * MSEC) /* to `rankmon doctor` */
#define SERVICE_START_TIMEOUT (30 * SEC)
#define SERVICE_STOP_TIMEOUT (30 * SEC)
#define RUN_INTERVAL_DEFAULT "100ms"
#define RUN_STRAY_GRACE (2 * SEC)   /* between SIGTERM and SIGKILL for what a command left behind */
#define RUN_CALLS_MANY 1000000      /* from here on, `run` says that it is writing the trace */
#define RUN_SIGNAL_ECHO SEC         /* within which two copies of a signal are one */
#define RUN_SIGNAL_WAIT (20 * MSEC) /* for a signal to reach the rest of a process group */

/* Keys, and the connection between a daemon and the collector */
#define DAEMON_USER "rankmond"
#define COLLECTOR_USER "rankmon"
#define KEYS_FOLDER_DEFAULT SYSCONFDIR "/rankmon/keys"
#define KEY_SIZE 32
#define KEYS_PER_FILE_MAX 8
#define KEY_FILE_SIZE_MAX (4 * KIB)
#define KEYS_CHECK_PERIOD SEC /* between the collector's looks at its folder of keys */
#define KEYS_CHECKED_IN_TURN                                                                       \
    64 /* connections in each look, for a file that was edited in place                            \
        */
#define INGEST_PORT_DEFAULT 7460
#define INGEST_SOCKETS_MAX 16
#define INGEST_CONNECTIONS_DEFAULT 16384
#define INGEST_CONNECTIONS_MOST 1000000
#define INGEST_FILES_SPARED 1024 /* for the store and HTTP; or half the limit, if that is less */
#define INGEST_GREETING_MAX (4 * KIB) /* from a peer that has not said who it is */
#define INGEST_GREETING_GRACE SEC     /* then its place goes to a newcomer, if there is no other */
#define INGEST_ROUND_NODES 256        /* read in one turn of the loop, */
#define INGEST_ROUND_HANDSHAKES 8     /* beside so many steps of handshakes */
#define INGEST_ROUND_TIME (20 * MSEC) /* after which the rest wait for the next turn */
#define REFUSALS_LOGGED_MAX 20        /* in each period */
#define REFUSALS_LOGGED_PERIOD (10 * SEC)
#define REFUSALS_KEPT 32
#define REFUSAL_SHOWN (10 * MINUTE)
#define CONNECT_TIMEOUT (10 * SEC) /* for each of the collector's addresses */
#define WELCOME_TIMEOUT (30 * SEC) /* from then on; a crowd may wait in the collector's queue */
#define FIRST_OFFSET_WAIT (3 * SEC)
#define SHORT_PAUSE (20 * MSEC) /* between looks at a name lookup or a lock */
#define LINK_SILENCE (30 * SEC) /* without an answer from TCP, before a connection is given up */
#define ACK_TIMEOUT (2 * MINUTE)
#define PING_BURST_LEAST 3
#define PING_BURST 12                 /* round trips, of which the shortest counts */
#define PING_ERROR_ENOUGH (25 * USEC) /* ends a burst */
#define PING_BURST_TIME (50 * MSEC)   /* and so does this, since the collector is then busy */
#define PING_PERIOD_LEAST SEC
#define PING_PERIOD_MOST (32 * SEC)
#define PING_HELD_MAX SEC

/* The spool */
#define SPOOL_SIZE_DEFAULT GIB          /* a day of 12 KiB a second; more at a shorter interval */
#define SPOOL_SIZE_IN_MEMORY (16 * MIB) /* the default in tmpfs, and the bound without a folder */
#define SPOOL_DISK_SHARE 4              /* the default is at most this part of the free space */
#define SPOOL_DELAY (3 * SEC)           /* a frame that waits longer for its ACK is written */
#define SPOOL_RETRY (10 * SEC)          /* after a write failed */
#define SPOOL_LOCK_WAIT (3 * SEC)       /* for the uplink of a killed daemon to end */
#define SPOOL_DROP_SHOWN DAY            /* how long a drop counts as a failure */
#define BACKFILL_WINDOW_LEAST (4 * KIB) /* old frames that are on their way, and so */
#define BACKFILL_WINDOW_MOST MIB        /* can be in front of a live one */
#define BACKFILL_LAG (700 * MSEC)       /* a slower ACK narrows that window */
#define WATCHDOG_PROBES 4               /* in each of the watchdog's periods */

/* HTTP */
#define HTTPS_PORT_DEFAULT 7462
#define HTTP_BODY_MAX (16 * MIB)
#define HTTP_CONNECTIONS_EACH 64  /* "each" is one address, or one user on the collector's host */
#define HTTP_CONNECTIONS_SPARE 16 /* past that, open only to be told of the limit */
#define HTTP_SPARE_TIMEOUT (2 * SEC)
#define HTTP_STACK_SIZE (2 * MIB)
#define HTTP_STREAMS_MAX 128
#define HTTP_STREAMS_EACH 16
#define HTTP_HELD_MAX (512 * MIB) /* of uploads and answers on their way */
#define HTTP_HELD_EACH (128 * MIB)
#define HTTP_HELD_FREE (256 * KIB) /* smaller ones are not counted */
#define HTTP_SMALL_MAX 8           /* requests that run at once */
#define HTTP_SMALL_EACH 4
#define HTTP_SMALL_TIME (100 * MSEC) /* after which a request is large */
#define HTTP_LARGE_MAX 4
#define HTTP_LARGE_EACH 2
#define HTTP_LARGE_NICE 5
#define HTTP_LARGE_TIME (3 * MINUTE)
#define HTTP_HANG_UP_TIME (5 * SEC) /* from then on, a request ends if its caller hangs up */
#define HTTP_QUEUE_TIME MINUTE
#define HTTP_GZIP_LEAST KIB
#define STREAM_PERIOD (250 * MSEC)
#define STREAM_REST 4                 /* times as long as its last round took, if that is longer */
#define STREAM_CUT_MARGIN (4 * MSEC)  /* after a tick, and well before the next */
#define STREAM_DELAY_MAX (10 * SEC)   /* for a node that lags */
#define STREAM_SILENCE_MAX (10 * SEC) /* before a comment shows that it is alive */

/* Callers */
#define TOKEN_NAME_SIZE 64
#define TOKEN_LIFETIME_DEFAULT (30 * DAY)
#define TOKEN_LIFETIME_MAX (366 * DAY)
#define TOKENS_EACH_MAX 100
#define NAME_WAIT (2 * SEC)
#define NAME_WAIT_BRIEF (10 * MSEC)
#define NAME_LIFETIME MINUTE
#define NAME_THREADS_MAX 8
#define NAME_ENTRY_MAX MIB /* a group's entry lists all of its members */
#define NAMES_KEPT_MAX 16384
#define COLLECTOR_USER_DEFAULT "rankmon"
#define CERTIFICATE_NOTICE (14 * DAY) /* before it expires, to `rankmon doctor` */

/* The store */
/* A frame that lost series has a record more than it came with. */
#define LINK_SIZE_MAX (FRAME_PAYLOAD_MAX + 4 * KIB)
/* A chunk that goes on has a recap after so many frames, until it has unusually many. */
#define RECAP_FRAMES 32
#define RECAP_FRAMES_MAX (2 * CHUNK_TICKS)
#define SERIES_LIMIT_DEFAULT CHUNK_COLUMNS_MAX /* of one node, in one chunk */
#define RETENTION_DEFAULT (30 * DAY)
#define RETENTION_JOBS_DEFAULT (400 * DAY)
#define RETENTION_LEAP_MIN HOUR /* of the clock forward; also a RETENTION_STEPS part of the age */
#define RETENTION_LEAP_WAIT DAY /* until such a leap ages anything */
#define RETENTION_SIZE_MIN (16 * MIB)
#define RETENTION_DISK_PERCENT 80 /* of the store and the free space together */
#define RETENTION_STEPS 16        /* a segment is at most this part of the size and of the age */
#define RETENTION_FRAMES_SHARE 4  /* and frames that wait to be sealed, this part of the size */
#define DISK_RESERVE (64 * MIB)   /* with less free, no samples are taken */
#define DISK_RESERVE_SHARE 32     /* or this part of the disk, if that is less */
#define SEGMENT_SIZE_MAX (256 * MIB)
#define SEGMENT_SPAN_MAX (6 * HOUR)
#define SEGMENT_WRITE_SIZE (256 * KIB)
#define SEGMENT_FILES_MAX 32 /* that one reader keeps open */
#define FRAMES_SEGMENT_SPAN MINUTE
#define FRAMES_AGE_MAX (CHUNK_SPAN + MINUTE) /* before a chunk is sealed as far as it has come */
#define BLOCK_SIZE_MAX GIB
#define BLOCK_PACKED_PERCENT 88 /* a section that zstd leaves larger is stored as it is */
#define STORE_CACHE_SIZE (64 * MIB)
#define STORE_SPARE_PAGES 64
#define STORE_LOG_SIZE (4 * MIB)
#define STORE_LOG_SIZE_MAX (256 * MIB) /* then the writer waits for readers to leave the log */
#define STORE_LOG_WAIT (500 * MSEC)
#define STORE_LOG_PAUSE (10 * SEC) /* between such waits */
#define STORE_CLOSE_TIME (2 * SEC) /* for giving space back */
#define SQL_PRAGMA_SIZE 64
#define UPKEEP_PERIOD SEC
#define UPKEEP_ROLLUPS_SHARE 5   /* they get this part of the time */
#define UPKEEP_SLICE (25 * MSEC) /* of work, and then of rest */

/* Clocks */
#define CLOCK_RATE_APART 1.2e-3    /* of two clocks, each slewed by NTP, with their crystals' */
#define CLOCK_MARKS_NEAR 5         /* on each side of a time, that have a say in it */
#define CLOCK_MARKS_AHEAD 32       /* loaded for later blocks */
#define CLOCK_TRIP_POOR 3          /* times the best recent error */
#define CLOCK_GAP_MAX (2 * MINUTE) /* between two marks, within which one slew is assumed */
#define CLOCK_INDEX_SLACK SEC      /* by which later marks may move a stored sample */

/* Queries and roll-ups */
#define QUERY_WORK_MAX 200000000    /* samples that one query may read */
#define QUERY_WORK_TRIAL 20000000   /* after so many, one that needs twice the limit is refused, */
#define QUERY_NODES_TRIAL 16        /* if they were of so many nodes */
#define QUERY_TAPES_SIZE (32 * MIB) /* of values that a query keeps between its passes */
#define ROLLUP_BUCKET (5 * MINUTE)  /* the finest */
#define ROLLUP_DELAY (10 * MINUTE)  /* from a period's end until it is rolled up */
#define ROLLUP_TOUCHED_MAX 48       /* new periods that one chunk makes due */
#define ROLLUP_SERIES_MAX 20000     /* in one roll-up; a scope with more has none */
#define ROLLUP_SIZE_MAX (64 * MIB)

/* The agent's threads, routines and statistics */
#define PLAIN_PROCESSES_MAX 1024  /* without MPI, that get a log on one host */
#define THREAD_LOCATIONS_MAX 1024 /* of one process; later threads share locations */
#define ROUTINE_DEPTH_MAX 1024    /* deeper calls count as part of the one at this depth */
#define MARKER_TEXTS_MAX 8192     /* different ones, in one process */
#define NAME_TEXT_SIZE 512        /* of a routine, a marker or a counter */
#define PATTERNS_SIZE 4096        /* of all patterns of one kind */
#define OBJECTS_MAX 2048          /* the program and its libraries */
#define IO_DESCRIPTORS_MAX 65536  /* calls on higher ones have regions, but no I/O records */
#define THROTTLE_CALLS_DEFAULT 100000
#define THROTTLE_BELOW_DEFAULT (10 * USEC)
#define LOG_BUFFER_SLACK                                                                           \
    KIB /* kept for the rest of a call, so that a buffer ends between calls                        \
         */
#define LOG_SINK_SIZE (4 * KIB)
#define LOG_DEFINITIONS_PAST_CAP (4 * MIB) /* that statistics may still add */
#define DIGEST_ROUTINES 4096 /* rows; a power of two, of which three quarters are used */
#define DIGEST_TRAFFIC 8192  /* likewise */
#define DIGEST_SHARES 256    /* the messages of one call that share its time */
#define STATISTICS_RANK_SIZE_MAX (16 * MIB)
#define STATISTICS_ROWS_SHOWN 10

/* The agent's shared memory */
#define LIVE_THREADS_MAX 504 /* a place for each that the agent follows */
#define LIVE_CALLS_MAX 512
#define LIVE_CALL_NAME_SIZE 40
#define LIVE_USAGE_PERIOD (25 * MSEC) /* between a rank's calls of getrusage() */
#define LIVE_OFFER_PERIOD (10 * SEC)  /* after which a daemon that was restarted has the memory */
#define LIVE_PAGES_MAX 8192           /* that a daemon maps */
#define LIVE_PAGES_PER_USER 1024
#define DOOR_WAITING_MAX 256 /* connections that have not yet said what they want */
#define DOOR_WAITING_PER_USER 64
#define DOOR_PATIENCE (5 * SEC)

/* A run on many nodes */
#define RUN_INTERVAL_MIN_DEFAULT "100ms"
#define GUESTS_MAX 16 /* runs that the service samples at one time */
#define GUESTS_PER_USER 4
#define GUEST_BACKLOG_MAX (4 * MIB)
#define GUEST_MESSAGE_SIZE (32 * KIB)
#define GUEST_ANSWER_WAIT (10 * SEC)
#define NODE_START_WAIT (5 * SEC) /* of a rank, for its node's sampling to begin */
#define NODE_END_WAIT (5 * SEC)   /* and of the last one, for the samples to be written */
#define NODE_ELECTION_TRIES 8
#define NODE_ELECTION_PAUSE (50 * MSEC) /* for the winner to begin listening */
#define NODE_WARNINGS_MAX 16
#define NODE_CHECK_PERIOD (100 * MSEC)
#define CLOCK_SYNC_PERIOD (30 * SEC)
#define CLOCK_SYNC_TRIPS 32
#define CLOCK_SYNC_WAIT (250 * MSEC) /* for one answer */
#define CLOCK_SYNC_TRIES 4
#define CLOCK_SYNC_ADDRESSES 8
#define CLOCK_STEP_MARGIN 100        /* by which a corrected message arrives after it was sent */
#define CLOCK_STEP_SLACK (10 * MSEC) /* by which a clock may be further off than was measured */
#define CLOCK_STEPS_MAX (1 << 20)    /* of one host's clock */
#define CLOCK_LOOK_AHEAD 512 /* messages of a thread, for receives that complete out of order */
#define CLOCK_MESSAGES_MAX (1 << 22) /* on their way at one time, while clocks are corrected */
#define ASSEMBLE_THREADS_MAX 16
#define AGENT_STACK_SIZE MIB /* for its rare work, of which demangling needs the most */
#define JUMP_DEPTH_MAX MIB   /* of the stack that an MPI call and its callbacks use */
#define ENDING_TEXT_SIZE 96
#define PLAIN_LOG_SHARE 10 /* a process with no events needs 1/10 of the longest one's time */

/* Reading and writing traces */
#define TRACE_HEAD_SIZE 4096 /* from which a file's format is told */
#define TRACE_WARNINGS_MAX 20
#define TRACE_DEPTH_MAX (1 << 20) /* of open calls on one thread */
#define SORT_MEMORY (32 * MIB)    /* of one sorter's records; sorting them takes twice as much */
#define SORT_BLOCK_RECORDS 1024
#define JSON_READ_SIZE (256 * KIB)
#define JSON_PIECE_MAX (128 * MIB)     /* one event, or one member beside the events */
#define JSON_HOST_PID_FIRST 1000000000 /* above any pid or tid */
#define PROGRESS_INTERVAL (250 * MSEC)
#define PROGRESS_EVENTS 16384 /* between two looks at the clock */

/* Sampled stacks and call sites */
#define STACKS_RATE_DEFAULT 99 /* in a second of a thread's CPU time */
#define STACKS_RATE_MAX 999
#define STACKS_COPY_SIZE (32 * KIB)   /* of a thread's stack, with each sample */
#define STACKS_DEPTH_MAX 256          /* frames of one sample, the kernel's included */
#define STACKS_RING_SIZE MIB          /* for each thread or CPU; a power of two */
#define STACKS_RING_SMALL (256 * KIB) /* where locked memory is limited */
#define STACKS_RINGS_MAX 4096         /* threads and CPUs that are sampled at a time on a node */
#define STACKS_READ_PERIOD (10 * MSEC)
#define STACKS_WRITE_PERIOD (250 * MSEC)
#define STACKS_SAMPLES_MAX (1 << 24) /* of one process */
#define STACKS_FRAMES_MAX (1 << 19)  /* different ones, in one process */
#define STACKS_THREADS_MAX 65536     /* of one process, over its life */
#define STACKS_DEFINITIONS_SIZE_MAX (32 * MIB)
#define STACKS_MAPPINGS_MAX 4096  /* of code, in one process */
#define STACKS_BINARIES_MAX 8192  /* programs and libraries on a node */
#define STACKS_STRANGERS_MAX 1024 /* processes outside the job whose mappings are remembered */
#define STACKS_CALLERS_MAX 256    /* processes that have connected, and not yet said who they are */
#define CALL_SITE_DEPTH_MAX 64
#define CALL_SITE_SLACK 10   /* frames of the agent and of MPI's bindings, beneath the caller */
#define CALL_SITES_MAX 65536 /* in one process */
#define CALL_SITE_PROBES 64

/* Lining up the hosts and ranks of a trace */
#define TRACE_ZERO_NEAR MINUTE /* a first tick below this counts from the program's own start */
#define HOSTS_START_SHARE 8    /* starts this many times closer together tell the hosts' clocks */
#define HOSTS_START_NOISE (10 * MSEC)     /* starts that are this close tell nothing */
#define LAUNCH_EDGE_ERROR (2 * MSEC)      /* of a rank's start and a launch's end, outwards */
#define ORDERING_PAIRS_MAX 1000000        /* of ranks, that bound each other's clocks */
#define ORDERING_MEETINGS_MAX 100000      /* collectives that are used for it */
#define JSON_ATTACHED_ID_FIRST 1500000000 /* above the pids that a conversion gives hosts */

/* Profiles */
#define PROFILE_ROWS_MAX 131072 /* call paths, and pairs of ranks */
#define PROFILE_DEPTH_MAX 512   /* of a call path */
#define PROFILE_PART_MAX (8 * MIB)
#define PROFILE_SERVED_MAX (384 * MIB) /* of the collector's memory, for one profile's JSON */
#define PROFILE_WEIGH_EVERY MIB        /* of parts that are added up, between two looks at that */
#define PROFILE_LONG_CALL (100 * MSEC)
#define PROFILE_TRACK_POINTS 2000000
#define PROFILE_ROWS_SHOWN 25

/* Imported traces. The first five are part of the format. */
#define TILE_CELLS 256
#define TILE_BLOCKS 2
#define TIMELINE_BLOCK_ITEMS 256
#define TIMELINE_BLOCK_SIZE_MAX (12 * KIB)
#define TIMELINE_TEXT_MAX 1024 /* a longer name is cut */
#define TIMELINE_SIZE_MAX (16 * GIB)
#define TIMELINE_HEAD_MAX (32 * MIB)
#define TIMELINE_ROUTINES_MAX (1 << 18)
#define TIMELINE_THREADS_MAX (1 << 18)
#define TIMELINE_WRITE_SIZE (256 * KIB)
#define TIMELINE_WIDTH_DEFAULT 1000
#define TIMELINE_WIDTH_MAX 16384
#define TIMELINE_CELLS_MAX (1 << 23) /* threads times cells, in one answer */
#define TIMELINE_MESSAGES_A_CELL 4   /* of `width`; a window with more shows none */
#define TIMELINE_NODES_APART_MAX 16  /* past that, the default tracks are a mean over nodes */
#define TIMELINE_ROLLUP_STEP (5 * MINUTE)
#define IMPORT_PIECE_SIZE (4 * MIB)
#define IMPORT_PLACEMENTS_KEPT 4096
#define IMPORT_PAUSE_MAX (10 * MINUTE) /* between pieces, before an import counts as abandoned */
#define TRACES_SIZE_EACH_DEFAULT (4 * GIB)
#define TRACES_EACH_MAX 4096
#define TRACES_SHARE 4           /* all of them take at most this part of the store's limit */
#define TRACES_SHARE_EACH 8      /* and one user's, this part */
#define TRACES_CHECKED_KEPT 4096 /* traces that are known to be sound, and not read whole again */
#define TRACES_SWEEP_PERIOD MINUTE
#define TRACES_SWEEP_REST 4            /* times as long as the last sweep took */
#define RUN_IMPORT_SIZE_MAX (32 * MIB) /* of OTF2; a larger trace is left to `view` */

/* Reports */
#define REPORT_STEPS_MAX 240       /* into which a launch's time is divided, */
#define REPORT_STEPS_LEAST 16      /* and fewer, down to this, */
#define REPORT_CELLS_MAX 2400000   /* so that ranks times steps stay below this */
#define REPORT_RIVALS_MAX 4        /* tasks that are remembered for taking one rank's CPU */
#define REPORT_CULPRITS_MAX 3      /* findings of interference in one launch */
#define REPORT_NAMES_SHOWN 4       /* nodes, or runs of ranks, in a sentence */
#define REPORT_RANKS_SHOWN 4       /* rows of the table on a screen */
#define REPORT_FINDINGS_NAMED 3    /* of those for which a screen has no room */
#define REPORT_FACTS_SHOWN 8       /* calls, or waits, of one finding */
#define REPORT_HEIGHT 24           /* the lines of a screen */
#define REPORT_WIDTH 100           /* of a line of text */
#define REPORT_TEXT_SIZE 160       /* of a list of ranks or nodes, or a quantity */
#define REPORT_TICKS_MAX 200000000 /* of all ranks; a larger job is read in stretches */
#define REPORT_CPU_QUANTUM 0.01    /* seconds: the steps in which the kernel counts CPU time */
#define REPORT_RETRANSMIT_COST 0.4 /* seconds at most: TCP's least timeout, and a second try */
#define REPORT_FAULT_COST 200e-6   /* seconds of a CPU at most, to reclaim a page and read one in */
#define REPORT_LOADING_TIME 0.5    /* seconds that any launch may be blocked for its own files, */
#define REPORT_LOADING_SIZE MIB    /* if its ranks read and write less than this each */
#define REPORT_RETRANSMITS_LEAST 3
#define REPORT_GROWTH_PARTS 4      /* of a rank's time, in each of which steady growth must show */
#define REPORT_MEMORY_MARGIN 1.25  /* over what was needed, in the memory to ask for */
#define REPORT_OOM_SLACK (2 * SEC) /* between an OOM kill's sample and its victim's end */

/* What the daemon reads for reports */
#define CGROUP_MOUNTS "sys/fs/cgroup"
#define CGROUP_UNLIMITED (UINT64_C(1) << 62) /* version 1 gives a number above this */
#define LINK_ANSWER_SIZE (32 * KIB)          /* the most that the kernel puts into one message */

/* Waits, hangs and stacks */
#define ANNEX_SIZE_MAX (64 * MIB)
#define ANNEX_BINS 128 /* into which a trace's length is cut for the waits that a rank caused */
#define ANNEX_SERIES_MAX 1024 /* ranks that have them */
#define ANNEX_CALL_SIZE 40
#define ANNEX_FINDINGS_MAX 1000
#define ANNEX_FINDINGS_SIZE (2 * MIB)
#define WAIT_SHORTEST (2 * USEC)    /* a shorter wait is within the error of the clocks */
#define WAIT_CLOCK_SLACK MSEC       /* by which a message may seem to arrive before it was sent */
#define WAIT_PEERS_KEPT 4096        /* of a thread, with the time at which it last met each */
#define WAIT_REQUESTS_MAX (1 << 16) /* of a thread, that are followed at a time */
#define WAIT_DELAYS_KEPT 16         /* of a thread, which it may pass on */
#define WAIT_CALLS_KEPT 6           /* in which others waited for a rank */
#define WAIT_POLL_SHARE 4           /* a loop waits if one part in so many of it is polls */
#define WAIT_TRACE_COVERS 0.8       /* of a rank's life, for a trace to give its time in MPI */
#define HANG_IDLE_CPU 0.01          /* of one CPU, which a rank that does nothing may still use */
#define HANG_CPU_TICK 0.011         /* seconds, by which the kernel's count of that may jump */
#define HANG_END_SLACK (2 * SEC)    /* that a launcher takes to end all ranks */
#define HANG_LINES 6                /* that tell who waits for whom */
#define HANG_RUNS_TOLD 4            /* of consecutive ranks, in one list */
#define HANG_CYCLE_TOLD 4
#define HANG_DETAILS_MAX 1000          /* ranks */
#define CRASH_CANCEL_SPREAD (10 * SEC) /* within which a scheduler's SIGKILL reaches all nodes */
#define CRASH_TOGETHER (100 * MSEC)    /* within which one signal in several ranks is one event */
#define HANG_LOOKS 4                   /* that `run` takes within the timeout, */
#define HANG_LOOK_MIN (100 * MSEC)     /* but within these bounds */
#define HANG_LOOK_MAX (2 * SEC)
#define HANG_TAIL_PIECE (256 * KIB)
#define HANG_TAIL_RANKS_MAX (1 << 14) /* of one node; then the ended ones are forgotten */
#define THREAD_FRAMES_MAX 256
#define THREAD_STACK_USUAL (256 * KIB) /* that is copied at first */
#define THREAD_STACK_MAX (16 * MIB)
#define THREAD_STOP_WAIT (2 * SEC)
#define THREAD_STOP_POLL (100 * USEC)
#define THREAD_DESCENT_MAX 16 /* generations below a rank's first process */
#define THREADS_TIMEOUT_DEFAULT "1m"
#define THREADS_NODES_AT_ONCE 32
#define THREADS_POLL (10 * MSEC)
#define THREADS_NODES_TOLD 4
#define THREADS_REASONS_TOLD 10

/* The findings that are kept of ended jobs */
#define VERDICTS_PERIOD SEC       /* between looks at the queue; a job waits one or two */
#define VERDICTS_RETRY (10 * SEC) /* after a failure */
#define VERDICTS_BATCH 64         /* jobs in one commit */
#define VERDICTS_BATCH_TIME (250 * MSEC)
#define VERDICTS_NICE 15
#define VERDICTS_SAMPLES_KEPT 0.99 /* with less of a job's samples left, its findings stay */
#define SLOW_NODES_WINDOW (7 * 24 * 60 * MINUTE)
#define SLOW_NODES_JOBS_DEFAULT 2
#define SLOW_NODES_CULPRITS 3

/* rankmon top */
#define TOP_INTERVAL_DEFAULT (2 * SEC)
#define TOP_INTERVAL_LEAST (100 * MSEC)
#define TOP_REST 4                  /* times as long as an update took, before the next */
#define TOP_LAG_MAX (10 * SEC)      /* behind the newest node, at which one still shows values */
#define TOP_POINTS 8                /* asked for of each series */
#define TOP_ESCAPE_WAIT (50 * MSEC) /* for the rest of a key's sequence */
#define TOP_DEPTH_MAX 8             /* of lists opened from one another */
#define TOP_NAME_SIZE 256
#define TOP_ROWS_AT_ONCE (PAGE_MAX / 10) /* a row has under ten tracks */
#define TOP_NODE_LIST_SIZE 3000          /* escaped, it must fit a proxy's request line */

/* The job view and report.html */
#define PROFILE_PATHS_SERVED 5000 /* the heaviest call paths, for a flame graph */
/* With its frame and its messages, these two keep report.html under 16 MiB. */
#define HTML_DATA_SIZE (9 * MIB) /* the job, the report, the profile and the tracks */
#define HTML_RUNS_SIZE (3 * MIB) /* the timeline's cells; it holds HTML_CELLS_WHOLE of any kind */
#define HTML_LIST_SIZE MIB       /* any one list */
#define HTML_MESSAGES 15000      /* a trace with more shows no arrows */
#define HTML_THREADS 512
#define HTML_RANKS_NAMED 64 /* of those, the places for ranks that findings name */
#define HTML_WIDTH 2048
#define HTML_CELLS_WHOLE 340000 /* threads times cells, in the coarsest level */
#define HTML_CELLS_FINEST 4500000
#define HTML_LEVEL_FACTOR 8
#define HTML_POINTS 28000 /* of one track */
#define HTML_LINES 8      /* past that many ranks or nodes, the view draws their mean and maximum */

/* Several collectors, the engine, and remote write. */
#define COLLECTOR_LIST_SIZE 4096
#define SPOOL_KEPT_MAX (8 * MIB)       /* of chunks that a collector has yet to pass on */
#define RELAY_PERIOD_DEFAULT (5 * SEC) /* between two writes of a node's samples */
#define RELAY_PERIOD_MOST MINUTE
#define RELAY_REQUEST_SIZE (2 * MIB) /* before compression */
#define RELAY_BATCH 512              /* parcels that share a commit */
#define RELAY_RETRY_LEAST (100 * MSEC)
#define RELAY_RETRY_MOST (10 * SEC)
#define RELAY_RETRY_AFTER_MOST (5 * MINUTE) /* that a receiver can ask for */
#define RELAY_REFUSAL_SHOWN (10 * MINUTE)   /* how long a dropped request counts as a failure */
#define ENDPOINT_CONNECT_TIMEOUT (5 * SEC)
#define ENDPOINT_TIMEOUT (30 * SEC)
#define ENDPOINT_ANSWER_MAX (512 * MIB)
#define ENDPOINT_CREDENTIALS_SIZE 8192
#define ENDPOINT_QUOTE_SIZE 120        /* of a refusal's text */
#define ENGINE_DELAY_DEFAULT (3 * SEC) /* until it shows all of a write */
#define ENGINE_DOUBT (30 * SEC)        /* until it has a write on its disk */
#define ENGINE_REPEATS_MAX 3           /* of a parcel that it may have lost */
#define ENGINE_READ_CHUNKS 8           /* of one node, in one request */
#define ENGINE_READ_NODES 16           /* in one request; the engine scans its index for over 20 */
#define ENGINE_GROUP_ANSWER_MAX (16 * MIB) /* after a larger one, a quarter as many */
#define ENGINE_READERS_IDLE 16             /* connections that are kept */
#define OUTBOX_AGE (10 * MINUTE)           /* how long it keeps what the engine has */
#define JOURNAL_BATCH_SIZE (256 * KIB)     /* ends a batch */
#define JOURNAL_MESSAGE_MAX (256 * MIB)
#define JOURNAL_POLL SEC
#define JOURNAL_OVERLAP (5 * MINUTE) /* by which a collector's clock may be behind */
#define JOURNAL_STRIDE DAY           /* that is listed at once */

/* Checking MPI calls */
#define CHECK_BUFFER_SIZE (512 * KIB) /* a rank's records wait here until they are written */
#define CHECK_LOG_SIZE_MAX GIB        /* of a rank; after it only local checks go on */
#define CHECK_ARGUMENTS_MAX 13        /* of an MPI call */
#define CHECK_SPANS_MAX (1 << 20)     /* a buffer in more pieces has its memory left unchecked */
#define CHECK_TYPE_DEPTH_MAX 64       /* of datatypes made from datatypes */
#define CHECK_FRAMES_MAX 32           /* that are searched for the program's own call */
#define CHECK_TEXT_SIZE 512
#define CHECK_TICK (200 * MSEC) /* between looks at a rank's progress */
#define CHECK_STILL_TICKS 5     /* without progress, before a deadlock is looked for */
#define CHECK_PULSE_TICKS 5     /* between the pulses of a rank that makes progress */
#define CHECK_POLLING_TICKS 10  /* after its last poll, a rank no longer waits */
#define CHECK_TIMEOUT_DEFAULT "5m"
#define CHECK_PULSE_GRACE (5 * SEC) /* added to the timeout while some rank's pulse is stale */
#define CHECK_KILL_GRACE (10 * SEC) /* from SIGTERM to SIGKILL, for a job that is stuck */
#define CHECK_WATCH_SHARE 10        /* watching takes at most one part in so many of a CPU */
#define CHECK_ERRORS_MAX 200        /* different ones in a launch */
#define CHECK_SIDES_MAX 12          /* calls that one error shows */
#define CHECK_TOLD_MAX 4            /* ranks of a cycle, or parts of a type, that a text names */
#define CHECK_THREADS_MAX (1 << 20) /* that make calls in the life of a rank */

/* /metrics */
#define METRICS_STEP_DEFAULT (30 * SEC)
#define METRICS_STEP_MAX (10 * MINUTE)
#define METRICS_DELAY (2 * SEC) /* past an interval, for samples to be sent and committed */
#define METRICS_JOBS_MAX 5000   /* that get series; those on the most nodes come first */
#define METRICS_NODES_AT_ONCE 32
#define METRICS_LABEL_SIZE 1024

#define LAUNCH_START_NEAR (60 * MSEC) /* after its first rank's start, a trace begins with it */
#define TRACE_UNWIND_MAX 4096         /* calls that one leave out of turn can end */
