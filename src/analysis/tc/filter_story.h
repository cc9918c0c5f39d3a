/* Puts the drops of a tc filter or program into words, or those of one among several. */
#pragma once

#include "analysis/ledger.h"
#include "analysis/tc/culprits.h"

#define DPS_FILTER_METRICS "tc.drops", "tc.packets", "tc.filter_info", "tc.target_down"

enum {
    DPS_FILTER_DROPS,
    DPS_FILTER_PACKETS,
    DPS_FILTER_ATTACHED,
    DPS_FILTER_TARGET_DOWN
};

struct dps_filter_suspects {
    struct dps_tc_site site;
    dps_ledger_list filters; /* Rows of tc.filters.  There may be none. */
    const char *qdisc;       /* The kind of the qdisc that counted the drops, or NULL. */
    bool is_crowded;         /* The hook has more filters than were listed. */
    bool is_recorded;        /* The tc source ran. */
};

/* The 'report' of a culprit whose 'subject' is a row of tc.filters that counted its drops. */
void dps_filter_report(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit);

/* The same for a struct dps_filter_suspects. */
void dps_filter_report_suspects(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit);
