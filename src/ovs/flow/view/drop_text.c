#include "ovs/flow/view/drop_text.h"

#include "render/units.h"

void dps_put_drop_kinds(struct dps_buf *out, const struct dps_drop_sums *sums, enum dps_fate fate)
{
    const unsigned __int128 *packets = sums->packets[fate];
    if (packets[DPS_BY_FLOW] == sums->fates[fate].packets)
        return;
    bool is_put[DPS_N_DROP_KINDS] = { false };
    for (size_t n = 0; n < DPS_N_DROP_KINDS; n++) {
        /* "Other flows" come last, however many they drop. */
        enum dps_drop_kind next = DPS_BY_FLOW;
        for (enum dps_drop_kind kind = DPS_BY_FLOW + 1; kind < DPS_N_DROP_KINDS; kind++) {
            if (!is_put[kind] && packets[kind] > (next == DPS_BY_FLOW ? 0 : packets[next]))
                next = kind;
        }
        if (!packets[next] || is_put[next])
            return;
        is_put[next] = true;
        dps_buf_printf(out, "%s%s %s", n ? ", " : "", dps_human_sum(packets[next]).text,
                       dps_drop_kind_phrase(next));
    }
}

void dps_put_fate_title(struct dps_buf *out, const struct dps_drop_sums *sums, enum dps_fate fate)
{
    static const char *const endings[DPS_N_FATES] = {
        [DPS_LOST] = " dropped",
        [DPS_REJECTED] = " rejected",
        [DPS_NOT_LOST] = " met a drop flow without being lost",
        [DPS_UNDECIDED] = " may or may not be lost",
        [DPS_OLDER] = " denied by ACLs over a longer time than the totals cover",
    };
    dps_buf_puts(out, dps_human_counted(sums->fates[fate].packets, "packet").text);
    dps_buf_puts(out, endings[fate]);
    if (fate == DPS_LOST && sums->packets[fate][DPS_BY_FLOW] != sums->fates[fate].packets) {
        dps_buf_puts(out, ": ");
        dps_put_drop_kinds(out, sums, fate);
    }
}

void dps_put_drop_place(struct dps_buf *out, const struct dps_drop_context *context,
                        const struct dps_drop *drop)
{
    const struct dps_flow *flow = drop->flow;
    if (!flow) {
        if (drop->kind != DPS_BY_METER)
            dps_buf_printf(out, " in table %u", drop->table);
        return;
    }
    if (flow->kind == DPS_DATAPATH) {
        dps_buf_printf(out, " at recirc_id(%#llx)", (unsigned long long)flow->recirc_id);
        return;
    }
    const char *stage = context->ovn ? dps_ovn_stage(context->ovn, flow->cookie) : NULL;
    struct dps_table_digits digits;
    dps_buf_puts(out, " in table ");
    dps_buf_put_slice(out, dps_dump_table_name(context->dump, flow->table, &digits));
    if (stage)
        dps_buf_printf(out, " (%s)", stage);
    dps_buf_printf(out, ", priority %u", flow->priority);
    if (flow->cookie)
        dps_buf_printf(out, ", cookie %#llx", (unsigned long long)flow->cookie);
}
