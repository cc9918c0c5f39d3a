/* Sorts the flows of the inputs into OpenFlow's and the datapath's. */
#include "ovs/flow/session/session.h"
#include "render/units.h"

static bool dumps_kind(const struct dps_dump *input, enum dps_flow_kind kind)
{
    DPS_EACH (boundary, &input->boundaries) {
        if (dps_boundary_kind(boundary) == kind)
            return true;
    }
    return input->n_of_kind[kind];
}

/* A bundle is shown for its OpenFlow flows, however many its datapath has. */
static enum dps_flow_kind detect_kind(const dps_dumps *inputs)
{
    size_t n_openflow = 0, n_datapath = 0;
    enum dps_flow_kind header = DPS_NO_KIND;
    bool has_dump = false;
    DPS_EACH (input, inputs) {
        if (input->is_member && dumps_kind(input, DPS_OPENFLOW))
            return DPS_OPENFLOW;
        n_openflow += input->n_of_kind[DPS_OPENFLOW];
        n_datapath += input->n_of_kind[DPS_DATAPATH];
        header = header ?: input->header;
        has_dump |= input->has_dump;
    }
    return n_datapath > n_openflow ? DPS_DATAPATH : n_openflow || !has_dump ? DPS_OPENFLOW : header;
}

/* Takes the flows of the other kind out of the inputs. */
static int keep_one_kind(struct dps_flow_session *session, struct dps_error *err)
{
    enum dps_flow_kind kind = session->kind;
    enum dps_flow_kind other = kind == DPS_OPENFLOW ? DPS_DATAPATH : DPS_OPENFLOW;
    DPS_EACH (input, &session->inputs) {
        size_t n_other = input->n_of_kind[other];
        if (input->is_member || (session->keeps_datapaths && dumps_kind(input, other)))
            input->has_dump = dumps_kind(input, kind);
        else if (n_other && !input->n_of_kind[kind])
            return dps_reject(err, -EBADMSG, "%s: these are %s flows, not %s flows",
                              dps_dump_place(input), dps_flow_kind_name(other),
                              dps_flow_kind_name(kind));
        else if (n_other)
            dps_warnf(session->warn, NULL,
                      "%s: left out %s %s flow%s; the word '%s' before the view shows those",
                      dps_dump_place(input), dps_human_exact(n_other).text,
                      dps_flow_kind_name(other), dps_plural(n_other), dps_flow_kind_name(other));
        if (n_other)
            dps_dump_keep_kind(input, kind);
    }
    return 0;
}

/* A view of 'input' that has only the datapath's flows.  It takes the names of the threads over,
 * and borrows all else. */
static bool add_datapath_side(dps_dumps *sides, struct dps_dump *input)
{
    struct dps_dump side = *input;
    side.flows = (dps_flows){ 0 };
    side.tables = (struct dps_intern){ 0 };
    side.has_dump = dumps_kind(input, DPS_DATAPATH);
    if (!dps_array_reserve(sides, sides->n + 1) ||
        !dps_array_reserve(&side.flows, input->n_of_kind[DPS_DATAPATH]))
        return false;
    input->threads = (struct dps_intern){ 0 };
    for (size_t i = 0; side.flows.n < input->n_of_kind[DPS_DATAPATH]; i++) {
        if (input->flows.at[i].kind == DPS_DATAPATH)
            side.flows.at[side.flows.n++] = input->flows.at[i];
    }
    sides->at[sides->n++] = side;
    return true;
}

static int divide_datapaths(struct dps_flow_session *session, struct dps_error *err)
{
    struct dps_flow_session inner = { session->warn, .kind = DPS_DATAPATH };
    bool ok = true, has_dump = false;
    DPS_EACH (input, &session->inputs)
        ok = ok && add_datapath_side(&inner.inputs, input);
    DPS_EACH (side, &inner.inputs)
        has_dump |= side->has_dump;
    int rc = !ok ? dps_no_memory(err) : has_dump ? dps_divide_inputs(&inner, NULL, false, err) : 0;
    session->datapaths = inner.dumps;
    DPS_EACH (dump, &session->datapaths)
        rc = rc ?: dps_dump_list_all(dump, &dump->selected, err);
    DPS_EACH (side, &inner.inputs) {
        dps_array_free(&side->flows);
        dps_intern_free(&side->threads);
    }
    dps_array_free(&inner.inputs);
    return rc;
}

int dps_flow_session_divide(struct dps_flow_session *session, const char *bridge, bool in_pairs,
                            struct dps_error *err)
{
    session->kind = session->kind ?: detect_kind(&session->inputs);
    session->keeps_datapaths &= session->kind == DPS_OPENFLOW;
    int rc = session->keeps_datapaths ? divide_datapaths(session, err) : 0;
    return rc ?: keep_one_kind(session, err) ?: dps_divide_inputs(session, bridge, in_pairs, err);
}
