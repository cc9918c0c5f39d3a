/* Reads any bytes as a dump, and after a form feed as a packet.  It traces that and some usual
 * packets through the dump, and writes each trace in all its forms. */
#include "ovs/flow/view/trace.h"

#include "fuzz.h"
#include "ovs/flow/session/session.h"
#include "ovs/flow/trace/packet_text.h"

static void ignore(void *context, const char *message)
{
}

static void follow(struct dps_switch *model, struct dps_slice packet)
{
    struct dps_error err;
    struct dps_trace_query query = { .bridge = model->bridges.at, .wants_changes = true };
    struct dps_trace trace = { 0 };
    if (dps_read_packet(&query, model, packet, &err))
        return;
    REQUIRE(!dps_trace_run(&trace, model, &query, &err));
    REQUIRE(trace.paths.n);
    DPS_EACH (path, &trace.paths) {
        DPS_EACH (step, &path->steps)
            REQUIRE(step->parent == DPS_NO_ID ||
                    (step->parent < (size_t)(step - path->steps.at) &&
                     path->steps.at[step->parent].kind == DPS_STEP_LOOKUP));
    }
    const struct dps_trace_view view = { &trace, .packet = "", .width = 80 };
    struct dps_output out = { 0 };
    dps_put_trace_json(&view, &out.buf);
    dps_write_trace(&view, &out);
    dps_buf_free(&out.buf);
    dps_buf_free(&out.styled);
    dps_trace_free(&trace);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dps_error err;
    struct dps_flow_session session = { ignore, .kind = DPS_OPENFLOW };
    struct dps_slice packet = { (const char *)data, size }, dump = dps_slice_cut(&packet, '\f');
    struct dps_loaded text = { 0 };
    struct dps_switch model = { 0 };
    REQUIRE(!dps_loaded_reserve(&text, dump.len, &(struct dps_load){ "fuzz", SIZE_MAX / 2, &err }));
    if (dump.len)
        memcpy(text.text, dump.at, text.len = dump.len);
    if (!dps_flow_session_add(&session, DPS_SLICE(""), "file", &text, &err) &&
        !dps_flow_session_divide(&session, NULL, false, &err) && session.dumps.n) {
        REQUIRE(!dps_switch_make(&model, session.dumps.at, session.dumps.n, &err));
        follow(&model, packet);
        follow(&model, DPS_SLICE("in_port=1,tcp,nw_src=10.0.0.1,nw_dst=10.0.0.2,nw_ttl=64"));
        follow(&model, DPS_SLICE("in_port=2,arp"));
    }
    dps_switch_free(&model);
    dps_flow_session_free(&session);
    return 0;
}
