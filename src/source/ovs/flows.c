#include "source/ovs/flows.h"

#include <stdio.h>

#include "source/ovs/accounts.h"
#include "source/ovs/credit.h"
#include "source/ovs/misses.h"

#define BYTES_PER_KILOBIT 125

struct bridge {
    char *name;
    bool is_listed;
    struct dps_ovs_hits hits;
    struct dps_ovs_accounts accounts;
    struct dps_ovs_controller_misses to_controller;
    int64_t tables_ns; /* If not 0, when the tables without a row had counted nothing. */
    uint8_t version;   /* Of OpenFlow, in which 'hits' has its matches. */

    /* The dump of this frame. */
    bool is_dumped;
    dps_of_tables tables;
    dps_of_meters meters; /* By id; none unless one has dropped. */
    struct dps_buf entries;
    struct dps_ovs_reading reading;
};

struct flows {
    struct dps_ovs_rows rows;
    struct dps_keyed *tables, *stages, *meters;
    struct dps_vswitchd vswitchd;
    bool awaits_credit; /* Before the first and the last reading. */

    DPS_ARRAY(struct bridge) bridges;
    int64_t instance;
    int64_t listed_ns; /* When 'bridges' was last complete; 0 at first. */
};

static void free_bridge(struct flows *flows, struct bridge *bridge)
{
    dps_ovs_hits_clear(&bridge->hits, &flows->rows);
    dps_ovs_accounts_clear(&bridge->accounts, &flows->rows);
    dps_switch_statistics_free(&bridge->reading.statistics);
    free(bridge->name);
    dps_array_free(&bridge->tables);
    dps_array_free(&bridge->meters);
    dps_buf_free(&bridge->entries);
}

static bool list_bridge(struct flows *flows, struct dps_slice name)
{
    DPS_EACH (bridge, &flows->bridges) {
        if (dps_slice_is(name, bridge->name))
            return bridge->is_listed = true;
    }
    struct bridge bridge = { strndup(name.at, name.len), true, .hits.complete_ns = flows->listed_ns,
                             .tables_ns = flows->listed_ns };
    if (bridge.name && dps_array_push(&flows->bridges, bridge))
        return true;
    free(bridge.name);
    return false;
}

static void forget_unlisted(struct flows *flows)
{
    size_t n_kept = 0;
    DPS_EACH (bridge, &flows->bridges) {
        if (!bridge->is_listed) {
            free_bridge(flows, bridge);
            continue;
        }
        bridge->is_listed = false;
        flows->bridges.at[n_kept++] = *bridge;
    }
    flows->bridges.n = n_kept;
}

/* After a restart, all that the flows show has happened since the last dump. */
static int list_bridges(struct flows *flows, int64_t time_ns, struct dps_error *err)
{
    struct dps_buf names = { 0 };
    int rc = dps_vswitchd_ask(&flows->vswitchd, "ofproto/list", NULL, &names, err);
    if (!rc && flows->instance != flows->vswitchd.instance) {
        forget_unlisted(flows);
        rc = dps_keyed_sweep(flows->tables, err);
    }
    size_t n_bridges = 0;
    for (struct dps_slice rest = dps_buf_slice(&names); rest.len; n_bridges++)
        dps_slice_cut(&rest, '\n');
    if (!rc && n_bridges > DPS_MOST_BRIDGES)
        rc = dps_vswitchd_too_many(err);
    for (struct dps_slice rest = dps_buf_slice(&names); !rc && rest.len;)
        rc = list_bridge(flows, dps_slice_cut(&rest, '\n')) ? 0 : dps_no_memory(err);
    if (!rc) {
        forget_unlisted(flows);
        flows->instance = flows->vswitchd.instance;
        flows->listed_ns = time_ns;
    }
    dps_buf_free(&names);
    return rc;
}

/* The tables are read again after the flows, to learn how far the counters have moved meanwhile. */
static int read_beside_flows(struct flows *flows, struct dps_openflow *of, struct bridge *bridge,
                             struct dps_error *err)
{
    struct dps_ovs_reading *reading = &bridge->reading;
    struct dps_switch_statistics *statistics = &reading->statistics;
    dps_switch_statistics_free(statistics);
    statistics->has_tables = true;
    DPS_EACH (table, &bridge->tables) {
        struct dps_table_misses misses = { table->number, table->lookups - table->matches };
        if (table->lookups > table->matches && table->lookups != DPS_OF_UNKNOWN &&
            !dps_array_push(&statistics->misses, misses))
            return dps_no_memory(err);
    }
    int rc = dps_openflow_meters_and_groups(of, statistics, err);
    if (!statistics->misses.n)
        bridge->to_controller = (struct dps_ovs_controller_misses){ 0 };
    else if (!rc)
        rc = dps_ovs_controller_misses_read(&bridge->to_controller, &flows->vswitchd, of,
                                            !bridge->hits.complete_ns, err);
    statistics->misses_to_controller = bridge->to_controller.packets;

    dps_of_tables after = { 0 };
    rc = rc ?: dps_openflow_tables(of, &after, err);
    reading->skew = 0;
    for (size_t i = 0; i < DPS_MIN(after.n, bridge->tables.n); i++)
        reading->skew = DPS_MAX(reading->skew, after.at[i].lookups - bridge->tables.at[i].lookups);
    dps_array_free(&after);
    return rc;
}

static int compare_meters(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_of_meter *)a)->id, ((const struct dps_of_meter *)b)->id);
}

/* A switch that refuses the question has still told what its meters drop. */
static int read_meter_rates(struct dps_openflow *of, struct bridge *bridge, struct dps_error *err)
{
    bridge->meters.n = 0;
    int rc = bridge->reading.statistics.meters.n
                 ? dps_openflow_meter_rates(of, &bridge->meters, err)
                 : 0;
    dps_array_sort(&bridge->meters, compare_meters);
    return rc == -EREMOTEIO ? 0 : rc;
}

static int dump_bridge(struct flows *flows, struct bridge *bridge, struct dps_error *err)
{
    struct dps_openflow of;
    dps_buf_clear(&bridge->entries);
    int rc = dps_openflow_open(&of, &flows->vswitchd, bridge->name, err);
    rc = rc ?: dps_openflow_tables(&of, &bridge->tables, err);
    rc = rc ?: dps_openflow_hit_flows(&of, &bridge->tables, &bridge->entries, err);
    rc = rc ?: read_beside_flows(flows, &of, bridge, err);
    rc = rc ?: read_meter_rates(&of, bridge, err);
    dps_openflow_close(&of);
    if (rc) {
        dps_error_prefix(err, bridge->name);
        return rc;
    }
    /* Another OpenFlow version encodes matches differently, so old flows would pass for new. */
    if (bridge->version && bridge->version != of.version) {
        dps_ovs_hits_clear(&bridge->hits, &flows->rows);
        dps_ovs_accounts_clear(&bridge->accounts, &flows->rows);
        bridge->hits.complete_ns = 0;
    }
    bridge->version = of.version;
    bridge->is_dumped = true;
    return 0;
}

static int dump_bridges(struct flows *flows, struct dps_error *err)
{
    int rc = 0;
    size_t n_bytes = 0;
    for (size_t i = 0; !dps_vswitchd_is_over(rc) && i < flows->bridges.n; i++) {
        rc = dump_bridge(flows, &flows->bridges.at[i], err) ?: rc;
        n_bytes += flows->bridges.at[i].entries.len;
        if (n_bytes > DPS_MOST_OPENFLOW_BYTES)
            rc = dps_reject(err, -EFBIG, "the flows of all bridges are larger than 1 GiB");
    }
    return rc;
}

static void set_tables(struct flows *flows, const struct bridge *bridge)
{
    DPS_EACH (table, &bridge->tables) {
        char number[4];
        snprintf(number, sizeof number, "%u", table->number);
        const char *labels[] = { bridge->name, number };
        struct dps_values *values = table->n_flows || table->lookups
                                        ? dps_keyed_values(flows->tables, labels, bridge->tables_ns)
                                        : NULL;
        if (values) {
            dps_values_set(values, DPS_OVS_LOOKUPS, table->lookups);
            dps_values_set(values, DPS_OVS_MATCHES, table->matches);
            dps_values_set(values, DPS_OVS_N_FLOWS, table->n_flows);
        }
    }
}

static void set_meters(struct flows *flows, const struct bridge *bridge)
{
    DPS_EACH (dropping, &bridge->reading.statistics.meters) {
        const struct dps_of_meter wanted = { dropping->id };
        const struct dps_of_meter *meter =
            bridge->meters.n ? bsearch(&wanted, bridge->meters.at, bridge->meters.n, sizeof wanted,
                                       compare_meters)
                             : NULL;
        if (!meter || !meter->rate)
            continue;
        char number[12];
        snprintf(number, sizeof number, "%u", meter->id);
        dps_keyed_set(flows->meters, (const char *[]){ bridge->name, number },
                      meter->counts_packets ? DPS_OVS_RATE_PACKETS : DPS_OVS_RATE_BYTES,
                      meter->rate * (uint64_t)(meter->counts_packets ? 1 : BYTES_PER_KILOBIT));
    }
}

static int note_stages(struct flows *flows, struct dps_error *err)
{
    DPS_EACH (row, &flows->rows.flows->rows) {
        const char *labels[] = { dps_row_label(*row, DPS_OVS_BRIDGE),
                                 dps_row_label(*row, DPS_OVS_TABLE),
                                 dps_row_label(*row, DPS_OVS_STAGE) };
        if (*labels[2] && !(*row)->retired)
            dps_keyed_set(flows->stages, labels, 0, 1);
    }
    return dps_keyed_sweep(flows->stages, err);
}

static int take_dumps(struct flows *flows, struct dps_sample *sample, struct dps_error *err)
{
    int rc = dps_ovs_names_refresh(&flows->rows.names, err);
    DPS_EACH (bridge, &flows->bridges) {
        if (!bridge->is_dumped) {
            bridge->tables_ns = 0;
            continue;
        }
        bridge->is_dumped = false;
        set_tables(flows, bridge);
        set_meters(flows, bridge);
        bridge->tables_ns = sample->time_ns;
        int own = dps_ovs_hits_update(&bridge->hits, &flows->rows, bridge->name,
                                      dps_buf_slice(&bridge->entries), bridge->version, err);
        own = dps_ovs_accounts_update(&bridge->accounts, &flows->rows, bridge->name, &bridge->hits,
                                      &bridge->reading, err)
                  ?: own;
        bridge->hits.complete_ns = own == -ENOMEM ? 0 : sample->time_ns;
        rc = own ?: rc;
    }
    rc = dps_keyed_sweep(flows->tables, err) ?: rc;
    rc = dps_keyed_sweep(flows->meters, err) ?: rc;
    return note_stages(flows, err) ?: rc;
}

/* Our own work and OVN's databases come after the visit, whose cost alone sets the pace. */
static int flows_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct flows *flows = state;
    if (sample->is_last && flows->awaits_credit && !flows->vswitchd.owes_answer)
        dps_ovs_await_credit(&sample->events);
    int rc = dps_vswitchd_visit(&flows->vswitchd, sample->is_last, err)
                 ?: list_bridges(flows, sample->time_ns, err);
    bool is_listed = !rc;
    /* ovs-vswitchd may have kept us waiting for the list. */
    sample->time_ns = dps_now_ns();
    rc = rc ?: dump_bridges(flows, err);
    rc = dps_vswitchd_leave(&flows->vswitchd, rc, &sample->cost_ns, err);
    if (is_listed)
        rc = take_dumps(flows, sample, err) ?: rc;
    /* counters.c already warns that ovs-vswitchd is not running. */
    return rc == -ENODEV ? 0 : rc;
}

static int flows_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                      struct dps_error *err)
{
    struct flows *flows = state;
    flows->rows.flows = &sample->blocks[DPS_OVS_FLOWS];
    flows->rows.fates[DPS_LOST].block = &sample->blocks[DPS_OVS_DROPS];
    flows->rows.fates[DPS_LOST].row_flags = DPS_ROW_ALERT;
    flows->rows.fates[DPS_REJECTED].block = &sample->blocks[DPS_OVS_REJECTS];
    flows->rows.fates[DPS_NOT_LOST].block = &sample->blocks[DPS_OVS_NOT_LOST];
    flows->stages = &sample->keyed[DPS_OVS_STAGES];
    flows->meters = &sample->keyed[DPS_OVS_METERS];
    flows->tables = &sample->keyed[DPS_OVS_TABLES];

    struct dps_flow_texts trial = { 0 };
    int rc = dps_flow_texts_run(&trial, err);
    dps_flow_texts_free(&trial);
    if (rc || opts->probe)
        return rc;
    rc = dps_ovs_names_open(&flows->rows.names, opts, &sample->events, err);

    /* The first wait is here, where it does not part the first readings of the sources. */
    flows->awaits_credit = opts->diagnoses;
    if (!rc && flows->awaits_credit)
        dps_ovs_await_credit(&sample->events);
    return rc;
}

static void flows_close(void *state)
{
    struct flows *flows = state;
    DPS_EACH (bridge, &flows->bridges)
        free_bridge(flows, bridge);
    dps_array_free(&flows->bridges);
    dps_vswitchd_close(&flows->vswitchd);
    dps_ovn_free(&flows->rows.names.ovn);
}

const struct dps_source_class dps_ovs_flows = {
    .name = "ovs",
    DPS_TABLES(dps_ovs_tables),
    .slow_period_ns = 500 * DPS_MS, /* The pace of its revalidators, which credit the flows. */
    .rest_factor = 29,
    .state_size = sizeof(struct flows),
    .open = flows_open,
    .read = flows_read,
    .close = flows_close,
};
