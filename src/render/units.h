/* Quantities as people read them: three significant digits and a fitting unit. */
#pragma once

#include <stdint.h>

/* Returned by value, so that a call can stand in an argument list: dps_human_ns(t).text. */
struct dps_human {
    char text[40];
};

struct dps_human dps_human_count(double count); /* 0.25, 999, 1.20k, 34.5M */
struct dps_human dps_human_bytes(double bytes); /* 512 B, 1.50 KiB */
struct dps_human dps_human_bits(double bits);   /* 512 b, 1.50 Gb */
struct dps_human dps_human_ns(double ns);       /* 83 ns, 1.20 ms, 2m05s, 3h07m */
struct dps_human dps_human_share(double share); /* 0.5 is 50.0% */

/* Every digit, in groups: 1,234,567. */
struct dps_human dps_human_exact(uint64_t count);

/* Local time to the second, through strftime()'s 'format'. */
struct dps_human dps_human_time(int64_t unix_ns, const char *format);

static inline const char *dps_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
