/* Why packets are lost, and what to try.  Several counters may tell of one cause. */
#pragma once

enum {
    /* Something was full.  A healthy host has none of these, so even a trickle counts. */
    DPS_CAUSE_OVERFLOW = 1,

    /* The counter gives no reason, and another may tell of the same packets. */
    DPS_CAUSE_VAGUE = 2,
};

struct dps_cause {
    const char *key;   /* A finding's subject: never renamed. */
    const char *words; /* After "N packets were dropped". */
    unsigned flags;
    const char *reasons; /* The kernel's, as shell patterns with blanks between. */
    const char *advice;
};

const struct dps_cause *dps_cause_by_key(const char *key);

/* One without a key stands for any reason that has no cause of its own. */
const struct dps_cause *dps_cause_of_reason(const char *reason);
