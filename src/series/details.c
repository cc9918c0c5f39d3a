#include "series/details.h"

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
