#include "export/perfetto/threads.h"

#include <stdio.h>

#include "export/perfetto/instants.h"

/* Perfetto sizes its tables by the highest CPU. */
#define MAX_CPU 65535

/* The slices that are open on a track. */
struct thread_lane {
    uint64_t track;
    DPS_ARRAY(uint32_t) names; /* Outermost first. */
    int64_t last_ns;
};

struct dps_traced_thread {
    uint32_t pid, tid;
    struct thread_lane calls; /* It has no track until the thread is in the trace. */
    struct thread_lane sampled;
    uint64_t n_hidden;  /* Open calls below the deepest slice. */
    bool is_named;      /* Within the trace. */
    char *earlier_name; /* The last that it was given before the trace begins, or NULL. */
};

static struct dps_traced_thread *know_thread(struct dps_pf_threads *threads,
                                             struct dps_pf_trace *trace, uint64_t pid, uint64_t tid)
{
    if (!dps_pf_is_task(pid) || !dps_pf_is_task(tid))
        return NULL;
    uint64_t key = pid << 32 | tid;
    struct dps_traced_thread *thread =
        dps_map_add(&threads->all, DPS_BYTES_OF(key),
                    (struct dps_traced_thread){ (uint32_t)pid, (uint32_t)tid });
    trace->out->failed |= !thread;
    return trace->out->failed ? NULL : thread;
}

/* Like know_thread(), but it also puts the thread into the trace. */
static struct dps_traced_thread *find_thread(struct dps_pf_threads *threads,
                                             struct dps_pf_trace *trace, uint64_t pid, uint64_t tid)
{
    struct dps_traced_thread *thread = know_thread(threads, trace, pid, tid);
    if (thread && !thread->calls.track)
        thread->calls.track = dps_pf_thread(trace, thread->pid, thread->tid, NULL);
    return thread;
}

static uint32_t intern_name(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                            const char *name)
{
    return dps_pf_intern_text(trace, &threads->names, DPS_SEQUENCE_TRACKS, INTERNED_EVENT_NAME,
                              name);
}

/* Slices nest only if their track's time never goes back. */
static void advance(struct thread_lane *lane, int64_t time_ns)
{
    lane->last_ns = DPS_MAX(lane->last_ns, time_ns);
}

static void begin_slice(struct thread_lane *lane, struct dps_pf_trace *trace, uint32_t name)
{
    struct dps_perfetto_packet packet =
        dps_pf_open_event(trace, TYPE_BEGIN, lane->track, lane->last_ns);
    dps_pb_uint(trace->out, EVENT_NAME_IID, name);
    dps_pf_close(trace, packet);
    if (!dps_array_push(&lane->names, name))
        trace->out->failed = true;
}

/* Ends slices until only 'depth' are open.  'how' may be NULL. */
static void end_slices(struct thread_lane *lane, struct dps_pf_trace *trace, size_t depth,
                       const char *how)
{
    for (; lane->names.n > depth; lane->names.n--) {
        struct dps_perfetto_packet packet =
            dps_pf_open_event(trace, TYPE_END, lane->track, lane->last_ns);
        if (how)
            dps_pf_put_argument(trace->out,
                                (struct dps_field){ "how", DPS_FIELD_TEXT, .text = how });
        dps_pf_close(trace, packet);
    }
}

/* A time range or damage may have taken the entry, or the exits of the calls within. */
static bool leave(struct dps_pf_trace *trace, struct dps_traced_thread *thread, uint32_t name,
                  const char *how)
{
    if (thread->n_hidden) {
        thread->n_hidden--;
        return true;
    }
    struct thread_lane *calls = &thread->calls;
    size_t depth = calls->names.n;
    while (depth && calls->names.at[depth - 1] != name)
        depth--;
    if (!depth)
        return false;
    end_slices(calls, trace, depth, "lost");
    end_slices(calls, trace, depth - 1, how && strcmp(how, "return") != 0 ? how : NULL);
    return true;
}

static bool add_call(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                     const struct dps_event *event, bool enters)
{
    struct dps_thread_event call;
    if (!dps_thread_event_of(event, "function", &call))
        return false;
    struct dps_traced_thread *thread = find_thread(threads, trace, call.pid, call.tid);
    if (!thread)
        return false;
    uint32_t name = intern_name(threads, trace, call.text);
    advance(&thread->calls, event->time_ns);
    if (!enters)
        return leave(trace, thread, name, call.how);
    if (thread->calls.names.n < DPS_MAX_SLICE_DEPTH) {
        begin_slice(&thread->calls, trace, name);
    } else {
        thread->n_hidden++;
        threads->n_too_deep++;
    }
    return true;
}

/* The thread to which 'event' gives the name that is stored in 'name', or NULL if it names none. */
static struct dps_traced_thread *named_thread(struct dps_pf_threads *threads,
                                              struct dps_pf_trace *trace,
                                              const struct dps_event *event,
                                              struct dps_thread_event *name)
{
    bool names =
        !strcmp(event->type, DPS_EVENT_THREAD_NAME) && dps_thread_event_of(event, "name", name);
    return names ? know_thread(threads, trace, name->pid, name->tid) : NULL;
}

void dps_pf_threads_recall(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                           const struct dps_event *event)
{
    struct dps_thread_event name;
    struct dps_traced_thread *thread = named_thread(threads, trace, event, &name);
    if (!thread)
        return;
    free(thread->earlier_name);
    thread->earlier_name = strdup(name.text);
    trace->out->failed |= !thread->earlier_name;
}

bool dps_pf_threads_lack_names(const struct dps_pf_threads *threads)
{
    DPS_EACH (thread, &threads->all) {
        if (thread->calls.track && !thread->is_named && !thread->earlier_name)
            return true;
    }
    return false;
}

/* A sample stands for the period before it.  It continues the slices of the one before only if it
 * came on time: otherwise the thread was off the CPU meanwhile, or samples were lost. */
static void slice_stack(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                        struct thread_lane *lane, int64_t time_ns, int64_t period_ns)
{
    if (time_ns - lane->last_ns > period_ns + period_ns / 2) {
        end_slices(lane, trace, 0, NULL);
        advance(lane, time_ns - period_ns);
    }
    size_t n_frames = threads->frames.n, depth = 0;
    for (; depth < DPS_MIN(n_frames, DPS_MAX_SLICE_DEPTH) && !trace->out->failed; depth++) {
        const struct dps_pf_frame *frame = &threads->frames.at[n_frames - 1 - depth];
        uint32_t name = intern_name(
            threads, trace, dps_stack_frame_name(&trace->name, frame->function, frame->module));
        if (depth < lane->names.n && lane->names.at[depth] == name)
            continue;
        end_slices(lane, trace, depth, NULL);
        begin_slice(lane, trace, name);
    }
    end_slices(lane, trace, depth, NULL);
    advance(lane, time_ns);
}

/* A stack that could not be read at all still has its time. */
static bool list_frames(struct dps_pf_threads *threads, struct dps_stack_event stack)
{
    threads->frames.n = 0;
    do {
        struct dps_pf_frame frame;
        frame.function = dps_get_string(&stack.functions);
        frame.module = dps_get_string(&stack.modules);
        frame.offset = dps_get_varint(&stack.offsets);
        if (!dps_array_push(&threads->frames, frame))
            return false;
    } while (dps_cursor_left(&stack.functions));
    return true;
}

static bool add_stack(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                      const struct dps_event *event)
{
    struct dps_stack_event stack;
    if (!dps_stack_event_of(event, &stack) || stack.period_ns > DPS_TIME_MAX || stack.cpu > MAX_CPU)
        return false;
    struct dps_traced_thread *thread = find_thread(threads, trace, stack.pid, stack.tid);
    if (!thread)
        return false;
    if (!list_frames(threads, stack)) {
        trace->out->failed = true;
        return false;
    }
    if (!thread->sampled.track) {
        char name[32];
        snprintf(name, sizeof name, "Thread %u (S)", (unsigned)stack.tid);
        thread->sampled.track = dps_pf_track(trace, thread->calls.track, name);
    }
    dps_pf_samples_add(&threads->samples, trace, event->time_ns, &stack, threads->frames.at,
                       threads->frames.n);
    slice_stack(threads, trace, &thread->sampled, event->time_ns, (int64_t)stack.period_ns);
    return true;
}

bool dps_pf_threads_add(struct dps_pf_threads *threads, struct dps_pf_trace *trace,
                        const struct dps_event *event)
{
    if (!strcmp(event->type, DPS_EVENT_FUNCTION_ENTER))
        return add_call(threads, trace, event, true);
    if (!strcmp(event->type, DPS_EVENT_FUNCTION_EXIT))
        return add_call(threads, trace, event, false);
    if (!strcmp(event->type, DPS_EVENT_STACK_SAMPLE))
        return add_stack(threads, trace, event);
    struct dps_thread_event name;
    struct dps_traced_thread *thread = named_thread(threads, trace, event, &name);
    if (thread) {
        dps_pf_thread(trace, thread->pid, thread->tid, name.text);
        thread->is_named = true;
    }
    return thread;
}

void dps_pf_threads_finish(struct dps_pf_threads *threads, struct dps_pf_trace *trace)
{
    DPS_EACH (thread, &threads->all) {
        if (thread->calls.track && !thread->is_named && thread->earlier_name)
            dps_pf_thread(trace, thread->pid, thread->tid, thread->earlier_name);
        advance(&thread->calls, trace->end_ns);
        end_slices(&thread->calls, trace, 0, "unfinished");
        end_slices(&thread->sampled, trace, 0, NULL);
    }
}

void dps_pf_threads_free(struct dps_pf_threads *threads)
{
    DPS_EACH (thread, &threads->all) {
        dps_array_free(&thread->calls.names);
        dps_array_free(&thread->sampled.names);
        free(thread->earlier_name);
    }
    dps_map_free(&threads->all);
    dps_intern_free(&threads->names);
    dps_pf_samples_free(&threads->samples);
    dps_array_free(&threads->frames);
}
