/* Finds the owners of the flows that come from logical flows. */
#include "ovs/db/ovn_acls.h"
#include "ovs/flow/analysis/owners_job.h"
#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/parse/pair.h"

/* From here on, the tunnel key of an output port is that of a multicast group. */
#define FIRST_MULTICAST_KEY 32768

void dps_survey_logical_batch(struct dps_charge_job *job, struct dps_flow_batch *batch)
{
    batch->hint = (uint32_t)strtoul(dps_record_id(batch->record, "stage-hint"), NULL, 16);
    if (!batch->hint)
        return;
    /* If the UUIDs of two records start alike, the logical flows must tell what the hint means. */
    struct dps_ovn_records causes = dps_ovn_causes(job->ovn, batch->record);
    batch->cause = causes.n == 1 ? causes.at : NULL;
    if (batch->cause)
        job->n_explained_hints++;
    else
        dps_weigh_hint(job, batch->hint, batch);
}

static struct dps_owner *owner_at(const struct dps_charge_job *job, uint32_t id)
{
    return &job->charges->owners.at[id];
}

static uint32_t add_record_owner(struct dps_charge_job *job, const struct dps_ovn_record *record)
{
    dps_buf_put_slice(&job->key, DPS_BYTES_OF(record->prefix));
    uint32_t id = dps_add_owner(job, dps_describe_record(job, record));
    owner_at(job, id)->uuid = record->uuid;
    return id;
}

/* Notes that a flow of the owner's rule is in this switch or router. */
static uint32_t place(struct dps_charge_job *job, uint32_t id, uint64_t datapath)
{
    struct dps_owner *owner = owner_at(job, id);
    owner->is_in_several |= owner->datapath_key && owner->datapath_key != datapath;
    owner->datapath_key = datapath;
    return id;
}

/* A rule other than an ACL belongs to one switch or router, where its text tells it apart.  Returns
 * the owner that has the text of 'like' there.  If none is known, that becomes 'like' itself or,
 * for 'as_copy', a copy of it. */
static uint32_t find_local_rule(struct dps_charge_job *job, uint32_t like, uint64_t datapath,
                                bool as_copy)
{
    const struct dps_owner *owner = owner_at(job, like);
    dps_buf_put_slice(&job->key, DPS_BYTES_OF(datapath));
    dps_buf_puts(&job->key, owner->rule);
    uint32_t *id = dps_map_add(&job->local_rules, dps_buf_slice(&job->key), DPS_NO_ID);
    job->failed |= !id;
    if (id && *id == DPS_NO_ID && as_copy) {
        dps_buf_puts(&job->rule, owner->rule);
        *id = place(job, dps_add_owner(job, owner->kind), datapath);
    } else if (id && *id == DPS_NO_ID) {
        *id = like;
    }
    job->key.len = 0;
    return id ? *id : like;
}

static bool is_for_several_datapaths(const struct dps_flow_batch *batch)
{
    return *dps_ovn_text(batch->record, "logical_dp_group");
}

/* DPS_NO_ID if the hint stands for a switch or a router. */
static uint32_t add_hint_owner(struct dps_charge_job *job, const struct dps_flow_batch *batch,
                               uint32_t hint)
{
    const struct dps_ovn_record *cause = batch->cause;
    enum dps_owner_kind kind =
        cause ? dps_describe_record(job, cause) : dps_describe_hint(job, hint);
    if (kind == DPS_OWNER_FIXED_PIPELINE)
        return DPS_NO_ID;
    /* A port has a record in each database, and these have only their name in common. */
    if (kind != DPS_OWNER_PORT)
        dps_buf_put_slice(&job->key, DPS_BYTES_OF(hint));
    uint32_t id = dps_add_owner(job, kind);
    if (cause)
        owner_at(job, id)->uuid = cause->uuid;
    return id;
}

/* The address that a flow answers or forwards ARP or a neighbour solicitation for, if any. */
static struct dps_slice target_address(const struct dps_flow *flow)
{
    struct dps_slice match = dps_flow_match(flow);
    return dps_kv_find(match, dps_slice_find(match, "nd_target") ? "nd_target" : "arp_tpa");
}

static void note_address(struct dps_charge_job *job, const struct dps_flow_batch *batch)
{
    enum dps_owner_kind kind = owner_at(job, batch->owner)->kind;
    struct dps_slice address = { 0 }, match = dps_flow_match(batch->first);
    if (kind == DPS_OWNER_LOAD_BALANCER && !strcmp(batch->stage, "lr_in_defrag"))
        address = dps_kv_find(match, dps_slice_find(match, "ipv6_dst") ? "ipv6_dst" : "nw_dst");
    else if ((kind == DPS_OWNER_NAT || kind == DPS_OWNER_PORT) &&
             !strcmp(batch->stage, "lr_in_ip_input"))
        address = target_address(batch->first);
    if (!address.len)
        return;
    uint32_t *owner = dps_map_add(&job->address_owners, address, batch->owner);
    job->failed |= !owner;
    /* A router port's own address is there with or without a NAT that uses it. */
    if (owner && kind == DPS_OWNER_PORT)
        *owner = batch->owner;
}

static void settle_unhinted(struct dps_charge_job *job, struct dps_flow_batch *batch)
{
    batch->method = DPS_CHARGE_UNHINTED;
    /* The flow that chooses among ECMP routes is for all of them, so it has the hint of none. */
    if (!strcmp(batch->stage, "lr_in_ip_routing") &&
        strstr(dps_ovn_text(batch->record, "actions"), "reg8[16..31] = ")) {
        dps_put_route_prefix(&job->rule, batch->record);
        dps_buf_puts(&job->rule, " by ECMP");
        batch->owner = dps_add_owner(job, DPS_OWNER_ROUTE);
        batch->method = DPS_CHARGE_BY_DATAPATH;
    }
}

void dps_settle_logical_batch(struct dps_charge_job *job, struct dps_flow_batch *batch)
{
    uint32_t hint = batch->hint;
    const uint32_t *known =
        hint ? dps_map_add(&job->hint_owners, DPS_BYTES_OF(hint), add_hint_owner(job, batch, hint))
             : NULL;
    job->failed |= hint && !known;
    if (!known || *known == DPS_NO_ID) {
        settle_unhinted(job, batch);
        return;
    }
    batch->owner = *known;
    const struct dps_owner *owner = owner_at(job, batch->owner);
    if (owner->kind == DPS_OWNER_PORT && !strcmp(batch->stage, "ls_in_l2_lkup")) {
        batch->method = DPS_CHARGE_BY_ADDRESS;
    } else if (owner->kind == DPS_OWNER_PORT &&
               (strstr(batch->stage, "_port_sec_ip") || strstr(batch->stage, "_port_sec_nd"))) {
        /* Before OVN 22.06, port security was made of logical flows. */
        batch->owner = dps_add_security_owner(job, batch->owner);
    } else if (owner->rule && is_for_several_datapaths(batch)) {
        batch->method = DPS_CHARGE_BY_DATAPATH;
    } else if (owner->rule) {
        uint64_t datapath = dps_ovn_match_read(batch->first).datapath;
        if (owner->kind != DPS_OWNER_ACL)
            find_local_rule(job, batch->owner, datapath, false);
        place(job, batch->owner, datapath);
    }
    note_address(job, batch);
}

/* ovn-northd merges the equal logical flows of several switches or routers into one, whose hint
 * names the rule of only one of them. */
static uint32_t charge_by_datapath(struct dps_charge_job *job, const struct dps_flow_batch *batch,
                                   const struct dps_flow *flow)
{
    uint64_t datapath = dps_ovn_match_read(flow).datapath;
    const struct dps_owner *hinted = owner_at(job, batch->owner);
    if (hinted->kind != DPS_OWNER_ACL)
        return find_local_rule(job, batch->owner, datapath, true);
    const struct dps_ovn_record *acl = dps_ovn_acl(job->ovn, flow->cookie, datapath);
    return place(job, acl && acl->uuid != hinted->uuid ? add_record_owner(job, acl) : batch->owner,
                 datapath);
}

/* DPS_NO_ID unless the flow is for the address of a NAT or of a load balancer. */
static uint32_t find_by_address(const struct dps_charge_job *job, const struct dps_flow *flow)
{
    struct dps_slice address = target_address(flow);
    const uint32_t *id = address.len ? dps_map_find(&job->address_owners, address) : NULL;
    return id && owner_at(job, *id)->kind != DPS_OWNER_PORT ? *id : DPS_NO_ID;
}

static uint32_t charge_unhinted(struct dps_charge_job *job, const struct dps_flow_batch *batch,
                                const struct dps_flow *flow)
{
    /* One logical flow answers ARP for all virtual addresses of a router. */
    uint32_t id = strcmp(batch->stage, "lr_in_ip_input") ? DPS_NO_ID : find_by_address(job, flow);
    if (id != DPS_NO_ID)
        return id;
    struct dps_ovn_match match = dps_ovn_match_read(flow);
    uint64_t port = match.in_port ?: match.out_port;
    const char *name =
        port && port < FIRST_MULTICAST_KEY ? dps_ovn_name(job->ovn, match.datapath, port) : NULL;
    if (!name)
        return dps_add_fixed_owner(job, match.datapath);
    dps_describe_port(job, name);
    return dps_add_owner(job, DPS_OWNER_PORT);
}

uint32_t dps_charge_logical_flow(struct dps_charge_job *job, const struct dps_flow_batch *batch,
                                 const struct dps_flow *flow)
{
    if (batch->method == DPS_CHARGE_BY_DATAPATH)
        return charge_by_datapath(job, batch, flow);
    if (batch->method == DPS_CHARGE_UNHINTED)
        return charge_unhinted(job, batch, flow);
    /* A switch sends ARP for such an address to the router, in a flow with the hint of its port. */
    uint32_t id = find_by_address(job, flow);
    return id != DPS_NO_ID ? id : batch->owner;
}
