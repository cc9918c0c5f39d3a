#include "top/graph.h"

#include <math.h>

#include "base/text.h"
#include "model/format.h"

#define STEPS 8

/* So that the noise of an idle core does not fill the graph. */
#define LEAST_TOP_SHARE 0.1

void dps_trend_read(struct dps_trend *trend, const struct dps_panel *panel,
                    const struct dps_track *track, const struct dps_column *column, int n)
{
    trend->n = DPS_CLAMP(n, 0, DPS_HISTORY);
    trend->peak = NAN;
    for (int age = 0; age < trend->n; age++) {
        double value = trend->values[age] = dps_panel_value(panel, track, column, (size_t)age);
        if (isnan(trend->peak) || value > trend->peak)
            trend->peak = value;
    }

    double least = 0;
    if (dps_column_is_share(panel->roster.table, column))
        least = LEAST_TOP_SHARE * (column->per ? 1 : 1e9);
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
        enum dps_style style = value > 0 ? DPS_GRAPH : DPS_DIM;
        if (style != current)
            dps_text_style(out, current = style);

        if (value > 0) {
            int steps = (int)(value / trend->top * height * STEPS + 0.5);
            dps_buf_puts(out, bar(DPS_MAX(steps, 1) - level * STEPS));
        } else {
            dps_buf_putc(out, isnan(value) || level ? ' ' : '_');
        }
    }
    dps_text_style(out, DPS_PLAIN);
}
