#include "ovs/flow/explain/selection.h"

#include "ovs/flow/drop/drop.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

#define SHORT_UFID 8
#define LONGEST_QUOTE 100
#define QUOTED(slice) DPS_SLICE_ARGS(dps_slice_take(slice, LONGEST_QUOTE))

struct dps_slice dps_flow_ufid(const struct dps_flow *flow)
{
    return dps_kv_find((struct dps_slice){ flow->text, flow->match }, "ufid");
}

void dps_put_flow_handle(struct dps_buf *out, const struct dps_flow *flow)
{
    struct dps_slice ufid = dps_flow_ufid(flow);
    if (ufid.len)
        dps_buf_put_slice(out, dps_slice_take(ufid, SHORT_UFID));
    else
        dps_buf_printf(out, "line:%u", flow->line);
}

static int list_all(struct dps_flow_selection *selection, dps_dumps *dumps,
                    const struct dps_ovn *ovn, struct dps_error *err)
{
    if (!dps_array_reserve(&selection->drops, dumps->n))
        return dps_no_memory(err);
    DPS_EACH (dump, dumps) {
        struct dps_drop_list *drops = &selection->drops.at[selection->drops.n++];
        const size_t first = selection->flows.n;
        *drops = (struct dps_drop_list){ 0 };
        int rc = dps_find_drops(drops, dump, &(struct dps_drop_opts){ ovn }, err);
        if (rc)
            return rc;
        DPS_EACH (flow, &dump->flows) {
            if (!dps_array_push(&selection->flows, (struct dps_chosen_flow){ dump, flow }))
                return dps_no_memory(err);
        }
        DPS_EACH (drop, &drops->all) {
            if (drop->flow && (drop->fate == DPS_LOST || drop->fate == DPS_REJECTED))
                selection->flows.at[first + (size_t)(drop->flow - dump->flows.at)].drop = drop;
        }
    }
    selection->n_all = selection->flows.n;
    return 0;
}

/* Marks the flows of a handle.  Several threads may each have a flow with the same UFID. */
static int mark_handle(struct dps_flow_selection *selection, struct dps_slice handle,
                       struct dps_error *err)
{
    bool has_ufids = false;
    DPS_EACH (chosen, &selection->flows)
        has_ufids = has_ufids || dps_flow_ufid(chosen->flow).len;
    struct dps_slice text = handle, found = { 0 };
    const bool is_ufid = dps_slice_eat(&text, "ufid:");
    const bool is_line =
        dps_slice_eat(&text, "line:") || (!is_ufid && !has_ufids && dps_slice_is_digits(text));
    uint64_t line = 0;
    if (is_line ? !dps_read_u64(text, &line)
                : !text.len || !dps_slice_only(text, "0123456789abcdefABCDEF-"))
        return dps_reject(err, -EINVAL, "'%.*s' is neither a UFID nor a line such as line:12",
                          QUOTED(handle));
    size_t n_found = 0;
    DPS_EACH (chosen, &selection->flows) {
        struct dps_slice ufid = dps_flow_ufid(chosen->flow);
        if (is_line ? chosen->flow->line != line
                    : !dps_slice_equal_nocase(dps_slice_take(ufid, text.len), text))
            continue;
        if (!is_line && n_found && !dps_slice_equal(found, ufid))
            return dps_reject(err, -ENOENT, "several UFIDs start with %.*s, such as %.*s and %.*s",
                              QUOTED(text), QUOTED(found), QUOTED(ufid));
        found = ufid;
        chosen->is_listed = true;
        n_found++;
    }
    if (n_found)
        return 0;
    dps_reject(err, -ENOENT, "no datapath flow %s %.*s",
               is_line ? "starts on line" : "has the UFID", QUOTED(text));
    if (!is_line && !has_ufids)
        dps_error_remedy(err, "only dump-flows -m shows UFIDs; name the flow as line:N");
    else if (!is_line && !is_ufid && dps_slice_is_digits(text))
        dps_error_remedy(err, "for the flow of that line, write line:%.*s", QUOTED(text));
    return -ENOENT;
}

/* Marks the flows of a line that is pasted from a dump, by its UFID or else by its match. */
static int mark_pasted(struct dps_flow_selection *selection, struct dps_slice line,
                       struct dps_error *err)
{
    line = dps_slice_skip_any(line, ", \t");
    if (dps_slice_starts(line, "ufid:"))
        return mark_handle(selection, dps_slice_trim(dps_slice_cut(&line, ',')), err);
    const struct dps_slice match = dps_slice_strip_right(dps_slice_cut_at(&line, "packets:"), ", ");
    bool is_found = false;
    DPS_EACH (chosen, &selection->flows) {
        chosen->is_listed = dps_slice_equal(dps_flow_match(chosen->flow), match);
        is_found |= chosen->is_listed;
    }
    return is_found
               ? 0
               : dps_reject(err, -ENOENT, "no datapath flow has the match %.*s", QUOTED(match));
}

static int compare_busy(const void *left, const void *right)
{
    const struct dps_chosen_flow *a = left, *b = right;
    return dps_flow_compare_busy(a->flow, b->flow);
}

static int compare_dumps(const void *left, const void *right)
{
    const struct dps_chosen_flow *a = left, *b = right;
    return DPS_COMPARE(a->dump, b->dump) ?: compare_busy(a, b);
}

int dps_select_flows(struct dps_flow_selection *selection, dps_dumps *dumps,
                     const struct dps_ovn *ovn, struct dps_slice handles, bool takes_all,
                     struct dps_error *err)
{
    const bool has_handles = !dps_slice_only(handles, ", ");
    int rc = list_all(selection, dumps, ovn, err);
    const bool is_pasted = dps_slice_chr(handles, '(');
    if (!rc && is_pasted)
        rc = mark_pasted(selection, handles, err);
    while (!rc && !is_pasted && (handles = dps_slice_skip_any(handles, ", ")).len)
        rc = mark_handle(selection, dps_slice_trim(dps_slice_cut(&handles, ',')), err);
    if (rc)
        return rc;
    dps_array_sort(&selection->flows, compare_busy);
    for (size_t i = 0; !has_handles && i < DPS_MIN(selection->flows.n, DPS_N_BUSIEST_FLOWS); i++)
        selection->flows.at[i].is_listed = true;
    dps_array_keep(chosen, &selection->flows,
                   chosen->is_listed || (!has_handles && (takes_all || chosen->drop)));
    dps_array_sort(&selection->flows, compare_dumps);
    return 0;
}

void dps_flow_selection_free(struct dps_flow_selection *selection)
{
    DPS_EACH (list, &selection->drops)
        dps_drop_list_free(list);
    dps_array_free(&selection->drops);
    dps_array_free(&selection->flows);
}
