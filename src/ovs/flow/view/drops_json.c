/* The view "drops" as JSON. */
#include "ovs/flow/analysis/recirc_path.h"
#include "ovs/flow/drop/groups.h"
#include "ovs/flow/view/drop_groups.h"
#include "ovs/flow/view/json_totals.h"
#include "ovs/flow/view/view.h"
#include "render/json.h"
#include "render/text.h"

#define SHORTENED_FLOW 200

struct drops_json_writer {
    struct dps_drop_context context;
    const struct dps_owners *owners; /* May be NULL. */
    struct dps_buf *out;
    struct dps_buf text;
};

/* Moves the writer's text into a member, which is null if there is no text. */
static void put_text(struct drops_json_writer *writer, const char *key)
{
    dps_json_string(writer->out, key, writer->text.len ? dps_scratch_take(&writer->text) : NULL);
}

static void put_rule(struct drops_json_writer *writer, const struct dps_drop *drop)
{
    struct dps_buf *out = writer->out;
    const struct dps_flow *flow = drop->flow;
    struct dps_table_digits digits;
    if (flow || drop->kind != DPS_BY_METER)
        dps_buf_put_slice(&writer->text,
                          dps_dump_table_name(writer->context.dump, drop->table, &digits));
    put_text(writer, "table");
    dps_json_sum(out, "priority", flow ? flow->priority : 0, flow);
    if (flow)
        dps_json_hex(out, "cookie", flow->cookie);
    else
        dps_json_null(out, "cookie");
}

static void put_ovn_records(struct drops_json_writer *writer, const struct dps_drop *drop)
{
    const struct dps_ovn *ovn = writer->context.ovn;
    const struct dps_ovn_record *acl = dps_drop_acl(&writer->context, drop);
    dps_json_string(writer->out, "stage", dps_ovn_stage(ovn, drop->cookie));
    if (acl)
        dps_ovn_quote_acl(ovn, acl, &writer->text);
    put_text(writer, "acl");
    dps_buf_puts(&writer->text, acl ? dps_ovn_text(acl, "name") : "");
    put_text(writer, "acl_name");
}

static void put_ports(struct drops_json_writer *writer, const struct dps_drop *drop)
{
    struct dps_buf *out = writer->out;
    struct dps_port_violations ports = dps_drop_violations(writer->context.list, drop);
    dps_json_open(out, "ports", '[');
    for (size_t i = 0; i < ports.n; i++) {
        dps_json_open(out, NULL, '{');
        dps_put_violating_port(&writer->text, writer->context.ovn, &ports.at[i]);
        put_text(writer, "port");
        dps_json_string(out, "direction", ports.at[i].is_egress ? "to" : "from");
        dps_json_sum(out, "packets", ports.at[i].packets, ports.add_up);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

static void put_shortened_flow(struct drops_json_writer *writer, const struct dps_flow *flow)
{
    dps_json_open(writer->out, NULL, '{');
    dps_json_line_and_counters(writer->out, flow);
    dps_buf_put_slice(&writer->text, dps_slice_take(dps_flow_text(flow), SHORTENED_FLOW));
    dps_buf_puts(&writer->text, "...");
    put_text(writer, "flow");
    dps_json_close(writer->out, '}');
}

static void put_path(struct drops_json_writer *writer, const struct dps_drop_cause *cause)
{
    dps_json_hex(writer->out, "recirc_id", cause->drop->flow->recirc_id);
    dps_json_open(writer->out, "path", '[');
    for (size_t i = cause->n_path; i--;) {
        if (cause->is_long_repeat[i])
            put_shortened_flow(writer, cause->path[i]);
        else
            dps_json_flow_object(writer->out, NULL, cause->path[i], writer->owners);
    }
    dps_json_close(writer->out, ']');
}

static void put_cause(struct drops_json_writer *writer, const struct dps_drop_cause *cause)
{
    struct dps_buf *out = writer->out;
    const struct dps_drop *drop = cause->drop;
    dps_json_sum(out, "packets", cause->totals.packets, true);
    dps_json_sum(out, "bytes", cause->totals.bytes, cause->totals.n_with_bytes);
    dps_json_string(out, "kind", dps_drop_kind_key(drop->kind));
    dps_json_string(out, "cause", *cause->name ? cause->name : NULL);
    if (drop->flow && drop->flow->kind == DPS_DATAPATH)
        put_path(writer, cause);
    else
        put_rule(writer, drop);
    const char *in_port = dps_drop_in_port(&writer->context, drop);
    if (in_port)
        dps_json_string(out, "in_port", in_port);
    if (writer->context.ovn)
        put_ovn_records(writer, drop);
    if (drop->kind == DPS_BY_PORT_SECURITY)
        put_ports(writer, drop);
    dps_json_open(out, "flows", '[');
    DPS_EACH (flow, &cause->flows)
        dps_json_flow_object(out, NULL, *flow, writer->owners);
    dps_buf_puts(out, "]}");
}

static int put_lists(const struct dps_flow_view *view, const struct dps_drops *drops,
                     struct dps_output *out, struct dps_error *err)
{
    static const char *const lists[DPS_N_FATES] = {
        [DPS_LOST] = "causes",         [DPS_REJECTED] = "rejected", [DPS_NOT_LOST] = "not_lost",
        [DPS_UNDECIDED] = "undecided", [DPS_OLDER] = "older",
    };
    struct drops_json_writer writer = { .out = &out->buf };
    size_t i = 0;
    int rc = 0;
    for (enum dps_fate fate = 0; fate < DPS_N_FATES; fate++) {
        dps_json_open(&out->buf, lists[fate], '[');
        for (; !rc && i < drops->causes.n && drops->causes.at[i].drop->fate == fate; i++) {
            const struct dps_drop_cause *cause = &drops->causes.at[i];
            writer.context = dps_drop_context_of(view, cause->dump);
            writer.owners = dps_owners_of(view, cause->dump);
            rc = dps_json_open_entry(out, cause->dump->label, err);
            put_cause(&writer, cause);
        }
        dps_json_close(&out->buf, ']');
    }
    dps_scratch_free(&writer.text, &out->buf);
    return rc;
}

/* Without flows there are no counters, but it shows which groups would drop. */
static void put_dead_groups(const struct dps_flow_view *view, struct dps_buf *out)
{
    struct drops_json_writer writer = { .out = out };
    dps_json_unknown_totals(out);
    dps_json_null(out, "kinds");
    dps_json_open(out, "empty_groups", '[');
    for (const struct dps_dump *dump = view->dumps; dump < view->dumps + view->n_dumps; dump++) {
        DPS_EACH (group, &dump->config.groups) {
            const struct dps_group_exits *exits = dps_find_exits(&dump->config, group->id);
            if (!dps_group_is_dead(exits))
                continue;
            dps_json_open(out, NULL, '{');
            dps_json_bridge(out, dump->label);
            dps_json_u64(out, "id", group->id);
            dps_put_dead_group(&writer.text, group->id, exits->n_buckets);
            put_text(&writer, "cause");
            dps_json_slice(out, "group", group->text);
            dps_json_close(out, '}');
        }
    }
    dps_json_close(out, ']');
    dps_scratch_free(&writer.text, out);
}

int dps_write_flow_drops_json(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    struct dps_drops drops = { 0 };
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        struct dps_drop_context context = dps_drop_context_of(view, &view->dumps[i]);
        rc = dps_drops_add_with_paths(&drops, &context, err);
    }
    if (!rc) {
        dps_array_sort(&drops.causes, dps_drop_causes_compare);
        dps_json_open_view(&out->buf, view);
        if (view->dumps->lacks_flows)
            put_dead_groups(view, &out->buf);
        else
            dps_json_drop_sums(&out->buf, &drops.sums);
        rc = put_lists(view, &drops, out, err);
        dps_buf_puts(&out->buf, "}\n");
    }
    dps_drops_free(&drops);
    return rc;
}
