/* Reads the settings of qdiscs and the matches of filters, which the sources give in tc's words. */
#pragma once

#include "analysis/ledger.h"
#include "analysis/losses/case.h"
#include "base/slice.h"

/* The word after 'name': "1Mbit" for "rate" in "rate 1Mbit limit 10p".  Empty if there is none. */
struct dps_slice dps_tc_word(const char *settings, const char *name);

/* The number with which that word begins, or NaN. */
double dps_tc_figure(const char *settings, const char *name);

/* The setting "rate", or NaN. */
double dps_tc_bits_per_s(const char *settings);

/* The label of the note that 'entry' had when it last dropped, or else last had; or "". */
const char *dps_tc_note(const dps_ledger_list *notes, const struct dps_ledger_entry *entry,
                        const char *label);

/* Whether the flow has all that a match such as "ip_proto udp dst_port 9000" asks for. */
bool dps_tc_match_fits(const char *match, const struct dps_lost_flow *flow);

/* Whether a row with the label "netns" is of the case's namespace. */
static inline bool dps_tc_is_in_case(const struct dps_ledger_entry *entry,
                                     const struct dps_loss_case *loss)
{
    return loss->netns && dps_ledger_is(entry, "netns", loss->netns);
}
