#include "ovs/flow/endpoint/plan.h"

#include "render/units.h"

void dps_offer_candidate(struct dps_candidates *best, const struct dps_known_port *port, int rank)
{
    if (!rank || rank < best->rank)
        return;
    if (rank > best->rank)
        *best = (struct dps_candidates){ rank };
    if (best->n < DPS_MOST_CANDIDATES)
        best->at[best->n] = port;
    best->n++;
}

static void put_candidate(struct dps_buf *out, const struct dps_known_port *port)
{
    dps_buf_printf(out, "%.80s", port->name);
    if (port->datapath)
        dps_buf_printf(out, " in %.50s", dps_datapath_name(port->datapath));
    else if (port->bridge && port->bridge->name)
        dps_buf_printf(out, " on %.50s", port->bridge->name);
}

int dps_plan_explain(struct dps_packet_plan *plan, int rc, const struct dps_candidates *best,
                     const char *remedy)
{
    if (best) {
        struct dps_buf text = { 0 };
        dps_buf_puts(&text, plan->err->text);
        size_t n_named = DPS_MIN(best->n, (size_t)DPS_MOST_CANDIDATES);
        for (size_t i = 0; i < n_named; i++) {
            dps_buf_puts(&text, i ? ", " : ": ");
            put_candidate(&text, best->at[i]);
        }
        if (best->n > n_named)
            dps_buf_printf(&text, " and %s more", dps_human_exact(best->n - n_named).text);
        dps_reject(plan->err, rc, "%s", dps_buf_str(&text));
        plan->failed |= text.failed;
        dps_buf_free(&text);
    }
    if (remedy)
        dps_error_remedy(plan->err, "%s", remedy);
    return rc;
}

void dps_plan_add_note(void *context, const char *note)
{
    struct dps_packet_plan *plan = context;
    plan->failed |= !dps_names_add(plan->notes, note);
}
