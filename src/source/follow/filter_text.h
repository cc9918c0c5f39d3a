/* Prepares a filter, as people type and paste it, for libpcap. */
#pragma once

#include "base/buf.h"

/* Appends 'typed' without outer quotes, comments, continued lines and typographic characters. */
void dps_filter_text_clean(const char *typed, struct dps_buf *out);

/* Appends 'text' with its first "vlan [ID]" turned into a test of the tag that is beside the data.
 * libpcap does so itself, but only for a handle that captures on an interface. */
void dps_filter_text_lift_vlan(const char *text, struct dps_buf *out);

/* One more than it has of "and" and "or", in either spelling. */
size_t dps_filter_text_count_terms(const char *text);
