/* What the detectors of hangs and of crashes share. */
#pragma once

#include "analysis/report.h"

/* Whether `run --check` ended the launch because it was stuck. */
bool launch_was_deadlocked(const struct input_launch *launch);
