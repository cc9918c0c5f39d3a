/* The OVN databases of dpscope flows: their options, and what is done with them. */
#pragma once

#include "cli/options.h"
#include "ovs/flow/analysis/owners.h"

struct cli_ovn {
    bool wanted;
    const char *south, *north, *regex;
    struct dps_ovsdb_keys keys;
    bool wants_interfaces; /* In a trace, from the database 'vswitch'. */
    const char *vswitch;
    const char *ignored;
    bool ignored_flag;

    struct dps_ovn databases;
    DPS_ARRAY(struct dps_owners) owners; /* By dump. */
};

/* For groups whose target is a struct cli_ovn.  Help has no room for the second. */
extern const struct cli_option cli_ovn_options[], cli_ovn_rare_options[];

static inline bool cli_ovn_is_wanted(const struct cli_ovn *ovn)
{
    return ovn->wanted || ovn->south || ovn->north || ovn->regex;
}

int cli_ovn_load(struct cli_ovn *ovn, struct dps_error *err);

/* After that: finds the owners of all flows, and narrows the selection by the regex. */
int cli_ovn_resolve(struct cli_ovn *ovn, struct dps_dump *dumps, size_t n_dumps,
                    struct dps_error *err);

/* Loads the databases, and annotates the trace in 'input', a path or "-". */
int cli_ovn_detrace(struct cli_ovn *ovn, const char *input, bool json, struct dps_output *out,
                    struct dps_error *err);

void cli_ovn_free(struct cli_ovn *ovn);
