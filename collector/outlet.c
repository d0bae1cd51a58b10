/* Keeps, logs and describes the state of an outlet. */
#include "collector/outlet.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/waiting.h"

static const char catching_up_reason[] =
    "it is still reading the journal of the past, so its answers lack what is newer; wait, or ask "
    "another collector";

static void note(const struct outlet *outlet, struct error *state, const char *doing,
                 const char *failure)
{
    if (failure && !state->text[0])
        log_error("%s: %s fails, and is tried again: %s", outlet->name, doing, failure);
    else if (!failure && state->text[0])
        log_info("%s: %s works again", outlet->name, doing);
    text_copy(state->text, sizeof(state->text), failure ? failure : "");
}

void outlet_wrote(struct outlet *outlet, size_t samples, const char *failure)
{
    HOLD(&outlet->lock);

    note(outlet, &outlet->writing, "writing", failure);
    outlet->written += (int64_t)samples;
    outlet->behind_since = failure ? outlet->behind_since ?: clock_now(CLOCK_MONOTONIC) : 0;
}

void outlet_read(struct outlet *outlet, const char *failure)
{
    HOLD(&outlet->lock);

    note(outlet, &outlet->reading, "reading", failure);
}

void outlet_catch_up(struct outlet *outlet, bool catching_up)
{
    HOLD(&outlet->lock);

    if (catching_up != outlet->catching_up)
        log_info("%s: %s", outlet->name, catching_up ? catching_up_reason : "it has caught up");
    outlet->catching_up = catching_up;
}

static bool shows_refusal(const struct outlet *outlet, int64_t now)
{
    return outlet->refused > 0 && now - outlet->refused_at < RELAY_REFUSAL_SHOWN;
}

void outlet_refused(struct outlet *outlet, size_t samples, const char *reason)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    HOLD(&outlet->lock);

    error_format(&outlet->refusal,
                 "samples were refused, and are not sent again: %.*s; see its log",
                 (int)strcspn(reason, ";"), reason);
    if (!shows_refusal(outlet, now))
        log_error("%s: %s", outlet->name, outlet->refusal.text);
    outlet->refused += (int64_t)samples;
    outlet->refused_at = now;
}

json_t *outlet_describe(struct outlet *outlet)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    HOLD(&outlet->lock);
    const char *reason = outlet->writing.text[0]      ? outlet->writing.text
                         : outlet->reading.text[0]    ? outlet->reading.text
                         : outlet->catching_up        ? catching_up_reason
                         : shows_refusal(outlet, now) ? outlet->refusal.text
                                                      : NULL;

    if (!outlet->name)
        return json_null();
    return json_pack("{ss so so sI sI}", "status", reason ? "failing" : "ok", "reason",
                     json_text(reason), "failing_for",
                     json_seconds(outlet->behind_since ? now - outlet->behind_since : 0), "samples",
                     (json_int_t)outlet->written, "samples_refused", (json_int_t)outlet->refused);
}
