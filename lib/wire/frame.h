/*
 * Frames: what a daemon and a collector say to each other, and what a frame file holds.
 * docs/formats.md gives the bytes.
 *
 * A daemon says HELLO once, then sends DATA. Its DATA frames form chunks: a chunk declares all
 * that it refers to, so it can be stored, resent, dropped or read without any other.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* The versions of the protocol that this program speaks. A greeting has the same form in all. */
#define WIRE_VERSION 1
#define WIRE_VERSION_LEAST 1
#define FRAME_HEADER_SIZE 16

/* A reader passes over a type that it does not know. */
enum frame_type {
    FRAME_HELLO = 1,   /* to the collector */
    FRAME_DATA = 2,    /* to the collector */
    FRAME_ACK = 3,     /* to the daemon: that frame and all sent before it need not be kept */
    FRAME_REFUSAL = 4, /* to the daemon: why the connection ends */
    FRAME_PING = 5,    /* to the collector */
    FRAME_PONG = 6,    /* to the daemon */
    FRAME_WELCOME = 7, /* to the daemon: the version that both speak from here on */
    FRAME_MISSING = 8, /* to the daemon: the store lacks the frames of the chunk before that one */
};

struct hello {
    char node[NODE_NAME_SIZE];
    char boot_id[BOOT_ID_SIZE];
    char version[32];
    uint32_t cpus; /* online */
    struct versions {
        uint32_t least;
        uint32_t most;
    } protocol;        /* all zeros speaks version 1, and gets no WELCOME */
    uint64_t instance; /* tells one run of a daemon from another; 0 if unknown */
};

struct frame_id {
    uint64_t chunk;
    uint32_t index; /* from 0 in each chunk */
};

struct data {
    struct frame_id id;
    bool last; /* of its chunk */
    struct reader records;
    bool backfill;              /* it is of an older chunk than the live one, */
    char boot_id[BOOT_ID_SIZE]; /* and of this boot, which need not be the HELLO's */
};

struct ping {
    int64_t sent;     /* by the daemon's monotonic clock; the PONG echoes it */
    int64_t realtime; /* in a PONG: the collector's wall clock when it answered */
    int64_t held;     /* in a PONG: how long the PING had then been at the collector, at least */
};

struct frame {
    enum frame_type type;
    int64_t unpassed; /* in an ACK: what came within this time may be only on that collector */
    union {
        struct hello hello;
        struct data data;
        struct frame_id ack; /* ACK and MISSING */
        uint32_t welcome;
        char refusal[REASON_SIZE];
        struct ping ping; /* PING and PONG */
    };
};

/* The newest version that this program and its peer both speak, or -EPROTONOSUPPORT. */
int frame_agree(struct versions daemon, struct error *err);

/* Appends the frame. */
void frame_write(struct buf *out, const struct frame *frame);

/*
 * Reads the frame at the start of `bytes`, and gives its size; 0 if more bytes are needed; or
 * -EBADMSG or -EPROTONOSUPPORT. A DATA frame's records point into `bytes`.
 */
int frame_read(const void *bytes, size_t size, struct frame *frame, struct error *err);
