/* The list of owners, and what each is called. */
#include <inttypes.h>

#include "ovs/flow/analysis/owners_job.h"

/* A rule may list thousands of addresses, and is repeated beside each of its flows. */
#define LONGEST_BRIEF_NAME 80

static const struct {
    const char *key, *name;
    const char *before_name; /* If that is not 'name' and a blank. */
} kinds[DPS_N_OWNER_KINDS] = {
    [DPS_OWNER_ACL] = { "acl", "ACL" },
    [DPS_OWNER_LOAD_BALANCER] = { "load_balancer", "load balancer" },
    [DPS_OWNER_NAT] = { "nat", "NAT" },
    [DPS_OWNER_ROUTE] = { "route", "route" },
    [DPS_OWNER_ROUTER_POLICY] = { "router_policy", "router policy" },
    [DPS_OWNER_QOS] = { "qos", "QoS" },
    [DPS_OWNER_DHCP] = { "dhcp", "DHCP" },
    [DPS_OWNER_FORWARDING_GROUP] = { "forwarding_group", "forwarding group" },
    [DPS_OWNER_PORT] = { "port", "port" },
    [DPS_OWNER_PORT_SECURITY] = { "port_security", "port security", "port security of " },
    [DPS_OWNER_MAC_BINDING] = { "mac_binding", "MAC binding" },
    [DPS_OWNER_MULTICAST_GROUP] = { "multicast_group", "multicast group" },
    [DPS_OWNER_TUNNEL] = { "tunnel", "tunnel" },
    [DPS_OWNER_FIXED_PIPELINE] = { "fixed_pipeline", "fixed pipeline", "fixed pipeline of " },
    [DPS_OWNER_UNKNOWN] = { "unknown", "unknown", "" },
};

/* {COLUMN} is a string and {#COLUMN} an integer.  Rules read as ovn-nbctl lists them. */
static const struct {
    const char *table;
    enum dps_owner_kind kind;
    const char *name, *rule;
} forms[] = {
    { "Port_Binding", DPS_OWNER_PORT, "{logical_port}" },
    { "Logical_Switch_Port", DPS_OWNER_PORT, "{name}" },
    { "Logical_Router_Port", DPS_OWNER_PORT, "{name}" },
    { "ACL", DPS_OWNER_ACL, "{name}", "{direction} {#priority} ({match}) {action}" },
    { "Load_Balancer", DPS_OWNER_LOAD_BALANCER, "{name}" },
    { "NAT", DPS_OWNER_NAT, NULL, "{type} {external_ip} {logical_ip}" },
    { "Logical_Router_Static_Route", DPS_OWNER_ROUTE, NULL, "{ip_prefix} via {nexthop}" },
    { "Logical_Router_Policy", DPS_OWNER_ROUTER_POLICY, NULL, "{#priority} ({match}) {action}" },
    { "QoS", DPS_OWNER_QOS, NULL, "{direction} {#priority} ({match})" },
    { "DHCP_Options", DPS_OWNER_DHCP, "{cidr}" },
    { "Forwarding_Group", DPS_OWNER_FORWARDING_GROUP, "{name}" },
    { "MAC_Binding", DPS_OWNER_MAC_BINDING, "{ip} on {logical_port}" },
    { "Static_MAC_Binding", DPS_OWNER_MAC_BINDING, "{ip} on {logical_port}" },
    { "FDB", DPS_OWNER_MAC_BINDING, "{mac}" },
    { "Multicast_Group", DPS_OWNER_MULTICAST_GROUP, "{name}" },
    { "Chassis", DPS_OWNER_TUNNEL, "to {name}" },
};

const char *dps_owner_kind_key(enum dps_owner_kind kind)
{
    return kinds[kind].key;
}

const char *dps_owner_kind_name(enum dps_owner_kind kind)
{
    return kinds[kind].name;
}

/* NULL if 'text' is empty. */
static const char *keep(struct dps_charge_job *job, const struct dps_buf *text)
{
    struct dps_slice slice = dps_buf_slice(text);
    const char *copy = slice.len ? dps_slices_join(&job->charges->arena, &slice, 1).at : NULL;
    job->failed |= slice.len && !copy;
    return copy;
}

uint32_t dps_add_owner(struct dps_charge_job *job, enum dps_owner_kind kind)
{
    bool has_key = job->key.len;
    if (!has_key) {
        dps_buf_append(&job->key, &job->name);
        dps_buf_append(&job->key, &job->rule);
    }
    dps_buf_putc(&job->key, 2 * (int)kind + has_key);
    const struct dps_owner *owner =
        dps_map_add(&job->charges->owners, dps_buf_slice(&job->key),
                    (struct dps_owner){ kind, keep(job, &job->name), keep(job, &job->rule) });
    job->failed |= !owner || job->key.failed || job->name.failed || job->rule.failed;
    job->key.len = job->name.len = job->rule.len = 0;
    return owner ? (uint32_t)(owner - job->charges->owners.at) : 0;
}

void dps_put_datapath_name(struct dps_buf *out, const struct dps_ovn *ovn, uint64_t datapath)
{
    const char *name = dps_ovn_name(ovn, datapath, 0);
    if (name && *name)
        dps_buf_puts(out, name);
    else
        dps_buf_printf(out, "datapath %" PRIu64, datapath);
}

uint32_t dps_add_fixed_owner(struct dps_charge_job *job, uint64_t datapath)
{
    dps_buf_put_slice(&job->key, DPS_BYTES_OF(datapath));
    if (datapath)
        dps_put_datapath_name(&job->name, job->ovn, datapath);
    else
        dps_buf_puts(&job->name, "the chassis");
    return dps_add_owner(job, DPS_OWNER_FIXED_PIPELINE);
}

uint32_t dps_add_security_owner(struct dps_charge_job *job, uint32_t port)
{
    dps_buf_puts(&job->name, job->charges->owners.at[port].name ?: "");
    return dps_add_owner(job, DPS_OWNER_PORT_SECURITY);
}

static void put_form(struct dps_buf *out, const struct dps_ovn_record *record, const char *form)
{
    for (struct dps_slice rest = dps_slice_of(form ?: ""); rest.len;) {
        dps_buf_put_slice(out, dps_slice_cut(&rest, '{'));
        bool is_integer = dps_slice_eat(&rest, "#");
        struct dps_slice placeholder = dps_slice_cut(&rest, '}');
        char column[32] = { 0 };
        memcpy(column, placeholder.at, placeholder.len);
        if (is_integer)
            dps_buf_put_i64(out, dps_ovn_integer(record, column));
        else if (*column)
            dps_buf_puts(out, dps_ovn_text(record, column));
    }
}

/* Adds what tells a record from its neighbours where the form does not. */
static void refine(struct dps_charge_job *job, const struct dps_ovn_record *record,
                   enum dps_owner_kind kind)
{
    if (kind == DPS_OWNER_ACL && !job->name.len) {
        /* OVN-Kubernetes and Neutron say here what an ACL is for. */
        dps_buf_puts(&job->name, dps_record_id(record, "k8s.ovn.org/name"));
        dps_buf_puts(&job->name, dps_record_id(record, "neutron:security_group_rule_id"));
    } else if (kind == DPS_OWNER_ROUTE) {
        const char *table = dps_ovn_text(record, "route_table");
        dps_buf_puts(&job->rule, strcmp(dps_ovn_text(record, "policy"), "src-ip") ? "" : " src-ip");
        dps_buf_printf(&job->rule, "%s%s", *table ? " table " : "", table);
    } else if (kind == DPS_OWNER_PORT && dps_slice_starts(dps_buf_slice(&job->name), "cr-") &&
               dps_record_is(record, "Port_Binding") &&
               !strcmp(dps_ovn_text(record, "type"), "chassisredirect")) {
        /* ovn-northd derives this port from the gateway port that the user has made. */
        job->failed |= dps_intern(&job->redirect_ports, dps_buf_slice(&job->name)) == DPS_NO_ID;
        dps_buf_drop(&job->name, strlen("cr-"));
    }
    if (!job->name.len && !job->rule.len)
        dps_buf_puts(&job->name, record->uuid);
}

enum dps_owner_kind dps_describe_record(struct dps_charge_job *job,
                                        const struct dps_ovn_record *record)
{
    for (size_t i = 0; i < DPS_COUNT(forms); i++) {
        if (!dps_record_is(record, forms[i].table))
            continue;
        put_form(&job->name, record, forms[i].name);
        put_form(&job->rule, record, forms[i].rule);
        refine(job, record, forms[i].kind);
        return forms[i].kind;
    }
    /* What is left is a switch or a router. */
    return DPS_OWNER_FIXED_PIPELINE;
}

void dps_describe_port(struct dps_charge_job *job, const char *name)
{
    bool redirects = dps_intern_find(&job->redirect_ports, dps_slice_of(name)) != DPS_NO_ID;
    dps_buf_puts(&job->name, name + (redirects ? strlen("cr-") : 0));
}

static void put_kind(struct dps_buf *out, enum dps_owner_kind kind)
{
    dps_buf_puts(out, kinds[kind].before_name ?: kinds[kind].name);
    dps_buf_puts(out, kinds[kind].before_name ? "" : " ");
}

void dps_put_owner(struct dps_buf *out, const struct dps_owner *owner)
{
    put_kind(out, owner->kind);
    dps_buf_puts(out, owner->name ?: "");
    dps_buf_puts(out, owner->name && owner->rule ? ": " : "");
    dps_buf_puts(out, owner->rule ?: "");
    if (owner->datapath)
        dps_buf_printf(out, " in %s", owner->datapath);
}

void dps_put_owner_briefly(struct dps_buf *out, const struct dps_owner *owner)
{
    const char *text = owner->name ?: owner->rule ?: "";
    size_t len = strnlen(text, LONGEST_BRIEF_NAME);
    /* A character stays whole. */
    while (len && (text[len] & 0xc0) == 0x80)
        len--;
    put_kind(out, owner->kind);
    dps_buf_add(out, text, len);
    dps_buf_puts(out, text[len] ? "..." : "");
}
