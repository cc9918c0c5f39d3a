/* The filter language, which chooses flows and marks parts of them. */
#pragma once

#include "ovs/flow/dump.h"
#include "ovs/flow/parse/dissect.h"

#define DPS_MAX_FILTER_NESTING 64

struct dps_filter;

/* 'text' is borrowed.  On -EINVAL, '*place' is the offset in it of what is wrong. */
int dps_filter_compile(const char *text, struct dps_filter **filterp, size_t *place,
                       struct dps_error *err);
void dps_filter_free(struct dps_filter *filter);

/* Whether it has the key "drop", and so needs dps_find_drops() first.  Takes NULL. */
bool dps_filter_asks_for_drops(const struct dps_filter *filter);

/* Whether the filter holds for the dissector's flow.  If so, sets 'highlighted' on each item in
 * which a clause has found its key. */
bool dps_filter_highlight(struct dps_filter *filter, struct dps_dissector *dissector);

/* Fills 'dump->selected'.  A NULL filter lets all flows through. */
int dps_filter_select(struct dps_filter *filter, struct dps_dump *dump, struct dps_error *err);

/* Calls 'tell' for each key of 'filter', which may be NULL, that no flow has, unless there are no
 * flows at all.  'nearest' is a key that may have been meant, or NULL. */
int dps_filter_check_keys(struct dps_filter *filter, const struct dps_dump *dumps, size_t n_dumps,
                          void (*tell)(struct dps_slice key, const char *nearest),
                          struct dps_error *err);
