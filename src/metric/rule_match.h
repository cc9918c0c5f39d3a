/* Whether a flow fits the matches of a firewall rule, as the label "match" of firewall.rules has
 * them: "ip saddr != 10.0.0.0/8 udp dport { 53, 9000-9010 }".  Only addresses, ports, protocols and
 * interfaces can be decided.  The source writes that text, and both it and the analysis read it. */
#pragma once

#include <netinet/in.h>

#include "base/array.h"
#include "base/slice.h"

/* In rising order, so that the fit of several matches is the least of theirs. */
enum dps_fit {
    DPS_FITS_NOT,
    DPS_FITS_PERHAPS,
    DPS_FITS,
};

enum dps_rule_field {
    DPS_RULE_FAMILY, /* An EtherType. */
    DPS_RULE_PROTOCOL,
    DPS_RULE_SOURCE,
    DPS_RULE_DESTINATION,
    DPS_RULE_SOURCE_PORT,
    DPS_RULE_DESTINATION_PORT,
    DPS_RULE_IN_INTERFACE,
    DPS_RULE_OUT_INTERFACE,
    DPS_N_RULE_FIELDS,
};

/* A number in the network's byte order, an address or an interface's name; padded with zeros. */
struct dps_rule_value {
    uint8_t bytes[16];
};

/* All zeros is a flow of which nothing is known. */
struct dps_rule_flow {
    uint64_t known;
    struct dps_rule_value values[DPS_N_RULE_FIELDS];
};

void dps_rule_flow_set_number(struct dps_rule_flow *flow, enum dps_rule_field field,
                              uint16_t number);

/* Takes a label of drop.flow_packets.  One that cannot be read leaves the field unknown.  An
 * address also sets the family. */
void dps_rule_flow_set(struct dps_rule_flow *flow, enum dps_rule_field field, const char *text);

/* The EtherType, or 0 if it is unknown. */
uint16_t dps_rule_flow_family(const struct dps_rule_flow *flow);

struct dps_rule_range {
    struct dps_rule_value low, high;
};

struct dps_rule_test {
    enum dps_rule_field field;
    bool is_negated;
    size_t first, n; /* In the match's 'ranges'. */
};

/* All zeros fits every flow. */
struct dps_rule_match {
    DPS_ARRAY(struct dps_rule_test) tests;
    DPS_ARRAY(struct dps_rule_range) ranges;
    bool has_more; /* It has matches that a flow's labels cannot decide. */
};

/* Returns the elements of a named set, as in "{ 1, 2-5 }", or NULL if they are unknown. */
typedef const char *dps_rule_set_fn(void *context, struct dps_slice name);

/* Replaces '*match'.  What cannot be read, for lack of memory too, sets 'has_more'.  'find_set' may
 * be NULL. */
void dps_rule_match_parse(struct dps_rule_match *match, const char *text, dps_rule_set_fn *find_set,
                          void *context);

enum dps_fit dps_rule_match_fit(const struct dps_rule_match *match,
                                const struct dps_rule_flow *flow);

void dps_rule_match_free(struct dps_rule_match *match);

/* nft's word for an IP protocol or an EtherType, or NULL. */
const char *dps_rule_protocol_name(unsigned protocol);
const char *dps_rule_family_name(unsigned ether_type);
