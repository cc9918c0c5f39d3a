/* The view "drops" as text: the causes by fate, each with the flows that counted it. */
#include "ovs/flow/analysis/recirc_path.h"
#include "ovs/flow/drop/groups.h"
#include "ovs/flow/view/drop_groups.h"
#include "ovs/flow/view/drop_text.h"
#include "ovs/flow/view/outline.h"
#include "render/text.h"
#include "render/units.h"

struct drops_writer {
    struct dps_outline *outline;
    struct dps_drop_context context;
    struct dps_drops drops;
    struct dps_buf text;
};

/* Moves the writer's text into a row of the outline. */
static void add_row(struct drops_writer *writer, uint8_t depth, bool is_bold)
{
    dps_outline_add_text(writer->outline, depth, dps_scratch_take(&writer->text), is_bold);
}

static void put_title(struct dps_buf *text, const struct dps_drop_sums *sums, bool filtered)
{
    const struct dps_flow_totals *totals = &sums->fates[DPS_LOST];
    bool has_others = false;
    for (enum dps_fate fate = DPS_LOST + 1; fate < DPS_N_FATES; fate++)
        has_others |= sums->fates[fate].packets > 0;
    if (!totals->n_flows && !totals->packets && !has_others) {
        dps_buf_puts(text, filtered ? "The filter keeps no drop flow" : "There is no drop flow");
    } else if (totals->n_flows && !totals->n_counted && !totals->packets) {
        dps_buf_printf(text, "The dump has no counters for its %s",
                       dps_human_counted(totals->n_flows, "drop flow").text);
    } else {
        dps_put_fate_title(text, sums, DPS_LOST);
        if (totals->n_flows && totals->packets == sums->packets[DPS_LOST][DPS_BY_FLOW])
            dps_buf_printf(text, ", by %s of %s", dps_human_exact(totals->n_hit).text,
                           dps_human_counted(totals->n_flows, "drop flow").text);
    }
}

/* Lists the ports that violated port security.  A single port is in the cause's name already. */
static void add_ports(struct drops_writer *writer, const struct dps_drop_cause *cause)
{
    struct dps_port_violations ports = dps_drop_violations(writer->context.list, cause->drop);
    for (size_t i = 0; (ports.n > 1 || ports.has_rest) && ports.add_up && i < ports.n; i++) {
        dps_buf_puts(&writer->text, dps_human_counted(ports.at[i].packets, "packet").text);
        dps_buf_puts(&writer->text, ports.at[i].is_egress ? " to " : " from ");
        dps_put_violating_port(&writer->text, writer->context.ovn, &ports.at[i]);
        add_row(writer, 2, false);
    }
}

static void add_path(struct drops_writer *writer, const struct dps_drop_cause *cause)
{
    if (cause->n_path)
        dps_outline_add_text(writer->outline, 2, "The busiest way there", false);
    for (size_t i = cause->n_path; i--;) {
        if (cause->is_long_repeat[i]) {
            dps_buf_printf(&writer->text, "The flow of line %u, as above", cause->path[i]->line);
            add_row(writer, 3, false);
        } else {
            dps_outline_add_flows(writer->outline, 3, &cause->path[i], 1);
        }
    }
}

static void add_cause(struct drops_writer *writer, const struct dps_drop_cause *cause)
{
    struct dps_outline *outline = writer->outline;
    struct dps_buf *text = &writer->text;
    bool has_flows = cause->flows.n;
    dps_buf_puts(text, dps_human_counted(cause->totals.packets, "packet").text);
    if (*cause->name)
        dps_buf_printf(text, ": %s", cause->name);
    if (*cause->name && has_flows) {
        add_row(writer, 1, true);
        dps_buf_puts(text, "Counted");
    }
    dps_put_drop_place(text, &writer->context, cause->drop);
    add_row(writer, *cause->name && has_flows ? 2 : 1, !*cause->name || !has_flows);

    const struct dps_ovn_record *acl = dps_drop_acl(&writer->context, cause->drop);
    if (acl) {
        dps_ovn_quote_acl(writer->context.ovn, acl, text);
        add_row(writer, 2, false);
    }
    add_ports(writer, cause);
    dps_outline_add_flows(outline, 2, cause->flows.at, cause->flows.n);
    add_path(writer, cause);
}

/* Without flows there are no counters, but it shows which groups would drop. */
static void add_dead_groups(struct drops_writer *writer, const struct dps_bridge_config *config)
{
    size_t n_dead = dps_count_dead_groups(config);
    dps_buf_printf(&writer->text,
                   "%s of %s drop%s every packet; the input has no flows to count them",
                   dps_human_exact(n_dead).text, dps_human_counted(config->groups.n, "group").text,
                   n_dead == 1 ? "s" : "");
    add_row(writer, 0, false);
    for (size_t i = 0; i < config->groups.n; i++) {
        const struct dps_group_exits *exits = &config->group_exits.at[i];
        if (!dps_group_is_dead(exits))
            continue;
        dps_put_dead_group(&writer->text, config->groups.at[i].id, exits->n_buckets);
        add_row(writer, 1, true);
        dps_buf_put_slice(&writer->text, config->groups.at[i].text);
        add_row(writer, 2, false);
    }
}

static int write_dump(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    struct drops_writer writer = { outline, dps_drop_context_of(outline->view, outline->dump) };
    int rc = dps_drops_add_with_paths(&writer.drops, &writer.context, err);
    dps_outline_put_heading(outline, DPS_SLICE(""), out);
    if (outline->dump->lacks_flows) {
        add_dead_groups(&writer, &outline->dump->config);
    } else {
        put_title(&writer.text, &writer.drops.sums, outline->view->filtered);
        add_row(&writer, 0, false);
    }
    enum dps_fate fate = DPS_LOST;
    for (size_t i = 0; !rc && i < writer.drops.causes.n; i++) {
        const struct dps_drop_cause *cause = &writer.drops.causes.at[i];
        if (cause->drop->fate != fate) {
            fate = cause->drop->fate;
            rc = dps_outline_write(outline, out, err);
            dps_buf_putc(&out->buf, '\n');
            dps_put_fate_title(&writer.text, &writer.drops.sums, fate);
            add_row(&writer, 0, false);
        }
        add_cause(&writer, cause);
    }
    rc = rc ?: dps_outline_write(outline, out, err);
    dps_scratch_free(&writer.text, &out->buf);
    dps_drops_free(&writer.drops);
    return rc;
}

int dps_write_flow_drops(const struct dps_flow_view *view, struct dps_output *out,
                         struct dps_error *err)
{
    return dps_outline_each(view, write_dump, out, err);
}
