#include "source/qdisc/settings.h"

#include <inttypes.h>
#include <linux/pkt_sched.h>
#include <stdio.h>

#include "base/slice.h"
#include "source/common/tc_message.h"

static void put_time(struct dps_buf *out, const char *name, double ns)
{
    double unit = ns >= 1e9 ? 1e9 : ns >= 1e6 ? 1e6 : 1e3;
    dps_buf_printf(out, "%s %.3g%s", name, ns / unit, ns >= 1e9 ? "s" : ns >= 1e6 ? "ms" : "us");
}

static void put_chance(struct dps_buf *out, const char *name, uint32_t chance)
{
    if (chance)
        dps_buf_printf(out, " %s %g%%", name, 100.0 * chance / UINT32_MAX);
}

static void put_tbf(struct dps_buf *out, const struct nlattr *options)
{
    struct tc_tbf_qopt tbf;
    if (!dps_netlink_copy(&tbf, dps_netlink_nested(options, TCA_TBF_PARMS)))
        return;
    dps_tc_put_bucket(
        out, dps_netlink_number(dps_netlink_nested(options, TCA_TBF_RATE64), tbf.rate.rate),
        tbf.buffer);
    if (tbf.peakrate.rate)
        dps_tc_put_rate(
            out, "peakrate",
            dps_netlink_number(dps_netlink_nested(options, TCA_TBF_PRATE64), tbf.peakrate.rate));
    dps_buf_printf(out, " limit %ub", tbf.limit);
}

static void put_htb(struct dps_buf *out, const struct nlattr *options)
{
    struct tc_htb_glob qdisc;
    if (dps_netlink_copy(&qdisc, dps_netlink_nested(options, TCA_HTB_INIT)))
        dps_buf_printf(out, " default %#x", qdisc.defcls);

    struct tc_htb_opt class;
    if (!dps_netlink_copy(&class, dps_netlink_nested(options, TCA_HTB_PARMS)))
        return;
    dps_tc_put_rate(
        out, "rate",
        dps_netlink_number(dps_netlink_nested(options, TCA_HTB_RATE64), class.rate.rate));
    dps_tc_put_rate(
        out, "ceil",
        dps_netlink_number(dps_netlink_nested(options, TCA_HTB_CEIL64), class.ceil.rate));
}

/* The options of netem are a struct, and attributes follow that. */
static const struct nlattr *netem_attr(const struct nlattr *options, uint16_t type)
{
    const char *start = mnl_attr_get_payload(options);
    size_t len = mnl_attr_get_payload_len(options), skipped = sizeof(struct tc_netem_qopt);
    const struct nlattr *attr;
    mnl_attr_for_each_payload((const void *)(start + skipped), len - skipped)
    {
        if (mnl_attr_get_type(attr) == type)
            return attr;
    }
    return NULL;
}

static void put_netem(struct dps_buf *out, const struct nlattr *options)
{
    struct tc_netem_qopt netem;
    if (mnl_attr_get_payload_len(options) < sizeof netem)
        return;
    dps_netlink_copy(&netem, options);
    dps_buf_printf(out, " limit %up", netem.limit);
    uint64_t delay_ns = dps_netlink_number(netem_attr(options, TCA_NETEM_LATENCY64),
                                           (uint64_t)netem.latency * DPS_TC_TICK_NS);
    if (delay_ns || netem.jitter)
        put_time(out, " delay", (double)delay_ns);
    if (netem.jitter)
        put_time(out, "", (double)netem.jitter * DPS_TC_TICK_NS);

    const struct nlattr *model = netem_attr(options, TCA_NETEM_LOSS);
    if (dps_netlink_nested(model, NETEM_LOSS_GI))
        dps_buf_puts(out, " loss state");
    else if (dps_netlink_nested(model, NETEM_LOSS_GE))
        dps_buf_puts(out, " loss gemodel");
    else
        put_chance(out, "loss", netem.loss);
    if (dps_netlink_number(netem_attr(options, TCA_NETEM_ECN), 0))
        dps_buf_puts(out, " ecn");
    put_chance(out, "duplicate", netem.duplicate);

    struct tc_netem_corrupt corrupt;
    dps_netlink_copy(&corrupt, netem_attr(options, TCA_NETEM_CORRUPT));
    put_chance(out, "corrupt", corrupt.probability);
    struct tc_netem_rate rate;
    dps_netlink_copy(&rate, netem_attr(options, TCA_NETEM_RATE));
    if (rate.rate)
        dps_tc_put_rate(out, "rate",
                        dps_netlink_number(netem_attr(options, TCA_NETEM_RATE64), rate.rate));
}

static void put_pfifo(struct dps_buf *out, const struct nlattr *options)
{
    dps_buf_printf(out, " limit %" PRIu64 "p", dps_netlink_number(options, 0));
}

static void put_bfifo(struct dps_buf *out, const struct nlattr *options)
{
    dps_buf_printf(out, " limit %" PRIu64 "b", dps_netlink_number(options, 0));
}

static void put_sfq(struct dps_buf *out, const struct nlattr *options)
{
    struct tc_sfq_qopt_v1 sfq;
    dps_netlink_copy(&sfq, options);
    dps_buf_printf(out, " limit %up depth %u", sfq.v0.limit, sfq.depth);
}

static void put_red(struct dps_buf *out, const struct nlattr *options)
{
    struct tc_red_qopt red;
    if (dps_netlink_copy(&red, dps_netlink_nested(options, TCA_RED_PARMS)))
        dps_buf_printf(out, " limit %ub min %ub max %ub", red.limit, red.qth_min, red.qth_max);
}

static const struct {
    const char *kinds;
    void (*put)(struct dps_buf *out, const struct nlattr *options);
} struct_readers[] = {
    { "tbf", put_tbf },     { "htb", put_htb },
    { "netem", put_netem }, { "pfifo pfifo_head_drop", put_pfifo },
    { "bfifo", put_bfifo }, { "sfq", put_sfq },
    { "red", put_red },
};

/* The settings that are an attribute each. */
static const struct plain_setting {
    const char *kind, *name;
    uint16_t attribute;
    enum {
        IN_PACKETS,
        IN_BYTES,
        IN_US,
        IN_BYTES_PER_S
    } unit;
} plain_settings[] = {
    { "fq", "limit", TCA_FQ_PLIMIT, IN_PACKETS },
    { "fq", "flow_limit", TCA_FQ_FLOW_PLIMIT, IN_PACKETS },
    { "fq", "maxrate", TCA_FQ_FLOW_MAX_RATE, IN_BYTES_PER_S },
    { "fq_codel", "limit", TCA_FQ_CODEL_LIMIT, IN_PACKETS },
    { "fq_codel", "target", TCA_FQ_CODEL_TARGET, IN_US },
    { "fq_codel", "memory_limit", TCA_FQ_CODEL_MEMORY_LIMIT, IN_BYTES },
    { "codel", "limit", TCA_CODEL_LIMIT, IN_PACKETS },
    { "codel", "target", TCA_CODEL_TARGET, IN_US },
    { "pie", "limit", TCA_PIE_LIMIT, IN_PACKETS },
    { "pie", "target", TCA_PIE_TARGET, IN_US },
    { "fq_pie", "limit", TCA_FQ_PIE_LIMIT, IN_PACKETS },
    { "fq_pie", "target", TCA_FQ_PIE_TARGET, IN_US },
    { "cake", "bandwidth", TCA_CAKE_BASE_RATE64, IN_BYTES_PER_S },
    { "cake", "target", TCA_CAKE_TARGET, IN_US },
};

static void put_plain(struct dps_buf *out, const struct plain_setting *setting,
                      const struct nlattr *options)
{
    /* All ones, and a rate of zero, say that there is no limit. */
    uint64_t value =
        dps_netlink_number(dps_netlink_nested(options, setting->attribute), UINT32_MAX);
    if (value == UINT32_MAX || (!value && setting->unit == IN_BYTES_PER_S))
        return;
    if (setting->unit == IN_BYTES_PER_S) {
        dps_tc_put_rate(out, setting->name, value);
    } else if (setting->unit == IN_US) {
        dps_buf_putc(out, ' ');
        put_time(out, setting->name, 1e3 * (double)value);
    } else {
        dps_buf_printf(out, " %s %" PRIu64 "%c", setting->name, value,
                       setting->unit == IN_BYTES ? 'b' : 'p');
    }
}

void dps_qdisc_settings(const struct nlmsghdr *message, char text[DPS_QDISC_SETTINGS_BYTES])
{
    const char *kind = dps_netlink_text(dps_tc_attr(message, TCA_KIND));
    const struct nlattr *options = dps_tc_attr(message, TCA_OPTIONS);
    struct dps_buf words = { 0 };
    for (size_t i = 0; options && i < DPS_COUNT(struct_readers); i++) {
        if (dps_slice_index(dps_slice_of(kind), struct_readers[i].kinds) >= 0)
            struct_readers[i].put(&words, options);
    }
    for (size_t i = 0; i < DPS_COUNT(plain_settings); i++) {
        if (!strcmp(plain_settings[i].kind, kind))
            put_plain(&words, &plain_settings[i], options);
    }
    snprintf(text, DPS_QDISC_SETTINGS_BYTES, "%s", words.len ? dps_buf_str(&words) + 1 : "");
    dps_buf_free(&words);
}

void dps_qdisc_note_change(struct dps_qdisc_note *note, struct dps_block *notes, const char *text)
{
    if (!strcmp(text, note->text))
        return;
    dps_qdisc_note_set(note, notes, NULL);
    snprintf(note->text, sizeof note->text, "%s", text);
}

bool dps_qdisc_note_set(struct dps_qdisc_note *note, struct dps_block *notes,
                        const struct dps_row *parent)
{
    return dps_note_set(&note->note, notes, *note->text ? parent : NULL,
                        (const char *[]){ note->text });
}
