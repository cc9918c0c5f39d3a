/* Says what has become of a packet, in the words of whoever set the network up. */
#include <ctype.h>
#include <inttypes.h>

#include "ovs/flow/drop/ovn_kinds.h"
#include "ovs/flow/drop/ports.h"
#include "ovs/flow/drop/words.h"
#include "ovs/flow/trace/verdict.h"
#include "render/units.h"

#define MOST_PORTS_NAMED 6

static void put_table(struct dps_buf *out, const struct dps_step *lookup)
{
    struct dps_table_digits digits;
    struct dps_slice name = dps_step_table_name(lookup, &digits);
    dps_buf_printf(out, "table %.*s", DPS_SLICE_ARGS(name));
}

static const char *datapath_name(const struct dps_path_verdict *verdict,
                                 const struct dps_step *lookup)
{
    return verdict->ovn && lookup ? dps_ovn_name(verdict->ovn, lookup->lookup.datapath, 0) : NULL;
}

static const char *port_name(const struct dps_path_verdict *verdict, const struct dps_step *lookup,
                             uint64_t key)
{
    return verdict->ovn && key ? dps_ovn_name(verdict->ovn, lookup->lookup.datapath, key) : NULL;
}

/* Appends " in r0", or else " in table 3 of br0". */
static void put_place(struct dps_buf *out, const struct dps_path_verdict *verdict,
                      const struct dps_step *lookup)
{
    const char *datapath = datapath_name(verdict, lookup);
    if (datapath) {
        dps_buf_printf(out, " in %s", datapath);
    } else if (lookup) {
        dps_buf_puts(out, " in ");
        put_table(out, lookup);
        if (lookup->bridge->name)
            dps_buf_printf(out, " of %s", lookup->bridge->name);
    }
}

static void put_output(struct dps_buf *out, const struct dps_trace_path *path,
                       const struct dps_path_verdict *verdict, const struct dps_step *output)
{
    const struct dps_bridge_port *port = dps_bridge_port_at(output->bridge, output->output.port);
    const struct dps_step *lookup = dps_step_lookup(path, output);
    const char *logical = lookup ? port_name(verdict, lookup, lookup->lookup.out_port) : NULL;
    if (port && port->remote_ip) {
        dps_buf_printf(out, "the tunnel %s", port->name);
        if (output->output.remote)
            dps_buf_printf(out, " to %s", output->output.remote);
        if (logical && lookup->lookup.out_port < DPS_OVN_FIRST_GROUP_KEY)
            dps_buf_printf(out, ", for %s", logical);
        return;
    }
    dps_buf_puts(out, port || output->output.port == DPS_PORT_LOCAL ? "" : "port ");
    dps_put_port_name(out, output->bridge, output->output.port);
    logical = port && port->pod            ? port->pod
              : port && port->logical_port ? port->logical_port
                                           : logical;
    if (logical && !(port && !strcmp(logical, port->name)))
        dps_buf_printf(out, " (%s)", logical);
    if (port && port->liveness == DPS_PORT_IS_DOWN && output->output.port != DPS_PORT_LOCAL)
        dps_buf_puts(out, ", which is down");
}

static void put_outputs(struct dps_buf *out, const struct dps_trace_path *path,
                        const struct dps_path_verdict *verdict)
{
    size_t n_all = 0, n_named = 0;
    DPS_EACH (step, &path->steps)
        n_all += dps_step_delivers(step);
    dps_buf_puts(out, "delivered to ");
    /* A port that followed a tunnel would seem to be behind it. */
    for (int tunnels = 0; tunnels < 2; tunnels++) {
        DPS_EACH (step, &path->steps) {
            if (!dps_step_delivers(step) || !!step->output.remote != tunnels ||
                n_named == MOST_PORTS_NAMED)
                continue;
            dps_buf_puts(out, !n_named ? "" : n_named + 1 == n_all ? " and " : ", ");
            put_output(out, path, verdict, step);
            n_named++;
        }
    }
    dps_put_more(out, n_all, n_named);
    if (n_all == 1 && verdict->end->output.is_reply) {
        dps_buf_puts(out, ", as a reply that is made");
        put_place(out, verdict, &path->steps.at[verdict->end->output.replier]);
    }
}

static void put_flow(struct dps_buf *out, const struct dps_flow *flow)
{
    struct dps_slice match = dps_flow_conditions(flow);
    dps_buf_printf(out, " by priority %u%s%.*s", flow->priority, match.len ? ": " : "",
                   DPS_SLICE_ARGS(match));
}

static bool is_of_disabled_port(const struct dps_trace_path *path, const struct dps_step *lookup)
{
    if (lookup->parent == DPS_NO_ID)
        return false;
    struct dps_outcome outcome;
    dps_outcome_read(&outcome, lookup->bridge->dump, path->steps.at[lookup->parent].lookup.flow);
    return outcome.ovn_marks & DPS_OVN_PORT_IS_DISABLED;
}

static void put_port_security(struct dps_buf *out, const struct dps_trace_path *path,
                              const struct dps_path_verdict *verdict)
{
    const struct dps_step *lookup = verdict->cause;
    bool is_egress = lookup->lookup.table >= DPS_OVN_FIRST_EGRESS_TABLE;
    struct dps_port_violation violation = {
        .datapath = lookup->lookup.datapath,
        .port = is_egress ? lookup->lookup.out_port : lookup->lookup.in_port,
    };
    if (datapath_name(verdict, lookup))
        put_place(out, verdict, lookup);
    else
        violation.name = dps_interface_of(lookup->bridge->dump, violation.datapath, violation.port);
    if (is_of_disabled_port(path, lookup)) {
        dps_buf_puts(out, ": it comes from ");
        dps_put_violating_port(out, verdict->ovn, &violation);
        dps_buf_puts(out, ", which is disabled");
        return;
    }
    dps_buf_puts(out, " by ");
    dps_put_port_security(out, verdict->ovn, &violation);
    dps_buf_printf(out, ", which does not allow this %s", is_egress ? "destination" : "source");
}

static void put_unbound_port(struct dps_buf *out, const struct dps_path_verdict *verdict)
{
    const struct dps_step *lookup = verdict->cause;
    const char *name = port_name(verdict, lookup, lookup->lookup.out_port);
    put_place(out, verdict, lookup);
    if (name)
        dps_buf_printf(out, ": port %s is bound nowhere", name);
    else
        dps_buf_printf(out, ": logical port %" PRIu32 " is bound nowhere", lookup->lookup.out_port);
}

static void put_miss(struct dps_buf *out, const struct dps_path_verdict *verdict)
{
    const struct dps_step *lookup = verdict->cause;
    bool has_flows =
        !lookup->text && dps_map_find(&lookup->bridge->tables, DPS_BYTES_OF(lookup->lookup.table));
    put_place(out, &(struct dps_path_verdict){ 0 }, lookup);
    dps_buf_puts(out, has_flows ? ": no flow matches" : ": the table has no flows");
}

/* Appends what follows "dropped" or "rejected". */
static void put_cause(struct dps_buf *out, const struct dps_trace_path *path,
                      const struct dps_path_verdict *verdict)
{
    static const struct dps_drop_list no_counters;
    const struct dps_step *lookup = verdict->cause;
    const struct dps_drop_context context = { lookup->bridge->dump, &no_counters, verdict->ovn };
    enum dps_drop_kind kind = verdict->drop.kind;
    if (kind == DPS_BY_PORT_SECURITY) {
        put_port_security(out, path, verdict);
    } else if (kind == DPS_BY_UNBOUND_PORT) {
        put_unbound_port(out, verdict);
    } else if (kind == DPS_BY_TABLE_MISS) {
        put_miss(out, verdict);
    } else if (kind == DPS_BY_DEFAULT_DENY) {
        put_place(out, verdict, lookup);
        dps_buf_puts(out, ": no ACL allows it, and default_acl_drop is set");
    } else if (kind == DPS_BY_LOOPBACK) {
        put_place(out, verdict, lookup);
        dps_buf_puts(out, ": it would go back to the port that it came from");
    } else {
        size_t start = out->len;
        if (kind == DPS_BY_ACL)
            put_place(out, verdict, lookup);
        dps_buf_puts(out, kind == DPS_BY_ACL || kind == DPS_BY_ROUTER_POLICY ? " by " : ": ");
        size_t before_cause = out->len;
        dps_put_drop_cause(out, &context, &verdict->drop);
        if (out->len > before_cause)
            return;
        out->len = start;
        put_place(out, &(struct dps_path_verdict){ 0 }, lookup);
        put_flow(out, lookup->lookup.flow);
    }
}

static void put_fate(struct dps_buf *out, const struct dps_trace_path *path,
                     const struct dps_path_verdict *verdict)
{
    const struct dps_step *end = verdict->end;
    if (verdict->apart_from_doubt == DPS_DELIVERED) {
        put_outputs(out, path, verdict);
    } else if (verdict->cause) {
        dps_buf_puts(out, verdict->drop.fate == DPS_REJECTED ? "rejected" : "dropped");
        put_cause(out, path, verdict);
    } else {
        dps_buf_puts(out, verdict->apart_from_doubt == DPS_DROPPED ? "dropped" : "not delivered");
        if (!end)
            return;
        put_place(out, verdict, dps_step_lookup(path, end));
        dps_buf_printf(out, ": %s%s",
                       end->kind == DPS_STEP_CONTROLLER && end->controller ? "it " : "", end->text);
    }
}

void dps_put_verdict(struct dps_buf *out, const struct dps_trace_path *path,
                     const struct dps_path_verdict *verdict)
{
    size_t start = out->len;
    const struct dps_step *doubt = verdict->doubt;
    if (doubt) {
        dps_buf_printf(out, "unknown: %s", doubt->text);
        if (doubt->is_tentative || verdict->apart_from_doubt != DPS_DROPPED)
            dps_buf_puts(out, doubt->is_tentative ? ". Apart from that it is " : ". It is also ");
    }
    if (!doubt || doubt->is_tentative || verdict->apart_from_doubt == DPS_DELIVERED)
        put_fate(out, path, verdict);
    else if (verdict->apart_from_doubt == DPS_TO_CONTROLLER)
        dps_buf_puts(out, "sent to the controller");
    if (!out->failed)
        out->data[start] = (char)toupper((unsigned char)out->data[start]);
}

void dps_put_choices(struct dps_buf *out, const struct dps_trace_path *path)
{
    struct dps_intern said = { .borrows = true };
    DPS_EACH (step, &path->steps) {
        size_t n_said = said.keys.n;
        if (step->kind == DPS_STEP_CHOICE && dps_intern(&said, dps_slice_of(step->text)) >= n_said)
            dps_buf_printf(out, "%s%s", n_said ? " and " : "", step->text);
    }
    dps_intern_free(&said);
}

/* Whether all paths have the sentence that 'out' has from 'start' on. */
static bool all_agree(struct dps_buf *out, size_t start, const struct dps_trace *trace,
                      const struct dps_ovn *ovn, size_t *counts)
{
    struct dps_buf other = { 0 };
    bool agree = true;
    DPS_EACH (path, &trace->paths) {
        struct dps_path_verdict verdict = dps_judge_path(path, ovn);
        counts[verdict.verdict]++;
        dps_buf_clear(&other);
        dps_put_verdict(&other, path, &verdict);
        agree &= dps_slice_equal(dps_buf_slice(&other), dps_slice_skip(dps_buf_slice(out), start));
        out->failed |= other.failed;
    }
    dps_buf_free(&other);
    return agree;
}

void dps_put_trace_verdict(struct dps_buf *out, const struct dps_trace *trace,
                           const struct dps_ovn *ovn)
{
    static const char *const phrases[] = { "delivered", "dropped", "sent to the controller",
                                           "not known" };
    if (trace->lacks_paths) {
        dps_buf_printf(out, "Unknown: it is past the limit of %s branches, %s steps or %d MiB",
                       dps_human_exact(DPS_MAX_PATHS).text, dps_human_exact(DPS_MAX_STEPS).text,
                       DPS_MAX_TRACE_BYTES >> 20);
        return;
    }
    size_t start = out->len, counts[DPS_COUNT(phrases)] = { 0 };
    struct dps_path_verdict first = dps_judge_path(trace->paths.at, ovn);
    dps_put_verdict(out, trace->paths.at, &first);
    if (trace->paths.n == 1 || all_agree(out, start, trace, ovn, counts))
        return;
    if (dps_forks_by_length(trace)) {
        dps_buf_puts(out, " (");
        dps_put_choices(out, trace->paths.at);
        dps_buf_putc(out, ')');
        return;
    }
    out->len = start;
    dps_buf_printf(out, "It takes one of %zu branches: ", trace->paths.n);
    const char *separator = "";
    for (size_t i = 0; i < DPS_COUNT(phrases); i++) {
        if (counts[i] == trace->paths.n)
            dps_buf_printf(out, "%s in each", phrases[i]);
        else if (counts[i])
            dps_buf_printf(out, "%s%s in %zu", separator, phrases[i], counts[i]);
        separator = counts[i] ? ", " : separator;
    }
}
