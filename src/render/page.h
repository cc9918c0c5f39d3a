/* The shell of every HTML page: its head, the base style sheet, the light and dark themes, and the
 * content security policy.  The policy admits one style sheet and one script, by their hashes, and
 * nothing else.  So markup can have no style attributes and no event handlers. */
#pragma once

#include "base/buf.h"

struct dps_page_shell {
    const char *title;  /* Plain text. */
    const char *style;  /* Follows assets/shell.css.  It must not contain "</". */
    const char *script; /* Follows assets/shell.js, and runs when the body has been read. */

    /* "light" or "dark" to start with that theme, "own" if 'style' sets its own background, and
     * "auto" to follow the browser.  The body needs a <button id="theme"> to switch themes. */
    const char *theme;
};

/* Appends everything up to the <body> tag, which is the caller's to write. */
void dps_page_begin(struct dps_buf *out, const struct dps_page_shell *shell);
void dps_page_end(struct dps_buf *out, const struct dps_page_shell *shell);
