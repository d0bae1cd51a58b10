/* Chooses the stretches that are read of a vast job, and scales what they gave. */
#include "collector/report/reading.h"

/* Blocks are decoded whole, so a stretch costs about twice its ticks. */
#define TICKS_READ (REPORT_TICKS_MAX / 3.0)
/* Stretches lie at uneven places in their periods, so as not to keep time with a job's own cycle.
 */
#define GOLDEN_SHARE 0.6180339887

static double ticks_of(const struct report_input *input)
{
    double ticks = 0;

    for (size_t i = 0; i < input->launches.count; i++) {
        const struct input_launch *launch = &input->launches.items[i];

        ticks += (double)launch->ranks.count * (double)(launch->end - launch->start) /
                 (double)input->interval;
    }
    return ticks;
}

/* What is read once a second tells of the last moments that much later. */
static int64_t last_word(const struct report_input *input, int64_t end)
{
    return end + input->interval + SURVEY_PERIOD;
}

static int add_periods(const struct report_input *input, struct reading *reading, int64_t length)
{
    int64_t period = reading->period;
    double place = 0;
    int r = 0;

    for (int64_t at = input->start - input->start % period; r == 0 && at < input->end;
         at += period) {
        int64_t from = MAX(at, input->start), to = MIN(at + period, input->end);

        place = fmod(place + GOLDEN_SHARE, 1);
        from += (int64_t)(place * (double)MAX(to - from - length, 0)) / input->interval *
                input->interval;
        r = spans_add(&reading->spans, from, MIN(from + length, to));
    }
    return r;
}

/* A hang and an OOM kill show only at a launch's end. */
static int add_ends(const struct report_input *input, struct reading *reading, int64_t length,
                    size_t most)
{
    int r = spans_add(&reading->spans, input->end - length, last_word(input, input->end));

    for (size_t i = input->launches.count; r == 0 && most > 0 && i-- > 0;) {
        const struct input_launch *launch = &input->launches.items[i];

        if (launch->end - launch->start < reading->period)
            continue;
        r = spans_add(&reading->spans, launch->end - length, last_word(input, launch->end));
        most--;
    }
    return r;
}

int reading_plan(const struct report_input *input, struct reading *reading)
{
    double ticks = ticks_of(input), share, rows;
    int64_t whole = (input->end - input->start) / input->interval, count, length;
    int r;

    *reading = (struct reading){.period = input->interval};
    if (ticks <= REPORT_TICKS_MAX)
        return spans_add(&reading->spans, input->start, last_word(input, input->end));
    share = TICKS_READ / ticks;
    rows = share * (double)whole;
    count = (int64_t)fmin(fmax(rows / CHUNK_TICKS, REPORT_STEPS_LEAST), REPORT_STEPS_MAX);
    length = MAX((int64_t)rows / count, 1) * input->interval;
    reading->period = (whole / count + 1) * input->interval;
    /* A glimpse of a launch, such as of its start, must not stand for much more than the others. */
    reading->scale_most = 2 * (double)reading->period / (double)length;
    r = add_periods(input, reading, length);
    if (r == 0)
        r = add_ends(input, reading, length, (size_t)count / 2);
    spans_settle(&reading->spans);
    return r;
}

static double scale_of(const struct reading *reading, int64_t from, int64_t to)
{
    int64_t covered = spans_cover(&reading->spans, from, to);

    return covered > 0 ? fmin((double)(to - from) / (double)covered, reading->scale_most) : 1;
}

static void scale_series(float *const *series, size_t count, size_t step, double scale)
{
    for (size_t i = 0; i < count; i++) {
        if (series[i])
            series[i][step] *= (float)scale;
    }
}

static void scale_step(const struct reading *reading, struct input_launch *launch, size_t step)
{
    int64_t from = launch->zero + (int64_t)step * launch->step, to = from + launch->step;
    double of_hosts = scale_of(reading, MAX(from, launch->start), MIN(to, launch->end));

    for (size_t i = 0; i < launch->hosts.count; i++)
        scale_series(launch->hosts.items[i].series, HOST_FIRST_LEVEL, step, of_hosts);
    for (size_t i = 0; i < launch->ranks.count; i++) {
        struct input_rank *rank = &launch->ranks.items[i];
        double scale = scale_of(reading, MAX(from, rank->start), MIN(to, rank->end));

        scale_series(rank->series, RANK_FIRST_LEVEL, step, scale);
        for (size_t k = 0; k < rank->rivals.count; k++) {
            struct rival *rival = &rank->rivals.items[k];

            rival->seconds += (scale - 1) * series_at(rival->series, step);
            scale_series(&rival->series, 1, step, scale);
        }
    }
}

void reading_extrapolate(const struct reading *reading, struct report_input *input)
{
    double scale;

    if (reading->scale_most == 0)
        return;
    input->estimated = true;
    for (size_t i = 0; i < input->launches.count; i++) {
        for (size_t step = 0; step < input->launches.items[i].steps; step++)
            scale_step(reading, &input->launches.items[i], step);
    }
    scale = scale_of(reading, input->start, input->end);
    for (size_t i = 0; i < input->nodes.count; i++) {
        struct input_node *node = &input->nodes.items[i];

        node->sampled *= scale;
        node->throttled *= scale;
        node->cpu_used *= scale;
        node->gpu_used *= scale;
        node->cpu_energy *= scale;
        node->gpu_energy *= scale;
        node->lull.blocked *= scale;
    }
}
