/* COMMAND's processes and threads, and their code, as the kernel's records tell of them. */
#pragma once

#include "source/common/perf_event.h"
#include "source/trace/files.h"

struct dps_mapping {
    uint64_t start, end, offset;
    struct dps_trace_file *file;
};

typedef DPS_ARRAY(struct dps_mapping) dps_mappings;

/* A call that has not ended. */
struct dps_trace_call {
    uint64_t sp;
    uint32_t function;
};

/* A thread.  The one whose 'tid' is its 'pid' also stands for the process, even after its end. */
struct dps_task {
    uint32_t pid, tid;
    bool is_alive;
    char name[16];
    bool name_is_emitted;

    DPS_ARRAY(struct dps_trace_call) calls;

    size_t n_threads;
    dps_mappings mappings; /* By address, without overlaps. */
};

enum dps_change {
    DPS_PROCESS_FORKED,
    DPS_PROCESS_EXECUTED,
    DPS_PROCESS_THREAD_EXECUTED, /* An exec by a thread other than the first. */
    DPS_PROCESS_ENDED,           /* dps_tasks_process() still has it. */
};

/* 'thread_ends' may be NULL.  'parent_pid' is 0 except at a fork. */
struct dps_task_hooks {
    void *context;
    void (*thread_ends)(void *context, struct dps_task *thread);
    void (*process_changes)(void *context, uint32_t pid, uint32_t parent_pid,
                            enum dps_change change);
};

struct dps_tasks {
    struct dps_task_hooks hooks;
    bool keeps_titles;              /* As --arguments asks. */
    DPS_MAP(struct dps_task *) all; /* By tid. */
    dps_files files;
    int64_t exec_ns; /* When COMMAND started, or 0. */
    bool out_of_memory;
};

/* The perf event that asks for the records that dps_tasks_take() needs. */
extern const struct perf_event_attr dps_tasks_attr;

void dps_tasks_take(struct dps_tasks *tasks, const struct perf_event_header *record,
                    int64_t time_ns);
void dps_tasks_free(struct dps_tasks *tasks);

/* NULL unless the process is one of COMMAND's, and alive. */
struct dps_task *dps_tasks_process(const struct dps_tasks *tasks, uint32_t pid);

/* Finds the thread, or adds it.  NULL if memory ran out. */
struct dps_task *dps_tasks_thread(struct dps_tasks *tasks, uint32_t pid, uint32_t tid);

const struct dps_mapping *dps_task_mapping(const struct dps_task *process, uint64_t address);

/* Begins an event of the thread.  A thread.name event comes first if the name is new. */
size_t dps_task_event_begin(struct dps_task *thread, struct dps_buf *events, const char *type,
                            int64_t time_ns);
