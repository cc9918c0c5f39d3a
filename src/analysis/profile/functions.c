#include "analysis/profile/functions.h"

#include <math.h>

#include "series/trace_events.h"

const char *const dps_unseen_names[DPS_N_UNSEEN] = { "unwound", "lost", "unfinished" };

struct open_call {
    uint32_t function, depth_id;
    int64_t start_ns, callees_ns;
};

struct dps_call_stack {
    DPS_ARRAY(struct open_call) calls;
};

/* This and stack_of() return NULL if memory ran out. */
static struct dps_function *function_named(struct dps_functions *functions, const char *name)
{
    struct dps_function *function =
        dps_map_add(&functions->list, dps_slice_of(name), (struct dps_function){ 0 });
    return function && (function->name || (function->name = strdup(name))) ? function : NULL;
}

static struct dps_call_stack *stack_of(struct dps_functions *functions,
                                       const struct dps_event *event)
{
    struct dps_field field;
    uint64_t tid = dps_event_find(event, "tid", DPS_FIELD_UINT, &field) ? field.uint : 0;
    return dps_map_add(&functions->threads, DPS_BYTES_OF(tid), (struct dps_call_stack){ 0 });
}

static bool enter(struct dps_functions *functions, const struct dps_event *event)
{
    const struct dps_function *function =
        function_named(functions, dps_event_text_of(event, "function"));
    struct dps_call_stack *stack = stack_of(functions, event);
    if (!function || !stack)
        return false;
    uint32_t pair[] = { (uint32_t)(stack - functions->threads.at),
                        (uint32_t)(function - functions->list.at) };
    uint32_t *depth = dps_map_add(&functions->depths, DPS_BYTES_OF(pair), 0);
    if (!depth)
        return false;
    ++*depth;
    uint32_t depth_id = (uint32_t)(depth - functions->depths.at);
    return dps_array_push(&stack->calls, (struct open_call){ pair[1], depth_id, event->time_ns });
}

/* Ends a thread's innermost call.  'unseen' is DPS_N_UNSEEN if its end was seen. */
static bool leave(struct dps_functions *functions, struct dps_call_stack *stack, int64_t time_ns,
                  size_t unseen)
{
    struct open_call call = stack->calls.at[--stack->calls.n];
    struct dps_function *function = &functions->list.at[call.function];
    int64_t spent_ns = DPS_MAX(time_ns - call.start_ns, 0);
    if (stack->calls.n)
        stack->calls.at[stack->calls.n - 1].callees_ns += spent_ns;
    function->n_calls++;
    function->self_ns += spent_ns - call.callees_ns;
    if (unseen < DPS_N_UNSEEN) {
        function->n_unseen[unseen]++;
    } else {
        bool is_first = function->n_calls - dps_function_unseen(function) == 1;
        function->seen_ns += spent_ns;
        function->shortest_ns = is_first ? spent_ns : DPS_MIN(function->shortest_ns, spent_ns);
        function->longest_ns = DPS_MAX(function->longest_ns, spent_ns);
    }
    if (--functions->depths.at[call.depth_id])
        return true;
    function->total_ns += spent_ns;
    dps_time_ranges *ranges = unseen < DPS_N_UNSEEN ? &function->possible : &function->certain;
    return dps_array_push(ranges,
                          (struct dps_time_range){ call.start_ns, call.start_ns + spent_ns });
}

static bool take_exit(struct dps_functions *functions, const struct dps_event *event)
{
    struct dps_call_stack *stack = stack_of(functions, event);
    if (!stack)
        return false;
    const char *how = dps_event_text_of(event, "how");
    size_t unseen = 0;
    while (unseen < DPS_N_UNSEEN && strcmp(how, dps_unseen_names[unseen]) != 0)
        unseen++;

    /* Where the recorder had to drop frames, an entry or the exits of callees may be missing. */
    uint32_t function =
        dps_intern_find(&functions->list.keys, dps_slice_of(dps_event_text_of(event, "function")));
    uint32_t pair[] = { (uint32_t)(stack - functions->threads.at), function };
    const uint32_t *depth = dps_map_find(&functions->depths, DPS_BYTES_OF(pair));
    if (!depth || !*depth)
        return true;
    functions->list.at[function].n_tail_calls += !strcmp(how, "tail call");
    bool ok = true;
    while (ok && stack->calls.at[stack->calls.n - 1].function != function)
        ok = leave(functions, stack, event->time_ns, DPS_LOST);
    return ok && leave(functions, stack, event->time_ns, unseen);
}

static bool take_stack(struct dps_functions *functions, const struct dps_event *event)
{
    struct dps_field names;
    struct dps_field modules;
    if (!dps_event_find(event, "functions", DPS_FIELD_TEXTS, &names) ||
        !dps_event_find(event, "modules", DPS_FIELD_TEXTS, &modules))
        return true;
    functions->n_stacks++;
    for (bool is_top = true; dps_cursor_left(&names.list) && !names.list.bad; is_top = false) {
        const char *name = dps_get_string(&names.list);
        struct dps_function *function = function_named(
            functions, dps_stack_frame_name(&functions->name, name, dps_get_string(&modules.list)));
        if (!function || functions->name.failed)
            return false;
        function->n_own_stacks += is_top;
        function->n_stacks += function->latest_stack != functions->n_stacks;
        function->latest_stack = functions->n_stacks;
    }
    return true;
}

bool dps_functions_add(struct dps_functions *functions, const struct dps_event *event)
{
    if (!strcmp(event->type, DPS_EVENT_FUNCTION_ENTER))
        return enter(functions, event);
    if (!strcmp(event->type, DPS_EVENT_FUNCTION_EXIT))
        return take_exit(functions, event);
    return strcmp(event->type, DPS_EVENT_STACK_SAMPLE) != 0 || take_stack(functions, event);
}

static int compare_starts(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_time_range *)a)->from_ns,
                       ((const struct dps_time_range *)b)->from_ns);
}

/* Sorts the ranges, and joins those that overlap. */
static void unite(dps_time_ranges *ranges)
{
    dps_array_sort(ranges, compare_starts);
    size_t n = 0;
    DPS_EACH (next, ranges) {
        if (n && next->from_ns <= ranges->at[n - 1].to_ns)
            ranges->at[n - 1].to_ns = DPS_MAX(ranges->at[n - 1].to_ns, next->to_ns);
        else
            ranges->at[n++] = *next;
    }
    ranges->n = n;
}

bool dps_functions_finish(struct dps_functions *functions, int64_t end_ns)
{
    bool ok = true;
    DPS_EACH (stack, &functions->threads) {
        while (ok && stack->calls.n)
            ok = leave(functions, stack, end_ns, DPS_UNFINISHED);
    }
    DPS_EACH (function, &functions->list) {
        unite(&function->certain);
        for (size_t i = 0; i < function->certain.n && function->possible.n; i++)
            ok = ok && dps_array_push(&function->possible, function->certain.at[i]);
        unite(&function->possible);
    }
    return ok;
}

struct dps_amount dps_function_amount(const struct dps_function *function,
                                      const struct dps_counter_history *history)
{
    if (!history->ran)
        return (struct dps_amount){ .most = NAN, .estimate = NAN };
    const dps_time_ranges *certain = &function->certain;
    const dps_time_ranges *possible = function->possible.n ? &function->possible : certain;
    struct dps_amount amount = dps_line_during(history->increases, possible->at, possible->n);
    if (certain != possible)
        amount.least = dps_line_during(history->increases, certain->at, certain->n).least;
    if (dps_line_during(history->resets, possible->at, possible->n).most > 0)
        amount.most = NAN;
    bool is_narrow = amount.least >= amount.most / 2;
    amount.estimate = is_narrow ? DPS_CLAMP(amount.estimate, amount.least, amount.most) : NAN;
    return amount;
}

void dps_functions_free(struct dps_functions *functions)
{
    DPS_EACH (function, &functions->list) {
        free(function->name);
        dps_array_free(&function->certain);
        dps_array_free(&function->possible);
    }
    DPS_EACH (stack, &functions->threads)
        dps_array_free(&stack->calls);
    dps_map_free(&functions->list);
    dps_map_free(&functions->threads);
    dps_map_free(&functions->depths);
    dps_buf_free(&functions->name);
}
