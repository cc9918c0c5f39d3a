/* The full-screen terminal, over ncurses: paints styled text and reads keys. */
#pragma once

#include "base/buf.h"

/* A key is one of these, or a byte. */
enum {
    DPS_KEY_NONE = -1,
    DPS_KEY_ENTER = '\n',
    DPS_KEY_ESCAPE = 27,
    DPS_KEY_BACKSPACE = 127,
    DPS_KEY_UP = 256,
    DPS_KEY_DOWN,
    DPS_KEY_LEFT,
    DPS_KEY_RIGHT,
    DPS_KEY_PAGE_UP,
    DPS_KEY_PAGE_DOWN,
    DPS_KEY_HOME,
    DPS_KEY_END,
    DPS_KEY_BACK_TAB,
    DPS_KEY_RESIZE,
};

/* How many lines a key moves down by, or up; INT_MAX is all the way. */
int dps_key_distance(int key, int page_height);

/* Takes over the terminal on stdout.  Call dps_terminal_close() even after a failure. */
int dps_terminal_open(bool color, struct dps_error *err);
void dps_terminal_close(void);

/* To poll for keys.  A change of size interrupts the poll, and then comes as a key. */
int dps_terminal_fd(void);

/* Does not wait. */
int dps_terminal_key(void);

void dps_terminal_size(int *width, int *height);

/* Shows lines with style marks.  A line that starts as a heading or as selected is so up to its
 * graph, or to the edge. */
void dps_terminal_paint(const struct dps_buf *screen);
