#include "analysis/profile/counted_objects.h"

#include <stdio.h>

#include "series/trace_events.h"

const char *const dps_nic_counters[DPS_NIC_COUNTERS] = {
    "nic.rx_bytes",   "nic.tx_bytes",   "nic.rx_packets", "nic.tx_packets",
    "nic.rx_dropped", "nic.tx_dropped", "nic.rx_errors",  "nic.tx_errors",
};

/* An event that is counted on each CPU has a row for each, and they add up to one object. */
struct counted_row {
    struct dps_row_state state;
    uint32_t object;
};

static size_t count_counters(const struct dps_counted_objects *objects)
{
    return objects->are_events ? 1 : DPS_NIC_COUNTERS;
}

static bool row_joined(void *owner, void *state)
{
    struct dps_counted_objects *objects = owner;
    struct counted_row *counted = state;
    const struct dps_table *table = objects->intervals.table;
    const char *netns = dps_label_of(table, counted->state.row, "netns");
    const char *label =
        dps_label_of(table, counted->state.row, objects->are_events ? "event" : "interface");
    struct dps_counted_object object = { .n_counters = count_counters(objects) };
    struct dps_counted_object *known = NULL;
    if (asprintf(&object.name, "%s%s%s", label, *netns ? " in " : "", netns) >= 0) {
        known = dps_map_add(&objects->list, dps_slice_of(object.name), object);
        if (!known || known->name != object.name)
            free(object.name);
    }
    counted->object = known ? (uint32_t)(known - objects->list.at) : 0;
    objects->intervals.failed |= !known;
    return known;
}

static void take_interval(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_counted_objects *objects = owner;
    struct dps_counted_object *object = &objects->list.at[((struct counted_row *)state)->object];
    for (size_t i = 0; i < object->n_counters; i++) {
        struct dps_counter_history *history = &object->counters[i];
        uint64_t bit = DPS_BIT(objects->metrics[i]);
        int64_t from_ns = interval->returned & bit
                              ? interval->earliest_ns
                              : dps_interval_start(interval, objects->metrics[i]);
        history->scaled |= interval->is_estimate && (interval->known | interval->waiting) & bit;
        history->ran |= ((interval->known | interval->reset) & bit) != 0;
        history->n_changes += ((interval->changed | interval->reset) & bit) != 0;
        if (interval->reset & bit) {
            dps_timeline_add(&objects->timeline, &history->resets, from_ns, interval->to_ns, 1);
            history->n_resets++;
        } else if (interval->changed & bit) {
            dps_timeline_add(&objects->timeline, &history->increases, from_ns, interval->to_ns,
                             dps_interval_sum(interval, bit));
            history->total = dps_line_total(history->increases);
        }
    }
}

/* Starts to follow 'table', if it has all of the counters. */
static void try_table(struct dps_counted_objects *objects, const struct dps_table *table)
{
    static const struct dps_interval_consumer consumer = { .joined = row_joined,
                                                           .take = take_interval };
    uint64_t metrics = 0;
    for (size_t i = 0; i < count_counters(objects); i++) {
        uint64_t bit = dps_metrics_named(table, objects->are_events ? dps_sampled_metric()
                                                                    : dps_nic_counters[i]);
        if (!bit)
            return;
        objects->metrics[i] = (size_t)__builtin_ctzll(bit);
        metrics |= bit;
    }
    objects->intervals.table = table;
    objects->intervals.consumer = &consumer;
    objects->intervals.metrics = metrics;
    objects->intervals.state_size = sizeof(struct counted_row);
    objects->timeline.is_exact = true;
}

bool dps_counted_objects_add(struct dps_counted_objects *objects, const struct dps_frame *frame)
{
    struct dps_intervals *intervals = &objects->intervals;
    intervals->start_ns = intervals->start_ns ?: frame->time_ns;
    for (size_t i = 0; i < frame->n_blocks; i++) {
        if (!intervals->table)
            try_table(objects, frame->blocks[i]->table);
        if (frame->blocks[i]->table == intervals->table)
            dps_intervals_add(intervals, frame, frame->blocks[i]);
    }
    return !intervals->failed && !objects->timeline.failed;
}

static int compare_traffic(const void *left, const void *right)
{
    const struct dps_counted_object *a = left;
    const struct dps_counted_object *b = right;
    double a_bytes = a->counters[DPS_RX_BYTES].total + a->counters[DPS_TX_BYTES].total;
    double b_bytes = b->counters[DPS_RX_BYTES].total + b->counters[DPS_TX_BYTES].total;
    int order = DPS_COMPARE(b_bytes, a_bytes);
    order = order ?: dps_counted_object_moved(b) - dps_counted_object_moved(a);
    return order ?: strverscmp(a->name, b->name);
}

bool dps_counted_objects_finish(struct dps_counted_objects *objects)
{
    bool ok = dps_intervals_finish(&objects->intervals) && !objects->timeline.failed;
    if (!objects->are_events)
        dps_array_sort(&objects->list, compare_traffic);
    return ok;
}

bool dps_counted_object_moved(const struct dps_counted_object *object)
{
    for (size_t i = 0; i < object->n_counters; i++) {
        if (object->counters[i].n_changes)
            return true;
    }
    return false;
}

void dps_counted_objects_free(struct dps_counted_objects *objects)
{
    dps_intervals_free(&objects->intervals);
    DPS_EACH (object, &objects->list)
        free(object->name);
    dps_map_free(&objects->list);
    dps_timeline_free(&objects->timeline);
}
