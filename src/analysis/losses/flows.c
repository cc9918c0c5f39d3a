#include "analysis/losses/flows.h"

#include <math.h>

#define FIRST_EPHEMERAL_PORT 32768

#define LABEL(name)                                 \
    {                                               \
#name, offsetof(struct dps_lost_flow, name) \
    }

static const struct {
    const char *name;
    size_t offset;
} flow_labels[] = {
    LABEL(interface),   LABEL(in_interface), LABEL(out_interface),    LABEL(stage),
    LABEL(reason),      LABEL(function),     LABEL(protocol),         LABEL(source),
    LABEL(source_port), LABEL(destination),  LABEL(destination_port), LABEL(message),
};

static const char **label_at(const struct dps_lost_flow *flow, size_t index)
{
    return (const char **)((const char *)flow + flow_labels[index].offset);
}

struct dps_lost_flow dps_flow_unknown(void)
{
    struct dps_lost_flow flow = { .largest_bytes = NAN, .mtu_bytes = NAN };
    DPS_EACH_BIT (i, DPS_BY_ALL)
        *label_at(&flow, i) = "";
    return flow;
}

struct dps_lost_flow dps_lost_flow_of(const struct dps_ledger_entry *entry)
{
    struct dps_lost_flow flow = { .packets = entry->total[0],
                                  .largest_bytes = dps_ledger_known(entry, entry->peak, 1),
                                  .mtu_bytes = dps_ledger_known(entry, entry->last, 2),
                                  .when = entry->rose };
    DPS_EACH_BIT (i, DPS_BY_ALL)
        *label_at(&flow, i) = dps_ledger_label(entry, flow_labels[i].name);
    flow.reason = dps_sound_reason(flow.reason, flow.function);
    return flow;
}

static int compare_labels(const void *a, const void *b, void *labels)
{
    DPS_EACH_BIT (i, *(unsigned *)labels) {
        int order = strcmp(*label_at(a, i), *label_at(b, i));
        if (order)
            return order;
    }
    return 0;
}

bool dps_flows_agree(const struct dps_lost_flow *a, const struct dps_lost_flow *b, unsigned labels)
{
    return !compare_labels(a, b, &labels);
}

static void add_flow(struct dps_lost_flow *sum, const struct dps_lost_flow *flow)
{
    DPS_EACH_BIT (i, DPS_BY_ALL) {
        if (strcmp(*label_at(sum, i), *label_at(flow, i)) != 0)
            *label_at(sum, i) = "";
    }
    sum->packets += flow->packets;
    sum->largest_bytes = fmax(sum->largest_bytes, flow->largest_bytes);
    sum->mtu_bytes = fmin(sum->mtu_bytes, flow->mtu_bytes);
    sum->is_routine &= flow->is_routine;
    dps_interval_sums_extend(&sum->when, &flow->when);
}

struct dps_lost_flow dps_flows_sum(const dps_lost_flows *flows)
{
    struct dps_lost_flow sum = dps_flow_unknown();
    DPS_EACH (flow, flows) {
        if (flow == flows->at)
            sum = *flow;
        else
            add_flow(&sum, flow);
    }
    return sum;
}

static int compare_packets(const void *a, const void *b)
{
    const struct dps_lost_flow *left = a, *right = b;
    return DPS_COMPARE(right->packets, left->packets)
               ?: compare_labels(a, b, &(unsigned){ DPS_BY_ALL });
}

void dps_flows_group(dps_lost_flows *flows, unsigned labels)
{
    if (flows->n < 2)
        return;
    qsort_r(flows->at, flows->n, sizeof *flows->at, compare_labels, &labels);
    size_t n = 0;
    DPS_EACH (flow, flows) {
        if (n && dps_flows_agree(&flows->at[n - 1], flow, labels))
            add_flow(&flows->at[n - 1], flow);
        else
            flows->at[n++] = *flow;
    }
    flows->n = n;
    dps_array_sort(flows, compare_packets);
}

bool dps_flows_grouped(const dps_lost_flows *flows, unsigned labels, dps_lost_flows *groups)
{
    groups->n = 0;
    bool ok = dps_array_extend(groups, flows);
    dps_flows_group(groups, labels);
    return ok;
}

bool dps_flow_is_routine(const struct dps_lost_flow *flow, const struct dps_cause *cause)
{
    /* A reset or an ICMP error answers a packet that has failed already.  An interface that comes
     * up announces itself, whether or not its link is ready. */
    if (*flow->message &&
        dps_slice_index(dps_slice_of(flow->message), "reset error discovery") >= 0)
        return true;
    if (!strcmp(flow->protocol, "arp") && *flow->source)
        return !strcmp(flow->source, flow->destination) || !strcmp(flow->source, "0.0.0.0");

    /* Segments still arrive for a connection that has just been closed. */
    return cause == dps_cause_by_key("no_socket") && dps_flow_is_tcp_stream(flow);
}

bool dps_flow_is_reply(const struct dps_lost_flow *flow)
{
    unsigned long from = strtoul(flow->source_port, NULL, 10);
    unsigned long to = strtoul(flow->destination_port, NULL, 10);
    return from && from < FIRST_EPHEMERAL_PORT && strcmp(flow->message, "syn") != 0 &&
           (to >= FIRST_EPHEMERAL_PORT || (!to && dps_flow_is_tcp_stream(flow)));
}

void dps_flow_put_protocol(struct dps_buf *out, const char *protocol)
{
    if (!*protocol)
        return;
    if (!strcmp(protocol, "icmp6")) {
        dps_buf_puts(out, "ICMPv6");
    } else if (dps_is_digit(*protocol)) {
        dps_buf_printf(out, "%s %s", strchr(protocol, 'x') ? "ethertype" : "protocol", protocol);
    } else {
        for (const char *c = protocol; *c; c++)
            dps_buf_putc(out, (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c));
    }
    dps_buf_putc(out, ' ');
}

void dps_flow_put_endpoint(struct dps_buf *out, const char *address, const char *port)
{
    if (!*port)
        dps_buf_puts(out, address);
    else if (!*address)
        dps_buf_printf(out, "port %s", port);
    else
        dps_buf_printf(out, strchr(address, ':') ? "[%s]:%s" : "%s:%s", address, port);
}

void dps_flow_put_packets(struct dps_buf *out, const struct dps_lost_flow *flow)
{
    dps_buf_printf(out, "%s ", dps_human_total(flow->packets).text);
    dps_flow_put_protocol(out, flow->protocol);
    dps_buf_puts(out, flow->packets == 1 ? "packet" : "packets");
    if (*flow->destination || *flow->destination_port) {
        dps_buf_puts(out, " to ");
        dps_flow_put_endpoint(out, flow->destination, flow->destination_port);
    }
}
