/* The full-screen view: its state, shared by its loop (top.c), its drawing and its keys. */
#pragma once

#include "view/top/layouts.h"
#include "view/top/page.h"
#include "view/top/replay.h"

struct dps_top_opts {
    struct dps_feed *feed;
    const char *host;
    int64_t interval_ns;
    bool color;

    /* For a replay, which then fills the feed. */
    const struct dps_tape *tape;
    const struct dps_instant *start; /* If not NULL, begin there, paused. */
};

/* Returns when the user quits, or a signal asks us to. */
int dps_top_run(const struct dps_top_opts *opts, struct dps_error *err);

enum dps_prompt {
    DPS_PROMPT_NONE,
    DPS_PROMPT_SEARCH,
    DPS_PROMPT_TIME,
};

struct dps_session {
    struct dps_top_opts opts;
    struct dps_live *live;
    struct dps_view view;
    struct dps_layout_states layout_states;
    int width, height;

    /* As of dps_session_page(). */
    struct dps_tabs tabs;
    struct dps_tab tab; /* If it has a layout of its own, the page is empty. */
    size_t n_headlines; /* The lines of findings above it. */

    bool has_opened; /* The first tab has been chosen. */
    bool help;
    enum dps_prompt prompt;
    char typed_time[64];
    struct dps_error complaint; /* About the latest key. */
    bool quit;

    struct dps_replay replay;
    int speed;
    int64_t position_ns;    /* How far the recording has been played, */
    int64_t position_at_ns; /* and when that was, on our own clock. */
};

/* These functions need the feed's lock. */

/* Builds the current page, and settles the cursor on it.  Call dps_page_free() in any case. */
bool dps_session_page(struct dps_session *session, struct dps_page *page);

/* Replaces 'out' with the whole screen. */
void dps_session_draw(struct dps_session *session, struct dps_buf *out);

int dps_session_key(struct dps_session *session, int key, struct dps_error *err);

/* Goes on playing from the tick that is shown. */
void dps_session_resume(struct dps_session *session);
