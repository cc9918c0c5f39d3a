/* The drop source: why the kernel drops packets, and the protocols' own counts of what fails. */
#include "source/drop/conntrack.h"
#include "source/drop/protocols.h"
#include "source/drop/reasons.h"

enum {
    REASONS,
    MISSED,
    PROTOCOLS,
    CONNTRACK
};

static const struct dps_metric reason_metrics[] = {
    { "drop.packets", DPS_COUNTER, "packets",
      "Packets that the kernel has dropped for this reason, in any network namespace",
      DPS_LOSS(NULL) },
};

static const struct dps_metric missed_metrics[] = {
    { "drop.missed_packets", DPS_COUNTER, "packets",
      "Drops whose reason was missed, since they interrupted the counting of another" },
};

static const struct dps_column reason_columns[] = { { "DROPS", DPS_BIT(0) } };

static const char *const reason_labels[] = { "reason" };
static const char *const protocol_labels[] = { "netns" };

static const struct dps_table tables[] = {
    [REASONS] = { "drop", "drop.reasons", DPS_TABLE_MAIN | DPS_TABLE_SPARSE | DPS_TABLE_HOST_WIDE,
                  DPS_LABELS(reason_labels), DPS_METRICS(reason_metrics),
                  DPS_COLUMNS(reason_columns), .title = "Kernel" },
    [MISSED] = { "drop", "drop.missed", DPS_TABLE_SPARSE | DPS_TABLE_HOST_WIDE,
                 DPS_METRICS(missed_metrics), .title = "Drops of unknown reason" },
    [PROTOCOLS] = { "drop", "drop.protocols", DPS_TABLE_MAIN, DPS_LABELS(protocol_labels),
                    DPS_METRICS(dps_protocol_metrics), DPS_COLUMNS(dps_protocol_columns),
                    .title = "IP, TCP and UDP" },
    [CONNTRACK] = { "drop", "drop.conntrack", DPS_LABELS(protocol_labels),
                    DPS_METRICS(dps_conntrack_metrics), DPS_COLUMNS(dps_conntrack_columns) },
};

struct netns_counters {
    struct dps_protocols protocols;
    struct dps_conntrack conntrack;
};

struct drop {
    struct dps_drop_reasons reasons;
    bool has_reasons;
    struct dps_row *missed; /* NULL until a reason has been missed. */

    struct dps_buf text;
};

static int read_reasons(struct drop *drop, struct dps_sample *sample, struct dps_error *err)
{
    struct dps_block *block = &sample->blocks[MISSED];
    uint64_t n_missed = dps_drop_reasons_missed(&drop->reasons);
    if (n_missed && !drop->missed && (drop->missed = dps_block_add(block, NULL)))
        drop->missed->born_ns = sample->previous_ns;
    if (drop->missed)
        dps_values_set(dps_block_values(block, drop->missed), 0, n_missed);
    return dps_drop_reasons_read(&drop->reasons, &sample->blocks[REASONS], sample->previous_ns,
                                 err);
}

static int read_protocols(struct drop *drop, struct dps_sample *sample, struct dps_error *err)
{
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces) {
        struct netns_counters *counters = netns->state;
        rc = dps_conntrack_read(&counters->conntrack, netns, &sample->blocks[CONNTRACK],
                                sample->previous_ns, &drop->text, err)
                 ?: rc;
        rc = dps_protocols_read(&counters->protocols, netns, &sample->blocks[PROTOCOLS],
                                &drop->text, err)
                 ?: rc;
    }
    return rc;
}

static int drop_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct drop *drop = state;
    int rc = drop->has_reasons ? read_reasons(drop, sample, err) : 0;
    return read_protocols(drop, sample, err) ?: rc;
}

static int drop_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                     struct dps_error *err)
{
    struct drop *drop = state;
    struct dps_error why;
    /* The source works without reasons too, so a probe need not load their program. */
    drop->has_reasons = !opts->probe && !dps_drop_reasons_open(&drop->reasons, &why);
    if (!drop->has_reasons && !opts->probe) {
        sample->unread_tables = DPS_BIT(REASONS) | DPS_BIT(MISSED);
        dps_event_warnf(&sample->events, "drop: only the protocols' counters are read: %s",
                        why.text);
    }
    return read_protocols(drop, sample, err);
}

static void close_netns(void *state)
{
    struct netns_counters *counters = state;
    dps_protocols_close(&counters->protocols);
    dps_conntrack_close(&counters->conntrack);
}

static void drop_close(void *state)
{
    struct drop *drop = state;
    dps_drop_reasons_close(&drop->reasons);
    dps_buf_free(&drop->text);
}

const struct dps_source_class dps_drop_source = {
    .name = "drop",
    .help = "drops by reason; errors of IP, TCP, UDP and conntrack; slows each drop",
    .for_diagnosis = true,
    DPS_TABLES(tables),
    .state_size = sizeof(struct drop),
    .open = drop_open,
    .read = drop_read,
    .close = drop_close,
    .netns_state_size = sizeof(struct netns_counters),
    .close_netns = close_netns,
};
