/* The drop source: why and where the kernel drops whose packets, and the protocols' own counts of
 * what fails. */
#include "source/drop/conntrack.h"
#include "source/drop/places.h"
#include "source/drop/protocols.h"

enum {
    REASONS,
    MISSED,
    PROTOCOLS,
    CONNTRACK,
    PLACES,
    FLOWS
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

static const struct dps_metric place_metrics[] = {
    { "drop.place_packets", DPS_COUNTER, "packets",
      "Packets that the kernel has dropped at this interface, in this function, for this reason",
      DPS_LOSS(NULL) },
};

/* tally.c sets them in this order. */
static const struct dps_metric flow_metrics[] = {
    { "drop.flow_packets", DPS_COUNTER, "packets",
      "Packets of this flow that the kernel has dropped here; an empty label stands for all "
      "others" },
    { "drop.flow_largest_bytes", DPS_GAUGE, "bytes",
      "The largest of those packets, or of their GSO segments, from the IP header on" },
    { "drop.flow_mtu_bytes", DPS_GAUGE, "bytes",
      "The MTU of their route, or else of their interface, at the latest drop" },
};

static const struct dps_column reason_columns[] = { { "DROPS", DPS_BIT(0) } };

static const char *const reason_labels[] = { "reason" };
static const char *const place_labels[] = { "netns", "interface", "reason", "function" };
static const char *const flow_labels[] = { "netns",         "interface",   "in_interface",
                                           "out_interface", "stage",       "reason",
                                           "function",      "protocol",    "source",
                                           "source_port",   "destination", "destination_port",
                                           "message" };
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
                    DPS_METRICS(dps_conntrack_metrics), DPS_COLUMNS(dps_conntrack_columns),
                    .title = "Connection tracking" },
    [PLACES] = { "drop", "drop.places", DPS_TABLE_SPARSE, DPS_LABELS(place_labels),
                 DPS_METRICS(place_metrics), DPS_COLUMNS(reason_columns),
                 .title = "Drops by place" },
    [FLOWS] = { "drop", "drop.flows", DPS_TABLE_SPARSE | DPS_TABLE_ADDRESSES,
                DPS_LABELS(flow_labels),
                .minor_labels =
                    DPS_BIT(2) | DPS_BIT(3) | DPS_BIT(4) | DPS_BIT(6) | DPS_BIT(9) | DPS_BIT(12),
                DPS_METRICS(flow_metrics), DPS_COLUMNS(reason_columns), .title = "Drops by flow" },
};

struct netns_counters {
    struct dps_protocols protocols;
    struct dps_conntrack conntrack;
};

struct drop {
    struct dps_drop_program program;
    struct dps_drop_reasons reasons;
    struct dps_drop_places places;
    bool has_reasons, has_places;
    struct dps_sample *sample;
    struct dps_row *missed; /* NULL until a reason has been missed. */

    struct dps_buf text;
};

/* Takes the total of a reason's drops that are in no slot.  If there are slots, they were full. */
static bool take_unplaced(void *context, uint32_t number, uint64_t total)
{
    struct drop *drop = context;
    struct dps_drop_reason *reason = dps_drop_reasons_find(&drop->reasons, number, "");
    if (!reason)
        return false;
    if (drop->has_places && total > reason->n_unplaced &&
        !dps_drop_places_add_unplaced(&drop->places, drop->sample, reason->name,
                                      total - reason->n_unplaced))
        return false;
    reason->n_unplaced = total;
    return true;
}

static int read_reasons(struct drop *drop, struct dps_sample *sample, struct dps_error *err)
{
    struct dps_block *block = &sample->blocks[MISSED];
    uint64_t n_missed = dps_drop_program_missed(&drop->program);
    if (n_missed && !drop->missed && (drop->missed = dps_block_add(block, NULL)))
        drop->missed->born_ns = sample->previous_ns;
    if (drop->missed)
        dps_values_set(dps_block_values(block, drop->missed), 0, n_missed);

    int rc = dps_drop_program_read_unplaced(&drop->program, take_unplaced, drop, err);
    if (drop->has_places)
        rc = dps_drop_places_read(&drop->places, sample, err) ?: rc;
    return dps_drop_reasons_set_rows(&drop->reasons, &sample->blocks[REASONS], sample->previous_ns,
                                     err)
               ?: rc;
}

static int read_protocols(struct drop *drop, struct dps_sample *sample, struct dps_error *err)
{
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces) {
        struct netns_counters *counters = netns->state;
        rc = dps_protocols_read(&counters->protocols, netns, &sample->blocks[PROTOCOLS],
                                &drop->text, err)
                 ?: rc;
        /* An empty table in a namespace that has received nothing since has nothing to tell. */
        if (netns->is_quiet && !netns->has_changed && counters->conntrack.is_empty &&
            !counters->protocols.has_been_active)
            continue;
        rc = dps_conntrack_read(&counters->conntrack, netns, &sample->blocks[CONNTRACK],
                                sample->previous_ns, &drop->text, err)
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

/* Without the tracepoint or its places, the source goes on with what is left. */
static int open_tracepoint(struct drop *drop, const struct dps_source_opts *opts,
                           struct dps_sample *sample, struct dps_error *err)
{
    struct dps_error why;
    drop->sample = sample;
    if (dps_drop_program_open(&drop->program, &why)) {
        sample->unread_tables =
            DPS_BIT(REASONS) | DPS_BIT(MISSED) | DPS_BIT(PLACES) | DPS_BIT(FLOWS);
        dps_event_warnf(&sample->events, "drop: only the protocols' counters are read: %s",
                        why.text);
        return 0;
    }
    drop->has_reasons = true;

    /* Only /metrics needs the reasons that have not occurred, and diagnose has no time to spare. */
    if (!opts->diagnoses)
        dps_drop_reasons_learn(&drop->reasons);
    if (drop->program.places_error) {
        sample->unread_tables = DPS_BIT(PLACES) | DPS_BIT(FLOWS);
        dps_event_warnf(&sample->events,
                        "drop: drops are counted only by reason: the kernel does not load the "
                        "program that finds their place: %s",
                        strerror(-drop->program.places_error));
        return 0;
    }
    drop->has_places = true;
    drop->places = (struct dps_drop_places){
        .program = &drop->program,
        .reasons = &drop->reasons,
        .netns_finder = sample->netns_finder,
        .place_block = &sample->blocks[PLACES],
        .flow_block = &sample->blocks[FLOWS],
    };
    return dps_drop_places_open(&drop->places, err);
}

static int drop_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                     struct dps_error *err)
{
    /* The source works without reasons too, so a probe need not load their program. */
    int rc = opts->probe ? 0 : open_tracepoint(state, opts, sample, err);
    return rc ?: read_protocols(state, sample, err);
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
    dps_drop_places_close(&drop->places);
    dps_drop_reasons_free(&drop->reasons);
    dps_drop_program_close(&drop->program);
    dps_buf_free(&drop->text);
}

const struct dps_source_class dps_drop_source = {
    .name = "drop",
    .help = "drops by reason, place and flow; errors of IP, TCP, UDP; slows each drop",
    .for_diagnosis = true,
    DPS_TABLES(tables),
    .state_size = sizeof(struct drop),
    .open = drop_open,
    .read = drop_read,
    .close = drop_close,
    .netns_state_size = sizeof(struct netns_counters),
    .close_netns = close_netns,
};
