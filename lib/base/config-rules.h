/* What each key of the configuration file is called, and what it takes. */
#pragma once

#include "base/config.h"

/* What a value is, for the spellings that mean the same. */
enum config_form {
    FORM_ANY,
    FORM_WORDS, /* in any letter case */
    FORM_LIST,  /* with blanks around its commas or without */
    FORM_PATH,
    FORM_PATH_OR_NONE,
    FORM_URL, /* with its scheme in any letter case */
};

struct config_rule {
    const char *section;
    const char *name;
    enum config_form form;
    int (*check)(const char *value, struct error *err); /* NULL if only its user can tell */
};

extern const struct config_rule config_rules[CONFIG_KEY_COUNT];
