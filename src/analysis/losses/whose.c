/* Whose the lost packets were: their senders and receivers, and who is behind those addresses. */
#include "analysis/losses/claim.h"
#include "analysis/netns/namespaces.h"
#include "analysis/route/addresses.h"
#include "analysis/socket/sockets.h"
#include "render/json.h"

#define MAX_NAMED 3   /* In the words. */
#define MAX_LISTED 10 /* In JSON. */

/* One end of a flow.  'side' begins its keys, and is NULL for an end that gets none. */
struct flow_end {
    const char *side, *protocol, *address, *port;
};

static void put_key(struct dps_facts *whose, const struct flow_end *end, const char *key,
                    const char *text)
{
    if (!end->side)
        return;
    struct dps_human name = dps_human_printf("%s_%s", end->side, key);
    (!strcmp(key, "pid") ? dps_facts_digits : dps_facts_text)(whose, name.text, text);
}

/* Appends " in namespace web, of curl (pid 7)", as far as that is known and is news. */
static void put_owner(const struct dps_loss_case *loss, const struct flow_end *end,
                      struct dps_facts *whose)
{
    struct dps_address_home home;
    if (!*end->address || !dps_address_find(loss->analyzer, end->address, loss->netns, &home))
        return;
    put_key(whose, end, "netns", dps_netns_name(loss->analyzer, home.netns));
    if (!loss->netns || strcmp(home.netns, loss->netns) != 0) {
        struct dps_facts place = { 0 };
        dps_netns_describe(loss->analyzer, home.netns, &place);
        if (place.words.len)
            dps_buf_printf(&whose->words, " in %s", dps_facts_words(&place));
        dps_facts_free(&place);
    }
    struct dps_socket_holder holder;
    if (!*end->port ||
        !dps_socket_find_holder(loss->analyzer, home.netns, end->protocol, end->address, end->port,
                                &holder) ||
        !*holder.process)
        return;
    dps_buf_printf(&whose->words, ", of %s (pid %s)", holder.process, holder.pid);
    put_key(whose, end, "process", holder.process);
    put_key(whose, end, "pid", holder.pid);
    put_key(whose, end, "unit", holder.unit);
    put_key(whose, end, "container", holder.container);
    put_key(whose, end, "pod", holder.pod);
}

/* Takes the groups without an address out, and returns their packets. */
static double remove_unknown(dps_lost_flows *groups, bool are_senders)
{
    double packets = 0;
    size_t n = 0;
    DPS_EACH (group, groups) {
        if (*(are_senders ? group->source : group->destination))
            groups->at[n++] = *group;
        else
            packets += group->packets;
    }
    groups->n = n;
    return packets;
}

static void put_senders(const struct dps_loss_case *loss, dps_lost_flows *senders,
                        struct dps_facts *whose)
{
    double n_unknown = remove_unknown(senders, true);
    bool is_single = senders->n == 1 && n_unknown == 0;
    const char *addresses[MAX_LISTED];
    for (size_t i = 0; i < DPS_MIN(senders->n, (size_t)MAX_LISTED); i++) {
        const struct dps_lost_flow *sender = &senders->at[i];
        addresses[i] = sender->source;
        if (i >= MAX_NAMED)
            continue;
        dps_facts_say(whose, "; ", "from ");
        dps_flow_put_endpoint(&whose->words, sender->source,
                              dps_flow_is_reply(sender) ? sender->source_port : "");
        if (!is_single)
            dps_buf_printf(&whose->words, " (%s)", dps_human_total(sender->packets).text);
        put_owner(loss,
                  &(struct flow_end){ senders->n == 1 ? "source" : NULL, sender->protocol,
                                      sender->source, sender->source_port },
                  whose);
    }
    if (senders->n > MAX_NAMED)
        dps_facts_say(whose, "; ", "from %s more", dps_human_exact(senders->n - MAX_NAMED).text);
    if (senders->n && n_unknown > 0)
        dps_facts_say(whose, "; ", "%s from senders that were not kept",
                      dps_human_total(n_unknown).text);
    if (senders->n == 1)
        dps_facts_text(whose, "source", addresses[0]);
    dps_facts_texts(whose, "sources", addresses, DPS_MIN(senders->n, (size_t)MAX_LISTED));
}

/* The title has the destination if there is only one.  It is then repeated only for its owner. */
static void put_receivers(const struct dps_loss_case *loss, dps_lost_flows *receivers,
                          struct dps_facts *whose)
{
    bool is_single = remove_unknown(receivers, false) == 0 && receivers->n == 1;
    for (size_t i = 0; i < DPS_MIN(receivers->n, (size_t)MAX_NAMED); i++) {
        const struct dps_lost_flow *receiver = &receivers->at[i];
        size_t start = whose->words.len;
        dps_facts_say(whose, "; ", "%s", "");
        if (!is_single)
            dps_flow_put_protocol(&whose->words, receiver->protocol);
        dps_buf_puts(&whose->words, "to ");
        dps_flow_put_endpoint(&whose->words, receiver->destination, receiver->destination_port);
        size_t end = whose->words.len;
        if (!is_single) {
            dps_buf_printf(&whose->words, " (%s)", dps_human_total(receiver->packets).text);
            continue;
        }
        /* An analysis that has words of its own has named the receiver, if that matters. */
        if (!loss->whose.words.len && !dps_case_is(loss, "no_socket"))
            put_owner(loss,
                      &(struct flow_end){ "destination", receiver->protocol, receiver->destination,
                                          receiver->destination_port },
                      whose);
        if (whose->words.len == end)
            whose->words.len = start;
    }
    if (receivers->n > MAX_NAMED)
        dps_facts_say(whose, "; ", "to %s more", dps_human_exact(receivers->n - MAX_NAMED).text);
}

static void put_port(struct dps_buf *out, const char *key, const char *port)
{
    dps_json_sum(out, key, strtoul(port, NULL, 10), *port);
}

static void put_flows(const dps_lost_flows *flows, struct dps_facts *whose)
{
    if (!flows->n || !dps_facts_key(whose, "flows"))
        return;
    struct dps_buf *out = &whose->json;
    dps_json_open(out, "flows", '[');
    for (size_t i = 0; i < DPS_MIN(flows->n, (size_t)MAX_LISTED); i++) {
        const struct dps_lost_flow *flow = &flows->at[i];
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "protocol", *flow->protocol ? flow->protocol : NULL);
        dps_json_string(out, "source", *flow->source ? flow->source : NULL);
        put_port(out, "source_port", flow->source_port);
        dps_json_string(out, "destination", *flow->destination ? flow->destination : NULL);
        put_port(out, "destination_port", flow->destination_port);
        dps_json_double(out, "packets", flow->packets);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

void dps_claim_put_whose(const struct dps_loss_case *loss, struct dps_facts *whose)
{
    const dps_lost_flows *flows = &loss->claim->flows;
    dps_lost_flows groups = { 0 };
    bool ok = dps_flows_grouped(flows, DPS_BY_SOURCE, &groups);
    put_senders(loss, &groups, whose);
    ok &= dps_flows_grouped(flows, DPS_BY_SERVICE, &groups);
    put_receivers(loss, &groups, whose);
    ok &= dps_flows_grouped(flows, DPS_BY_SERVICE | DPS_BY_SOURCE | DPS_BY_SOURCE_PORT, &groups);
    put_flows(&groups, whose);
    loss->analyzer->findings->failed |= !ok;
    dps_array_free(&groups);
}
