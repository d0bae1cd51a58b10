/* Holds the frame of report.html. */
#include "web/bundle.h"

#include "web/report.inc"
