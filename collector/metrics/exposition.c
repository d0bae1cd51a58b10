/* Writes Prometheus's text format. */
#include "collector/metrics/exposition.h"

#include "base/limits.h"
#include "base/text.h"

#include <math.h>

void exposition_heading(struct buf *out, const char *name, const char *help)
{
    const char *last_word = strrchr(name, '_');

    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
               last_word && text_equal(last_word, "_total") ? "counter" : "gauge");
}

static void put_label_value(struct buf *out, const char *text)
{
    char valid[METRICS_LABEL_SIZE];

    for (const char *at = text_valid(valid, sizeof(valid), text); *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            buf_put_u8(out, '\\');
        buf_put_u8(out, *at == '\n' ? 'n' : (uint8_t)*at);
    }
}

void exposition_sample(struct buf *out, const char *name, const char *const *labels, double value)
{
    if (!isfinite(value))
        return;
    buf_put(out, name, strlen(name));
    for (const char *const *label = labels; label && *label; label += 2) {
        buf_printf(out, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        put_label_value(out, label[1]);
        buf_printf(out, "\"%s", label[2] ? "" : "}");
    }
    buf_printf(out, " %.15g\n", value);
}

void exposition_family(struct buf *out, const char *name, const char *help, struct buf *samples)
{
    if (samples->size > 0) {
        exposition_heading(out, name, help);
        buf_put(out, samples->data, samples->size);
    }
    out->failed |= samples->failed;
    buf_free(samples);
}
