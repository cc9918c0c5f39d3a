/* Each query that fails has DOCA log an error in the program's own log.  This decides which queries
 * are made, so that those errors are few, and yet a counter comes back after a failure that passes.
 * Only the reader uses it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What is expected of a counter's next query. */
enum spy_outlook {
    SPY_UNCOUNTED, /* There is no counter, or none that can be queried. */
    SPY_BATCHED,   /* An LPM entry in an open batch: the query fails until the add completes. */
    SPY_DOUBTFUL,  /* It may well have no counter, and no query has succeeded yet. */
    SPY_FAILED,    /* It should have a counter, but the last query has failed. */
    SPY_NEW,       /* It should have a counter, and has not been queried yet. */
    SPY_READABLE,  /* The last query has succeeded. */
};

/* Exponential backoff for a group of queries. */
struct spy_delay {
    long until_ns;
    unsigned n_failures;  /* Those that have cost no pause. */
    unsigned n_doublings; /* The pauses since the last success. */
};

/* Of an owner's entries, its shared counters, or its miss counter.  The three groups pause apart,
 * so that counters that fail do not hold up those that work.  All zeros is fresh. */
struct spy_backoff {
    struct spy_delay readable, untried, retries;
    bool has_answered; /* A query has succeeded at some time. */

    /* Retries take turns: the next is the first from this place on, if a counter waits there. */
    uint32_t next_place;
    uint64_t later_seen; /* The last snapshot in which one did. */
};

/* A query that is due. */
struct spy_attempt {
    enum spy_outlook outlook; /* SPY_DOUBTFUL or a later one. */
    uint32_t place;           /* Of its counter.  Places rise within a snapshot. */
    uint64_t snapshot;        /* Its number, from 1. */
    long now_ns;
};

bool spy_backoff_allows(struct spy_backoff *backoff, const struct spy_attempt *attempt);

/* Notes how a query has gone, and returns the counter's outlook from now on. */
enum spy_outlook spy_backoff_note(struct spy_backoff *backoff, const struct spy_attempt *attempt,
                                  bool succeeded);
