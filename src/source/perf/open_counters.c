#include "source/perf/open_counters.h"

#include "source/perf/suggest.h"

#define USUAL_SOFTWARE "task-clock context-switches cpu-migrations page-faults"
#define USUAL_HARDWARE "cycles instructions"
#define MAX_COUNTERS 4096
#define MAX_ATTEMPTS 4

static int try_event(struct dps_open_counters *opened, struct dps_perf_counter *counter,
                     const char *event, struct dps_error *err)
{
    dps_encoding_free(&counter->encoding);
    counter->net.field = NULL;
    const dps_names *namespaces = &opened->opts->namespaces;
    if (dps_is_net_event(event) && namespaces->n && !dps_netns_is_all(namespaces))
        return dps_reject(err, -EINVAL,
                          "it is of our own network namespace, not of --netns (the "
                          "nic source has those counters)");
    int rc = dps_is_net_event(event)
                 ? dps_net_event_resolve(event, &counter->net, err)
                 : dps_resolve(&opened->resolver, event, &counter->encoding, err);
    if ((rc == -ENOENT || rc == -ENOKEY) && !counter->definition)
        dps_suggest_events(&opened->resolver, event, err);
    if (rc)
        return rc;

    dps_encoding_narrow(&counter->encoding);
    const char *name = counter->encoding.name;
    free(counter->label);
    free(counter->event);
    counter->label = strdup(counter->definition ? counter->definition->name : *name ? name : event);
    counter->event = strdup(event);
    if (!counter->label || !counter->event)
        return dps_no_memory(err);
    return dps_counter_open(counter, &opened->scope, err);
}

static int try_fallbacks(struct dps_open_counters *opened, struct dps_perf_counter *counter,
                         struct dps_error *err)
{
    struct dps_buf reasons = { 0 };
    int rc = -ENOENT;
    bool lacks_pmu = false;
    for (size_t i = 0; i < counter->definition->events.n && rc; i++) {
        const char *event = counter->definition->events.at[i];
        rc = try_event(opened, counter, event, err);
        lacks_pmu |= rc == -ENODEV;
        if (rc)
            dps_buf_printf(&reasons, "%s%s: %s", i ? "; " : "", event, err->text);
    }
    if (rc && !lacks_pmu && counter->definition->is_built_in && !dps_pmu_has_core())
        dps_buf_puts(&reasons, "; besides, " DPS_NO_PMU);
    if (rc)
        dps_reject(err, rc, "%s", dps_buf_str(&reasons));
    dps_buf_free(&reasons);
    return rc;
}

static const struct dps_perf_counter *find_counter(const struct dps_open_counters *opened,
                                                   const char *label)
{
    DPS_EACH (counter, &opened->counters) {
        if (!strcmp(counter->label, label))
            return counter;
    }
    return NULL;
}

/* This does not go by the label, which a term name= may have given to another event. */
static bool is_counted(const struct dps_open_counters *opened, const char *name)
{
    DPS_EACH (counter, &opened->counters) {
        if (!strcmp(counter->definition ? counter->definition->name : counter->event, name))
            return true;
    }
    return false;
}

static bool modifies_stanza(const struct dps_open_counters *opened, const char *name)
{
    struct dps_slice letters = dps_slice_of(name), stem = dps_slice_cut(&letters, ':');
    DPS_EACH (definition, &opened->resolver.definitions) {
        if (dps_slice_equal(stem, dps_slice_of(definition->name)))
            return letters.len && dps_encoding_modify(&(struct dps_encoding){ 0 }, letters);
    }
    return false;
}

static int open_counter(struct dps_open_counters *opened, struct dps_perf_counter *counter,
                        const char *name, struct dps_error *err)
{
    if (opened->counters.n == MAX_COUNTERS)
        return dps_reject(err, -E2BIG, "at most %d events are counted at once", MAX_COUNTERS);
    counter->definition = dps_definitions_find(&opened->resolver.definitions, name);
    int rc = counter->definition ? try_fallbacks(opened, counter, err)
                                 : try_event(opened, counter, name, err);
    if (rc && modifies_stanza(opened, name))
        dps_reject(err, rc, "a stanza takes no modifiers (put them on its events, or name those)");
    if (!rc && find_counter(opened, counter->label))
        rc = dps_reject(err, -EEXIST, "another event has the name '%s'", counter->label);
    if (!rc && !dps_array_push(&opened->counters, *counter))
        rc = dps_no_memory(err);
    return rc;
}

static int add_counter(struct dps_open_counters *opened, const char *name, struct dps_error *err)
{
    struct dps_perf_counter counter = { 0 };
    int rc = is_counted(opened, name) ? 0 : open_counter(opened, &counter, name, err);
    if (!rc)
        return 0;
    if (opened->scope.sampling)
        dps_sampling_forget(opened->scope.sampling, counter.label);
    dps_counter_free(&counter);

    struct dps_error cause = *err;
    dps_reject(err, rc, "cannot count %.*s: %s", DPS_MAX_EVENT_NAME, name, cause.text);
    if (!opened->is_lenient || rc == -ENOMEM || rc == -E2BIG)
        return rc;
    dps_event_warnf(opened->warnings, "perf: %s", err->text);
    return 0;
}

/* A pattern that matches no tracepoint is left to fail as a name. */
static int add_event(struct dps_open_counters *opened, const char *name, struct dps_error *err)
{
    dps_names matches = { 0 };
    int rc = 0;
    if (strpbrk(name, "*?[") && strchr(name, ':') && !strchr(name, '/'))
        rc = dps_resolver_tracepoints(&opened->resolver, name, &matches, err);
    if (!matches.n && (!rc || opened->is_lenient))
        rc = add_counter(opened, name, err);
    for (size_t i = 0; i < matches.n && !rc; i++)
        rc = add_counter(opened, matches.at[i], err);
    dps_names_free(&matches);
    return rc;
}

/* Names the events of -e, or else the stanzas of --counters, or else the usual events. */
static bool name_events(struct dps_open_counters *opened, dps_names *names)
{
    bool ok = true;
    DPS_EACH (list, &opened->own->events)
        ok &= dps_events_split(names, *list);
    DPS_EACH (definition, &opened->resolver.definitions) {
        if (!opened->own->events.n && !definition->is_built_in)
            ok &= dps_names_add(names, definition->name);
    }
    if (opened->own->events.n || names->n)
        return ok;
    opened->is_lenient = true;
    return dps_names_split(names,
                           dps_pmu_has_core() ? USUAL_SOFTWARE " " USUAL_HARDWARE : USUAL_SOFTWARE);
}

static int open_named(struct dps_open_counters *opened, struct dps_error *err)
{
    dps_names names = { 0 };
    dps_reject(err, -EINVAL, "no event is named");
    int rc = name_events(opened, &names) ? 0 : dps_no_memory(err);
    for (size_t i = 0; i < names.n && !rc; i++)
        rc = add_event(opened, names.at[i], err);
    dps_names_free(&names);
    return rc || opened->counters.n || opened->own->events_are_optional ? rc : -ENODEV;
}

static int reopen(struct dps_open_counters *opened, struct dps_error *err)
{
    DPS_EACH (counter, &opened->counters) {
        /* The old descriptors stay meanwhile, since a tracepoint's last is slow to close. */
        struct dps_perf_counter old = { .instances = counter->instances };
        memset(&counter->instances, 0, sizeof counter->instances);
        int rc = dps_counter_open(counter, &opened->scope, err);
        dps_counter_free(&old);
        if (rc)
            return rc;
    }
    return 0;
}

/* A thread that starts while we open may or may not have inherited the counters, so that adding it
 * could count it twice.  The only sure way is to begin again. */
static int catch_up(struct dps_open_counters *opened, struct dps_error *err)
{
    struct dps_scope *scope = &opened->scope;
    for (int attempt = 1;; attempt++) {
        dps_pids now = { 0 };
        bool grew = !dps_tasks_list(opened->opts, &now, err) && dps_tasks_grew(&scope->tids, &now);
        dps_array_free(&scope->tids);
        scope->tids = now;
        if (grew && attempt == MAX_ATTEMPTS)
            dps_event_warnf(
                opened->warnings,
                "perf: threads keep starting: some that began just now may not be counted");
        int rc = grew && attempt < MAX_ATTEMPTS ? reopen(opened, err) : 0;
        if (rc || !grew || attempt == MAX_ATTEMPTS)
            return rc;
    }
}

static bool serves_all(const struct dps_encoding *encoding, const struct dps_cpus *online)
{
    struct dps_cpus left = *online, served;
    DPS_EACH (code, &encoding->codes) {
        if (!dps_pmu_cpus(code, &served))
            return true;
        for (int cpu = -1; dps_cpus_next(&served, &cpu);)
            dps_cpus_set(&left, cpu, false);
    }
    return !dps_cpus_next(&left, &(int){ -1 });
}

static void tell_limits(struct dps_open_counters *opened)
{
    const struct dps_scope *scope = &opened->scope;
    struct dps_buf user_only = { 0 };
    DPS_EACH (counter, &opened->counters) {
        const struct dps_encoding *encoding = &counter->encoding;
        if (encoding->is_user_only)
            dps_buf_printf(&user_only, "%s%s", user_only.len ? ", " : "", counter->label);
        if (encoding->ignores_levels)
            dps_event_warnf(
                opened->warnings,
                "perf: %s is the time in both user space and kernel: a clock has no modifiers",
                counter->label);
        if (encoding->is_uncore && !scope->per_cpu)
            dps_event_warnf(opened->warnings, "perf: %s is counted for the whole host",
                            counter->label);
        else if (encoding->codes.n && !encoding->is_uncore && !serves_all(encoding, &scope->cpus))
            dps_event_warnf(opened->warnings, "perf: %s is counted only on the cores of %s%s",
                            counter->label, encoding->codes.at->pmu,
                            scope->per_cpu ? "" : ", and estimated for the others");
    }
    if (user_only.len)
        dps_event_warnf(
            opened->warnings,
            "perf: counting only user space in %.400s (for the kernel's share, run as root or with "
            "CAP_PERFMON)",
            dps_buf_str(&user_only));
    dps_buf_free(&user_only);
    if (opened->opts->matches.n && !opened->own->all_cpus && opened->own->events.n)
        dps_event_warnf(opened->warnings,
                        "perf: --match does not choose whose events are counted (use -p)");
    if (opened->opts->pids.n && opened->own->sample_hz && !opened->own->all_cpus)
        dps_event_warnf(opened->warnings,
                        "perf: --sample counts whole CPUs, not only the processes of -p");
}

int dps_open_counters_start(struct dps_open_counters *opened, struct dps_error *err)
{
    const struct dps_source_opts *opts = opened->opts;
    const struct dps_perf_opts *own = opened->own;
    struct dps_scope *scope = &opened->scope;
    opened->is_lenient = own->events_are_optional;
    scope->per_cpu = own->all_cpus || own->sample_hz || (!opts->command_pid && !opts->pids.n);
    scope->command_pid = opts->command_pid;
    scope->command_path = opts->command_path;

    int rc = dps_resolver_open(&opened->resolver, &own->counter_files, err);
    if (!rc && !scope->per_cpu)
        rc = dps_tasks_list(opts, &scope->tids, err);
    rc = rc ?: open_named(opened, err);
    if (!rc && scope->tids.n)
        rc = catch_up(opened, err);
    if (!rc)
        tell_limits(opened);
    return rc;
}

void dps_open_counters_free(struct dps_open_counters *opened)
{
    DPS_EACH (counter, &opened->counters)
        dps_counter_free(counter);
    dps_array_free(&opened->counters);
    dps_array_free(&opened->scope.tids);
    dps_resolver_free(&opened->resolver);
}
