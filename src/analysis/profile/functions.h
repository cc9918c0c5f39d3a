/* Each function's calls and samples, from the events of metric/trace.h. */
#pragma once

#include "analysis/profile/counted_objects.h"

/* Why the end of a call was not seen. */
enum {
    DPS_UNWOUND,
    DPS_LOST,
    DPS_UNFINISHED,
    DPS_N_UNSEEN
};
extern const char *const dps_unseen_names[DPS_N_UNSEEN];

typedef DPS_ARRAY(struct dps_time_range) dps_time_ranges;

struct dps_function {
    char *name;

    uint64_t n_calls, n_tail_calls, n_unseen[DPS_N_UNSEEN];
    int64_t total_ns; /* Over all threads; a call within another of the same counts once. */
    int64_t self_ns;  /* Less the instrumented functions that it called. */
    int64_t seen_ns, shortest_ns, longest_ns; /* Of the calls whose end was seen. */

    /* When some thread was in it; and when one may have been, in a call whose end was not seen. */
    dps_time_ranges certain, possible;

    uint64_t n_stacks, n_own_stacks; /* The sampled stacks that it is in, and at the top of. */
    uint64_t latest_stack;
};

/* All zeros is empty. */
struct dps_functions {
    DPS_MAP(struct dps_function) list; /* By name. */
    uint64_t n_stacks;

    DPS_MAP(struct dps_call_stack) threads; /* By tid. */
    DPS_MAP(uint32_t) depths; /* The open calls, by the indices of a thread and a function. */
    struct dps_buf name;
};

/* These return false if memory ran out.  Events of other types are passed over. */
bool dps_functions_add(struct dps_functions *functions, const struct dps_event *event);

/* Ends the calls that are open, as in a recording that was cut short, and unites the ranges. */
bool dps_functions_finish(struct dps_functions *functions, int64_t end_ns);

static inline uint64_t dps_function_unseen(const struct dps_function *function)
{
    return function->n_unseen[DPS_UNWOUND] + function->n_unseen[DPS_LOST] +
           function->n_unseen[DPS_UNFINISHED];
}

/* What a counter rose by while some thread was in the function.  'most' is NaN if the counter was
 * reset meanwhile or never ran, and 'estimate' also where the bounds are too far apart. */
struct dps_amount dps_function_amount(const struct dps_function *function,
                                      const struct dps_counter_history *history);

void dps_functions_free(struct dps_functions *functions);
