#include "source/common/tc_message.h"

#include <linux/pkt_sched.h>
#include <stdio.h>

void dps_tc_format_handle(uint32_t handle, char text[DPS_TC_HANDLE_BYTES])
{
    /* With no precision, a zero has no digit. */
    if (handle == TC_H_ROOT || !handle)
        snprintf(text, DPS_TC_HANDLE_BYTES, handle ? "root" : "0:");
    else
        snprintf(text, DPS_TC_HANDLE_BYTES, "%.0x:%.0x", TC_H_MAJ(handle) >> 16, TC_H_MIN(handle));
}

void dps_tc_put_rate(struct dps_buf *out, const char *name, uint64_t bytes_per_s)
{
    static const char *const prefixes[] = { "", "K", "M", "G", "T" };
    double rate = 8 * (double)bytes_per_s;
    size_t prefix = 0;
    for (; rate >= 1000 && prefix + 1 < DPS_COUNT(prefixes); prefix++)
        rate /= 1000;
    dps_buf_printf(out, " %s %g%sbit", name, rate, prefixes[prefix]);
}

void dps_tc_put_bucket(struct dps_buf *out, uint64_t bytes_per_s, uint32_t burst_ticks)
{
    dps_tc_put_rate(out, "rate", bytes_per_s);
    dps_buf_printf(out, " burst %.0fb", (double)bytes_per_s * burst_ticks * DPS_TC_TICK_NS / 1e9);
}
