/* The findings of a live view: the analyses, run on the recent past.
 *
 * An analyzer judges a whole stream, so over days its memory would grow, and its averages would
 * bury what is new.  Every ten minutes a fresh one therefore takes over, after it has run beside
 * the old one for a minute.  The old one's last findings are kept. */
#pragma once

#include "analysis/analyzer.h"
#include "analysis/follow/paths.h"
#include "series/live.h"

/* All zeros is empty.  It must not move after its first frame. */
struct dps_live_findings {
    /* As of dps_live_findings_update().  Those that are still going on come first. */
    struct dps_findings shown;
    size_t n_ongoing;
    struct dps_paths paths; /* Of followed packets, since the first frame. */

    int64_t zero_ns; /* What times are counted from: the first frame, unless it is set. */
    int64_t first_ns, since_unix_ns; /* The time of the first frame, on both clocks. */
    bool out_of_memory;

    struct dps_findings_window {
        struct dps_cost cost;
        struct dps_analyzer analyzer;
    } windows[2];
    struct dps_follow_tallies tallies; /* Their rows are few, so they need no windows. */
    size_t current;              /* The window that is judged.  The other is empty, or younger. */
    struct dps_findings earlier; /* Of the windows before it. */
    int64_t judged_ns;           /* The time of the last frame that 'shown' knows of. */
};

void dps_live_findings_add(struct dps_live_findings *findings, const struct dps_frame *frame);

/* Judges the frames so far, if they have gone on for a second since the last time, or if there are
 * new ones and 'at_once' is set.  'live' has had the same frames. */
void dps_live_findings_update(struct dps_live_findings *findings, const struct dps_live *live,
                              bool at_once);

/* Whether earlier samples or a source were not judged.  The remarks then say which. */
bool dps_live_findings_are_partial(const struct dps_live_findings *findings);

/* Leaves it empty.  The frames' tables must still be there. */
void dps_live_findings_free(struct dps_live_findings *findings);
