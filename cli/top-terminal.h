/* Takes the terminal over for a full screen, and gives it back however the program ends. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Beside these, a key is its character. */
enum terminal_key {
    KEY_NONE = 256, /* the time is over, or the screen must be drawn again */
    KEY_CLOSED,
    KEY_BACK,
    KEY_UP,
    KEY_DOWN,
    KEY_LEFT,
    KEY_RIGHT,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_HOME,
    KEY_END,
};

/* Whether standard input and output are a terminal that can move its cursor. */
bool terminal_usable(void);

/* Of standard output; 80 by 24 if it has none. */
void terminal_size(int *width, int *height);

int terminal_open(struct error *err);
void terminal_close(void);

/* Waits at most `timeout` nanoseconds. */
int terminal_key(int64_t timeout);
