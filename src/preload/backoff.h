/* For each query that fails, DOCA writes an error to the program's log.  This file decides which
 * queries are made, so that those errors are few and a counter still comes back after a passing
 * failure.  Only the reader thread uses it. */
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
    unsigned n_failures;  /* The failures that have caused no pause. */
    unsigned n_doublings; /* The pauses since the last success. */
};

/* The backoff of an owner's entries, of its shared counters, or of its miss counter.  Readable,
 * untried and failed counters pause separately, so that those that fail do not hold up those that
 * work.  All zeros is the initial state. */
struct spy_backoff {
    struct spy_delay readable, untried, retries;
    bool has_answered; /* A query has succeeded at some time. */

    /* The next retry goes to the first failed counter from 'next_place' on.  The search wraps
     * around once a whole snapshot has had no such counter. */
    uint32_t next_place;
    uint64_t later_retry_snapshot; /* The last snapshot that had one. */
};

/* A query that is due. */
struct spy_attempt {
    enum spy_outlook outlook; /* SPY_DOUBTFUL or a later one. */
    uint32_t place;           /* The counter's position; these rise within a snapshot. */
    uint64_t snapshot;        /* The number of the snapshot, from 1. */
    long now_ns;
};

bool spy_backoff_allows(struct spy_backoff *backoff, const struct spy_attempt *attempt);

/* Notes how a query has gone, and returns the counter's outlook from now on. */
enum spy_outlook spy_backoff_note(struct spy_backoff *backoff, const struct spy_attempt *attempt,
                                  bool succeeded);
