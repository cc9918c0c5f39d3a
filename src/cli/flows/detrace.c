/* The view "detrace", which reads the text of ofproto/trace and no dump. */
#include "ovs/flow/view/detrace.h"

#include "base/ascii_punct.h"
#include "cli/flows/run.h"
#include "cli/same_file.h"

static int load_interfaces(const struct cli_ovn_args *args, struct dps_interfaces *interfaces,
                           struct dps_error *err)
{
    dps_interfaces_init(interfaces, &args->places.keys);
    dps_names notices = { 0 };
    int rc = dps_ovsdb_load_noting(&interfaces->db, args->vswitch ?: "unix:db.sock", &notices, err);
    cli_flows_say_all(&notices);
    return rc ?: dps_interfaces_index(interfaces, err);
}

int cli_flows_detrace(struct cli_flows_run *run, struct dps_output *out, struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    const char *file = args->inputs.n ? args->inputs.at[0] : "-";
    const char *path = strcmp(file, "-") ? file : NULL, *place = path ?: "stdin";
    struct dps_loaded text = { 0 };
    struct dps_interfaces interfaces = { 0 };
    int rc = cli_declare_input(file, "a trace to be read", err);
    rc = rc ?: cli_declare_input(args->ovn.vswitch, "the switch's database", err);
    rc = rc ?: cli_flows_load_ovn(run, err);
    if (args->ovn.wants_interfaces || args->ovn.vswitch)
        rc = rc ?: load_interfaces(&args->ovn, &interfaces, err);
    rc = rc ?: cli_flows_load_text(&text, path, err);
    if (!rc) {
        struct dps_detrace trace = { { text.text, dps_ascii_punct_file(text.text, text.len) },
                                     &interfaces };
        rc = (args->json ? dps_write_detrace_json : dps_write_detrace)(&trace, &run->ovn, out, err);
        if (!rc && trace.text.len && !trace.cookies.keys.n)
            cli_say("%s has no cookie (expected the output of ofproto/trace on OVN's bridge)",
                    place);
        dps_warn_of_unknown_cookies(place, trace.n_unknown, trace.cookies.keys.n, cli_warn);
        dps_intern_free(&trace.cookies);
        dps_loaded_free(&text);
    }
    dps_interfaces_free(&interfaces);
    return rc;
}
