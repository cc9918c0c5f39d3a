/* Reads the output of dump-tables, meter-stats and dump-group-stats where it stands
 * between the flows of an input. */
#include "base/map.h"
#include "ovs/flow/bridge/sections.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

#define N_TABLES 255

struct group_entry {
    uint32_t id;
    bool is_empty;
};

struct statistics_reader {
    struct dps_switch_statistics *statistics;
    bool failed;

    uint64_t misses[N_TABLES];
    uint64_t table;                /* The table of the latest heading, or N_TABLES. */
    uint64_t last_misses;          /* What "ditto" stands for. */
    struct dps_meter_drops *meter; /* The meter whose bands follow, or NULL. */
    DPS_MAP(struct dps_meter_drops) meters;
    DPS_MAP(struct group_entry) groups;
};

/* Reads the number that follows the first 'label' in 'text', and leaves what comes after it. */
static bool take_number(struct dps_slice *text, const char *label, uint64_t *number)
{
    struct dps_slice rest = *text;
    if (!dps_slice_eat_through(&rest, label) ||
        !dps_read_u64(dps_slice_cut_while(&rest, dps_is_word_char), number))
        return false;
    *text = rest;
    return true;
}

/* A heading is "table 3:", "table 3 ("name"):", "table 4: ditto" or "tables 4...253: ditto". */
static void read_table(struct statistics_reader *reader, struct dps_slice line)
{
    uint64_t first, last, lookups, matches;
    if (take_number(&line, "tables ", &first) || take_number(&line, "table ", &first)) {
        reader->table = DPS_MIN(first, N_TABLES);
        if (!take_number(&line, "...", &last))
            last = first;
        for (uint64_t i = first; dps_slice_find(line, ": ditto") && i <= last && i < N_TABLES; i++)
            reader->misses[i] = reader->last_misses;
    }
    if (reader->table < N_TABLES && take_number(&line, "lookup=", &lookups) &&
        take_number(&line, "matched=", &matches)) {
        reader->last_misses = lookups - DPS_MIN(matches, lookups);
        reader->misses[reader->table] = reader->last_misses;
        reader->statistics->has_tables = true;
        reader->table = N_TABLES;
    }
}

/* Open vSwitch has no other bands than those that drop. */
static void read_meter(struct statistics_reader *reader, struct dps_slice line)
{
    uint64_t id, n_flows, packets, bytes;
    if (dps_slice_find(line, "flow_count:")) {
        reader->meter = NULL;
        if (!take_number(&line, "meter:", &id) || !take_number(&line, "flow_count:", &n_flows) ||
            id > UINT32_MAX)
            return;
        struct dps_meter_drops meter = { .id = (uint32_t)id, .n_flows = n_flows };
        reader->meter = dps_map_set(&reader->meters, DPS_BYTES_OF(id), meter);
        reader->failed |= !reader->meter;
    }
    if (reader->meter && take_number(&line, ": packet_count:", &packets) &&
        take_number(&line, " byte_count:", &bytes)) {
        reader->meter->packets += packets;
        reader->meter->bytes += bytes;
    }
}

/* Statistics show that a group has buckets, but not what they do. */
static void read_group(struct statistics_reader *reader, struct dps_slice line,
                       struct dps_slice next)
{
    uint64_t id;
    if (!take_number(&line, "group_id=", &id) || id > UINT32_MAX)
        return;
    next = dps_slice_trim(next);
    bool is_wrapped = next.len && !dps_slice_find(next, "group_id=") &&
                      (!dps_slice_chr(next, ' ') || dps_slice_find(next, "bucket"));
    struct group_entry entry = { (uint32_t)id, !is_wrapped && !dps_slice_find(line, "bucket") &&
                                                   dps_slice_starts(dps_slice_after_last(line, ','),
                                                                    "byte_count=") };
    reader->failed |= !dps_map_set(&reader->groups, DPS_BYTES_OF(id), entry);
}

static void read_between_flows(void *reader_, struct dps_slice text)
{
    struct statistics_reader *reader = reader_;
    while (text.len >= strlen("table 0:") && !reader->failed) {
        struct dps_slice line = dps_slice_trim(dps_slice_cut(&text, '\n')), after = text;
        if (dps_slice_find(line, "ref_count="))
            read_group(reader, line, dps_slice_cut(&after, '\n'));
        else if (dps_slice_find(line, "_count:"))
            read_meter(reader, line);
        else
            read_table(reader, line);
    }
}

bool dps_read_statistics(struct dps_dump *dump, const dps_section_list *sections)
{
    struct dps_switch_statistics *statistics = &dump->statistics;
    struct statistics_reader reader = { statistics, .table = N_TABLES };
    DPS_EACH (section, sections) {
        if (!(*section)->statistics_line)
            dps_read_between_flows(*section, read_between_flows, &reader);
    }
    for (uint32_t i = 0; i < N_TABLES; i++) {
        struct dps_table_misses misses = { i, reader.misses[i] };
        reader.failed |= misses.packets && !dps_array_push(&statistics->misses, misses);
    }
    DPS_EACH (entry, &reader.groups)
        reader.failed |= entry->is_empty && !dps_array_push(&statistics->dead_groups,
                                                            (struct dps_dead_group){ entry->id });
    dps_array_sort(&statistics->dead_groups, dps_dead_groups_compare);
    DPS_EACH (meter, &reader.meters)
        reader.failed |= !dps_array_push(&statistics->meters, *meter);
    dps_map_free(&reader.meters);
    dps_map_free(&reader.groups);
    return !reader.failed;
}
