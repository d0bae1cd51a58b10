/* Tells of a hang while the command runs, from a thread that follows the nodes' frame files. */
#pragma once

#include "cli/run/run.h"

/* Gives NULL, with a warning, if it cannot watch. */
struct hang_watch *hang_watch_start(const struct run *run);

/* It takes NULL. */
void hang_watch_stop(struct hang_watch *watch);
