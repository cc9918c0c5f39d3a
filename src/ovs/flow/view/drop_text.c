#include "ovs/flow/view/drop_text.h"

#include "render/units.h"

void dps_put_drop_kinds(struct dps_buf *out, const struct dps_drop_sums *sums, enum dps_fate fate)
{
    unsigned __int128 left[DPS_N_DROP_KINDS]; /* The packets of the kinds that are still to come. */
    memcpy(left, sums->packets[fate], sizeof left);
    if (left[DPS_BY_FLOW] == sums->fates[fate].packets)
        return;
    for (const char *separator = "";; separator = ", ") {
        /* "Other flows" come last, however many they drop. */
        enum dps_drop_kind next = DPS_BY_FLOW;
        for (enum dps_drop_kind kind = DPS_BY_FLOW + 1; kind < DPS_N_DROP_KINDS; kind++) {
            if (left[kind] > (next == DPS_BY_FLOW ? 0 : left[next]))
                next = kind;
        }
        if (!left[next])
            return;
        dps_buf_printf(out, "%s%s %s", separator, dps_human_sum(left[next]).text,
                       dps_drop_kind_phrase(next));
        left[next] = 0;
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
    const char *in_port = dps_drop_in_port(context, drop);
    if (in_port)
        dps_buf_printf(out, ", from port %s", in_port);
}
