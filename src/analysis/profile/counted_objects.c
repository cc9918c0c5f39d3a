#include "analysis/profile/counted_objects.h"

#include <math.h>
#include <stdio.h>

#include "series/counter.h"
#include "series/watch.h"

const char *const dps_nic_meters[DPS_NIC_METERS] = {
    "nic.rx_bytes",   "nic.tx_bytes",   "nic.rx_packets", "nic.tx_packets",
    "nic.rx_dropped", "nic.tx_dropped", "nic.rx_errors",  "nic.tx_errors",
};

enum {
    COUNT,
    ENABLED,
    RUNNING
};
static const char *const event_metrics[] = { "perf.count", "perf.enabled_ns", "perf.running_ns" };

/* A row's latest reading.  An event that is counted on each CPU has a row for each. */
struct counted_row {
    struct dps_row_state member;
    uint32_t subject;
    int64_t time_ns; /* 0 before the first. */
    struct dps_counter counters[DPS_NIC_METERS];
};

static size_t count_metrics(const struct dps_counted_objects *subjects)
{
    return subjects->are_events ? DPS_COUNT(event_metrics) : DPS_NIC_METERS;
}

static bool find_metrics(struct dps_counted_objects *subjects, const struct dps_table *table)
{
    for (size_t i = 0; i < count_metrics(subjects); i++) {
        const char *name = subjects->are_events ? event_metrics[i] : dps_nic_meters[i];
        size_t index = 0;
        while (index < table->n_metrics && strcmp(table->metrics[index].name, name) != 0)
            index++;
        if (index == table->n_metrics)
            return false;
        subjects->metrics[i] = index;
    }
    return true;
}

static void join(void *context, struct dps_row_state *member)
{
    struct dps_counted_objects *subjects = context;
    const struct dps_table *table = subjects->row_map.table;
    const char *netns = dps_label_of(table, member->row, "netns");
    const char *label =
        dps_label_of(table, member->row, subjects->are_events ? "event" : "interface");
    struct dps_counted_object subject = { .n_meters = subjects->are_events ? 1 : DPS_NIC_METERS };
    if (asprintf(&subject.name, "%s%s%s", label, *netns ? " in " : "", netns) < 0) {
        subjects->out_of_memory = true;
        return;
    }
    struct counted_row *reading = (struct counted_row *)member;
    reading->subject = dps_intern(&subjects->names, dps_slice_of(subject.name));
    if (reading->subject != subjects->list.n || !dps_array_push(&subjects->list, subject))
        free(subject.name);
    subjects->out_of_memory |= reading->subject >= subjects->list.n;
    if (dps_row_born_since(member->row, subjects->first_ns))
        reading->time_ns = member->row->born_ns;
}

static bool take_reading(struct dps_counted_objects *subjects, struct counted_row *reading,
                         const struct dps_values *values, int64_t time_ns)
{
    double rises[DPS_NIC_METERS] = { 0 };
    struct counted_row next = *reading;
    for (size_t i = 0; i < count_metrics(subjects); i++) {
        if (!dps_values_has(values, subjects->metrics[i]))
            return true;
        uint64_t rise;
        bool rose = dps_counter_step(&next.counters[i], values->raw[subjects->metrics[i]], &rise) ==
                    DPS_ROSE;
        rises[i] = rose ? (double)rise : NAN;
    }
    struct dps_counted_object *subject = &subjects->list.at[reading->subject];
    if (subjects->are_events && reading->time_ns && rises[RUNNING] < rises[ENABLED]) {
        subject->meters->scaled = true;
        /* It has had no turn on the PMU: the interval goes on until it has. */
        if (rises[RUNNING] == 0)
            return true;
        rises[COUNT] *= rises[ENABLED] / rises[RUNNING];
    }

    bool ok = true;
    struct dps_time_range interval = { reading->time_ns, time_ns };
    for (size_t i = 0; i < subject->n_meters && interval.from_ns; i++)
        ok = ok && dps_counter_history_add(&subject->meters[i], interval, rises[i]);
    *reading = next;
    reading->time_ns = time_ns;
    return ok;
}

bool dps_counted_objects_add(struct dps_counted_objects *subjects, const struct dps_frame *frame)
{
    const struct dps_row_map_hooks hooks = { sizeof(struct counted_row), join,
                                             .context = subjects };
    subjects->first_ns = subjects->first_ns ?: frame->time_ns;
    bool ok = true;
    for (size_t i = 0; i < frame->n_blocks && ok; i++) {
        const struct dps_block *block = frame->blocks[i];
        if (!subjects->row_map.table && find_metrics(subjects, block->table))
            subjects->row_map.table = block->table;
        if (block->table != subjects->row_map.table)
            continue;
        ok = dps_row_map_follow(&subjects->row_map, block, &hooks) && !subjects->out_of_memory;
        for (size_t row = 0; row < block->rows.n && ok; row++)
            ok = take_reading(subjects, (struct counted_row *)subjects->row_map.members.at[row],
                              dps_block_at(block, row), frame->time_ns);
    }
    return ok;
}

static int compare_traffic(const void *left, const void *right)
{
    const struct dps_counted_object *a = left;
    const struct dps_counted_object *b = right;
    double a_bytes = a->meters[DPS_RX_BYTES].total + a->meters[DPS_TX_BYTES].total;
    double b_bytes = b->meters[DPS_RX_BYTES].total + b->meters[DPS_TX_BYTES].total;
    return DPS_COMPARE(b_bytes, a_bytes)           ?: dps_counted_object_moved(b) - dps_counted_object_moved(a)
           ?: strverscmp(a->name, b->name);
}

void dps_counted_objects_finish(struct dps_counted_objects *subjects)
{
    if (!subjects->are_events)
        dps_array_sort(&subjects->list, compare_traffic);
}

bool dps_counted_object_moved(const struct dps_counted_object *subject)
{
    for (size_t i = 0; i < subject->n_meters; i++) {
        if (subject->meters[i].rises.n)
            return true;
    }
    return false;
}

void dps_counted_objects_free(struct dps_counted_objects *subjects)
{
    DPS_EACH (subject, &subjects->list) {
        free(subject->name);
        for (size_t i = 0; i < subject->n_meters; i++)
            dps_counter_history_free(&subject->meters[i]);
    }
    dps_array_free(&subjects->list);
    dps_intern_free(&subjects->names);
    dps_row_map_free(&subjects->row_map);
}
