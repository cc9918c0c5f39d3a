/* The tasks whose events are counted. */
#pragma once

#include "source/source.h"

/* Replaces 'tids' with the threads that the processes of -p have now, in rising order. */
int dps_tasks_list(const struct dps_source_opts *opts, dps_pids *tids, struct dps_error *err);

/* Whether 'now' has a thread that 'before' lacks. */
bool dps_tasks_grew(const dps_pids *before, const dps_pids *now);

/* Fails if 'command' gains privilege at its exec, when the kernel takes all counters away. */
int dps_tasks_check_command(const char *command, struct dps_error *err);
