/* One followed process: its tables, its open files, and a reading of it. */
#pragma once

#include "source/process/stat.h"
#include "source/source.h"

enum {
    DPS_PROCESS_USAGE,
    DPS_PROCESS_INFO,
    DPS_PROCESS_N_TABLES
};

extern const struct dps_table dps_process_tables[DPS_PROCESS_N_TABLES];

/* What all followed processes share. */
struct dps_process_context {
    const struct dps_source_opts *opts;
    struct dps_sample *sample;
    struct dps_buf text;
    int64_t boot_unix_s, tick_ns;
    size_t n_keeping_files; /* How many of them keep their files open. */

    /* If we are a library: the process that we are in, and what is not its doing. */
    pid_t host_pid;
    struct dps_own_use own;
    int64_t host_cpu_ns; /* That process's CPU time at the latest reading, without ours. */
};

struct dps_process {
    pid_t pid, parent;
    uint64_t start_ticks;
    bool descendant;     /* COMMAND, or one of its descendants. */
    bool is_before_exec; /* COMMAND before its exec, when its memory is still a copy of ours. */
    bool kernel_thread;
    bool has_ended;
    bool keeps_files_open;
    int fds[4];
    uint64_t image;
    int64_t cpu_ns;   /* Its CPU time at its latest full reading. */
    uint64_t present; /* The metrics that had a value in that reading. */
    int64_t next_walk_ns;
    int64_t sampled_children_ns; /* What the series of its ended descendants have shown. */
    int64_t unsampled_ns;
    struct dps_row *row, *info;
};

/* Before the first frame: sets the window of CPU time, which depends on the host. */
void dps_process_tables_fit_host(void);

/* Takes the arguments out of the name in 'stat', unless they were asked for. */
void dps_process_cut_title(pid_t pid, struct dps_process_stat *stat,
                           struct dps_process_context *context);

/* Starts a series under the name in 'stat'.  False if memory ran out. */
bool dps_process_start(struct dps_process *process, pid_t pid, const struct dps_process_stat *stat,
                       struct dps_process_context *context);

/* Returns false if the process has ended; its last values, if they could be had, are set. */
bool dps_process_read(struct dps_process *process, struct dps_process_context *context);

/* After the reading, and only for a process whose children are all followed. */
void dps_process_count_unsampled(struct dps_process *process, struct dps_process_context *context);

/* Retires its rows and closes its files. */
void dps_process_stop(struct dps_process *process, struct dps_process_context *context);
