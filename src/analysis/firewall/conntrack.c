#include "analysis/firewall/conntrack.h"

#include "analysis/ledger.h"
#include "analysis/losses/case.h"

/* Entries expire all the time, so a full table is seldom read at its very limit. */
#define FULL_SHARE 0.9
#define RARE_SHARE 0.05

enum {
    DROPS,
    ENTRIES,
    LIMIT,
    INSERT_FAILURES,
    EVICTIONS
};

/* With 'skips_rest', the ledger has the levels of the times at which something was lost. */
static const struct dps_watch watches[] = {
    { { "drop.conntrack_drops", "drop.conntrack_entries", "drop.conntrack_max_entries",
        "drop.conntrack_insert_failures", "drop.conntrack_evictions" },
      sizeof(struct dps_ledger_row),
      dps_ledger_joined,
      dps_ledger_moved,
      dps_ledger_left,
      .skips_rest = true },
};

/* The kernel does not tell which flows were lost for which reason.  So they are named only if the
 * other reason, which has 'n_others' packets, is rare beside this one. */
static void claim(struct dps_loss_case *loss, const struct dps_ledger_entry *table, double packets,
                  double n_others)
{
    double wanted = packets;
    DPS_EACH (flow, &loss->flows) {
        double n_before = loss->n_unclaimed;
        if (n_others <= RARE_SHARE * packets)
            dps_case_claim_part(loss, flow, wanted);
        else
            dps_case_claim_blind(loss, flow, wanted);
        wanted -= n_before - loss->n_unclaimed;
    }
    dps_case_claim_count(loss, packets, table->rose);
}

static void put_entries(struct dps_loss_case *loss, const struct dps_ledger_entry *table)
{
    double entries = dps_ledger_known(table, table->peak, ENTRIES);
    double limit = dps_ledger_known(table, table->last, LIMIT);
    dps_facts_number(&loss->where, "entries", entries);
    dps_facts_number(&loss->where, "limit", limit);
    if (entries >= 0 && limit > 0) {
        dps_buf_printf(&loss->evidence, "The table had up to %s of %s entries. ",
                       dps_human_total(entries).text, dps_human_total(limit).text);
    }
}

static void report_clashes(struct dps_loss_case *loss, const struct dps_ledger_entry *table)
{
    dps_buf_puts(&loss->why, ": conntrack could not enter their connections, which clashed with "
                             "others");
    dps_buf_printf(&loss->evidence, "%s inserts failed. ",
                   dps_human_total(table->total[INSERT_FAILURES]).text);
    dps_facts_number(&loss->where, "insert_failures", table->total[INSERT_FAILURES]);
    put_entries(loss, table);
    dps_buf_puts(&loss->advice,
                 "Source NAT gave them an address and port that were taken, or two first packets "
                 "of one connection raced. Give NAT more ports or addresses, and the flag "
                 "fully-random (--random-fully).");
    dps_case_report(loss, (struct dps_loss_story){ .metric = "drop.conntrack_insert_failures" });
}

static void report_rest(struct dps_loss_case *loss, const struct dps_ledger_entry *table)
{
    double limit = table->last[LIMIT];
    bool is_full = limit > 0 && table->peak[ENTRIES] >= FULL_SHARE * limit;
    put_entries(loss, table);
    if (is_full) {
        dps_buf_puts(&loss->why, " at a full conntrack table");
        dps_facts_say(&loss->where, ", ", "conntrack's limit of %s entries",
                      dps_human_total(limit).text);
        dps_buf_printf(&loss->advice,
                       "Raise net.netfilter.nf_conntrack_max, which is %.0f, in the host's own "
                       "namespace. Or shorten the timeouts net.netfilter.nf_conntrack_*_timeout*, "
                       "or exempt such traffic with a notrack rule.",
                       limit);
    }
    if (table->total[EVICTIONS] > 0) {
        dps_buf_printf(&loss->evidence, "%s other connections were forgotten to make room. ",
                       dps_human_total(table->total[EVICTIONS]).text);
    }
    dps_case_report(loss, (struct dps_loss_story){ 0 });
}

bool dps_conntrack_is_known(const struct dps_analyzer *analyzer, const char *netns)
{
    DPS_EACH (entry, dps_ledger_entries(analyzer, &dps_conntrack_analysis, watches)) {
        if (dps_ledger_is(*entry, "netns", netns))
            return true;
    }
    return false;
}

static void explain(struct dps_loss_case *loss, void *state)
{
    if (!dps_case_is(loss, "conntrack") || !loss->netns)
        return;
    DPS_EACH (entry, dps_ledger_entries(loss->analyzer, &dps_conntrack_analysis, watches)) {
        const struct dps_ledger_entry *table = *entry;
        if (!dps_ledger_is(table, "netns", loss->netns) || table->total[DROPS] <= 0)
            continue;
        /* A clash counts as a failed insert and as a drop, a full table only as a drop. */
        double n_clashes = DPS_MIN(table->total[INSERT_FAILURES], table->total[DROPS]);
        double n_others = table->total[DROPS] - n_clashes;
        if (n_clashes > 0) {
            claim(loss, table, n_clashes, n_others);
            report_clashes(loss, table);
        }
        if (n_others > 0) {
            claim(loss, table, n_others, n_clashes);
            report_rest(loss, table);
        }
    }
}

const struct dps_analysis_class dps_conntrack_analysis =
    DPS_LEDGER_CLASS(watches, .explain = explain);
