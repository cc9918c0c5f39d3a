/* What bridges.c, which chooses the bridges of the inputs, shares with pairs.c. */
#pragma once

#include "cli/flows/flows.h"
#include "ovs/flow/bridge/bridges.h"

/* A bridge of one of the inputs. */
struct cli_choice {
    struct dps_bridges *bridges;
    const struct dps_bridge *bridge; /* NULL for one that a side of a diff lacks. */
};

typedef DPS_ARRAY(struct cli_choice) cli_choices;

struct cli_chooser {
    const struct cli_flows_args *args;
    DPS_ARRAY(struct dps_bridges) inputs;
    cli_choices chosen; /* In the order of the inputs. */
    cli_dumps *dumps;
    size_t n_notices;
};

/* Counts a notice.  False once there have been so many that they would bury the output. */
bool cli_chooser_may_tell(struct cli_chooser *chooser);

/* What messages call its input, and the bridge itself. */
const char *cli_choice_place(struct cli_choice choice);
const char *cli_choice_title(struct cli_choice choice);

/* "INPUT has br0, br1" */
void cli_put_bridge_labels(struct dps_buf *text, const struct dps_bridges *bridges);

/* These append a dump of the bridge.  The second tells of the dumps that it leaves out. */
int cli_chooser_add(struct cli_chooser *chooser, struct cli_choice choice, enum dps_moment moment,
                    struct dps_repeats *repeats, struct dps_error *err);
int cli_chooser_add_latest(struct cli_chooser *chooser, struct cli_choice choice,
                           struct dps_error *err);

/* pairs.c: appends the older and the newer dump of each chosen bridge. */
int cli_chooser_add_pairs(struct cli_chooser *chooser, struct dps_error *err);
