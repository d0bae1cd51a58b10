/* Holds the page. It is apart from the report, so that each program links only its own. */
#include "web/bundle.h"

#include "web/page.inc"
