#include "source/trace/tasks.h"

#include <stdio.h>

#include "metric/event.h"
#include "metric/trace.h"
#include "source/common/program.h"

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct fork_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct mmap2_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, len, offset;
    struct dps_file_id id;
    uint32_t protection, flags;
    char path[];
};

const struct perf_event_attr dps_tasks_attr = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .disabled = 1,
    .enable_on_exec = 1,
    .inherit = 1,
    .exclude_kernel = 1,
    .mmap = 1,
    .mmap2 = 1,
    .comm = 1,
    .comm_exec = 1,
    .task = 1,
};

static struct dps_task *find(const struct dps_tasks *tasks, uint32_t tid)
{
    struct dps_task **found = dps_map_find(&tasks->all, DPS_BYTES_OF(tid));
    return found ? *found : NULL;
}

static struct dps_task *find_or_add(struct dps_tasks *tasks, uint32_t tid)
{
    struct dps_task *task = find(tasks, tid);
    if (task)
        return task;
    task = calloc(1, sizeof *task);
    if (!task || !dps_map_set(&tasks->all, DPS_BYTES_OF(tid), task)) {
        free(task);
        tasks->out_of_memory = true;
        return NULL;
    }
    task->tid = tid;
    return task;
}

struct dps_task *dps_tasks_process(const struct dps_tasks *tasks, uint32_t pid)
{
    struct dps_task *process = find(tasks, pid);
    return process && process->n_threads ? process : NULL;
}

/* Takes over 'mappings'. */
static void set_mappings(struct dps_task *process, dps_mappings mappings)
{
    DPS_EACH (mapping, &mappings)
        mapping->file->n_users++;
    DPS_EACH (mapping, &process->mappings)
        mapping->file->n_users--;
    dps_array_free(&process->mappings);
    process->mappings = mappings;
}

static void notify_thread_end(const struct dps_tasks *tasks, struct dps_task *thread)
{
    if (tasks->hooks.thread_ends)
        tasks->hooks.thread_ends(tasks->hooks.context, thread);
}

static void end_thread(struct dps_tasks *tasks, struct dps_task *thread)
{
    if (!thread || !thread->is_alive)
        return;
    notify_thread_end(tasks, thread);
    dps_array_free(&thread->calls);
    thread->is_alive = false;
    struct dps_task *process = find(tasks, thread->pid);
    if (process->n_threads == 1) {
        tasks->hooks.process_changes(tasks->hooks.context, thread->pid, 0, DPS_PROCESS_ENDED);
        set_mappings(process, (dps_mappings){ 0 });
    }
    process->n_threads--;
}

struct dps_task *dps_tasks_thread(struct dps_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct dps_task *thread = find_or_add(tasks, tid);
    if (!thread || (thread->is_alive && thread->pid == pid))
        return thread;
    end_thread(tasks, thread);
    struct dps_task *process = find_or_add(tasks, pid);
    if (!process)
        return NULL;
    thread->pid = pid;
    thread->is_alive = true;
    thread->name_is_emitted = false;
    process->n_threads++;
    return thread;
}

static void take_fork(struct dps_tasks *tasks, const struct fork_record *record)
{
    end_thread(tasks, find(tasks, record->tid));
    struct dps_task *thread = dps_tasks_thread(tasks, record->pid, record->tid);
    if (record->pid == record->tid)
        tasks->hooks.process_changes(tasks->hooks.context, record->pid, record->parent_pid,
                                     DPS_PROCESS_FORKED);
    const struct dps_task *parent = find(tasks, record->parent_tid);
    if (!thread || !parent)
        return;
    memmove(thread->name, parent->name, sizeof thread->name);

    parent = dps_tasks_process(tasks, record->parent_pid);
    if (record->pid != record->tid || !parent)
        return;
    dps_mappings copy = { 0 };
    DPS_EACH (mapping, &parent->mappings)
        tasks->out_of_memory |= !dps_array_push(&copy, *mapping);
    set_mappings(thread, copy);
}

/* A thread other than the first takes the first one's id when it calls exec, and its own id
 * vanishes without a record. */
static void take_exec(struct dps_tasks *tasks, struct dps_task *process, int64_t time_ns)
{
    tasks->hooks.process_changes(tasks->hooks.context, process->pid, 0,
                                 process->n_threads > 1 ? DPS_PROCESS_THREAD_EXECUTED
                                                        : DPS_PROCESS_EXECUTED);
    for (size_t i = 0; process->n_threads > 1 && i < tasks->all.n; i++) {
        if (tasks->all.at[i]->pid == process->pid && tasks->all.at[i] != process)
            end_thread(tasks, tasks->all.at[i]);
    }
    notify_thread_end(tasks, process);
    set_mappings(process, (dps_mappings){ 0 });
    tasks->exec_ns = tasks->exec_ns ?: time_ns;
}

static void take_comm(struct dps_tasks *tasks, const struct comm_record *record, int64_t time_ns)
{
    struct dps_task *thread = dps_tasks_thread(tasks, record->pid, record->tid);
    if (!thread)
        return;
    bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    if (is_exec)
        take_exec(tasks, thread, time_ns);
    thread->name_is_emitted &= !strcmp(thread->name, record->name);
    snprintf(thread->name, sizeof thread->name, "%s", record->name);
    /* A process may rename itself to the start of a title that shows its arguments, which we record
     * only with --arguments. */
    if (!is_exec && record->pid == record->tid && !tasks->keeps_titles)
        thread->name[dps_title_word_len(thread->name)] = '\0';
}

/* Perf has no record for munmap(), so a mapping lasts until another takes its place. */
static void add_mapping(struct dps_tasks *tasks, struct dps_task *process, struct dps_mapping added)
{
    size_t room = process->mappings.n + 2;
    dps_mappings next = { calloc(room, sizeof added), 0, room };
    if (!next.at) {
        tasks->out_of_memory = true;
        return;
    }
    DPS_EACH (old, &process->mappings) {
        if (old->start < added.start)
            next.at[next.n++] = (struct dps_mapping){ old->start, DPS_MIN(old->end, added.start),
                                                      old->offset, old->file };
    }
    next.at[next.n++] = added;
    DPS_EACH (old, &process->mappings) {
        uint64_t start = DPS_MAX(old->start, added.end);
        if (start < old->end)
            next.at[next.n++] = (struct dps_mapping){ start, old->end,
                                                      old->offset + start - old->start, old->file };
    }
    set_mappings(process, next);
}

static void take_mmap(struct dps_tasks *tasks, const struct mmap2_record *record, int64_t time_ns)
{
    if (!dps_tasks_thread(tasks, record->pid, record->tid))
        return;
    bool is_anonymous = !strcmp(record->path, "//anon");
    struct dps_mapped mapped = {
        .path = is_anonymous ? "[anonymous]" : record->path,
        .id = record->id,
        .pid = record->pid,
        .start = record->start,
        .end = record->start + record->len,
        .time_ns = time_ns,
    };
    struct dps_mapping mapping = { mapped.start, mapped.end, record->offset,
                                   dps_files_get(&tasks->files, &mapped) };
    if (mapping.file)
        add_mapping(tasks, find(tasks, record->pid), mapping);
    else
        tasks->out_of_memory = true;
}

void dps_tasks_take(struct dps_tasks *tasks, const struct perf_event_header *record,
                    int64_t time_ns)
{
    if (record->type == PERF_RECORD_FORK)
        take_fork(tasks, (const void *)record);
    else if (record->type == PERF_RECORD_EXIT)
        end_thread(tasks, find(tasks, ((const struct fork_record *)record)->tid));
    else if (record->type == PERF_RECORD_COMM)
        take_comm(tasks, (const void *)record, time_ns);
    else if (record->type == PERF_RECORD_MMAP2)
        take_mmap(tasks, (const void *)record, time_ns);
}

void dps_tasks_free(struct dps_tasks *tasks)
{
    DPS_EACH (task, &tasks->all) {
        dps_array_free(&(*task)->calls);
        dps_array_free(&(*task)->mappings);
        free(*task);
    }
    dps_map_free(&tasks->all);
    dps_files_free(&tasks->files);
}

static int compare_with_mapping(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct dps_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct dps_mapping *dps_task_mapping(const struct dps_task *process, uint64_t address)
{
    if (!process->mappings.n)
        return NULL;
    return bsearch(&address, process->mappings.at, process->mappings.n, sizeof(struct dps_mapping),
                   compare_with_mapping);
}

static size_t begin_event(const struct dps_task *thread, struct dps_buf *events, const char *type,
                          int64_t time_ns)
{
    size_t start = dps_event_begin(events, type, time_ns);
    dps_event_uint(events, "pid", thread->pid);
    dps_event_uint(events, "tid", thread->tid);
    return start;
}

size_t dps_task_event_begin(struct dps_task *thread, struct dps_buf *events, const char *type,
                            int64_t time_ns)
{
    if (!thread->name_is_emitted) {
        size_t start = begin_event(thread, events, DPS_EVENT_THREAD_NAME, time_ns);
        dps_event_text(events, "name", thread->name);
        dps_event_end(events, start);
        thread->name_is_emitted = true;
    }
    return begin_event(thread, events, type, time_ns);
}
