/* The state of the full-screen view, shared by its loop, its drawing and its keys. */
#pragma once

#include "view/top/doca_tab.h"
#include "view/top/page.h"
#include "view/top/top.h"

enum dps_prompt {
    DPS_PROMPT_NONE,
    DPS_PROMPT_SEARCH,
    DPS_PROMPT_TIME,
};

struct dps_session {
    struct dps_top_opts opts;
    struct dps_live *live;
    struct dps_view view;
    struct dps_ports ports;
    int width, height;

    bool help;
    enum dps_prompt prompt;
    char typed_time[64];
    struct dps_error complaint; /* About the latest key. */
    bool quit;

    struct dps_replay replay;
    int speed;
    int64_t position_ns;    /* In the recording, */
    int64_t position_at_ns; /* as of this time on our own clock. */
};

/* These need the feed's lock. */

/* Builds the current page, and settles the cursor on it.  Call dps_page_free() in any case. */
bool dps_session_page(struct dps_session *session, struct dps_page *page);

/* Replaces 'out' with the whole screen. */
void dps_session_draw(struct dps_session *session, struct dps_buf *out);

int dps_session_key(struct dps_session *session, int key, struct dps_error *err);

/* Goes on playing from the tick that is shown. */
void dps_session_resume(struct dps_session *session);

/* That tab has a layout of its own, and its page is empty. */
static inline bool dps_session_shows_ports(const struct dps_session *session)
{
    return !session->view.detail.table && dps_ports_is_tab(session->live, session->view.source);
}

/* The lines between the tabs and the two at the foot. */
static inline int dps_session_body_height(const struct dps_session *session)
{
    return DPS_MAX(session->height - 4, 1);
}
