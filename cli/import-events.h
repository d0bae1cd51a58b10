/* Makes a timeline's file out of a trace that has been matched. */
#pragma once

#include "analysis/annex.h"
#include "cli/attach-match.h"
#include "timeline/builder.h"

/* Reads the trace three times: for its profile, its states and its messages. */
int import_build(struct trace *trace, const struct match *match, struct builder *builder,
                 struct error *err);

/* Adds the annex, and completes the file. */
int import_finish(struct builder *builder, const struct annex *annex, struct error *err);
