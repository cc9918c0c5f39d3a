/* Quantities as people read them: three significant digits and a fitting unit. */
#pragma once

#include "base/buf.h"

/* Returned by value, so that a call can stand in an argument list: dps_human_ns(t).text. */
struct dps_human {
    char text[48];
};

/* A short text of the caller's own, such as a figure with a sign.  What does not fit is cut. */
struct dps_human dps_human_printf(const char *format, ...) DPS_PRINTF(1, 2);

struct dps_human dps_human_count(double count); /* 0.25, 999, 1.20k, 34.5M */
struct dps_human dps_human_bytes(double bytes); /* 512 B, 1500 B, 1.50 KiB */
struct dps_human dps_human_bits(double bits);   /* 512 b, 1.50 Gb */
struct dps_human dps_human_ns(double ns);       /* 83 ns, 1.20 ms, 2m05s, 3h07m */
struct dps_human dps_human_share(double share); /* 0.5 is 50.0% */

/* A point in a recording, as the time since its start: 1.20 s, 3h07m15s.  Unlike a duration, it
 * keeps its seconds, and it is rounded down or up but never to the nearest. */
struct dps_human dps_human_offset(int64_t ns, bool rounds_up);

/* Every digit, in groups: 1,234,567. */
struct dps_human dps_human_exact(uint64_t count);

/* dps_human_exact() for a sum of counters, which is rounded only if it exceeds 64 bits. */
struct dps_human dps_human_sum(unsigned __int128 count);

/* "1 NOUN", "1,234 NOUNs". */
struct dps_human dps_human_counted(unsigned __int128 count, const char *noun);

/* "and 1,234 more": the end of a list that shows only its first items. */
struct dps_human dps_human_more(uint64_t n_left_out);

/* Appends a blank and dps_human_more(), unless the list shows all of its 'n_all' items. */
void dps_put_more(struct dps_buf *buf, size_t n_all, size_t n_shown);

/* Local time to the second, through strftime()'s 'format'. */
struct dps_human dps_human_time(int64_t unix_ns, const char *format);

static inline const char *dps_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
