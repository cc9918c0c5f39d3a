#include "ovs/flow/analysis/offload.h"

const char *dps_offload_name(enum dps_offload offload)
{
    static const char *const names[DPS_N_OFFLOADS] = {
        [DPS_OFFLOAD_HARDWARE] = "yes",
        [DPS_OFFLOAD_PARTIAL] = "partial",
        [DPS_OFFLOAD_TC_SOFTWARE] = "tc_software",
        [DPS_OFFLOAD_NONE] = "no",
    };
    return names[offload];
}

/* -m shows "dp" with every flow, but "offloaded" only with those that a NIC has taken. */
void dps_key_offload(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    struct dps_slice offloaded = dps_dissect_text(dissector, "offloaded");
    struct dps_slice layer = dps_dissect_text(dissector, "dp");
    if (offloaded.len && !dps_slice_is(offloaded, "no"))
        dps_buf_put_slice(key, offloaded);
    else if (dps_slice_is(layer, "tc"))
        dps_buf_puts(key, dps_offload_name(DPS_OFFLOAD_TC_SOFTWARE));
    else if (layer.len || offloaded.len)
        dps_buf_puts(key, dps_offload_name(DPS_OFFLOAD_NONE));
}
