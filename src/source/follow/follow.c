/* The follow source: the paths that matching packets take through the host. */
#include "metric/follow.h"
#include "source/follow/options.h"
#include "source/options.h"

static bool follow_wanted(const struct dps_source_opts *opts)
{
    return ((const struct dps_follow_opts *)dps_source_own_opts(opts, "follow"))->filter;
}

static int follow_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    return 0;
}

const struct dps_source_class dps_follow_source = {
    .name = "follow",
    .help = "paths and latency of packets that match --follow; slows each packet",
    DPS_TABLES(dps_follow_tables),
    DPS_OPTIONS(dps_follow_options, struct dps_follow_opts),
    .wanted = follow_wanted,
    .needs_option = true,
    .read = follow_read,
};
