#include "compat/rocm/plan.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/paths.h"
#include "compat/rocm/notices.h"

#define DEFAULT_INTERVAL_NS (10 * DPS_MS)
#define DEFAULT_STACK_HZ 300
#define ROCM_DELAY_S 0.5
#define MAX_NUMBER 1e9
#define MAX_ITEMS 1024

/* Reads settings one after another, and keeps the first failure. */
struct profile_planner {
    struct dps_plan *plan;
    const struct dps_config *config;
    dps_names ignored; /* Keys that we honour, but not with the value that they have. */
    int rc;
    struct dps_error *err;
};

static void check_memory(struct profile_planner *planner, bool ok)
{
    if (!ok && !planner->rc)
        planner->rc = dps_no_memory(planner->err);
}

static const char *text_of(struct profile_planner *planner, const char *name, const char *otherwise)
{
    const struct dps_setting *setting = dps_config_find(planner->config, name);
    return setting ? setting->value : otherwise;
}

static bool switch_of(struct profile_planner *planner, const char *name, bool on)
{
    planner->rc = planner->rc ?: dps_config_switch(planner->config, name, &on, planner->err);
    return on;
}

static double number_of(struct profile_planner *planner, const char *name, double otherwise,
                        double least, double most)
{
    const struct dps_setting *setting = dps_config_find(planner->config, name);
    if (!setting || planner->rc)
        return otherwise;
    char *end;
    double number = strtod(setting->value, &end);
    if (!*end && number >= least && number <= most)
        return number;
    if (*end)
        dps_reject(planner->err, -EINVAL, "'%.80s' is not a number%s", setting->value,
                   *end == ',' ? " (decimals follow a point)" : "");
    else
        dps_reject(planner->err, -EINVAL, "%.80s is not between %.0f and %.0f", setting->value,
                   least, most);
    planner->rc = dps_setting_blame(setting, -EINVAL, planner->err);
    return otherwise;
}

/* For the keys whose values 0 and -1 mean that another key decides, as 'otherwise' does. */
static double positive_of(struct profile_planner *planner, const char *name, double otherwise,
                          double most)
{
    double number = number_of(planner, name, 0, -1, most);
    return number > 0 ? number : otherwise;
}

static int64_t ns_of(double seconds)
{
    return (int64_t)(seconds * DPS_SECOND + 0.5);
}

static void add_items(struct profile_planner *planner, dps_names *items, const char *name)
{
    static const char separators[] = " \t\r\n,;\"'";
    const struct dps_setting *setting = dps_config_find(planner->config, name);
    const char *list = setting ? setting->value : "";
    while (!planner->rc && *(list += strspn(list, separators))) {
        if (items->n == MAX_ITEMS) {
            dps_reject(planner->err, -E2BIG, "a list has %d items at most", MAX_ITEMS);
            planner->rc = dps_setting_blame(setting, -E2BIG, planner->err);
        }
        /* The terms of an event have commas between them: cpu/event=1,umask=2/. */
        size_t len = 0;
        for (bool inside = false; list[len] && (inside || !strchr(separators, list[len])); len++)
            inside ^= list[len] == '/';
        check_memory(planner, dps_names_add_slice(items, (struct dps_slice){ list, len }));
        list += len;
    }
}

static void ignore(struct profile_planner *planner, const char *name, const char *value)
{
    char text[128];
    snprintf(text, sizeof text, "%s=%s", name, value);
    check_memory(planner, dps_names_add(&planner->ignored, text));
}

static void plan_sampling(struct profile_planner *planner)
{
    struct dps_plan *plan = planner->plan;
    const char *mode = text_of(planner, "MODE", "trace");
    if (dps_slice_index(dps_slice_of(mode), "trace sampling") < 0)
        ignore(planner, "MODE", mode);
    bool stacks = switch_of(planner, "USE_SAMPLING", !strcasecmp(mode, "sampling"));
    /* CPU time is the only clock here, and ROCm too falls back on it. */
    switch_of(planner, "SAMPLING_CPUTIME", true);
    double hz = number_of(planner, "SAMPLING_FREQ", 0, 0, DPS_MAX_STACK_HZ);
    double stack_hz = positive_of(planner, "SAMPLING_CPUTIME_FREQ", hz > 0 ? hz : DEFAULT_STACK_HZ,
                                  DPS_MAX_STACK_HZ);
    double delay_s = number_of(planner, "SAMPLING_DELAY", stacks ? ROCM_DELAY_S : 0, 0, MAX_NUMBER);
    delay_s = positive_of(planner, "SAMPLING_CPUTIME_DELAY", delay_s, MAX_NUMBER);
    plan->stack_hz = stacks ? stack_hz : 0;
    plan->stack_delay_ns = ns_of(delay_s);
    plan->stack_duration_ns = ns_of(positive_of(planner, "SAMPLING_DURATION", 0, MAX_NUMBER));
    plan->duration_ns = ns_of(positive_of(planner, "TRACE_DURATION", 0, MAX_NUMBER));

    hz = positive_of(planner, "PROCESS_SAMPLING_FREQ", hz, DPS_MAX_STACK_HZ);
    if (hz > 0)
        plan->interval_ns = ns_of(DPS_CLAMP(1 / hz, 0.001, 3600));

    /* ROCm reads a thread's usage with each stack, and CPU frequencies with a process's. */
    bool processes = switch_of(planner, "USE_PROCESS_SAMPLING", true);
    plan->processes = processes || stacks;
    const char *cpus = text_of(planner, "SAMPLING_CPUS", "none");
    if (processes && strcasecmp(cpus, "none") != 0)
        ignore(planner, "SAMPLING_CPUS", cpus);

    plan->instrument = text_of(planner, "REGEX_INCLUDE", NULL);
    plan->caller_include = text_of(planner, "REGEX_CALLER_INCLUDE", NULL);
    plan->min_instructions =
        (uint64_t)number_of(planner, "DEFAULT_MIN_INSTRUCTIONS", 0, 0, MAX_NUMBER);
}

static void plan_component(struct profile_planner *planner, const char *component)
{
    static const char always_there[] =
        "wall_clock real_clock monotonic_clock trip_count network_stats papi_array papi_array_t "
        "papi_vector sampling_cpu_clock sampling_percent";
    static const char *const counted[][2] = {
        { "cpu_clock process_cpu_clock", "task-clock" },
        { "num_minor_page_faults", "minor-faults" },
        { "num_major_page_faults", "major-faults" },
    };
    struct dps_slice name = { component, strcspn(component, "<") };
    for (size_t i = 0; i < DPS_COUNT(counted); i++) {
        if (dps_slice_index(name, counted[i][0]) >= 0) {
            check_memory(planner, dps_names_add(&planner->plan->events, counted[i][1]));
            return;
        }
    }
    if (dps_slice_index(name, always_there) < 0)
        ignore(planner, "TIMEMORY_COMPONENTS", component);
}

static void plan_counters(struct profile_planner *planner)
{
    struct dps_plan *plan = planner->plan;
    add_items(planner, &plan->events, "PAPI_EVENTS");
    plan->events_needed = switch_of(planner, "PAPI_FAIL_ON_ERROR", false);

    dps_names components = { 0 };
    add_items(planner, &components, "TIMEMORY_COMPONENTS");
    DPS_EACH (component, &components)
        plan_component(planner, *component);
    dps_names_free(&components);

    const char *nics = text_of(planner, "SAMPLING_NICS", "");
    plan->nics = strcasecmp(nics, "none") != 0;
    add_items(planner, &plan->interfaces, "NETWORK_INTERFACE");
    if (!strcasecmp(nics, "all"))
        check_memory(planner, dps_names_add(&plan->interfaces, "*"));
    else if (plan->nics)
        add_items(planner, &plan->interfaces, "SAMPLING_NICS");
}

static bool has_key_with(const struct dps_config *config, const char *prefix)
{
    DPS_EACH (setting, &config->settings) {
        if (setting->kind == DPS_KEY_HONOURED && !strncasecmp(setting->key, prefix, strlen(prefix)))
            return true;
    }
    return false;
}

static void plan_outputs(struct profile_planner *planner)
{
    struct dps_plan *plan = planner->plan;
    bool trace = switch_of(planner, "TRACE", true);
    bool summary = switch_of(planner, "PROFILE", !trace);
    bool files = switch_of(planner, "FILE_OUTPUT", true);
    plan->trace = trace && files;
    plan->text = switch_of(planner, "TEXT_OUTPUT", true) && summary && files;
    plan->json = switch_of(planner, "JSON_OUTPUT", true) && summary && files;
    plan->prints_summary = switch_of(planner, "COUT_OUTPUT", false) && summary;
    plan->verbosity = (int)number_of(planner, "VERBOSE", 0, -100, 100);
    plan->monochrome = switch_of(planner, "MONOCHROME", false);
    plan->temporary_dir = text_of(planner, "TMPDIR", plan->temporary_dir);

    bool is_old = has_key_with(planner->config, DPS_OLD_KEY_PREFIX) &&
                  !has_key_with(planner->config, DPS_KEY_PREFIX);
    plan->output_path = text_of(planner, "OUTPUT_PATH",
                                is_old ? "omnitrace-%tag%-output" : "rocprofsys-%tag%-output");
    plan->output_prefix = text_of(planner, "OUTPUT_PREFIX", "");
    plan->trace_file = text_of(planner, "PERFETTO_FILE", "perfetto-trace.proto");
    plan->time_format = text_of(planner, "TIME_FORMAT", "%F_%H.%M");
    plan->time_output = switch_of(planner, "TIME_OUTPUT", true);
    plan->use_pid = switch_of(planner, "USE_PID", true);
}

static void plan_nothing(struct profile_planner *planner)
{
    struct dps_plan *plan = planner->plan;
    plan->trace = plan->text = plan->json = plan->prints_summary = false;
    plan->stack_hz = 0;
    plan->instrument = plan->caller_include = NULL;
    dps_names_free(&plan->events);
    check_memory(planner, dps_names_add(&plan->notices, "ENABLED is off, so nothing is profiled"));
    plan->verbosity = -1;
}

/* Asking for no file to be read does not bring ROCm's defaults in. */
static bool is_configured(const struct dps_config *config)
{
    DPS_EACH (setting, &config->settings) {
        if (setting->kind == DPS_KEY_HONOURED && *setting->value &&
            dps_slice_index(dps_slice_of(setting->name), "SUPPRESS_CONFIG CONFIG_FILE") < 0)
            return true;
    }
    return config->files.n > 0;
}

int dps_plan_make(struct dps_plan *plan, const struct dps_config *config, struct dps_error *err)
{
    *plan = (struct dps_plan){
        .configured = is_configured(config),
        .interval_ns = DEFAULT_INTERVAL_NS,
        .stack_hz = DEFAULT_STACK_HZ,
        .processes = true,
        .nics = true,
        .trace = true,
        .text = true,
        .json = true,
        .temporary_dir = dps_getenv_or("TMPDIR", "/tmp"),
    };
    struct profile_planner planner = { plan, config, .err = err };
    if (plan->configured) {
        plan_sampling(&planner);
        plan_counters(&planner);
        plan_outputs(&planner);
        if (!switch_of(&planner, "ENABLED", true))
            plan_nothing(&planner);
    }
    int rc = planner.rc ?: dps_notices_add(&plan->notices, config, &planner.ignored, err);
    dps_names_free(&planner.ignored);
    return rc;
}

void dps_plan_free(struct dps_plan *plan)
{
    dps_names_free(&plan->notices);
    dps_names_free(&plan->interfaces);
    dps_names_free(&plan->events);
}
