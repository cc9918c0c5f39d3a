#include "compat/rocm/keys.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/names.h"

static const char *const honoured[] = {
    "CONFIG_FILE",
    "SUPPRESS_CONFIG",
    "STRICT_CONFIG",
    "ENABLED",
    "MODE",
    "VERBOSE",
    "MONOCHROME",
    "TMPDIR",
    "TRACE",
    "TRACE_DURATION",
    "PROFILE",
    "USE_SAMPLING",
    "SAMPLING_FREQ",
    "SAMPLING_DELAY",
    "SAMPLING_DURATION",
    "SAMPLING_CPUTIME",
    "SAMPLING_CPUTIME_FREQ",
    "SAMPLING_CPUTIME_DELAY",
    "USE_PROCESS_SAMPLING",
    "PROCESS_SAMPLING_FREQ",
    "SAMPLING_CPUS",
    "SAMPLING_NICS",
    "NETWORK_INTERFACE",
    "PAPI_EVENTS",
    "PAPI_FAIL_ON_ERROR",
    "PAPI_NET_REFRESH_LATENCY",
    "TIMEMORY_COMPONENTS",
    "REGEX_INCLUDE",
    "REGEX_CALLER_INCLUDE",
    "DEFAULT_MIN_INSTRUCTIONS",
    "OUTPUT_PATH",
    "OUTPUT_PREFIX",
    "PERFETTO_FILE",
    "TIME_OUTPUT",
    "TIME_FORMAT",
    "USE_PID",
    "FILE_OUTPUT",
    "TEXT_OUTPUT",
    "JSON_OUTPUT",
    "COUT_OUTPUT",
    NULL,
};

static const char *const renamed[][2] = {
    { "USE_PERFETTO", "TRACE" },        { "USE_TRACE", "TRACE" },
    { "USE_TIMEMORY", "PROFILE" },      { "USE_THREAD_SAMPLING", "USE_PROCESS_SAMPLING" },
    { "OUTPUT_FILE", "PERFETTO_FILE" },
};

/* From here on, a name may be a shell pattern. */
static const char *const gpu[] = {
    "SAMPLING_GPUS",
    "USE_ROCM",
    "USE_ROCM_SMI",
    "USE_AMD_SMI",
    "USE_ROCTRACER",
    "USE_ROCPROFILER",
    "USE_ROCTX",
    "USE_RCCLP",
    "USE_UNIFIED_MEMORY_PROFILING",
    "ROCM_*",
    "ROCTRACER_*",
    "AMD_SMI_*",
    "GPU_*",
    "PERFETTO_ROCTRACER_*",
    NULL,
};

static const char *const launcher[] = {
    "ROOT",       "ROOT_PROCESS", "PATH",         "ROCM_PATH",  "SCRIPT_PATH",
    "SCRIPT_DIR", "PRESET_DIR",   "LIBRARY",      "DL_LIBRARY", "USER_LIBRARY",
    "PRELOAD",    "LAUNCHER",     "COMMAND_LINE", NULL,
};

/* Features, and the tuning of ROCm's machinery and of its tables.  They are idle when off. */
static const char *const foreign[] = {
    "CI",
    "CI_*",
    "DEBUG",
    "DEBUG_*",
    "DL_VERBOSE",
    "DL_DEBUG",
    "VERBOSE_*",
    "LOG_*",
    "PRINT_ENV",
    "USE_MPI",
    "USE_MPIP",
    "MPI_*",
    "RANK_FILTER_*",
    "USE_OMPT",
    "USE_KOKKOSP",
    "KOKKOSP_*",
    "USE_SHMEM",
    "SHMEM_*",
    "USE_UCX",
    "USE_AINIC",
    "SAMPLING_AINICS",
    "USE_CAUSAL",
    "CAUSAL_*",
    "USE_CODE_COVERAGE",
    "USE_ROCPD",
    "CRITICAL_TRACE",
    "CRITICAL_TRACE_*",
    "TRACE_DELAY",
    "TRACE_PERIODS",
    "TRACE_LEGACY",
    "TRACE_THREAD_*",
    "SELECTED_REGIONS",
    "ENABLE_CATEGORIES",
    "DISABLE_CATEGORIES",
    "SAMPLING_TIDS",
    "SAMPLING_CPUTIME_TIDS",
    "SAMPLING_TIMER",
    "SAMPLING_REALTIME",
    "SAMPLING_REALTIME_*",
    "SAMPLING_OVERFLOW",
    "SAMPLING_OVERFLOW_*",
    "SAMPLING_INCLUDE_INLINES",
    "SAMPLING_KEEP_DYNINST_SUFFIX",
    "PROCESS_SAMPLING_DELAY",
    "PROCESS_SAMPLING_DURATION",
    "CPU_FREQ",
    "CPU_FREQ_ENABLED",
    "CPU_METRICS",
    "CPU_AFFINITY",
    "PAPI_OVERFLOW",
    "PAPI_QUIET",
    "PERFETTO_BACKEND_SYSTEM",
    "PERFETTO_COMBINE_TRACES",
    "MERGE_PERFETTO_FILES",
    "TIMELINE_PROFILE",
    "TREE_OUTPUT",
    "DIFF_OUTPUT",
    "INPUT_PATH",
    "INPUT_PREFIX",
    "OUTPUT_USE_CURRENT_TIME",
    "NODE_COUNT",
    "PRECISION",
    "SCIENTIFIC",
    "WIDTH",
    "TIMING_SCIENTIFIC",
    "TIMING_WIDTH",
    "MEMORY_PRECISION",
    "MEMORY_SCIENTIFIC",
    "MEMORY_WIDTH",
    "REGEX_*",
    "INSTRUMENT_MODE",
    "IGNORE_DYNINST_TRAMPOLINE",
    "RECYCLE_TIDS",
    "KILL_DELAY",
    "NUM_THREADS",
    NULL,
};

/* More foreign keys, with the pattern of the values at which they are idle. */
static const char *const tuning[][2] = {
    { "FLAT_PROFILE", "*" },
    { "COLLAPSE_THREADS", "*" },
    { "COLLAPSE_PROCESSES", "*" },
    { "SUPPRESS_PARSING", "*" },
    { "ADD_SECONDARY", "*" },
    { "ENABLE_SIGNAL_HANDLER", "*" },
    { "PAPI_MULTIPLEXING", "*" },
    { "PAPI_THREADING", "*" },
    { "PERFETTO_ANNOTATIONS", "*" },
    { "PERFETTO_BACKEND", "inprocess" },
    { "PERFETTO_BUFFER_SIZE_KB", "1024000" },
    { "PERFETTO_FILL_POLICY", "discard" },
    { "PERFETTO_FLUSH_PERIOD_MS", "*" },
    { "PERFETTO_SHMEM_SIZE_HINT_KB", "*" },
    { "SAMPLING_ALLOCATOR_SIZE", "*" },
    { "SAMPLING_CPUTIME_SIGNAL", "*" },
    { "SAMPLING_KEEP_INTERNAL", "*" },
    { "THREAD_POOL_SIZE", "*" },
    { "NUM_THREADS_HINT", "*" },
    { "MAX_THREAD_BOOKMARKS", "*" },
    { "USE_TEMPORARY_FILES", "*" },
    { "INSTRUMENTATION_INTERVAL", "1" },
    { "TRACE_PERIOD_CLOCK_ID", "*realtime" },
    { "INPUT_EXTENSIONS", "*" },
    { "MAX_DEPTH", "65535" },
    { "MAX_WIDTH", "120" },
    { "MEMORY_UNITS", "MB" },
    { "TIMING_UNITS", "sec" },
    { "TIMING_PRECISION", "6" },
};

static bool is_among(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0))
        patterns++;
    return *patterns != NULL;
}

static const char *paired_with(const char *name, const char *const (*pairs)[2], size_t n)
{
    for (size_t i = 0; i < n; i++) {
        if (!strcmp(pairs[i][0], name))
            return pairs[i][1];
    }
    return NULL;
}

struct dps_key_name dps_key_name(struct dps_slice key)
{
    struct dps_key_name name = { 0 };
    static const char *const prefixes[] = { DPS_KEY_PREFIX, DPS_OLD_KEY_PREFIX };
    for (size_t i = 0; i < DPS_COUNT(prefixes) && !name.had_prefix; i++) {
        struct dps_slice prefix = dps_slice_of(prefixes[i]);
        name.had_prefix = dps_slice_equal_nocase(dps_slice_take(key, prefix.len), prefix);
        key = dps_slice_skip(key, name.had_prefix ? prefix.len : 0);
    }
    for (size_t i = 0; i < key.len && i < sizeof name.text - 1; i++)
        name.text[i] = (char)toupper((unsigned char)key.at[i]);
    return name;
}

enum dps_key_kind dps_key_kind(const char *name)
{
    if (is_among(name, honoured))
        return DPS_KEY_HONOURED;
    if (is_among(name, launcher))
        return DPS_KEY_LAUNCHER;
    if (is_among(name, gpu))
        return DPS_KEY_GPU;
    bool known = is_among(name, foreign) || paired_with(name, tuning, DPS_COUNT(tuning));
    return known ? DPS_KEY_FOREIGN : DPS_KEY_UNKNOWN;
}

const char *dps_key_current(const char *name)
{
    return paired_with(name, renamed, DPS_COUNT(renamed)) ?: name;
}

bool dps_key_is_idle(const char *name, const char *value)
{
    /* For this one key, nothing means everything. */
    if (!*value)
        return strcmp(name, "SAMPLING_GPUS") != 0;
    const char *pattern = paired_with(name, tuning, DPS_COUNT(tuning));
    if (pattern)
        return !fnmatch(pattern, value, FNM_CASEFOLD);
    /* In a list of devices or threads, 0 is the first. */
    struct dps_slice key = dps_slice_of(name);
    bool is_list = dps_slice_ends(key, "_GPUS") || dps_slice_ends(key, "_TIDS");
    if (is_list || !strcasecmp(value, "none"))
        return !strcasecmp(value, "none");
    char *end;
    double number = strtod(value, &end);
    bool on;
    return dps_parse_switch(value, &on) ? !on : !*end && number <= 0;
}

static void offer_all(struct dps_guess *guess, const char *const *names)
{
    for (; *names; names++) {
        if (!strchr(*names, '*'))
            dps_guess_offer(guess, *names);
    }
}

const char *dps_key_guess(const char *name)
{
    struct dps_guess guess = { .typed = name };
    offer_all(&guess, honoured);
    offer_all(&guess, gpu);
    offer_all(&guess, foreign);
    for (size_t i = 0; i < DPS_COUNT(tuning); i++)
        dps_guess_offer(&guess, tuning[i][0]);
    return guess.best;
}

bool dps_parse_switch(const char *text, bool *on)
{
    *on = dps_slice_index(dps_slice_of(text), "on yes true y t 1") >= 0;
    return *on || dps_slice_index(dps_slice_of(text), "off no false n f 0") >= 0;
}
