#include "metric/select.h"

#include <fnmatch.h>
#include <string.h>

#include "base/slice.h"

bool dps_metric_matches(const char *pattern, const char *name)
{
    size_t len = strlen(pattern);
    return (!strncmp(name, pattern, len) && name[len] == '.') || !fnmatch(pattern, name, 0);
}

uint64_t dps_table_select(const struct dps_table *table, const dps_names *patterns)
{
    uint64_t mask = patterns->n ? 0 : dps_table_all(table);
    for (size_t i = 0; i < patterns->n; i++) {
        for (size_t metric = 0; metric < table->n_metrics; metric++) {
            if (dps_metric_matches(patterns->at[i], table->metrics[metric].name))
                mask |= DPS_BIT(metric);
        }
    }
    return mask;
}

uint64_t dps_metrics_named(const struct dps_table *table, const char *names)
{
    uint64_t mask = 0;
    for (size_t i = 0; names && i < table->n_metrics; i++) {
        if (dps_slice_index(dps_slice_of(table->metrics[i].name), names) >= 0)
            mask |= DPS_BIT(i);
    }
    return mask;
}
