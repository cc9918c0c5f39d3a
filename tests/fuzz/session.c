/* Reads any bytes as several inputs, divided by form feeds, and checks what the session makes of
 * their ports and groups.  An odd size makes them the members of a bundle. */
#include "ovs/flow/session/session.h"

#include "fuzz.h"
#include "ovs/flow/model/switch.h"

#define MOST_INPUTS 8

static void ignore(void *context, const char *message)
{
}

static int add(struct dps_flow_session *session, struct dps_slice text, bool is_member)
{
    struct dps_error err;
    struct dps_loaded loaded = { 0 };
    REQUIRE(
        !dps_loaded_reserve(&loaded, text.len, &(struct dps_load){ "fuzz", SIZE_MAX / 2, &err }));
    if (text.len)
        memcpy(loaded.text, text.at, loaded.len = text.len);
    return is_member ? dps_flow_session_add_member(session, "member", DPS_SLICE(""), &loaded, &err)
                     : dps_flow_session_add(session, DPS_SLICE(""), "file", &loaded, &err);
}

static void check_config(const struct dps_bridge_config *config)
{
    DPS_EACH (port, &config->ports) {
        REQUIRE(port->name && *port->name);
        REQUIRE(port->number == DPS_NO_ID || dps_find_port(config, port->number) == port);
        REQUIRE(port->number != DPS_NO_ID || !config->has_all_ports);
    }
    REQUIRE(config->group_exits.n == config->groups.n);
    DPS_EACH (group, &config->groups) {
        REQUIRE(dps_find_numbered(&config->groups, group->id) == group);
        REQUIRE(dps_slice_starts(group->text, "group_id=") && !dps_slice_chr(group->text, '\n'));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dps_error err;
    struct dps_flow_session session = { ignore, .kind = DPS_OPENFLOW, .keeps_datapaths = size & 2,
                                        .accepts_groups = true };
    struct dps_slice rest = { (const char *)data, size };
    bool is_bundle = size & 1;
    int rc = is_bundle ? dps_flow_session_add_bundle(&session, DPS_SLICE(""), "bundle", &err) : 0;
    do {
        rc = rc ?: add(&session, dps_slice_cut(&rest, '\f'), is_bundle);
    } while (rest.len && !rc && session.inputs.n < MOST_INPUTS);
    if (!rc && !dps_flow_session_divide(&session, NULL, false, &err)) {
        DPS_EACH (dump, &session.dumps)
            check_config(&dump->config);
        struct dps_switch model = { 0 };
        REQUIRE(!dps_flow_session_find_drops(&session, &err));
        REQUIRE(!dps_switch_make(&model, session.dumps.at, session.dumps.n, &err));
        dps_switch_free(&model);
    }
    dps_flow_session_free(&session);
    return 0;
}
