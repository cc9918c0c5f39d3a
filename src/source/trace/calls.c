#include "source/trace/calls.h"

#include "metric/trace.h"
#include "source/trace/hit.h"

struct hit_record {
    struct dps_sample_head head;
    uint32_t size;
    char hit[sizeof(struct dps_hit)];
};

/* Emits the entry into the thread's innermost call if 'how' is NULL, and else the exit from it. */
static void emit_event(struct dps_calls *calls, struct dps_task *thread, const char *how,
                       int64_t time_ns)
{
    uint32_t function = thread->calls.at[thread->calls.n - 1].function;
    const char *type = how ? DPS_EVENT_FUNCTION_EXIT : DPS_EVENT_FUNCTION_ENTER;
    size_t start = dps_task_event_begin(thread, calls->events, type, time_ns);
    dps_event_text(calls->events, "function", calls->plan->functions.at[function].name);
    if (how)
        dps_event_text(calls->events, "how", how);
    dps_event_end(calls->events, start);
}

/* Ends the calls that were entered with a stack pointer of at most 'sp'. */
static void end_from(struct dps_calls *calls, struct dps_task *thread, uint64_t sp, const char *how,
                     int64_t time_ns)
{
    for (; thread->calls.n && thread->calls.at[thread->calls.n - 1].sp <= sp; thread->calls.n--)
        emit_event(calls, thread, how, time_ns);
}

void dps_calls_end(struct dps_calls *calls, struct dps_task *thread, const char *how,
                   int64_t time_ns)
{
    end_from(calls, thread, UINT64_MAX, how, time_ns);
}

static bool is_innermost(const struct dps_task *thread, uint32_t function, uint64_t sp)
{
    const struct dps_trace_call *calls = thread->calls.at;
    size_t n = thread->calls.n;
    return n && calls[n - 1].sp == sp && calls[n - 1].function == function;
}

static bool leaves(const struct dps_probe_plan *plan, const struct dps_site *site,
                   const struct dps_hit *hit)
{
    if (site->exit == DPS_EXIT_BRANCH)
        return dps_condition_holds(site->condition, hit->value);
    if (site->exit != DPS_EXIT_INDIRECT)
        return site->exit != DPS_EXIT_NONE;

    /* BPF cannot read a table that the process has not touched yet, but the file still has it. */
    uint64_t bias = hit->ip - site->address;
    uint64_t target = hit->value ?: dps_image_word(plan->image, hit->pointer - bias);
    const dps_parts *parts = &plan->functions.at[site->function].parts;
    return target &&
           (target - bias == parts->at[0].start || !dps_parts_contain(parts, target - bias));
}

/* A function's stack pointer at each of its exits is what it was at its entry, so whatever was
 * entered further down has been left by other means.  An exit without an entry is that of a call
 * from before a fork or a loss. */
static void take_hit(struct dps_calls *calls, struct dps_task *thread, const struct dps_hit *hit,
                     int64_t time_ns)
{
    const struct dps_site *site = &calls->plan->sites.at[hit->cookie.site];
    const struct dps_trace_function *function = &calls->plan->functions.at[site->function];
    end_from(calls, thread, site->lands ? hit->sp : hit->sp - 1, "unwound", time_ns);

    if (site->enters && !(function->loops && is_innermost(thread, site->function, hit->sp))) {
        end_from(calls, thread, hit->sp, "unwound", time_ns);
        if (dps_array_push(&thread->calls, (struct dps_trace_call){ hit->sp, site->function }))
            emit_event(calls, thread, NULL, time_ns);
        else
            calls->tasks->out_of_memory = true;
    }
    if (leaves(calls->plan, site, hit) && is_innermost(thread, site->function, hit->sp))
        end_from(calls, thread, hit->sp, site->exit == DPS_EXIT_RETURN ? "return" : "tail call",
                 time_ns);
}

void dps_calls_take(struct dps_calls *calls, const struct dps_trace_item *item)
{
    const struct hit_record *record = (const void *)item->record;
    /* A process is not traced before its exec, nor after the exec of a set-user-ID program. */
    if (item->record->type != PERF_RECORD_SAMPLE ||
        !dps_tasks_process(calls->tasks, record->head.pid))
        return;
    struct dps_task *thread = dps_tasks_thread(calls->tasks, record->head.pid, record->head.tid);
    if (!thread)
        return;
    struct dps_hit hit;
    memcpy(&hit, record->hit, sizeof hit);
    take_hit(calls, thread, &hit, item->time_ns);
}
