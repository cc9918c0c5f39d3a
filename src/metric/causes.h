/* Why packets are lost, and what to try.  Several counters may count one cause. */
#pragma once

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
};

/* A key that is not known, such as a word of a source's own, gives a cause without a key and
 * without words. */
const struct dps_cause *dps_cause_by_key(const char *key);

/* The cause of a drop with this reason in this kernel function.  The function decides where the
 * reason says too little.  NULL if a healthy host has such drops all the time. */
const struct dps_cause *dps_cause_of_drop(const char *reason, const char *function);

/* Takes a drop reason of the kernel.  One that has no cause of its own gives a cause without a key.
 */
const struct dps_cause *dps_cause_of_reason(const char *reason);
