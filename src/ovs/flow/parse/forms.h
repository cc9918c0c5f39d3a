/* Builds the tree of values (value.h) for a pair, by the form that its key has in the tables. */
#pragma once

#include "ovs/flow/parse/dissector.h"

/* These append to 'parent', which may be NULL, and return the new value.  They never return NULL:
 * if memory runs out, they return the dissector's spare value, which is in no tree. */
struct dps_value *dps_form_leaf(struct dps_dissector *dissector, struct dps_value *parent,
                                struct dps_slice name, enum dps_value_type type,
                                struct dps_slice text);
struct dps_value *dps_form_pair(struct dps_dissector *dissector, struct dps_value *parent,
                                const struct dps_kv *pair, const struct dps_flow_key *key);
struct dps_value *dps_form_action(struct dps_dissector *dissector, struct dps_value *parent,
                                  const struct dps_kv *pair, const struct dps_keyword *name);

/* Like dps_form_pair(), for a value that stands apart from its name. */
struct dps_value *dps_form_member(struct dps_dissector *dissector, struct dps_value *parent,
                                  struct dps_slice name, const struct dps_flow_key *key,
                                  struct dps_slice text);

/* Whether an action of 'flow' is just a port's name or number.  'name' is what its key is. */
bool dps_is_bare_port(const struct dps_flow *flow, const struct dps_kv *action,
                      const struct dps_keyword *name);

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
    *to = dps_slice_from(text, tip + 1);
    return to->len > 0;
}

/* Splits A[-B][:P[-Q]], where IPv6 addresses are in square brackets if ports follow.  Returns the
 * addresses.  '*ports' is all zeros if there are none. */
static inline struct dps_slice dps_split_nat_range(struct dps_slice text, struct dps_slice *ports)
{
    const char *colon = memrchr(text.at, ':', text.len);
    bool has_ports =
        colon && colon > text.at && (colon[-1] == ']' || colon == dps_slice_chr(text, ':'));
    *ports = has_ports ? dps_slice_from(text, colon + 1) : (struct dps_slice){ 0 };
    return has_ports ? dps_slice_span(text.at, colon) : text;
}
