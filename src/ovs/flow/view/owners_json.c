/* The view "owners" as JSON: the kinds of all bridges together, and every owner of each. */
#include "ovs/flow/analysis/owners_charge.h"
#include "ovs/flow/view/json_totals.h"
#include "render/json.h"

static void put_totals(struct dps_buf *out, const struct dps_flow_totals *totals, size_t n_clauses,
                       size_t n_all)
{
    dps_json_totals(out, totals);
    dps_json_double(out, "share", (double)totals->n_flows / (double)n_all);
    dps_json_u64(out, "clauses", n_clauses);
}

static void put_kinds(struct dps_buf *out, const struct dps_charges *charges, size_t n_dumps,
                      size_t n_all)
{
    struct dps_owner_kind_sum kinds[DPS_N_OWNER_KINDS];
    for (enum dps_owner_kind kind = 0; kind < DPS_N_OWNER_KINDS; kind++) {
        kinds[kind] = (struct dps_owner_kind_sum){ kind };
        for (size_t i = 0; i < n_dumps; i++) {
            dps_flow_totals_merge(&kinds[kind].totals, &charges[i].kinds[kind].totals);
            kinds[kind].n_owners += charges[i].kinds[kind].n_owners;
            kinds[kind].n_clauses += charges[i].kinds[kind].n_clauses;
        }
    }
    dps_json_open(out, "kinds", '[');
    for (size_t i = 0, n = dps_rank_owner_kinds(kinds); i < n; i++) {
        dps_json_next_line(out);
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "kind", dps_owner_kind_key(kinds[i].kind));
        put_totals(out, &kinds[i].totals, kinds[i].n_clauses, n_all);
        dps_json_u64(out, "objects", kinds[i].n_owners);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

static void put_lacks(struct dps_buf *out, const struct dps_charges *charges, size_t n_dumps)
{
    enum dps_owners_lack least = DPS_LACKS_COOKIES;
    for (size_t i = 0; i < n_dumps; i++)
        least = DPS_MIN(least, charges[i].lack);
    /* The databases are those of this input if they explain any one of its bridges. */
    static const char *const names[] = { "northbound", "southbound" };
    dps_json_strings(out, "lacks", names, DPS_MIN((size_t)least, DPS_COUNT(names)));
}

static int put_owners(struct dps_output *out, const struct dps_charges *charges, const char *bridge,
                      size_t n_all, struct dps_error *err)
{
    struct dps_buf *buf = &out->buf;
    int rc = 0;
    for (size_t i = 0; !rc && i < charges->ranking.n; i++) {
        const struct dps_owner *owner = charges->ranking.at[i];
        rc = dps_json_open_entry(out, bridge, err);
        dps_json_string(buf, "kind", dps_owner_kind_key(owner->kind));
        dps_json_string(buf, "name", owner->name ?: owner->rule);
        dps_json_string(buf, "rule", owner->rule);
        dps_json_string(buf, "datapath", owner->datapath);
        dps_json_string(buf, "uuid", owner->uuid);
        put_totals(buf, &owner->totals, owner->n_clauses, n_all);
        dps_json_u64(buf, "shared_clauses", owner->n_shared);
        if (owner->sharers.n) {
            dps_json_open(buf, "shared_by", '[');
            DPS_EACH (id, &owner->sharers) {
                const struct dps_owner *sharer = &charges->owners.at[*id];
                dps_json_string(buf, NULL, sharer->uuid ?: sharer->name ?: sharer->rule);
            }
            dps_json_close(buf, ']');
        }
        dps_json_close(buf, '}');
    }
    return rc;
}

static int put_view(struct dps_output *out, const struct dps_flow_view *view,
                    const struct dps_charges *charges, struct dps_error *err)
{
    struct dps_flow_totals all = dps_totals_of_dumps(view->dumps, view->n_dumps);
    dps_json_open_view(&out->buf, view);
    dps_json_totals(&out->buf, &all);
    put_lacks(&out->buf, charges, view->n_dumps);
    put_kinds(&out->buf, charges, view->n_dumps, all.n_flows);
    dps_json_open(&out->buf, "objects", '[');
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++)
        rc = put_owners(out, &charges[i], view->dumps[i].label, all.n_flows, err);
    dps_buf_puts(&out->buf, "]}\n");
    return rc;
}

int dps_write_flow_owners_json(const struct dps_flow_view *view, struct dps_output *out,
                               struct dps_error *err)
{
    struct dps_charges *charges = calloc(view->n_dumps, sizeof *charges);
    if (!charges)
        return dps_no_memory(err);
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++)
        rc = dps_charges_make(&charges[i], &view->dumps[i], dps_owners_of(view, &view->dumps[i]),
                              err);
    rc = rc ?: put_view(out, view, charges, err);
    for (size_t i = 0; i < view->n_dumps; i++)
        dps_charges_free(&charges[i]);
    free(charges);
    return rc;
}
