/* The tc source: the filters, actions and programs that can drop a packet on its way into or out of
 * an interface, and what they have counted. */
#include "source/tc/hooks.h"
#include "source/tc/programs.h"

/* A namespace is listed for at most 1% of the time, however long its trouble lasts. */
#define REST_FACTOR 99

static const struct dps_metric metrics[] = {
    [DPS_TC_DROPS] = { "tc.drops", DPS_COUNTER, "packets",
                       "Packets that the action dropped, or could not redirect" },
    [DPS_TC_PACKETS] = { "tc.packets", DPS_COUNTER, "packets", "Packets that the action ran on" },
    [DPS_TC_ATTACHED] = { "tc.filter_info", DPS_GAUGE, "info",
                          "Always 1; a program that gives its own verdict counts nothing else" },
    [DPS_TC_TARGET_DOWN] = { "tc.target_down", DPS_GAUGE, "",
                             "1 if the interface that it redirects to is down or gone" },
};

static const struct dps_column columns[] = {
    { "DROPS", DPS_BIT(DPS_TC_DROPS), .flags = DPS_COLUMN_ALERT },
    { "PACKETS", DPS_BIT(DPS_TC_PACKETS) },
};

static const struct dps_metric match_metrics[] = {
    { "tc.match_info", DPS_GAUGE, "info",
      "Always 1; the label has the protocol, addresses and ports that the filter asks for" },
};

static const struct dps_metric hook_metrics[] = {
    [DPS_TC_HOOK_FILTERS] = { "tc.hook_filters", DPS_GAUGE, "filters",
                              "Its filters, with u32's tables and those that cannot drop" },
    [DPS_TC_HOOK_CROWDED] = { "tc.hook_crowded", DPS_GAUGE, "",
                              "1 if it has too many filters to list" },
};

static const struct dps_column hook_columns[] = {
    { "FILTERS", DPS_BIT(DPS_TC_HOOK_FILTERS) },
};

/* The first five are a hook's, and all but the last a filter's. */
static const char *const labels[] = { "interface", "netns",  "direction", "qdisc",      "block",
                                      "kind",      "chain",  "pref",      "handle",     "class",
                                      "order",     "action", "program",   "program_id", "match" };

static const struct dps_table tables[] = {
    [DPS_TC_FILTERS] = { "tc", "tc.filters", DPS_TABLE_MAIN, labels, DPS_COUNT(labels) - 1,
                         DPS_BIT(3) | DPS_BIT(6) | DPS_BIT(8) | DPS_BIT(10) | DPS_BIT(13),
                         DPS_METRICS(metrics), DPS_COLUMNS(columns), .title = "Filters of tc",
                         .is_private = true },
    [DPS_TC_MATCHES] = { "tc", "tc.matches", DPS_TABLE_ADDRESSES, DPS_LABELS(labels),
                         DPS_METRICS(match_metrics), .annotates = "tc.filters",
                         .is_private = true },
    [DPS_TC_HOOKS] = { "tc", "tc.hooks", 0, labels, 5, DPS_METRICS(hook_metrics),
                       DPS_COLUMNS(hook_columns), .title = "Hooks of tc" },
};

static void close_namespace(void *state)
{
    struct dps_tc_namespace *netns = state;
    for (size_t i = 0; i < DPS_TC_N_TABLES; i++) {
        DPS_EACH (row, &netns->keyed[i].rows)
            dps_block_retire(netns->keyed[i].block, *row);
        dps_keyed_free(&netns->keyed[i]);
    }
    dps_array_free(&netns->hooks);
    dps_array_free(&netns->programs);
    dps_intern_free(&netns->crowded);
    dps_tc_channel_close(&netns->channel);
    *netns = (struct dps_tc_namespace){ netns->channel };
}

static int list(struct dps_tc_namespace *netns, struct dps_error *err)
{
    int rc = dps_tc_hooks_list(netns, err);
    if (!rc && !netns->channel.netns->is_quiet && dps_tc_channel_can_enter(&netns->channel))
        rc = dps_tc_programs_search(netns, err);

    /* A filter that has gone during the listing would else come back with all its counts as new. */
    if (netns->hooks.n)
        dps_tc_hooks_drain(netns);
    for (size_t i = 0; i < DPS_TC_N_TABLES; i++)
        rc = rc ?: dps_keyed_sweep(&netns->keyed[i], err);
    netns->channel.read_ns = rc ? -1 : netns->channel.sample->time_ns;

    if (netns->out_of_memory)
        rc = dps_no_memory(err);
    netns->out_of_memory = false;
    return rc;
}

/* A quiet namespace is listed once, so that its counts have a start if it ever has trouble. */
static int read_namespace(void *state, void *source, struct dps_error *err)
{
    struct dps_tc_namespace *netns = state;
    struct dps_tc_channel *channel = &netns->channel;
    netns->source = source;

    if (channel->sample->time_ns < netns->rest_ns && !channel->sample->is_last &&
        !channel->netns->has_changed)
        return 0;
    for (size_t i = 0; i < DPS_TC_N_TABLES; i++)
        netns->keyed[i].block = &channel->sample->blocks[i];

    if (channel->read_ns)
        dps_tc_hooks_drain(netns);

    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int rc = list(netns, err);
    dps_tc_channel_end_changes(channel, DPS_TC_CHANGE_EVENT, "filters and programs");
    netns->rest_ns =
        channel->sample->time_ns + REST_FACTOR * (dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    if (channel->netns->is_quiet)
        dps_tc_channel_park(channel);
    return rc;
}

static int tc_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    return dps_tc_channels_read(sample, read_namespace, close_namespace, state, err);
}

static int tc_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                   struct dps_error *err)
{
    struct dps_tc_source *source = state;
    source->patterns = &opts->interfaces;
    return dps_tc_channels_check(sample, err);
}

static void tc_close(void *state)
{
    struct dps_tc_source *source = state;
    dps_map_free(&source->names);
    dps_buf_free(&source->action);
    dps_buf_free(&source->match);
}

const struct dps_source_class dps_tc_source = {
    .name = "tc",
    .help = "tc filters, actions and tcx programs that can drop packets",
    .for_diagnosis = true,
    DPS_TABLES(tables),
    .slow_period_ns = 100 * DPS_MS,
    .rest_factor = 499,
    .follows_trouble = true,
    .state_size = sizeof(struct dps_tc_source),
    .open = tc_open,
    .read = tc_read,
    .close = tc_close,
    .netns_state_size = sizeof(struct dps_tc_namespace),
    .close_netns = close_namespace,
};
