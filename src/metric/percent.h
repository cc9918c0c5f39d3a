/* The metrics of a run that was read from ABD's files.  Those hold percentages, each of the time
 * since the sample before, where a recording has the counters behind them.  Both are
 * DPS_FLOAT_GAUGE, and stand in the tables of what they replace, with the same labels. */
#pragma once

/* Instead of the times by mode: 0 to 100, for each "cpu" and for "all". */
#define DPS_METRIC_CPU_PERCENT "cpu.busy_percent"

/* Instead of process.cpu_ns: 100 is one core. */
#define DPS_METRIC_PROCESS_PERCENT "process.cpu_percent"
