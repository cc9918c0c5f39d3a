/* The ACLs of OVN 23.06 and later.  A denied packet counts in the ACL's flow, which sets a verdict,
 * and again in the flow that carries out the verdicts of the whole switch.  The verdict's flow says
 * how many packets were dropped, and the ACLs' flows say by which ACL. */
#include "ovs/flow/drop/finder.h"

/* The verdict is carried out in the next table, or from 24.09 on after one that samples. */
#define MOST_TABLES_TO_VERDICT 2

struct verdict_sums {
    const struct dps_flow *flow;
    enum dps_fate fate;
    size_t n_acls;
    uint64_t packets, bytes; /* Of its ACLs' flows. */
};

struct acl_job {
    struct dps_drop_finder *finder;
    DPS_MAP(struct verdict_sums) verdicts; /* By datapath, table and fate. */
};

static enum dps_fate fate_of(const struct dps_drop_candidate *candidate)
{
    return candidate->ovn_marks & (DPS_OVN_SETS_REJECT | DPS_OVN_REJECTS) ? DPS_REJECTED : DPS_LOST;
}

static void add_verdict(struct acl_job *job, const struct dps_drop_candidate *verdict)
{
    const struct dps_flow *flow = verdict->flow;
    uint64_t place[] = { dps_ovn_match_read(flow).datapath, flow->table, fate_of(verdict) };
    struct verdict_sums sums = { flow, fate_of(verdict) };
    job->finder->failed |= !dps_map_set(&job->verdicts, DPS_BYTES_OF(place), sums);
}

/* The flow that carries out the verdict of 'acl'; NULL if the input lacks it. */
static struct verdict_sums *find_verdict(const struct acl_job *job, const struct dps_drop *acl,
                                         uint64_t datapath)
{
    for (uint32_t ahead = 1; ahead <= MOST_TABLES_TO_VERDICT; ahead++) {
        uint64_t place[] = { datapath, acl->table + ahead, acl->fate };
        struct verdict_sums *verdict = dps_map_find(&job->verdicts, DPS_BYTES_OF(place));
        if (verdict)
            return verdict;
    }
    return NULL;
}

/* Whether the ACLs have counted more than the verdict's flow.  OVN has then replaced that flow, as
 * it does when sampling or a first tier is added. */
static bool is_younger_than_acls(const struct acl_job *job, const struct verdict_sums *verdict)
{
    return !job->finder->is_live && verdict->flow->has_packets &&
           verdict->packets > verdict->flow->packets;
}

/* Adds the drop of an ACL, also to the sums of its verdict.  A paste may have the ACL's flow alone,
 * but if the next table is there without a verdict, the flow is no ACL's. */
static void add_acl(struct acl_job *job, const struct dps_drop_candidate *acl)
{
    struct dps_drop_finder *finder = job->finder;
    struct dps_ovn_match match = dps_ovn_match_read(acl->flow);
    if (!match.datapath ||
        (!job->verdicts.n && dps_table_has_flows(&finder->calls, acl->next_table)))
        return;
    struct dps_drop drop =
        dps_drop_of(acl->flow, fate_of(acl), dps_acl_kind(acl->flow->priority, match.has_ct_state));
    dps_drop_finder_add(finder, drop);
    struct verdict_sums *verdict = find_verdict(job, &drop, match.datapath);
    if (!verdict)
        return;
    verdict->n_acls++;
    verdict->packets = dps_add_saturating(verdict->packets, drop.packets);
    verdict->bytes = dps_add_saturating(verdict->bytes, drop.bytes);
}

/* Gives the verdict's flow the packets that no ACL accounts for, as after an ACL's removal. */
static void add_remainder(struct acl_job *job, const struct verdict_sums *verdict)
{
    struct dps_drop drop = dps_drop_of(verdict->flow, verdict->fate, DPS_BY_ACL);
    drop.is_shared = true;
    if (!is_younger_than_acls(job, verdict)) {
        drop.packets -= DPS_MIN(verdict->packets, drop.packets);
        drop.has_bytes &= verdict->bytes <= drop.bytes;
        drop.bytes = drop.has_bytes ? drop.bytes - verdict->bytes : 0;
    }
    if (drop.packets || !verdict->n_acls)
        dps_drop_finder_add(job->finder, drop);
}

void dps_find_acl_drops(struct dps_drop_finder *finder)
{
    struct acl_job job = { finder };
    DPS_EACH (verdict, &finder->verdicts)
        add_verdict(&job, verdict);

    size_t first = finder->list->all.n;
    DPS_EACH (acl, &finder->acls)
        add_acl(&job, acl);
    for (size_t i = first; i < finder->list->all.n; i++) {
        struct dps_drop *drop = &finder->list->all.at[i];
        const struct verdict_sums *verdict =
            drop->packets ? find_verdict(&job, drop, dps_ovn_match_read(drop->flow).datapath)
                          : NULL;
        if (verdict && is_younger_than_acls(&job, verdict))
            drop->fate = DPS_OLDER;
    }
    for (size_t i = 0; !finder->is_live && i < job.verdicts.n; i++)
        add_remainder(&job, &job.verdicts.at[i]);
    dps_map_free(&job.verdicts);
}
