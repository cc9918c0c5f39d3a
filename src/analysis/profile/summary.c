#include "analysis/profile/summary.h"

#include "series/trace_events.h"

#define MAX_WARNINGS 100

const char *const dps_loss_names[DPS_N_LOSSES] = {
    [DPS_LOST_CALLS] = "calls",
    [DPS_LOST_STACKS] = "stacks",
    [DPS_LOST_SAMPLES] = "samples",
};

static bool take_start(struct dps_profile *profile, const struct dps_event *event)
{
    profile->start_unix_ns += event->time_ns - profile->start_ns;
    profile->start_ns = event->time_ns;
    struct dps_field argv;
    bool ok = dps_event_find(event, "argv", DPS_FIELD_TEXTS, &argv);
    while (ok && dps_cursor_left(&argv.list) && !argv.list.bad)
        ok = dps_names_add(&profile->command, dps_get_string(&argv.list));
    return ok;
}

static void take_end(struct dps_profile *profile, const struct dps_event *event)
{
    profile->ended = true;
    profile->end_ns = event->time_ns;
    profile->status = dps_event_int_of(event, "status");
    profile->signal = dps_event_int_of(event, "signal");
    profile->cpu_ns = dps_event_int_of(event, "user_ns") + dps_event_int_of(event, "system_ns");
    profile->max_rss_bytes = dps_event_int_of(event, "max_rss_bytes");
}

static bool take_event(struct dps_profile *profile, const struct dps_event *event)
{
    const char *warning = dps_event_warning(event);
    if (warning)
        return profile->warnings.n == MAX_WARNINGS || dps_names_add(&profile->warnings, warning);
    if (!strcmp(event->type, "command.start"))
        return take_start(profile, event);
    if (!strcmp(event->type, DPS_EVENT_COMMAND_EXIT))
        take_end(profile, event);
    for (size_t i = 0; i < DPS_N_LOSSES && !strcmp(event->type, DPS_EVENT_PERF_LOST); i++)
        profile->n_lost[i] += dps_event_n_lost(event, dps_loss_names[i]);
    return dps_functions_add(&profile->functions, event);
}

int dps_profile_add(struct dps_profile *profile, const struct dps_frame *frame,
                    struct dps_error *err)
{
    if (!profile->start_ns) {
        profile->start_ns = frame->time_ns;
        profile->start_unix_ns = dps_frame_unix_ns(frame);
    }
    if (!profile->ended)
        profile->end_ns = DPS_MAX(profile->end_ns, frame->time_ns);
    if (frame->flags & DPS_FRAME_ENDS_TICK) {
        profile->interval_ns = frame->period_ns;
        dps_frame_find(frame, DPS_METRIC_MISSED, &profile->n_missed_ticks);
    }

    bool ok = dps_counted_objects_add(&profile->interfaces, frame) &&
              dps_counted_objects_add(&profile->events, frame);
    struct dps_cursor events = frame->events;
    for (struct dps_event event; ok && dps_event_next(&events, &event);)
        ok = take_event(profile, &event);
    return ok ? 0 : dps_no_memory(err);
}

static int compare_times(const void *left, const void *right)
{
    const struct dps_function *a = *(const struct dps_function *const *)left;
    const struct dps_function *b = *(const struct dps_function *const *)right;
    return DPS_COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->name, b->name);
}

static int compare_stacks(const void *left, const void *right)
{
    const struct dps_function *a = *(const struct dps_function *const *)left;
    const struct dps_function *b = *(const struct dps_function *const *)right;
    return DPS_COMPARE(b->n_own_stacks, a->n_own_stacks)
               ?: DPS_COMPARE(b->n_stacks, a->n_stacks) ?: strcmp(a->name, b->name);
}

int dps_profile_finish(struct dps_profile *profile, struct dps_error *err)
{
    bool ok = dps_functions_finish(&profile->functions, profile->end_ns);
    DPS_EACH (function, &profile->functions.list) {
        ok = ok && (!function->n_calls || dps_array_push(&profile->called, function)) &&
             (!function->n_stacks || dps_array_push(&profile->sampled, function));
    }
    dps_array_sort(&profile->called, compare_times);
    dps_array_sort(&profile->sampled, compare_stacks);

    ok = ok && dps_counted_objects_finish(&profile->interfaces) &&
         dps_counted_objects_finish(&profile->events);
    DPS_EACH (interface, &profile->interfaces.list)
        profile->n_busy_interfaces += dps_counted_object_moved(interface);
    profile->n_busy_interfaces = DPS_MIN(profile->n_busy_interfaces, DPS_PROFILE_INTERFACES);
    return ok ? 0 : dps_no_memory(err);
}

void dps_profile_free(struct dps_profile *profile)
{
    dps_names_free(&profile->command);
    dps_names_free(&profile->warnings);
    dps_functions_free(&profile->functions);
    dps_counted_objects_free(&profile->interfaces);
    dps_counted_objects_free(&profile->events);
    dps_array_free(&profile->called);
    dps_array_free(&profile->sampled);
}
