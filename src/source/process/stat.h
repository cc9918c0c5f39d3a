/* What /proc and the process clock say about one process. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

struct dps_process_stat {
    char name[64];
    pid_t parent;
    bool exited; /* A zombie: its counters are final. */
    bool kernel_thread;
    bool thread; /* Not a process, but one of its later threads. */
    uint64_t minor_faults, major_faults;
    uint64_t children_ticks;
    uint64_t n_threads;
    uint64_t start_ticks; /* Since boot.  With the pid, it identifies the process. */
    uint64_t image;       /* Changes with each exec, where we are allowed to see that. */
};

/* Parses the text of /proc/PID/stat. */
bool dps_process_stat_parse(const char *text, struct dps_process_stat *stat);

/* Opens, reads and parses it.  'text' is scratch. */
bool dps_process_stat_read(pid_t pid, struct dps_buf *text, struct dps_process_stat *stat);

/* Leaves the command line in 'text', with blanks between the arguments; empty if there is none. */
void dps_process_cmdline(pid_t pid, struct dps_buf *text);

/* The CPU time of all its threads, past and present; -1 if there is no such process. */
int64_t dps_process_cpu_ns(pid_t pid);
