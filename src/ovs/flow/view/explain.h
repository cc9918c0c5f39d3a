/* The views of explained datapath flows. */
#pragma once

#include "ovs/flow/explain/explain.h"
#include "ovs/flow/explain/offload.h"
#include "ovs/flow/explain/selection.h"
#include "ovs/flow/view/trace.h"

struct dps_explain_view {
    const struct dps_flow_selection *selection;
    struct dps_switch *model;
    const struct dps_ovn *ovn; /* May be NULL. */
    bool shows_all;            /* No flow and no step is left out. */
    int width;                 /* Of the terminal, or 0. */
};

typedef int dps_explain_writer(const struct dps_explain_view *view, struct dps_output *out,
                               struct dps_error *err);

/* Each flow with its steps; a row for each flow; and JSON. */
dps_explain_writer dps_write_explanations, dps_write_explanation_list, dps_write_explanations_json;

/* explain_words.c has what those share. */

/* It holds while its flow is visited.  The input's strings stay as they are in all its texts. */
struct dps_explained_flow {
    const struct dps_explain_view *view;
    const struct dps_chosen_flow *chosen;
    const struct dps_explanation *explanation;
    struct dps_offload offload;

    bool is_traced;
    struct dps_path_verdict verdict;
    const struct dps_step *recirculation; /* The first ct or lookup that recirculates, or NULL. */
    bool decapsulates; /* The datapath ends a tunnel where the rules would output to the host. */
    DPS_ARRAY(const struct dps_ovn_record *) objects; /* The Northbound's rules that it has met. */
};

/* Explains each flow of the selection, until 'visit' returns an error. */
int dps_explain_each(const struct dps_explain_view *view,
                     int (*visit)(void *arg, const struct dps_explained_flow *flow,
                                  struct dps_error *err),
                     void *arg, struct dps_error *err);

/* Whether all that the rules do with its packets is to recirculate them. */
bool dps_only_recirculates(const struct dps_explained_flow *flow);

/* Appends a sentence without its full stop: what the rules do, or if the flow could not be traced,
 * what its own actions do. */
void dps_put_explained_answer(struct dps_buf *out, const struct dps_explained_flow *flow);

/* Appends what the actions of a flow do, such as "outputs to vm1". */
void dps_put_link_actions(struct dps_buf *out, const struct dps_switch *model,
                          const struct dps_link *link);

/* Appends the port that the flow's packets come from. */
void dps_put_entry_port(struct dps_buf *out, const struct dps_explained_flow *flow);

/* Appends a match without the fields and members that it leaves open. */
void dps_put_tested_keys(struct dps_buf *out, struct dps_slice keys);

/* Appends "Not offloaded" or the like, and after a colon the likely cause. */
void dps_put_offload(struct dps_buf *out, const struct dps_offload *offload);
