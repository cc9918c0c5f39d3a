#include "metric/app.h"

static const struct dps_metric metrics[] = {
    { "app.count", DPS_COUNTER, "events", "A counter of the program that made the recording" },
};
static const struct dps_column columns[] = { { "COUNT", DPS_BIT(0) } };
static const char *const labels[] = { "name" };

const struct dps_table dps_app_tables[] = {
    { "app", "app.counters", DPS_TABLE_MAIN | DPS_TABLE_IMPLICIT, DPS_LABELS(labels),
      DPS_METRICS(metrics), DPS_COLUMNS(columns), .title = "The program's counters" },
};
