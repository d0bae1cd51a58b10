/* Several collectors, the engine, and remote write. */
#define COLLECTOR_LIST_SIZE 4096
#define SPOOL_KEPT_MAX (8 * MIB)        /* of chunks that a collector has yet to pass on */
#define RELAY_PERIOD_DEFAULT (5 * SEC)  /* between two writes of a node's samples */
#define RELAY_PERIOD_MOST MINUTE
#define RELAY_REQUEST_SIZE (2 * MIB)    /* before compression */
#define RELAY_BATCH 512                 /* parcels that share a commit */
#define RELAY_RETRY_LEAST (100 * MSEC)
#define RELAY_RETRY_MOST (10 * SEC)
#define RELAY_RETRY_AFTER_MOST (5 * MINUTE) /* that a receiver can ask for */
#define RELAY_REFUSAL_SHOWN (10 * MINUTE)   /* how long a dropped request counts as a failure */
#define ENDPOINT_CONNECT_TIMEOUT (5 * SEC)
#define ENDPOINT_TIMEOUT (30 * SEC)
#define ENDPOINT_ANSWER_MAX (512 * MIB)
#define ENDPOINT_CREDENTIALS_SIZE 8192
#define ENDPOINT_QUOTE_SIZE 120         /* of a refusal's text */
#define ENGINE_DELAY_DEFAULT (3 * SEC)  /* until it shows all of a write */
#define ENGINE_DOUBT (30 * SEC)         /* until it has a write on its disk */
#define ENGINE_REPEATS_MAX 3            /* of a parcel that it may have lost */
#define ENGINE_READ_CHUNKS 8            /* of one node, in one request */
#define ENGINE_READERS_IDLE 16          /* connections that are kept */
#define OUTBOX_AGE (10 * MINUTE)        /* how long it keeps what the engine has */
#define JOURNAL_BATCH_SIZE (256 * KIB)  /* ends a batch */
#define JOURNAL_MESSAGE_MAX (256 * MIB)
#define JOURNAL_POLL SEC
#define JOURNAL_OVERLAP (5 * MINUTE)    /* by which a collector's clock may be behind */
#define JOURNAL_STRIDE DAY              /* that is listed at once */
