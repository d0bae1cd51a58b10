/* Rows of the table of configuration keys. */
#if defined PART_CONFIG_ENUM /* CONFIG_SECTION_NAME, */
#define THRESHOLD(id, key, kind, fallback) CONFIG_FINDINGS_##id,
#include "base/threshold-list.h"
#undef THRESHOLD
#elif defined PART_CONFIG_CHECKS /* static int x_check(const char *text, struct error *err) */
#include "base/thresholds.h"
#elif defined PART_CONFIG_KEYS /* [CONFIG_SECTION_NAME] = {"section", "name", check}, */
#define THRESHOLD(id, key, kind, fallback)                                                         \
    [CONFIG_FINDINGS_##id] = {"findings", key, threshold_##kind##_check},
#include "base/threshold-list.h"
#undef THRESHOLD
#endif
