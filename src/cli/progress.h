/* A progress bar on stderr, if that is a terminal and the work takes over a second. */
#pragma once

#include <stdbool.h>

void cli_progress_start(void);

/* Cheap: whether it is time for cli_progress_show(). */
bool cli_progress_due(void);

void cli_progress_show(double share);

/* Wipes the bar, so that a message can be printed. */
void cli_progress_clear(void);
