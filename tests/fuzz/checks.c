/* The files of a checked launch, judged while it runs and after it. They are named by rank. */
#include "tests/fuzz/fuzz.h"

#include "analysis/check.h"
#include "base/text.h"

#define RANKS 3

bool fuzz(struct reader input)
{
    const char *folder = fuzz_unpack(input, "checks");
    struct log_rank ranks[RANKS] = {0};
    struct check_runner runners[RANKS] = {0};
    struct log_launch launch = {.size = RANKS, .ranks = {.items = ranks, .count = RANKS}};
    struct check_result result;
    bool sound;

    for (int i = 0; i < RANKS; i++) {
        ranks[i].process = (struct assemble_process){.rank = i, .host = "n1", .end = SEC};
        ranks[i].clock.realtime = SEC;
        ranks[i].finalized = true;
        ranks[i].stem = runners[i].stem = text_format("%s/%d", folder, i);
        require(ranks[i].stem);
        check_pulse_read(runners[i].stem, &runners[i].pulse);
    }
    require(check_is_stuck(runners, RANKS, UINT32_MAX) >= 0);
    require(check_launch(&launch, 0, &result) == 0);
    sound = json_array_size(result.findings) > 0 && !result.unchecked && !result.cut;
    json_decref(result.findings);
    for (int i = 0; i < RANKS; i++) {
        for (size_t k = 0; k < ranks[i].marks.count; k++)
            free(ranks[i].marks.items[k].text);
        free(ranks[i].marks.items);
        free(ranks[i].stem);
    }
    return sound;
}
