/* The inside of a case, for the files that judge it and put it into words. */
#pragma once

#include "analysis/losses/evidence.h"
#include "analysis/losses/flows.h"

/* What has stayed below the thresholds. */
struct dps_strays {
    double packets;
    size_t n_kinds;
    bool are_host_wide;
    DPS_BEST(
        struct dps_stray {
            double rank;
            char words[2 * DPS_NAME_BYTES];
        },
        4)
    named;
};

struct dps_loss_claim {
    const struct dps_losses *losses;
    const struct dps_loss *loss;
    struct dps_strays *strays;

    /* Since the last report. */
    double packets;
    double n_counted; /* By dps_case_claim_count(). */
    dps_lost_flows flows;
    dps_lost_flows suspects; /* By dps_case_suspect_flow(). */
    struct dps_interval_sums when;
};

/* Whether the claimed packets are enough for a finding. */
bool dps_claim_is_finding(const struct dps_loss_case *loss, const struct dps_loss_story *story);

/* Adds the senders and the receivers of the claimed flows to the words and the keys of 'whose'. */
void dps_claim_put_whose(const struct dps_loss_case *loss, struct dps_facts *whose);

/* Reports what no analysis has claimed, in general words. */
void dps_case_report_rest(struct dps_loss_case *loss);

/* Appends the cause's own words, which follow "N packets were dropped ". */
void dps_loss_put_words(struct dps_buf *out, const struct dps_loss *loss);

#define DPS_ON_WHOLE_HOST " on the whole host"
