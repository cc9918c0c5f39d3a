/* Takes the steps of a plan, and writes its packet. */
#include "ovs/flow/endpoint/plan.h"
#include "ovs/flow/parse/pair.h"

#define TTL 64
#define SOURCE_PORT 49152 /* The first of the ephemeral ports. */
#define ECHO_REQUEST 8
#define ECHO_REQUEST_V6 128
#define ARP_REQUEST 1

struct planned_packet_writer {
    const struct dps_packet_plan *plan;
    struct dps_buf *out;
};

static void put_text(const struct planned_packet_writer *writer, const char *field,
                     const char *value)
{
    if (!dps_words_set(&writer->plan->words, field))
        dps_buf_printf(writer->out, ",%s=%s", field, value);
}

static void put_number(const struct planned_packet_writer *writer, const char *field,
                       uint64_t value)
{
    if (!dps_words_set(&writer->plan->words, field))
        dps_buf_printf(writer->out, ",%s=%llu", field, (unsigned long long)value);
}

/* A container's packets come by its parent's interface, with its tag. */
static void put_entry(const struct planned_packet_writer *writer,
                      const struct dps_known_port *entry)
{
    if (dps_bridge_guesses_port(entry->bridge, entry->number))
        dps_buf_printf(writer->out, ",in_port=\"%s\"",
                       dps_bridge_port_at(entry->bridge, entry->number)->name);
    else
        put_number(writer, "in_port", entry->number);
    long long tag = dps_ovsdb_integer(entry->binding, "tag");
    if (tag > 0 &&
        (dps_port_leads_outside(entry) || *dps_ovsdb_text(entry->binding, "parent_port")))
        put_number(writer, "dl_vlan", (uint64_t)tag);
}

static void put_arp(const struct planned_packet_writer *writer)
{
    const struct dps_packet_plan *plan = writer->plan;
    struct dps_slice given = dps_kv_find(dps_buf_slice(&plan->words.fields), "dl_src");
    uint64_t mac;
    if (!dps_read_plain_mac(given, &mac))
        mac = plan->from.address.mac;
    put_text(writer, "dl_dst", dps_format_mac(DPS_BROADCAST_MAC).text);
    put_number(writer, "arp_op", ARP_REQUEST);
    put_text(writer, "arp_spa", dps_format_address(&plan->from.address).text);
    put_text(writer, "arp_tpa", dps_format_address(&plan->next_hop).text);
    put_text(writer, "arp_sha", dps_format_mac(mac).text);
}

static void put_ip(const struct planned_packet_writer *writer, bool is_v6)
{
    const struct dps_packet_plan *plan = writer->plan;
    enum dps_word_protocol protocol = plan->words.protocol;
    put_text(writer, "dl_dst", dps_format_mac(plan->next_hop.mac).text);
    put_text(writer, is_v6 ? "ipv6_src" : "nw_src", dps_format_address(&plan->from.address).text);
    put_text(writer, is_v6 ? "ipv6_dst" : "nw_dst", dps_format_address(&plan->to.address).text);
    put_number(writer, "nw_ttl", TTL);
    if (protocol == DPS_WORD_ICMP) {
        put_number(writer, is_v6 ? "icmpv6_type" : "icmp_type",
                   is_v6 ? ECHO_REQUEST_V6 : ECHO_REQUEST);
    } else if (protocol != DPS_WORD_IP) {
        put_number(writer, "tp_src", SOURCE_PORT);
        put_number(writer, "tp_dst", plan->words.port);
    }
    if (protocol == DPS_WORD_TCP)
        put_text(writer, "tcp_flags", "syn");
}

static void put_packet(const struct dps_packet_plan *plan, struct dps_buf *out)
{
    static const char *const protocols[][2] = {
        [DPS_WORD_ICMP] = { "icmp", "icmp6" }, [DPS_WORD_TCP] = { "tcp", "tcp6" },
        [DPS_WORD_UDP] = { "udp", "udp6" },    [DPS_WORD_SCTP] = { "sctp", "sctp6" },
        [DPS_WORD_ARP] = { "arp", "arp" },     [DPS_WORD_IP] = { "ip", "ipv6" },
    };
    const struct planned_packet_writer writer = { plan, out };
    bool is_v6 = plan->to.address.bits == DPS_IPV6_BITS;
    dps_buf_puts(out, protocols[plan->words.protocol][is_v6]);
    if (plan->entry)
        put_entry(&writer, plan->entry);
    put_text(&writer, "dl_src", dps_format_mac(plan->from.address.mac).text);
    if (plan->words.protocol == DPS_WORD_ARP)
        put_arp(&writer);
    else
        put_ip(&writer, is_v6);
    dps_buf_append(out, &plan->words.fields);
}

static void note_next_hop(struct dps_packet_plan *plan)
{
    const struct dps_known_port *gateway = plan->gateway;
    if (plan->words.protocol == DPS_WORD_ARP) {
        if (!dps_address_equal(&plan->next_hop, &plan->to.address))
            dps_plan_note(plan, "%s is in another subnet, so the request is for the gateway, %s.",
                          dps_format_address(&plan->to.address).text,
                          dps_format_address(&plan->next_hop).text);
    } else if (gateway && gateway->is_on_router) {
        dps_plan_note(plan,
                      "The sender's gateway is assumed to be the router %.200s (port %.200s).",
                      dps_datapath_name(gateway->datapath), gateway->name);
    } else if (gateway) {
        dps_plan_note(plan, "The sender's gateway is assumed to be %.200s.", gateway->name);
    }
}

/* A router goes by the address alone, and tenants may reuse one another's. */
static void note_namesake(struct dps_packet_plan *plan)
{
    const struct dps_known_port *target = plan->to.port;
    if (!target || !target->binding || target->datapath == plan->datapath)
        return;
    DPS_EACH (port, &plan->directory.ports) {
        if (port->binding && port != target && port != target->peer &&
            dps_find_address(&port->addresses, &plan->to.address)) {
            dps_plan_note(plan, "%.200s in %.200s has the same address as %.200s.", port->name,
                          dps_datapath_name(port->datapath), target->name);
            return;
        }
    }
}

int dps_make_endpoint_packet(struct dps_endpoint_query *query, struct dps_switch *model,
                             struct dps_buf *packet, dps_names *notes, struct dps_error *err)
{
    struct dps_packet_plan plan = { query, .notes = notes, .err = err };
    int rc = dps_read_packet_words(&plan.words, query->words, err);
    rc = rc ?: dps_port_directory_make(&plan.directory, model, query->ovn, err);
    rc = rc ?: dps_find_ends(&plan);
    rc = rc ?: dps_choose_addresses(&plan);
    rc = rc ?: dps_find_entry(&plan);
    rc = rc ?: dps_find_next_hop(&plan);
    if (!rc) {
        note_next_hop(&plan);
        note_namesake(&plan);
        dps_note_balancer(&plan);
        put_packet(&plan, packet);
    }
    dps_port_directory_free(&plan.directory);
    dps_buf_free(&plan.words.fields);
    return plan.failed || packet->failed ? dps_no_memory(err) : rc;
}
