/* Builds values from pairs: forms.c does what both kinds of flow share, and openflow_forms.c the
 * actions that have a syntax of their own. */
#pragma once

#include "ovs/flow/parse/dissect.h"

/* These append to 'parent', which may be NULL, and return the new value.  They never return NULL:
 * without memory, that is a spare one which is in no tree. */
struct dps_value *dps_form_leaf(struct dps_dissector *dissector, struct dps_value *parent,
                                struct dps_slice name, enum dps_value_type type,
                                struct dps_slice text);
struct dps_value *dps_form_pair(struct dps_dissector *dissector, struct dps_value *parent,
                                const struct dps_pair *pair, const struct dps_key *key);
struct dps_value *dps_form_action(struct dps_dissector *dissector, struct dps_value *parent,
                                  const struct dps_pair *pair, const struct dps_name *name);

/* Like dps_form_pair(), for a value that stands apart from its name. */
struct dps_value *dps_form_member(struct dps_dissector *dissector, struct dps_value *parent,
                                  struct dps_slice name, const struct dps_key *key,
                                  struct dps_slice text);

/* Adds the pairs in 'text' to 'value'. */
void dps_form_members(struct dps_dissector *dissector, struct dps_value *value,
                      struct dps_slice text, const struct dps_key *members);

/* Fills in 'value', which starts as an empty object with the key and the text of 'pair'.  Returns
 * false if the text does not have that form. */
typedef bool dps_form(struct dps_dissector *dissector, struct dps_value *value,
                      const struct dps_pair *pair);

dps_form dps_form_bundle, dps_form_controller, dps_form_encap, dps_form_learn, dps_form_load,
    dps_form_numbers, dps_form_output, dps_form_pkt_larger, dps_form_set_field, dps_form_subfield,
    dps_form_tuple;

/* The name in "NAME[...]". */
static inline struct dps_slice dps_subfield_name(struct dps_slice subfield)
{
    return dps_slice_cut(&subfield, '[');
}

/* Splits "FROM->TO"; false if there is no arrow, or nothing on one side of it. */
static inline bool dps_split_arrow(struct dps_slice text, struct dps_slice *from,
                                   struct dps_slice *to)
{
    const char *tip = text.len ? memrchr(text.at, '>', text.len) : NULL;
    if (!tip || tip < text.at + 2 || tip[-1] != '-')
        return false;
    *from = dps_slice_span(text.at, tip - 1);
    *to = dps_slice_span(tip + 1, dps_slice_end(text));
    return to->len > 0;
}
