/*
 * Says what each group counts on each CPU. A set has at most three hardware events: a core with two
 * threads may give each only four counters, and the NMI watchdog may hold one of those.
 */
#include "daemon/sources/perf/groups.h"

#include "base/macros.h"

#define SKYLAKE " skl skx clx "
#define ICE_LAKE_ON " icl icx spr "
#define ZEN_2 " amd64_fam17h_zen2 "
#define ZEN_3 " amd64_fam19h_zen3 "
#define ZEN_4 " amd64_fam19h_zen4 "
#define NEOVERSE_128 " arm_n2 arm_v2 " /* by the bits of an SVE vector */
#define NEOVERSE_256 " arm_v1 "
#define NEOVERSE " arm_n1 " NEOVERSE_128 NEOVERSE_256

#define LINE 64 /* bytes */
#define FP "FP_ARITH_INST_RETIRED:"
#define ZEN_FILLS "ANY_DATA_CACHE_FILLS_FROM_SYSTEM:"
#define ZEN_L2_MISSES "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C"

/* clang-format off */
const struct group perf_groups[] = {
    /* The kernel maps these to each CPU's own events, and to its fixed counters. */
    {"ipc", NULL, {
        {"cycles", "cycles", 1, 0},
        {"instructions", "instructions", 1, 0}}},

    /* The kernel's generic branch events count speculated branches on some Arm cores. */
    {"branch", NEOVERSE, {
        {"branches", "BR_RETIRED", 1, 0},
        {"branch-misses", "BR_MIS_PRED_RETIRED", 1, 0}}},
    {"branch", NULL, {
        {"branches", "branches", 1, 0},
        {"branch-misses", "branch-misses", 1, 0}}},

    {"cache", SKYLAKE ICE_LAKE_ON, {
        {"l1d-fills", "L1D:REPLACEMENT", 1, 0},
        {"l2-fills", "L2_LINES_IN:ALL", 1, 0},
        /* MISS, by number: the Ice Lake table of libpfm4 4.11 gives that name a wrong one. */
        {"llc-misses", "LONGEST_LAT_CACHE:0x41", 1, 0}}},
    {"cache", ZEN_2 ZEN_3 ZEN_4, {
        {"l2-requests", ZEN_L2_MISSES ":LS_RD_BLK_X:LS_RD_BLK_L_HIT_S:LS_RD_BLK_L_HIT_X"
                                      ":LS_RD_BLK_C_S", 1, 0},
        {"l2-misses", ZEN_L2_MISSES, 1, 0}}},
    {"cache", NEOVERSE, {
        {"l1d-fills", "L1D_CACHE_REFILL", 1, 0},
        {"l2-fills", "L2D_CACHE_REFILL", 1, 0},
        {"llc-misses", "LL_CACHE_MISS_RD", 1, 0}}},
    {"cache", NULL, {
        {"cache-references", "cache-references", 1, 0},
        {"cache-misses", "cache-misses", 1, 0}}},

    /*
     * Intel counts instructions, a fused multiply-add twice, so the weight is the elements. Masks
     * that join two widths go by number, as their names differ by CPU and by version of libpfm4.
     */
    {"flops", SKYLAKE ICE_LAKE_ON, {
        {"flops", FP "0x03", 1, 0},
        {"flops", FP "128B_PACKED_DOUBLE", 2, 0},
        {"flops", FP "0x18", 4, 0},
        {"flops", FP "0x60", 8, 1},
        {"flops", FP "512B_PACKED_SINGLE", 16, 1}}},
    {"flops", ZEN_2 ZEN_3 ZEN_4, {
        {"flops", "RETIRED_SSE_AVX_FLOPS:ANY", 1, 0}}},
    /* Arm counts an SVE operation as if its vector had 128 bits. */
    {"flops", NEOVERSE_128, {
        {"flops", "FP_FIXED_OPS_SPEC", 1, 0},
        {"flops", "FP_SCALE_OPS_SPEC", 1, 0}}},
    {"flops", NEOVERSE_256, {
        {"flops", "FP_FIXED_OPS_SPEC", 1, 0},
        {"flops", "FP_SCALE_OPS_SPEC", 2, 0}}},

    /* A Zen core sees only what its own level 1 cache takes from memory. */
    {"memory", ZEN_2, {
        {"memory-fill-bytes",
         "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM:LS_MABRESP_RMT_DRAM", LINE, 0}}},
    {"memory", ZEN_3, {
        {"memory-fill-bytes", ZEN_FILLS "MEM_IO_LCL:MEM_IO_RMT", LINE, 0}}},
    {"memory", ZEN_4, {
        {"memory-fill-bytes", ZEN_FILLS "DRAM_IO_NEAR:DRAM_IO_FAR", LINE, 0}}},
    /* libpfm4 lacks the memory controllers of newer Xeons, but the kernel describes them all. */
    {"memory", NULL, {
        {"memory-read-bytes", "uncore_imc/cas_count_read", LINE, 0},
        {"memory-write-bytes", "uncore_imc/cas_count_write", LINE, 0}}},

    {"software", NULL, {
        {"task-clock", "task-clock", 1, 0},
        {"page-faults", "page-faults", 1, 0},
        {"context-switches", "context-switches", 1, 0},
        {"cpu-migrations", "cpu-migrations", 1, 0}}},
};
/* clang-format on */

const size_t perf_group_count = COUNT_OF(perf_groups);
