#include "ovs/client/snapshot.h"

#include <stdio.h>

#include "base/names.h"
#include "input/subprocess.h"
#include "ovs/client/vswitchd.h"

/* ovs-ofctl takes the highest of these that the bridge allows, which shows the most of a flow. */
#define ALL_VERSIONS "--protocols=OpenFlow10,OpenFlow11,OpenFlow12,OpenFlow13,OpenFlow14,OpenFlow15"
#define PATIENCE "--timeout=60"

struct switch_snapshot {
    dps_snapshot_taker *take;
    void *arg;
    struct dps_vswitchd vswitchd;
    struct dps_buf reply;
    struct dps_error *err;
};

static int ask(struct switch_snapshot *snapshot, const char *command, const char *option,
               const char *argument, const char *bridge)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "ovs-appctl %s%s%s", command, argument ? " " : "", argument ?: "");
    struct dps_buf *reply = &snapshot->reply;
    struct dps_error *err = snapshot->err;
    struct dps_loaded text = { 0 };
    int rc = dps_vswitchd_ask_with(&snapshot->vswitchd, command, option, argument, reply, err);
    rc = rc
             ?: dps_loaded_copy(&text, dps_buf_slice(reply),
                                &(struct dps_load){ name, SIZE_MAX, err });
    return rc ?: snapshot->take(snapshot->arg, name, dps_slice_of(bridge), &text, err);
}

/* A command that is not essential may fail, as dump-meters does in OpenFlow 1.0.  The trace then
 * says what it lacks, if a packet needs it. */
static int run(struct switch_snapshot *snapshot, char *const *argv, const char *name,
               const char *bridge, bool is_essential)
{
    struct dps_loaded text;
    int rc = dps_subprocess_run(argv, DPS_SLICE(""), &text, snapshot->err);
    if (!rc)
        return snapshot->take(snapshot->arg, name, dps_slice_of(bridge), &text, snapshot->err);
    dps_loaded_free(&text);
    return is_essential ? rc : 0;
}

static int take_bridge(struct switch_snapshot *snapshot, const char *bridge)
{
    static const char *const commands[] = { "dump-flows", "show", "dump-groups", "dump-meters",
                                            "dump-tlv-map" };
    /* The name is the peer's word, and must not lead us to any other socket of the host. */
    if (strchr(bridge, '/'))
        return dps_reject(snapshot->err, -EPROTO, "'%.100s' is not the name of a bridge", bridge);
    char target[2 * PATH_MAX], name[PATH_MAX];
    snprintf(target, sizeof target, "unix:%s/%s.mgmt", snapshot->vswitchd.directory, bridge);
    int rc = 0;
    for (size_t i = 0; !rc && i < DPS_COUNT(commands); i++) {
        char *argv[] = { "ovs-ofctl", ALL_VERSIONS, PATIENCE, (char *)commands[i], target, NULL };
        snprintf(name, sizeof name, "ovs-ofctl %s %s", commands[i], bridge);
        rc = run(snapshot, argv, name, bridge, !i);
    }
    return rc;
}

static int list(struct switch_snapshot *snapshot, const char *command, dps_names *names)
{
    int rc = dps_vswitchd_ask(&snapshot->vswitchd, command, NULL, &snapshot->reply, snapshot->err);
    for (struct dps_slice rest = dps_buf_slice(&snapshot->reply); !rc && rest.len;) {
        if (names->n == DPS_MOST_BRIDGES)
            return dps_vswitchd_too_many(snapshot->err);
        if (!dps_names_add_slice(names, dps_slice_cut(&rest, '\n')))
            return dps_no_memory(snapshot->err);
    }
    return rc;
}

static int ask_vswitchd(struct switch_snapshot *snapshot, bool with_datapath_flows,
                        dps_names *bridges)
{
    dps_names datapaths = { 0 };
    int rc = dps_vswitchd_visit(&snapshot->vswitchd, false, snapshot->err);
    rc = rc ?: list(snapshot, "ofproto/list", bridges) ?: ask(snapshot, "dpif/show", NULL, NULL, "");
    DPS_EACH (bridge, bridges)
        rc = rc ?: ask(snapshot, "fdb/show", NULL, *bridge, *bridge);
    if (!rc && with_datapath_flows)
        rc = list(snapshot, "dpif/dump-dps", &datapaths);

    /* That list has a line DATAPATH_TYPE@BRIDGE for each bridge, and each type has one datapath. */
    dps_names asked = { 0 };
    snapshot->vswitchd.most_bytes = DPS_MOST_OPENFLOW_BYTES;
    DPS_EACH (line, &datapaths) {
        char datapath[PATH_MAX];
        int len = (int)strcspn(*line, "@");
        snprintf(datapath, sizeof datapath, "%.*s@ovs-%.*s", len, *line, len, *line);
        if (rc || dps_names_index(&asked, datapath) >= 0)
            continue;
        rc = dps_names_add(&asked, datapath) ? ask(snapshot, "dpctl/dump-flows", "-m", datapath, "")
                                             : dps_no_memory(snapshot->err);
    }
    dps_names_free(&asked);
    dps_names_free(&datapaths);
    return dps_vswitchd_leave(&snapshot->vswitchd, rc, &(int64_t){ 0 }, snapshot->err);
}

int dps_take_snapshot(bool with_datapath_flows, dps_snapshot_taker *take, void *arg,
                      struct dps_error *err)
{
    struct switch_snapshot snapshot = { take, arg, .err = err };
    dps_names bridges = { 0 };
    int rc = ask_vswitchd(&snapshot, with_datapath_flows, &bridges);
    if (!rc && !bridges.n)
        rc = dps_reject(err, -ENOENT, "the switch of this host has no bridge");
    DPS_EACH (bridge, &bridges)
        rc = rc ?: take_bridge(&snapshot, *bridge);
    char *argv[] = { "ovs-vsctl", PATIENCE, "list", "Interface", NULL };
    rc = rc ?: run(&snapshot, argv, "ovs-vsctl list Interface", "", false);
    dps_vswitchd_close(&snapshot.vswitchd);
    dps_buf_free(&snapshot.reply);
    dps_names_free(&bridges);
    return rc;
}
