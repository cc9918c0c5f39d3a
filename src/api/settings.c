#include "api/settings.h"

#include <inttypes.h>

#include "api/in_process.h"
#include "source/options.h"

#define DEFAULT_INTERVAL_NS (100 * DPS_MS)

/* Beyond this, 'size' is surely not a size. */
#define MAX_OPTS_BYTES 4096

/* An older caller's are shorter.  A newer one's will do, if it uses nothing that we lack. */
static int copy_opts(struct dpscope_recorder_opts *copy, const struct dpscope_recorder_opts *given,
                     struct dps_error *err)
{
    if (!given->size || given->size % sizeof given->size || given->size > MAX_OPTS_BYTES)
        return dps_reject(err, -EINVAL, "the options' size is %" PRIu64 " (set it to their sizeof)",
                          given->size);
    memcpy(copy, given, DPS_MIN(given->size, sizeof *copy));
    bool unknown = copy->flags & ~(DPSCOPE_RECORDER_FORCE | DPSCOPE_RECORDER_ARGUMENTS);
    for (size_t i = sizeof *copy; i < given->size; i++)
        unknown |= ((const char *)given)[i] != 0;
    if (unknown)
        return dps_reject(err, -ENOTSUP, "an option is unknown to libdpscope " DPS_VERSION);
    return 0;
}

static int take_sources(struct dps_settings *settings, const struct dpscope_recorder_opts *given,
                        struct dps_error *err)
{
    const char *const lists[][2] = {
        { "sources", given->sources },   { "interface", given->interfaces },
        { "netns", given->namespaces },  { "bpf", given->programs },
        { "event", given->perf_events },
    };
    struct dps_source_opts *opts = &settings->opts;
    int rc = 0;
    for (size_t i = 0; i < DPS_COUNT(lists) && !rc; i++) {
        const char *name = lists[i][0], *list = lists[i][1];
        if (list && list[strspn(list, ", \t\r\n")])
            rc = dps_source_opts_set(opts, name, list, err);
    }
    if (!rc && given->perf_events && *given->perf_events)
        rc = dps_source_opts_set(opts, "all-cpus", NULL, err);
    for (const char *const *text = given->processes; text && *text && !rc; text++)
        rc = **text ? dps_source_opts_set(opts, "match", *text, err)
                    : dps_reject(err, -EINVAL, "an empty text would match every process");
    return rc ?: dps_sources_choose(opts, &settings->choices, err);
}

int dps_settings_take(struct dps_settings *settings, const char *path,
                      const struct dpscope_recorder_opts *given, struct dps_error *err)
{
    struct dpscope_recorder_opts opts = { 0 };
    int rc = given ? copy_opts(&opts, given, err) : 0;
    if (rc)
        return rc;
    if (opts.interval_ns &&
        (opts.interval_ns < DPS_MIN_INTERVAL_NS || opts.interval_ns > DPS_MAX_INTERVAL_NS))
        return dps_reject(err, -ERANGE, "an interval of %" PRIu64 " ns is not between 1ms and 24h",
                          opts.interval_ns);
    settings->opts.interval_ns = (int64_t)opts.interval_ns ?: DEFAULT_INTERVAL_NS;
    settings->opts.arguments = opts.flags & DPSCOPE_RECORDER_ARGUMENTS;
    settings->opts.own_use = dps_in_process_use;

    if (!path || !*path)
        return dps_reject(err, -EINVAL, "a recording needs a path");
    settings->path = strdup(path);
    if (!settings->path)
        return dps_no_memory(err);
    settings->target =
        (struct dps_target_opts){ settings->path, opts.flags & DPSCOPE_RECORDER_FORCE };
    if (dps_target_is_stdout(&settings->target))
        return dps_reject(err, -EINVAL, "standard output is the program's (name a file or a FIFO)");
    return take_sources(settings, &opts, err);
}

void dps_settings_free(struct dps_settings *settings)
{
    free(settings->path);
    dps_source_opts_free(&settings->opts);
    dps_array_free(&settings->choices);
}
