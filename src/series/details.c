#include "series/details.h"

#include "metric/select.h"
#include "series/histogram.h"

bool dps_table_is_follow(const struct dps_table *table, enum dps_follow_table which)
{
    return !strcmp(table->name, dps_follow_tables[which].name);
}

bool dps_table_is_detail(const struct dps_table *table)
{
    return dps_table_is_histogram(table) || dps_table_is_follow(table, DPS_FOLLOW_HOPS) ||
           dps_table_is_follow(table, DPS_FOLLOW_FLOWS) ||
           dps_table_is_follow(table, DPS_FOLLOW_REWRITES) ||
           dps_table_is_follow(table, DPS_FOLLOW_READERS);
}

bool dps_table_is_notes(const struct dps_table *table)
{
    return table->annotates ||
           (table->n_metrics == 1 && dps_slice_ends(dps_slice_of(table->metrics[0].name), "info"));
}

uint64_t dps_table_select_named(const struct dps_table *table, const dps_names *patterns)
{
    uint64_t named = 0;
    for (size_t i = 0; i < table->n_metrics; i++)
        named |= dps_names_index(patterns, table->metrics[i].name) < 0 ? 0 : DPS_BIT(i);
    return named;
}

uint64_t dps_table_select_shown(const struct dps_table *table, const dps_names *patterns)
{
    return dps_table_is_detail(table) ? dps_table_select_named(table, patterns)
                                      : dps_table_select(table, patterns);
}
