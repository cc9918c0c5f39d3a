/* Finds the owners of the flows that do not come from a logical flow. */
#include <inttypes.h>

#include "ovs/flow/analysis/owners_job.h"
#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

#define N_OVN_TABLES 128 /* OVN 26.03 has 88.  The switch keeps its hidden flows in table 254. */

/* A load balancer of the Southbound database names the Northbound's or, in later releases, has its
 * UUID. */
uint32_t dps_hint_for(const struct dps_ovn_record *record)
{
    const char *id = dps_record_is(record, "Load_Balancer") ? dps_record_id(record, "lb_id") : "";
    return *id ? (uint32_t)strtoul(id, NULL, 16) : record->prefix;
}

/* Where nothing explains a cookie, its flows in one table are still likely to have one cause. */
uint32_t dps_add_unknown_owner(struct dps_charge_job *job, const struct dps_flow *flow)
{
    struct dps_table_digits digits;
    struct dps_slice table = dps_dump_table_name(job->dump, flow->table, &digits);
    if (flow->cookie)
        dps_buf_printf(&job->name, "cookie %#" PRIx64 " in table ", flow->cookie);
    else
        dps_buf_puts(&job->name, "no cookie in table ");
    dps_buf_put_slice(&job->name, table);
    dps_buf_append(&job->key, &job->name);
    /* The flow of an ACL that logs carries its name. */
    if (flow->cookie && dps_slice_find(dps_flow_actions(flow), "userdata")) {
        size_t start = job->name.len;
        dps_buf_puts(&job->name, ", which logs as ");
        size_t end = job->name.len;
        dps_ovn_put_logged_name(&job->name, flow);
        job->name.len = job->name.len == end ? start : job->name.len;
    }
    return dps_add_owner(job, DPS_OWNER_UNKNOWN);
}

uint32_t dps_add_physical_owner(struct dps_charge_job *job, struct dps_flow_batch *batch)
{
    const struct dps_ovn_record *record = batch->record;
    enum dps_owner_kind kind = dps_describe_record(job, record);
    if (kind == DPS_OWNER_FIXED_PIPELINE)
        return dps_add_fixed_owner(job, (uint64_t)dps_ovn_integer(record, "tunnel_key"));
    if (kind == DPS_OWNER_PORT) {
        batch->method = DPS_CHARGE_TO_PORT;
        return dps_add_owner(job, kind);
    }
    if (kind == DPS_OWNER_MULTICAST_GROUP) {
        dps_buf_puts(&job->name, " of ");
        dps_put_datapath_name(&job->name, job->ovn, dps_ovn_match_read(batch->first).datapath);
    }
    uint32_t hint = dps_hint_for(record);
    dps_buf_put_slice(&job->key, DPS_BYTES_OF(hint));
    uint32_t id = dps_add_owner(job, kind);
    job->charges->owners.at[id].uuid =
        hint == record->prefix ? record->uuid : dps_record_id(record, "lb_id");
    return id;
}

/* 'port' is a name or a number. */
static void put_tunnel(struct dps_buf *out, const struct dps_bridge_config *config,
                       struct dps_slice port)
{
    uint64_t number;
    bool has_number = dps_read_u64(port, &number);
    DPS_EACH (known, &config->ports) {
        if (has_number ? known->number == number : dps_slice_is(port, known->name)) {
            dps_buf_printf(out, "%s%s%s", known->name, known->remote_ip ? " from " : "",
                           known->remote_ip ?: "");
            return;
        }
    }
    dps_buf_printf(out, "on port %.*s", DPS_SLICE_ARGS(port));
}

/* The defaults of ovn-controller's own tables have a priority of its choice, and test only its
 * registers, the protocol and the state of a connection. */
static bool may_be_default(const struct dps_flow *flow)
{
    struct dps_slice rest = dps_flow_match(flow);
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        if (pair.delimiter && !dps_slice_find(pair.key, "reg") &&
            !dps_word_in(pair.key, "priority metadata ct_state"))
            return false;
    }
    return flow->table < N_OVN_TABLES && flow->priority != DPS_DEFAULT_PRIORITY;
}

/* ovn-controller gives no cookie to the flows that take packets out of tunnels, nor to the defaults
 * of its own tables.  Any other such flow is someone else's. */
uint32_t dps_charge_without_cookie(struct dps_charge_job *job, const struct dps_flow *flow)
{
    struct dps_table_digits digits;
    if (!job->ovn ||
        dps_owners_stages(job->owners, dps_dump_table_name(job->dump, flow->table, &digits)).n)
        return dps_add_unknown_owner(job, flow);
    if (flow->table || !flow->priority)
        return may_be_default(flow) ? dps_add_fixed_owner(job, 0)
                                    : dps_add_unknown_owner(job, flow);
    struct dps_slice port = dps_kv_find(dps_flow_match(flow), "in_port");
    if (!port.len || !dps_slice_find(dps_flow_actions(flow), "TUN_ID"))
        return dps_add_unknown_owner(job, flow);
    put_tunnel(&job->name, &job->dump->config, dps_unquote(port));
    return dps_add_owner(job, DPS_OWNER_TUNNEL);
}
