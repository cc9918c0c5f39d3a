#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define BAR_WIDTH 30
#define REDRAW_NS (100 * DPS_MS)

/* There is one stderr, and every message must know whether the bar is on it. */
static int64_t next_draw_ns;
static bool shown;

void cli_progress_start(void)
{
    next_draw_ns = isatty(STDERR_FILENO) ? dps_now_ns() + DPS_SECOND : 0;
}

bool cli_progress_due(void)
{
    return next_draw_ns && dps_now_ns() >= next_draw_ns;
}

void cli_progress_show(double share)
{
    char bar[BAR_WIDTH + 1] = { 0 };
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\r[%s] %3d%%", bar, (int)(share * 100));
    shown = true;
    next_draw_ns = dps_now_ns() + REDRAW_NS;
}

void cli_progress_clear(void)
{
    if (!shown)
        return;
    fprintf(stderr, "\r%*s\r", BAR_WIDTH + 7, "");
    shown = false;
}
