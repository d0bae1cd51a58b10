/* What profile_json() gives, in the notation of the API's routes. */
#pragma once

#define PROFILE_TIMES_SHAPE "{total:number share:number? min:number? max:number? mean:number?}?"
#define PROFILE_SPREAD_SHAPE                                                                       \
    "{min:number min_rank:integer mean:number max:number max_rank:integer stddev:number}"
#define PROFILE_EDGE_SHAPE                                                                         \
    "{name:string calls:integer time:number samples:integer in_cycle:boolean}"
#define PROFILE_BOTH_WAYS_SHAPE "count:integer sent_bytes:integer received_bytes:integer"

#define PROFILE_SHAPE                                                                              \
    "{source:string ranks:integer time:number cpu_time:number? samples:integer "                   \
    "routines:[{name:string calls:integer? throttled:boolean exclusive:" PROFILE_TIMES_SHAPE       \
    " inclusive:" PROFILE_TIMES_SHAPE " cpu_exclusive:" PROFILE_TIMES_SHAPE                        \
    " cpu_inclusive:" PROFILE_TIMES_SHAPE " samples:{exclusive:integer exclusive_share:number? "   \
    "inclusive:integer inclusive_share:number?}? spread:{ranks:integer "                           \
    "exclusive:" PROFILE_SPREAD_SHAPE " inclusive:" PROFILE_SPREAD_SHAPE "}?}] "                   \
    "call_graph:[{name:string calls:integer? exclusive:number inclusive:number cycle:integer? "    \
    "recursive:boolean root_calls:integer parents:[" PROFILE_EDGE_SHAPE                            \
    "] children:[" PROFILE_EDGE_SHAPE "]}] "                                                       \
    "cycles:[{cycle:integer members:[string] time:number}] uncalled:[string] "                     \
    "messages:[{from:integer? to:integer? count:integer bytes:integer sent:integer "               \
    "received:integer}] "                                                                          \
    "message_sizes:[{min:integer max:integer count:integer bytes:integer received:integer "        \
    "received_bytes:integer}] "                                                                    \
    "collectives:[{operation:string " PROFILE_BOTH_WAYS_SHAPE " time:number}] "                    \
    "one_sided:[{operation:string from:integer? to:integer? " PROFILE_BOTH_WAYS_SHAPE "}] "        \
    "io:[{operation:string file:string? count:integer bytes:integer}] "                            \
    "tracks:[{routine:string track:string unit:string calls:integer time:number mean:number?}] "   \
    "paths?:[{parent:integer? name:string time:number cpu_time:number samples:integer}]}"
