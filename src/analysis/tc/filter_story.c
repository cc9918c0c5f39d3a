#include "analysis/tc/filter_story.h"

#include "analysis/tc/settings.h"

#define MAX_SUSPECTS_NAMED 6

static bool is_program(const struct dps_ledger_entry *filter)
{
    return *dps_ledger_label(filter, "program_id");
}

/* Appends "u32 pref 1 handle 800::800", or nothing for a program that needs no filter. */
static void put_filter(struct dps_buf *out, const struct dps_ledger_entry *filter)
{
    if (!*dps_ledger_label(filter, "pref"))
        return;
    dps_buf_printf(out, "%s pref %s handle %s", dps_ledger_label(filter, "kind"),
                   dps_ledger_label(filter, "pref"), dps_ledger_label(filter, "handle"));
    if (!dps_ledger_is(filter, "chain", "0"))
        dps_buf_printf(out, " chain %s", dps_ledger_label(filter, "chain"));
    if (*dps_ledger_label(filter, "block"))
        dps_buf_printf(out, " block %s", dps_ledger_label(filter, "block"));
}

static void put_whole_name(struct dps_buf *out, const struct dps_ledger_entry *filter)
{
    const char *action = dps_ledger_label(filter, "action");
    const char *program = dps_ledger_label(filter, "program");
    bool has_filter = *dps_ledger_label(filter, "pref");
    if (is_program(filter))
        dps_buf_printf(out, "%s%sprogram %s%s(id %s)%s",
                       has_filter ? "" : dps_ledger_label(filter, "kind"), has_filter ? "" : " ",
                       program, *program ? " " : "", dps_ledger_label(filter, "program_id"),
                       has_filter ? " in " : "");
    dps_buf_puts(out, has_filter ? "filter " : "");
    put_filter(out, filter);
    if (*action && !is_program(filter))
        dps_buf_printf(out, " %s%s", strcmp(action, "direct-action") != 0 ? "action " : "", action);
}

static void tell_where(struct dps_facts *where, const struct dps_ledger_entry *filter,
                       const char *direction, const char *match)
{
    struct dps_buf text = { 0 };
    const char *qdisc = dps_ledger_label(filter, "qdisc");
    if (*direction)
        dps_facts_say(where, ", ", "%s", direction);
    if (*qdisc && strcmp(qdisc, "ffff:") != 0)
        dps_facts_say(where, ", ", "qdisc %s", qdisc);
    put_whole_name(&text, filter);
    dps_facts_say(where, ", ", "%s", dps_buf_str(&text));
    if (match)
        dps_facts_say(where, ", ", "for %s", match);

    dps_buf_clear(&text);
    put_filter(&text, filter);
    dps_facts_text(where, "direction", direction);
    dps_facts_text(where, "hook", text.len ? "tc" : dps_ledger_label(filter, "kind"));
    dps_facts_text(where, "handle", qdisc);
    dps_facts_text(where, "filter", dps_buf_str(&text));
    dps_facts_text(where, "match", match);
    dps_facts_text(where, "action", dps_ledger_label(filter, "action"));
    dps_facts_text(where, "program", dps_ledger_label(filter, "program"));
    dps_facts_digits(where, "program_id", dps_ledger_label(filter, "program_id"));
    dps_buf_free(&text);
}

static void tell_why(struct dps_loss_case *loss, const struct dps_ledger_entry *filter)
{
    const char *action = dps_ledger_label(filter, "action");
    const char *program = dps_ledger_label(filter, "program");
    struct dps_slice rate = dps_tc_word(action, "rate"), target = dps_tc_word(action, "dev");
    if (is_program(filter)) {
        dps_buf_printf(&loss->why, " by %stc program%s%s", *program ? "" : "a ",
                       *program ? " " : "", program);
        dps_buf_puts(&loss->advice, "The program's verdict was to drop them. If that is not meant, "
                                    "change its policy, or detach it.");
    } else if (dps_slice_starts(dps_slice_of(action), "police")) {
        rate = rate.len ? rate : dps_tc_word(action, "pkts_rate");
        dps_buf_printf(&loss->why, " by a tc policer%s%.*s", rate.len ? " with the rate " : "",
                       DPS_SLICE_ARGS(rate));
        dps_buf_puts(&loss->advice,
                     "Send less, or raise the policer's rate and burst. It also drops "
                     "what is larger than its mtu, as packets merged by GRO can be.");
    } else if (dps_slice_is(target, "*")) {
        dps_buf_puts(&loss->why, " by a tc filter: it redirects to an interface that has gone");
        dps_buf_puts(&loss->advice,
                     "Give the mirred action another interface, or delete the filter.");
    } else if (target.len) {
        bool is_down = filter->peak[DPS_FILTER_TARGET_DOWN] > 0;
        dps_buf_printf(&loss->why, " by a tc filter: it redirects to %.*s, which %s",
                       DPS_SLICE_ARGS(target), is_down ? "is down" : "did not take them");
        dps_buf_printf(&loss->advice,
                       "Keep %.*s up and with a carrier, or change the mirred action.",
                       DPS_SLICE_ARGS(target));
    } else {
        dps_buf_printf(&loss->why, " by tc filter %s pref %s", dps_ledger_label(filter, "kind"),
                       dps_ledger_label(filter, "pref"));
        dps_buf_puts(&loss->advice,
                     "If that is not meant, narrow the filter's match, or delete it.");
    }
}

static void finish(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit,
                   const char *interface, const char *metric)
{
    dps_case_claim_count(loss, culprit->packets, culprit->when);
    dps_case_report(loss, (struct dps_loss_story){ *interface ? interface : NULL, "tc", metric });
}

void dps_filter_report(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit)
{
    const struct dps_ledger_entry *filter = culprit->subject;
    const char *direction = dps_ledger_label(filter, "direction");
    tell_where(&loss->where, filter, *direction ? direction : culprit->site->direction,
               culprit->matches[0]);
    tell_why(loss, filter);
    dps_buf_printf(&loss->evidence, "The action counted %s.",
                   dps_human_counted((uint64_t)filter->total[DPS_FILTER_DROPS], "drop").text);
    finish(loss, culprit, culprit->site->interface, "tc.drops");
}

static void tell_of_several(struct dps_loss_case *loss, const dps_ledger_list *filters)
{
    size_t n_named = DPS_MIN(filters->n, (size_t)MAX_SUSPECTS_NAMED), n_programs = 0;
    struct dps_buf names[MAX_SUSPECTS_NAMED] = { 0 };
    const char *texts[MAX_SUSPECTS_NAMED];
    for (size_t i = 0; i < n_named; i++) {
        put_whole_name(&names[i], filters->at[i]);
        texts[i] = dps_buf_str(&names[i]);
        dps_facts_say(&loss->where, i ? "; " : ", ", "%s%s", i ? "" : "one of: ", texts[i]);
    }
    dps_put_more(&loss->where.words, filters->n, n_named);
    dps_facts_texts(&loss->where, "candidates", texts, n_named);
    for (size_t i = 0; i < n_named; i++)
        dps_buf_free(&names[i]);

    DPS_EACH (filter, filters)
        n_programs += is_program(*filter);
    dps_buf_printf(&loss->why, " by one of %zu tc %s", filters->n,
                   n_programs == filters->n ? "programs" : "filters");
    dps_buf_puts(&loss->evidence,
                 "No counter tells them apart, and more than one may have dropped.");
    dps_buf_puts(&loss->advice, "If that is not meant, change or remove them one at a time.");
}

static void tell_of_none(struct dps_loss_case *loss, const struct dps_filter_suspects *suspects)
{
    if (suspects->is_crowded) {
        dps_buf_puts(&loss->evidence, "There are too many filters here to list them.");
        dps_buf_puts(&loss->advice, "If they are Open vSwitch's, its flows decide: 'dpscope flows' "
                                    "shows those that drop.");
    } else if (suspects->is_recorded) {
        dps_buf_puts(&loss->evidence, "No filter or program that can drop was seen here.");
        dps_buf_puts(&loss->advice, "It may have come and gone between two readings. A jump to a "
                                    "chain that does not exist drops packets too.");
    } else {
        dps_buf_puts(&loss->advice, "To name the filter or program, run 'dpscope diagnose', or "
                                    "record with '-s +tc'.");
    }
}

void dps_filter_report_suspects(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit)
{
    const struct dps_filter_suspects *suspects = culprit->subject;
    const dps_ledger_list *filters = &suspects->filters;
    const char *direction = suspects->site.direction;
    if (filters->n == 1 && !suspects->is_crowded) {
        const struct dps_ledger_entry *filter = filters->at[0];
        tell_where(&loss->where, filter,
                   *direction ? direction : dps_ledger_label(filter, "direction"), NULL);
        tell_why(loss, filter);
        dps_buf_puts(&loss->evidence, "Nothing else that was seen there can have dropped them.");
    } else {
        if (*direction)
            dps_facts_say(&loss->where, ", ", "%s", direction);
        else if (suspects->qdisc)
            dps_facts_say(&loss->where, ", ", "qdisc %s", suspects->qdisc);
        dps_facts_text(&loss->where, "direction", direction);
        if (filters->n && !suspects->is_crowded)
            tell_of_several(loss, filters);
        else
            tell_of_none(loss, suspects);
    }
    dps_facts_text(&loss->where, "qdisc", suspects->qdisc);
    finish(loss, culprit, suspects->site.interface, suspects->qdisc ? "qdisc.drops" : NULL);
}
