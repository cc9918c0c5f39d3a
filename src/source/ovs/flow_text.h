/* Gives flows their labels.  ovs-ofctl writes the text of their bytes, so it is that of a dump of
 * whichever release is installed, and costs ovs-vswitchd nothing. */
#pragma once

#include "ovs/client/openflow.h"
#include "ovs/flow/dump.h"
#include "ovs/flow/parse/dissect.h"
#include "source/ovs/names.h"
#include "source/ovs/tables.h"

/* All zeros is an empty one. */
struct dps_flow_texts {
    struct dps_buf replies;
    DPS_ARRAY(struct dps_flow_text) flows;

    struct dps_dump dump;
    struct dps_dissector dissector;
    struct dps_buf texts[DPS_OVS_N_LABELS];
};

struct dps_flow_text {
    struct dps_of_flow bytes;
    struct dps_flow *text; /* NULL if ovs-ofctl could not give it. */
};

struct dps_ovs_labels {
    const char *at[DPS_OVS_N_LABELS];
    bool lacks_names; /* A later snapshot of OVN may know more. */
};

/* The flow's bytes are borrowed until dps_flow_texts_free(). */
bool dps_flow_texts_add(struct dps_flow_texts *texts, const struct dps_of_flow *flow);

/* Finds the text of all that were added.  After a failure, flows are labelled by their bytes. */
int dps_flow_texts_run(struct dps_flow_texts *texts, struct dps_error *err);

/* The labels last until the next call.  False if memory ran out. */
bool dps_flow_texts_labels(struct dps_flow_texts *texts, size_t index, const char *bridge,
                           const struct dps_ovs_names *names, struct dps_ovs_labels *labels);

void dps_flow_texts_free(struct dps_flow_texts *texts);
