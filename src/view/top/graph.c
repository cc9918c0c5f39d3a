#include "view/top/graph.h"

#include <math.h>

#include "metric/format.h"
#include "render/text.h"

#define STEPS 8

/* So that the noise of an idle core, or of a steady level, does not fill the graph. */
#define LEAST_TOP_SHARE 0.1
#define LEAST_TOP_NS_PER_SECOND 1e7
#define LEAST_SWING 0.05

void dps_trend_read(struct dps_trend *trend, const struct dps_panel *panel,
                    const struct dps_track *track, const struct dps_column *column, int n)
{
    trend->n = DPS_CLAMP(n, 0, DPS_HISTORY);
    trend->peak = NAN;
    double low = NAN;
    for (int age = 0; age < trend->n; age++) {
        double value = trend->values[age] = dps_panel_value(panel, track, column, (size_t)age);
        if (isnan(trend->peak) || value > trend->peak)
            trend->peak = value;
        if (isnan(low) || value < low)
            low = value;
    }

    const struct dps_table *table = panel->intervals.table;
    bool level = dps_table_first(table, column->sum)->kind != DPS_COUNTER;
    trend->bottom = level ? low : 0;
    double least = trend->bottom + LEAST_SWING * fabs(trend->bottom);
    if (dps_column_is_share(table, column))
        least = column->per ? LEAST_TOP_SHARE : LEAST_TOP_NS_PER_SECOND;
    trend->top = trend->peak > least ? trend->peak : least;
}

static const char *bar(int steps)
{
    static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const ascii[] = { " ", ".", ".", ":", ":", "+", "+", "#", "#" };
    return (dps_text_unicode() ? blocks : ascii)[DPS_CLAMP(steps, 0, STEPS)];
}

void dps_trend_draw(struct dps_buf *out, const struct dps_trend *trend, int level, int height)
{
    enum dps_style current = DPS_GRAPH;
    dps_text_style(out, current);
    for (int age = trend->n - 1; age >= 0; age--) {
        double value = trend->values[age];
        bool drawn = !isnan(value) && value != 0;
        enum dps_style style = drawn ? DPS_GRAPH : DPS_DIM;
        if (style != current)
            dps_text_style(out, current = style);

        if (drawn) {
            double share = (value - trend->bottom) / (trend->top - trend->bottom);
            /* The highest bar stays a step short, or it would run into the line above. */
            int steps = share > 0 ? (int)(DPS_MIN(share, 1) * (height * STEPS - 1) + 0.5) : 0;
            dps_buf_puts(out, bar(DPS_MAX(steps, 1) - level * STEPS));
        } else {
            dps_buf_putc(out, isnan(value) || level ? ' ' : '_');
        }
    }
    dps_text_style(out, DPS_PLAIN);
}
