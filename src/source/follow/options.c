#include "source/follow/options.h"

#include "source/follow/filter.h"

#define MAX_RATE 10000000

static int set_filter(void *field, const char *value, struct dps_error *err)
{
    struct dps_packet_filter *filter = NULL;
    int rc = dps_packet_filter_new(value, &filter, err);
    if (rc == -EINVAL)
        return rc;

    /* Any other failure is not the user's, and comes again when the source opens. */
    dps_packet_filter_free(filter);
    return dps_set_text(field, value, err);
}

static int set_rate(void *field, const char *value, struct dps_error *err)
{
    char *end;
    long long rate = strtoll(value, &end, 10);
    if (*end || rate < 1 || rate > MAX_RATE)
        return dps_reject(err, -EINVAL, "'%s' is not a number of packets from 1 to %d", value,
                          MAX_RATE);
    *(uint64_t *)field = (uint64_t)rate;
    return 0;
}

#define FIELD(name) offsetof(struct dps_follow_opts, name)

const struct dps_option dps_follow_options[] = {
    { 0, "follow", "FILTER", set_filter, FIELD(filter),
      "the paths of packets that match this tcpdump filter" },
    { 0, "follow-rate", "N", set_rate, FIELD(rate), "follow at most N packets a second (20000)" },
    { 0, "follow-each", NULL, dps_set_flag, FIELD(tells_each), .is_internal = true },
    { 0, "follow-paths-only", NULL, dps_set_flag, FIELD(tells_none), .is_internal = true },
};
