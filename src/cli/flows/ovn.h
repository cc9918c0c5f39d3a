/* The options of dpscope flows that name OVN's databases, and the loading of those. */
#pragma once

#include "cli/options.h"
#include "ovs/db/interfaces.h"
#include "ovs/db/ovn.h"

struct cli_ovn {
    bool wanted;
    const char *south, *north, *regex;
    struct dps_ovsdb_keys keys;
    bool wants_interfaces; /* Name the interfaces in a trace, from the database 'vswitch'. */
    const char *vswitch;
    const char *ignored; /* The targets of the options that only ovn-detrace needs. */
    bool ignored_flag;

    struct dps_ovn databases; /* The caller frees them. */
};

/* The target of both groups is a struct cli_ovn.  --help has no room for the rare options. */
extern const struct cli_option cli_ovn_options[], cli_ovn_rare_options[];

static inline bool cli_ovn_is_wanted(const struct cli_ovn *ovn)
{
    return ovn->wanted || ovn->south || ovn->north || ovn->regex;
}

int cli_ovn_load(struct cli_ovn *ovn, struct dps_error *err);

/* Loads the switch's database if an option asks for it.  The caller frees 'interfaces'. */
int cli_ovn_load_interfaces(const struct cli_ovn *ovn, struct dps_interfaces *interfaces,
                            struct dps_error *err);
