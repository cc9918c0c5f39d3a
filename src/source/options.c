#include "source/options.h"

#include <limits.h>
#include <pthread.h>

#include "base/when.h"
#include "source/registry.h"

static int set_interval(void *field, const char *value, struct dps_error *err)
{
    int64_t *ns = field;
    int rc = dps_parse_duration(value, ns, err);
    if (rc && *value >= 'a' && *value <= 'z')
        return dps_reject(err, rc, "'%s' is not an interval (for an interface, use --interface)",
                          value);
    if (!rc && (*ns < DPS_MIN_INTERVAL_NS || *ns > DPS_MAX_INTERVAL_NS))
        return dps_reject(err, -ERANGE, "'%s' is not between 1ms and 24h", value);
    return rc;
}

/* A list may be the output of pgrep or pidof. */
static int add_pids(void *field, const char *value, struct dps_error *err)
{
    dps_names words = { 0 };
    int rc = dps_add_list(&words, value, err);
    for (size_t i = 0; i < words.n && !rc; i++) {
        char *end;
        long pid = strtol(words.at[i], &end, 10);
        if (*end || pid <= 0 || pid > INT_MAX / 8)
            rc = dps_reject(err, -EINVAL, "'%s' is not a pid (for a name, use --match)",
                            words.at[i]);
        else if (!dps_array_push((dps_pids *)field, (pid_t)pid))
            rc = dps_no_memory(err);
    }
    dps_names_free(&words);
    return rc;
}

#define FIELD(name) offsetof(struct dps_source_opts, name)

static const struct dps_option shared[] = {
    { 's', "sources", "LIST", dps_add_list, FIELD(sources),
      "only these: cpu,nic; the default and more: +bpf; all", .is_common = true, .is_list = true },
    { 'i', "interval", "TIME", set_interval, FIELD(interval_ns), "between samples: 100ms, 0.1, 2s",
      .is_common = true },
    { 'p', "pid", "PID", add_pids, FIELD(pids), "follow these processes", .takes_numbers = true,
      .is_common = true },
    { 0, "match", "TEXT", dps_add_text, FIELD(matches),
      "follow processes with TEXT in name or command line", .is_list = true },
    { 0, "arguments", NULL, dps_set_flag, FIELD(arguments),
      "keep programs' arguments, with any password in them", .is_common = true },
    { 0, "interface", "GLOB", dps_add_list, FIELD(interfaces),
      "only these NICs, with their driver counters", .is_common = true, .is_list = true },
    { 0, "netns", "NAME", dps_add_list, FIELD(namespaces), "these network namespaces, or all",
      .is_list = true },
};

static struct dps_option all[DPS_COUNT(shared) + (size_t)DPS_MAX_SOURCES * DPS_MAX_OPTIONS + 1];

static void gather(void)
{
    struct dps_option *next = mempcpy(all, shared, sizeof shared);
    for (size_t i = 0; dps_sources[i]; i++) {
        for (size_t j = 0; j < dps_sources[i]->n_options; j++, next++) {
            *next = dps_sources[i]->options[j];
            next->offset += FIELD(own) + i * DPS_MAX_OPTIONS_BYTES;
        }
    }
}

const struct dps_option *dps_source_options(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, gather);
    return all;
}

int dps_source_opts_set(struct dps_source_opts *opts, const char *name, const char *value,
                        struct dps_error *err)
{
    const struct dps_option *option = dps_source_options();
    while (strcmp(option->name, name) != 0)
        option++;
    return option->set((char *)opts + option->offset, value, err);
}

const void *dps_source_own_opts(const struct dps_source_opts *opts, const char *source)
{
    size_t i = 0;
    while (strcmp(dps_sources[i]->name, source) != 0)
        i++;
    return opts->own[i];
}

void dps_source_opts_free(struct dps_source_opts *opts)
{
    for (const struct dps_option *option = dps_source_options(); option->name; option++) {
        if (option->is_list)
            dps_names_free((void *)((char *)opts + option->offset));
    }
    dps_array_free(&opts->pids);
}
