/* Joins the configuration and the command line, which wins, into the options of the sources. */
#include "cli/command_files.h"
#include "cli/profile/job.h"
#include "cli/same_file.h"
#include "source/common/net_event.h"
#include "source/common/netns.h"
#include "source/registry.h"

static void say_configuration(const struct cli_job *job)
{
    const struct dps_plan *plan = &job->plan;
    /* A file that the user did not name just now may be a surprise. */
    bool was_named = job->config_paths.n || dps_config_find(&job->config, "CONFIG_FILE");
    DPS_EACH (path, &job->config.files) {
        if (!job->quiet && (!was_named || plan->verbosity > 0))
            cli_say("read %s", *path);
    }
    DPS_EACH (setting, &job->config.settings) {
        if (plan->verbosity > 1)
            cli_say("%s: %s = %s", setting->place, setting->key, setting->value);
    }
    DPS_EACH (notice, &plan->notices)
        cli_say("%s", *notice);
}

static int plan_tracing(struct cli_job *job, struct dps_error *err)
{
    const struct dps_plan *plan = &job->plan;
    struct dps_trace_opts *trace = &job->trace;
    trace->stack_hz = job->stack_hz == CLI_NOT_GIVEN ? plan->stack_hz : job->stack_hz;
    trace->stack_delay_ns = plan->stack_delay_ns;
    trace->stack_duration_ns = plan->stack_duration_ns;
    trace->min_instructions = job->min_instructions == CLI_NOT_GIVEN
                                  ? plan->min_instructions
                                  : (uint64_t)job->min_instructions;
    if (!trace->instrument.n && !trace->caller_include.n &&
        ((plan->instrument && !dps_names_add(&trace->instrument, plan->instrument)) ||
         (plan->caller_include && !dps_names_add(&trace->caller_include, plan->caller_include))))
        return dps_no_memory(err);

    bool wants_calls = trace->instrument.n || trace->caller_include.n;
    if (!wants_calls && trace->stack_hz == 0)
        return 0;
    const struct dps_module *module = NULL;
    int rc = dps_module_load("trace", &module, err);
    job->tracing = (const struct dps_tracing *)module;
    job->sources.opts.trace = trace;
    if (!rc || wants_calls || job->stack_hz > 0)
        return rc;
    cli_say("skipping stacks: %s", err->text);
    return 0;
}

static bool add_once(dps_names *names, const char *name)
{
    return dps_names_index(names, name) >= 0 || dps_names_add(names, name);
}

/* The nic source counts bytes and packets anyway.  A metric that is named has a track even at 0. */
static int plan_event(struct cli_job *job, const char *event, struct dps_error *err)
{
    struct dps_source_opts *opts = &job->sources.opts;
    const char *option = job->plan.events_needed ? "event" : "optional-event";
    if (!dps_is_net_event(event))
        return dps_source_opts_set(opts, option, event, err);
    struct dps_net_event net;
    int rc = dps_net_event_parse(event, &net, err);
    if (rc)
        return dps_setting_blame(dps_config_find(&job->config, "PAPI_EVENTS"), rc, err);
    const char *metric = net.field->metric;
    if (!add_once(&opts->interfaces, net.interface) || (metric && !add_once(&job->metrics, metric)))
        return dps_no_memory(err);
    return metric ? 0 : dps_source_opts_set(opts, option, event, err);
}

/* --interface replaces the configuration's choice; -e adds to it. */
static int plan_counters(struct cli_job *job, struct dps_error *err)
{
    const struct dps_plan *plan = &job->plan;
    struct dps_source_opts *opts = &job->sources.opts;
    bool has_interfaces = opts->interfaces.n;
    /* ROCm reads none, and on real hardware each reading may be a command to the firmware. */
    int rc = has_interfaces ? 0 : dps_source_opts_set(opts, "no-driver-counters", NULL, err);
    DPS_EACH (interface, &plan->interfaces) {
        if (!has_interfaces && !dps_names_add(&opts->interfaces, *interface))
            return dps_no_memory(err);
    }
    DPS_EACH (event, &plan->events)
        rc = rc ?: plan_event(job, *event, err);
    return rc;
}

int cli_job_configure(struct cli_job *job, struct dps_error *err)
{
    const struct dps_plan *plan = &job->plan;
    int rc = dps_config_load(&job->config, &job->config_paths, err)
                 ?: dps_plan_make(&job->plan, &job->config, err);
    rc = rc ?: cli_declare_inputs(&job->config.files, "a configuration", err);
    rc = rc ?: cli_declare_command(job->recorder.command, err);
    if (rc)
        return rc;
    job->quiet |= plan->verbosity < 0;
    say_configuration(job);
    if (plan->monochrome && job->recorder.color == CLI_COLOR_AUTO)
        job->recorder.color = CLI_COLOR_NEVER;
    job->recorder.duration_ns = job->recorder.duration_ns ?: plan->duration_ns;
    job->sources.opts.interval_ns = job->sources.opts.interval_ns ?: plan->interval_ns;
    return plan_counters(job, err) ?: plan_tracing(job, err);
}

/* record waits for an interface to appear.  A profile would more likely have run for nothing. */
static int check_interface(const struct cli_job *job, const char *pattern, struct dps_error *err)
{
    struct dps_error why;
    int rc = dps_netns_find_interface(&job->sources.opts.namespaces, pattern, true, &why);
    if (rc != -ENODEV)
        return rc ? dps_reject(err, rc, "%s", why.text) : 0;
    dps_reject(err, rc, "there is no interface '%.64s'; those present are %s", pattern, why.text);

    static const char *const keys[] = { "NETWORK_INTERFACE", "SAMPLING_NICS", "PAPI_EVENTS" };
    for (size_t i = 0; i < DPS_COUNT(keys); i++) {
        const struct dps_setting *setting = dps_config_find(&job->config, keys[i]);
        if (setting && strstr(setting->value, pattern))
            return dps_setting_blame(setting, -ENODEV, err);
    }
    return -ENODEV;
}

/* The host's CPUs and memory would bury the program under their tracks.  Followed packets
 * need the names of their namespaces. */
static bool is_wanted(const struct cli_job *job, const struct dps_choice *choice)
{
    const struct dps_source_opts *opts = &job->sources.opts;
    if (!strcmp(choice->class->name, "netns") && dps_source_named("follow")->wanted(opts))
        return true;
    return !choice->is_default || (job->plan.nics && !strcmp(choice->class->name, "nic")) ||
           (job->plan.processes && !strcmp(choice->class->name, "process"));
}

/* A process's other figures and our own costs stay in the recording. */
static bool choose_tracks(struct cli_job *job)
{
    bool ok = dps_names_split(&job->metrics, "process.cpu_ns process.rss_bytes process.*_faults "
                                             "process.info sampler.missed_*");
    DPS_EACH (choice, &job->sources.choices) {
        if (choice->named || strcmp(choice->class->name, "process") != 0)
            ok = ok && dps_names_add(&job->metrics, choice->class->name);
    }
    return ok;
}

int cli_job_adjust_sources(struct cli_job *job, struct dps_error *err)
{
    dps_choices *choices = &job->sources.choices;
    size_t n_kept = 0;
    bool has_processes = false;
    DPS_EACH (choice, choices) {
        if (!is_wanted(job, choice))
            continue;
        has_processes |= !strcmp(choice->class->name, "process");
        choices->at[n_kept++] = *choice;
    }
    choices->n = n_kept;
    /* The threads go with the processes, or stand in where there would be no source at all. */
    if (((has_processes || !n_kept) &&
         !dps_array_push(choices, (struct dps_choice){ &dps_thread_source })) ||
        (job->tracing &&
         !dps_array_push(choices, (struct dps_choice){ job->tracing->source, true })))
        return dps_no_memory(err);
    int rc = choose_tracks(job) ? 0 : dps_no_memory(err);
    DPS_EACH (pattern, &job->sources.opts.interfaces)
        rc = rc ?: check_interface(job, *pattern, err);
    return rc;
}
