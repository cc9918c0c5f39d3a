#include "source/ovs/flow_text.h"

#include <inttypes.h>

#include "input/subprocess.h"
#include "ovs/flow/analysis/owners.h"

/* A flow that floods has an action for each port, and a recording repeats its labels. */
#define LONGEST_ACTIONS 1000

/* Each flow goes into an OpenFlow reply of its own, since ovs-ofctl drops the rest of a reply after
 * a flow that it cannot decode.  The cookie in that reply is the flow's index plus one. */
bool dps_flow_texts_add(struct dps_flow_texts *texts, const struct dps_of_flow *flow)
{
    dps_of_flow_put_reply(flow, texts->flows.n + 1, &texts->replies);
    return !texts->replies.failed && dps_array_push(&texts->flows, (struct dps_flow_text){ *flow });
}

int dps_flow_texts_run(struct dps_flow_texts *texts, struct dps_error *err)
{
    char *argv[] = { "ovs-ofctl", "ofp-parse", "-", NULL };
    int rc = dps_subprocess_run(argv, dps_buf_slice(&texts->replies), &texts->dump.loaded, err);
    if (rc == -ENOENT)
        dps_error_remedy(err, "it is in the package openvswitch-common");
    rc = rc ?: dps_dump_parse(&texts->dump, NULL, err);
    DPS_EACH (flow, &texts->dump.flows) {
        if (flow->kind == DPS_OPENFLOW && flow->cookie - 1 < texts->flows.n) {
            struct dps_flow_text *own = &texts->flows.at[flow->cookie - 1];
            own->text = flow;
            flow->cookie = own->bytes.cookie;
            flow->table = own->bytes.table;
        }
    }
    return rc;
}

/* Without the priority, which has a label of its own. */
static void put_match(struct dps_buf *out, const struct dps_flow_text *flow)
{
    if (!flow->text) {
        dps_buf_puts(out, "0x");
        for (size_t i = 0; i < flow->bytes.match.len; i++)
            dps_buf_printf(out, "%02x", (uint8_t)flow->bytes.match.at[i]);
        return;
    }
    struct dps_slice match = dps_slice_trim(dps_flow_match(flow->text));
    if (dps_slice_starts(match, "priority="))
        dps_slice_cut(&match, ',');
    dps_buf_put_slice(out, match.len ? match : DPS_SLICE("any"));
}

static void put_actions(struct dps_buf *out, const struct dps_flow *flow)
{
    struct dps_slice actions = dps_slice_trim(dps_flow_actions(flow));
    dps_buf_put_slice(out, dps_slice_take(actions, LONGEST_ACTIONS));
    dps_buf_puts(out, actions.len > LONGEST_ACTIONS ? "..." : "");
}

static void add_names(struct dps_flow_texts *texts, const struct dps_owners *owners,
                      const struct dps_flow *flow, struct dps_ovs_labels *labels)
{
    dps_dissector_start(&texts->dissector, flow);
    struct dps_flow_names names = dps_owners_names(owners, &texts->dissector);
    labels->at[DPS_OVS_STAGE] = names.stage ?: "";
    labels->at[DPS_OVS_SWITCH] = names.datapath ?: "";
    labels->at[DPS_OVS_IN_PORT] = names.in_port ?: "";
    labels->at[DPS_OVS_OUT_PORT] = names.out_port ?: "";

    /* A new switch or port may share the logical flows of the others. */
    labels->lacks_names =
        flow->cookie && (!dps_ovn_find(owners->ovn, flow->cookie).n ||
                         (!names.datapath && dps_dissect_find(&texts->dissector, "metadata")) ||
                         (!names.in_port && dps_dissect_find(&texts->dissector, "reg14")) ||
                         (!names.out_port && dps_dissect_find(&texts->dissector, "reg15")));
}

bool dps_flow_texts_labels(struct dps_flow_texts *texts, size_t index, const char *bridge,
                           const struct dps_ovs_names *names, struct dps_ovs_labels *labels)
{
    const struct dps_flow_text *flow = &texts->flows.at[index];
    struct dps_buf *bufs = texts->texts;
    for (size_t i = 0; i < DPS_OVS_N_LABELS; i++)
        dps_buf_clear(&bufs[i]);
    dps_buf_puts(&bufs[DPS_OVS_BRIDGE], bridge);
    put_match(&bufs[DPS_OVS_MATCH], flow);
    dps_buf_printf(&bufs[DPS_OVS_TABLE], "%u", flow->bytes.table);
    dps_buf_printf(&bufs[DPS_OVS_PRIORITY], "%u", flow->bytes.priority);
    dps_buf_printf(&bufs[DPS_OVS_COOKIE], "0x%" PRIx64, flow->bytes.cookie);
    if (flow->text)
        put_actions(&bufs[DPS_OVS_ACTIONS], flow->text);

    *labels = (struct dps_ovs_labels){ 0 };
    bool failed = false;
    for (size_t i = 0; i < DPS_OVS_N_LABELS; i++) {
        labels->at[i] = dps_buf_str(&bufs[i]);
        failed |= bufs[i].failed;
    }
    const struct dps_owners owners = { names->generation ? &names->ovn : NULL };
    if (flow->text && owners.ovn)
        add_names(texts, &owners, flow->text, labels);
    return !failed && !texts->dissector.failed;
}

void dps_flow_texts_free(struct dps_flow_texts *texts)
{
    dps_buf_free(&texts->replies);
    dps_array_free(&texts->flows);
    dps_dump_free(&texts->dump);
    dps_dissector_free(&texts->dissector);
    for (size_t i = 0; i < DPS_OVS_N_LABELS; i++)
        dps_buf_free(&texts->texts[i]);
}
