/* The packets that one namespace lost for one cause, offered to the analyses that can say more.
 *
 * Such an analysis has an 'explain' in its class.  It claims the packets of one socket, rule or
 * qdisc, puts what it knows into the case's 'why', 'where' and 'whose', and reports them as a
 * finding; then it goes on to the next.  What nobody claims is reported in general words.  A packet
 * can be claimed only once, so each loss is in one finding. */
#pragma once

#include "analysis/analysis.h"
#include "metric/causes.h"

/* For a finding, a longer run needs more packets: one for each of these periods of its time. */
#define DPS_ATTEMPT_PERIOD_NS (30.0 * DPS_SECOND)

/* A row of drop.flow_packets.  A label that is unknown, or stands for all others, is empty. */
struct dps_lost_flow {
    const char *interface;     /* The device that the packets had when they were dropped. */
    const char *in_interface;  /* Where they were received; empty if they were sent from here. */
    const char *out_interface; /* Where their route led, if they had one. */
    const char *stage;         /* "ingress", "input", "forward", "output" or "egress". */
    const char *reason, *function;
    const char *protocol; /* "tcp", "udp", "icmp", "icmp6", "arp", or a number. */
    const char *source, *source_port, *destination, *destination_port;
    const char *message; /* "syn", "reset", "too_big", "error" or "discovery"; else empty. */

    double packets;
    double largest_bytes; /* The largest of them, from the IP header on; NaN if unknown. */
    double mtu_bytes;     /* Of their route, or else of 'interface'; NaN if unknown. */
    struct dps_interval_sums when;
    bool is_claimed;
    bool is_routine; /* A healthy host drops such packets, so they alone make no finding. */
};

typedef DPS_ARRAY(struct dps_lost_flow) dps_lost_flows;

struct dps_loss_case {
    struct dps_analyzer *analyzer;
    const struct dps_cause *cause;
    const char *netns; /* Its label; NULL if only a count of the whole host is known. */
    struct dps_interval_sums when;
    double n_unclaimed;

    /* Most packets first.  There are none without privilege, in older recordings, and for losses
     * that pass no tracepoint; then only the explaining analysis' own counters tell them apart.
     * The cases of Open vSwitch share their flows, which may so have more packets than a case. */
    dps_lost_flows flows;

    /* For the next report, which empties them.  'why' follows "N packets were dropped", as in
     * " by qdisc tbf 1:" or ": the socket's receive buffer is full"; if it is empty, the cause's
     * own words do.  The report puts the namespace and the interface before the words of 'where',
     * and the senders before those of 'whose'.  'evidence' has whole sentences. */
    struct dps_buf why, evidence, advice;
    struct dps_facts where, whose;

    struct dps_loss_claim *claim; /* Private: what has been claimed since the last report. */
};

static inline bool dps_case_is(const struct dps_loss_case *loss, const char *cause)
{
    return loss->cause == dps_cause_by_key(cause);
}

/* Claims the packets of a flow, unless they have been claimed. */
void dps_case_claim_flow(struct dps_loss_case *loss, struct dps_lost_flow *flow);

/* Claims some of a flow's packets, and lowers its 'packets' to the rest. */
void dps_case_claim_part(struct dps_loss_case *loss, struct dps_lost_flow *flow, double packets);

/* Like dps_case_claim_part(), where it is not known that these very packets were the ones.  The
 * finding has their place, but not their addresses. */
void dps_case_claim_blind(struct dps_loss_case *loss, struct dps_lost_flow *flow, double packets);

/* Says that some of the packets may be of this flow.  That claims nothing, but the finding's
 * command follows the flow too. */
void dps_case_suspect_flow(struct dps_loss_case *loss, const struct dps_lost_flow *flow);

/* Says that the thing explained has counted 'packets' itself, at that time.  What that is more than
 * the flows claimed for it is claimed as well, as far as the case has packets that no flow with
 * an address accounts for. */
void dps_case_claim_count(struct dps_loss_case *loss, double packets,
                          struct dps_interval_sums when);

/* The sum of the flows that have been claimed since the report before. */
struct dps_lost_flow dps_case_claimed(const struct dps_loss_case *loss);

/* The score of a finding about so many packets that were lost at a known place. */
double dps_loss_score(const struct dps_analyzer *analyzer, double packets);

/* What a report needs besides the buffers of the case.  Each member may be left out. */
struct dps_loss_story {
    const char *interface; /* In place of the one that the flows have. */
    const char *subject;   /* A key of metric/causes.c, if that is more exact than the case's. */
    const char *metric;    /* The explaining metric.  It must last as long as its table. */

    /* For the title, if all the packets had them and the flows may not tell. */
    const char *protocol, *destination, *destination_port;

    /* These overrule the thresholds: even one packet is a finding, or no number of them is. */
    bool is_fault, is_routine;

    bool is_duplicate; /* The finding of another case has these packets, so nothing is said. */
    bool is_hint;      /* The drops are how things should work, as when a queue paces TCP. */
};

/* Makes a finding of what has been claimed since the report before, or adds it to the stray drops
 * if it is too little.  With nothing claimed, it only empties the buffers. */
void dps_case_report(struct dps_loss_case *loss, struct dps_loss_story story);
