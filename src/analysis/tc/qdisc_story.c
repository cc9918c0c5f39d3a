#include "analysis/tc/qdisc_story.h"

#include <math.h>

#include "analysis/losses/flows.h"
#include "analysis/tc/settings.h"

/* These drop early on purpose, to tell senders to slow down. */
#define AQM_KINDS "fq_codel codel cake pie fq_pie red gred choke sfb dualpi2"

/* An AQM that drops less than this share of TCP's segments is only pacing it. */
#define MAX_PACING_SHARE 0.02

/* What a link adds to an IP packet, as a shaper counts it. */
#define LINK_HEADER_BYTES 14

#define TICK_S 64e-9

/* A qdisc that drops whatever the load is a finding from so many packets on. */
#define MIN_PLANTED 3

struct telling {
    struct dps_loss_case *loss;
    const struct dps_qdisc_story *story;
    const struct dps_tc_culprit *culprit;
    double n_offered; /* NaN if unknown. */
    bool is_planted;  /* It is set to lose packets, whatever the load. */
};

static bool is_kind(const struct dps_qdisc_story *story, const char *kinds)
{
    return dps_slice_index(dps_slice_of(story->kind), kinds) >= 0;
}

static struct dps_slice rate_of(const char *settings)
{
    static const char *const names[] = { "ceil", "rate", "bandwidth", "maxrate" };
    struct dps_slice rate = { 0 };
    for (size_t i = 0; !rate.len && i < DPS_COUNT(names); i++)
        rate = dps_tc_word(settings, names[i]);
    return rate;
}

static void tell_of_rate(struct telling *telling, struct dps_slice rate)
{
    struct dps_loss_case *loss = telling->loss;
    const struct dps_qdisc_story *story = telling->story;
    bool is_own = rate_of(story->settings).len;
    dps_buf_printf(&loss->why, ": over the rate limit of %.*s", DPS_SLICE_ARGS(rate));
    dps_facts_text(&loss->where, "rate", dps_human_printf("%.*s", DPS_SLICE_ARGS(rate)).text);
    dps_buf_printf(
        &loss->advice, "Send less than %.*s, or raise the %s of %s. ", DPS_SLICE_ARGS(rate),
        dps_tc_word(is_own ? story->settings : story->shaper_settings, "ceil").len ? "rate and ceil"
        : is_kind(story, "cake") ? "bandwidth"
        : is_kind(story, "fq")   ? "maxrate"
                                 : "rate",
        !is_own         ? story->shaper
        : *story->class ? "the class"
                        : "the qdisc");
    struct dps_slice limit = dps_tc_word(story->settings, "limit");
    if (limit.len)
        dps_buf_printf(&loss->advice, "For bursts alone, raise the qdisc's limit from %.*s.",
                       DPS_SLICE_ARGS(limit));
    else if (*story->class)
        dps_buf_puts(&loss->advice,
                     "For bursts alone, give the class a qdisc with a higher limit.");
}

static void tell_of_full_queue(struct telling *telling)
{
    struct dps_loss_case *loss = telling->loss;
    const struct dps_qdisc_story *story = telling->story;
    struct dps_slice limit = dps_tc_word(story->settings, "limit");
    struct dps_slice rate =
        rate_of(rate_of(story->settings).len ? story->settings : story->shaper_settings);
    bool only_delays = dps_tc_word(story->settings, "delay").len && !rate_of(story->settings).len;
    if (dps_tc_figure(story->settings, "limit") == 0) {
        dps_buf_puts(&loss->why, ": its limit is 0");
        dps_buf_puts(&loss->advice, "Raise its limit: a queue without room drops everything.");
        telling->is_planted = true;
    } else if (rate.len && !only_delays) {
        tell_of_rate(telling, rate);
    } else if (is_kind(story, AQM_KINDS)) {
        dps_buf_puts(&loss->why, ": its queue stayed too long");
        dps_buf_printf(&loss->advice,
                       "More was sent than %s takes. Send less, or let the senders "
                       "use ECN, so that packets are marked instead.",
                       story->interface);
    } else if (is_kind(story, "fq")) {
        dps_buf_puts(&loss->advice, "Pace the sender, or raise flow_limit and limit. fq also drops "
                                    "what is to be sent beyond its horizon.");
    } else if (is_kind(story, "pfifo bfifo pfifo_head_drop pfifo_fast sfq netem")) {
        dps_buf_puts(&loss->why, ": its queue was full");
        if (dps_tc_word(story->settings, "delay").len)
            dps_buf_puts(&loss->advice, "netem must hold all that is sent during its delay. ");
        dps_buf_printf(&loss->advice, "Send less, or raise %s%s%.*s.",
                       is_kind(story, "pfifo_fast") ? "the interface's txqueuelen" : "its limit",
                       limit.len ? " from " : "", DPS_SLICE_ARGS(limit));
    }
}

/* netem has one counter for what it loses on purpose and for what its queue has no room for. */
static void tell_of_netem_loss(struct telling *telling, struct dps_slice chance)
{
    struct dps_loss_case *loss = telling->loss;
    const struct dps_qdisc_story *story = telling->story;
    double share = dps_tc_figure(story->settings, "loss") / 100;
    double expected = share * telling->n_offered, excess = telling->culprit->packets - expected;
    bool can_fill =
        dps_tc_word(story->settings, "delay").len || rate_of(story->settings).len || *story->shaper;
    bool has_overflowed = can_fill && excess > 5 * sqrt(expected * (1 - share)) + 0.1 * expected;

    telling->is_planted = true;
    dps_facts_number(&loss->where, "loss_percent", dps_tc_figure(story->settings, "loss"));
    if (isnan(share))
        dps_buf_printf(&loss->why, ": it is set to lose packets (loss %.*s)",
                       DPS_SLICE_ARGS(chance));
    else
        dps_buf_printf(&loss->why, ": %sit is set to lose %.*s",
                       has_overflowed ? "its queue was full, and " : "", DPS_SLICE_ARGS(chance));
    if (has_overflowed)
        dps_buf_printf(&loss->evidence,
                       "Its loss accounts for about %s, and its limit for the rest. ",
                       dps_human_total(expected).text);
    else if (can_fill && isnan(expected))
        dps_buf_puts(&loss->evidence, "What its queue had no room for would count here too. ");
    dps_buf_puts(&loss->evidence, "The sender gets no error for such a loss. ");
    dps_buf_printf(&loss->advice,
                   "If that is not meant, take 'loss' off this netem%s, or delete it.",
                   has_overflowed ? " and raise its limit" : "");
}

/* The kernel gives a burst as the time that it takes to send, in 32 bits of ticks. */
static bool exceeds_burst(const struct dps_qdisc_story *story, double bytes)
{
    double bytes_per_tick = dps_tc_bits_per_s(story->settings) / 8 * TICK_S;
    return bytes > dps_tc_figure(story->settings, "burst") + bytes_per_tick + 1 &&
           bytes < bytes_per_tick * UINT32_MAX;
}

static void tell_why(struct telling *telling)
{
    const struct dps_qdisc_story *story = telling->story;
    struct dps_loss_case *loss = telling->loss;
    struct dps_slice chance = dps_tc_word(story->settings, "loss");
    double bytes = telling->culprit->flows.largest_bytes + LINK_HEADER_BYTES;
    if (chance.len) {
        tell_of_netem_loss(telling, chance);
    } else if (is_kind(story, "tbf") && exceeds_burst(story, bytes)) {
        dps_buf_puts(&loss->why, ": a packet must fit into its burst");
        dps_buf_printf(&loss->advice,
                       "Raise its burst to %.0f bytes or more, the size of the "
                       "largest that it dropped. Smaller ones were over its rate.",
                       bytes);
        telling->is_planted = true;
    } else if (*story->settings || is_kind(story, "pfifo_fast")) {
        tell_of_full_queue(telling);
    }
    if (!loss->advice.len)
        dps_buf_printf(&loss->advice, "Send less through %s, or change this qdisc's settings.%s",
                       story->interface,
                       is_kind(story, "netem") ? " netem may be set to lose packets." : "");
}

static void tell_where(const struct telling *telling)
{
    const struct dps_qdisc_story *story = telling->story;
    struct dps_loss_case *loss = telling->loss;
    struct dps_facts *where = &loss->where;
    struct dps_buf name = { 0 };
    if (*story->class)
        dps_buf_printf(&name, "class %s of ", story->class);
    dps_buf_printf(&name, "qdisc %s", story->kind);

    /* The kernel's default qdiscs all have the handle 0:, and differ only in their queue. */
    if (story->n_queues > 1)
        dps_buf_printf(&name, " on %zu queues", story->n_queues);
    else if (strcmp(story->handle, "0:") != 0)
        dps_buf_printf(&name, " %s", story->handle);
    else if (strcmp(story->parent, "root") != 0)
        dps_buf_printf(&name, " parent %s", story->parent);
    dps_facts_say(where, ", ", "%s%s%s%s", dps_buf_str(&name), *story->settings ? " (" : "",
                  story->settings, *story->settings ? ")" : "");
    if (*story->shaper)
        dps_facts_say(where, ", ", "below %s (%s)", story->shaper, story->shaper_settings);
    dps_buf_free(&name);

    dps_facts_text(where, "direction", "egress");
    dps_facts_text(where, "qdisc", story->kind);
    dps_facts_text(where, "handle", story->handle);
    dps_facts_text(where, "parent", story->n_queues > 1 ? NULL : story->parent);
    dps_facts_text(where, "class", story->class);
    dps_facts_text(where, "settings", story->settings);
    bool is_bytes = dps_slice_ends(dps_tc_word(story->settings, "limit"), "b");
    dps_facts_number(where, is_bytes ? "limit_bytes" : "limit_packets",
                     dps_tc_figure(story->settings, "limit"));
}

static void tell_figures(const struct telling *telling)
{
    const struct dps_ledger_entry *qdisc = telling->story->qdisc;
    struct dps_buf *out = &telling->loss->evidence;
    if (!isnan(telling->story->n_sent))
        dps_buf_printf(out, "It passed on %s. ",
                       dps_human_counted((uint64_t)telling->story->n_sent, "packet").text);

    /* The backlog of a class is not recorded. */
    double backlog = qdisc->peak[DPS_QUEUE_BACKLOG_PACKETS];
    if (backlog > 0 && !*telling->story->class) {
        dps_buf_printf(out, "Up to %s (%s) were seen waiting. ",
                       dps_human_counted((uint64_t)backlog, "packet").text,
                       dps_human_bytes(qdisc->peak[DPS_QUEUE_BACKLOG_BYTES]).text);
        dps_facts_number(&telling->loss->where, "backlog_packets", backlog);
    }
    if (qdisc->total[DPS_QUEUE_MARKS] > 0)
        dps_buf_printf(out, "It marked %s with ECN. ",
                       dps_human_total(qdisc->total[DPS_QUEUE_MARKS]).text);
    if (telling->story->has_lost_child)
        dps_buf_puts(out, "A qdisc below it was deleted meanwhile, and may have dropped them. ");
}

void dps_qdisc_report(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit)
{
    const struct dps_qdisc_story *story = culprit->subject;
    struct telling telling = { loss, story, culprit,
                               story->n_sent + culprit->packets +
                                   story->qdisc->last[DPS_QUEUE_BACKLOG_PACKETS] };
    struct dps_loss_story told = { story->interface, .metric = "qdisc.drops" };
    dps_buf_printf(&loss->why, " by %sqdisc %s on %s", *story->class ? "a class of " : "",
                   story->kind, story->interface);
    tell_where(&telling);
    tell_why(&telling);
    tell_figures(&telling);

    if (culprit->flows.packets > 0 && dps_flow_is_tcp_stream(&culprit->flows) &&
        !telling.is_planted) {
        dps_buf_puts(&loss->evidence,
                     "TCP sends these again and slows down, so they cost speed but "
                     "no data. ");
        told.is_hint = is_kind(story, AQM_KINDS) && !*story->shaper &&
                       culprit->packets < MAX_PACING_SHARE * telling.n_offered;
    }

    /* With ecn, netem counts the packets that it marks as dropped, though they go on. */
    bool counts_marks = dps_slice_index(DPS_SLICE("ecn"), story->settings) >= 0;
    bool has_flows = culprit->flows.packets > 0;
    if (counts_marks && !has_flows) {
        dps_buf_puts(&loss->evidence, "Those that it only marked with ECN count here too. ");
        told.is_hint = true;
    }
    if (!counts_marks || !has_flows)
        dps_case_claim_count(loss, culprit->packets, culprit->when);
    told.is_fault =
        telling.is_planted && !culprit->flows.is_routine && culprit->packets >= MIN_PLANTED;
    dps_case_report(loss, told);
    if (counts_marks && has_flows) {
        dps_case_claim_count(loss, culprit->packets - culprit->flows.packets, culprit->when);
        dps_case_report(loss, (struct dps_loss_story){ story->interface, .is_routine = true });
    }
}
