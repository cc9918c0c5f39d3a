/* Why packets are lost, and what to try.  Several counters may count one cause. */
#pragma once

#include <stdbool.h>

enum {
    /* Something was full.  A healthy host has none of these, so even a trickle counts. */
    DPS_CAUSE_OVERFLOW = 1,

    /* The counter gives no reason, and another may count the same packets. */
    DPS_CAUSE_VAGUE = 2,
};

struct dps_cause {
    const char *key;   /* A finding's subject: never renamed. */
    const char *words; /* After "N packets were dropped". */
    unsigned flags;
    const char *reasons; /* Drop reasons, as shell patterns with blanks between. */
    const char *advice;

    /* May be NULL.  Likewise the kernel functions whose drops have this cause, where their reason
     * is NOT_SPECIFIED. */
    const char *functions;
};

/* Where one function drops for several causes with one reason, a note follows its name.  The first
 * says that the packets were for a link that was down.  The second says that they were multicast or
 * broadcast, which a healthy host drops there because nobody wants them. */
#define DPS_LINK_DOWN_NOTE " (link down)"
#define DPS_MULTICAST_NOTE " (multicast)"

/* Whether 'name' matches one of 'patterns', which are shell patterns with blanks between. */
bool dps_matches_any(const char *patterns, const char *name);

/* A key that is not known, such as a word of a source's own, gives a cause without a key and
 * without words. */
const struct dps_cause *dps_cause_by_key(const char *key);

/* The cause of a drop with this reason in this kernel function.  The function decides where the
 * reason says too little.  NULL if a healthy host has such drops all the time. */
const struct dps_cause *dps_cause_of_drop(const char *reason, const char *function);

/* Returns 'reason', or "" if it is the junk that the segments of a GSO packet have at a qdisc. */
const char *dps_sound_reason(const char *reason, const char *function);

/* Takes a drop reason of the kernel.  One that has no cause of its own gives a cause without a key.
 */
const struct dps_cause *dps_cause_of_reason(const char *reason);
