#include "source/perf/resolver.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "source/common/procfs.h"
#include "source/common/tracefs.h"
#include "source/perf/generic.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define TRACEPOINT_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-:"

int dps_resolver_open(struct dps_resolver *resolver, const dps_names *counter_files,
                      struct dps_error *err)
{
    if (!dps_pmus_load(&resolver->pmus))
        return dps_no_memory(err);
    return dps_definitions_load(&resolver->definitions, counter_files, err);
}

/* A descriptor, or a negative errno with the reason left in the resolver. */
static int tracefs_of(struct dps_resolver *resolver)
{
    if (!resolver->tried_tracefs)
        resolver->tracefs_fd = dps_tracefs_open(&resolver->tracefs_error);
    resolver->tried_tracefs = true;
    return resolver->tracefs_fd;
}

const struct dps_pfm *dps_resolver_pfm(struct dps_resolver *resolver)
{
    const struct dps_module *module;
    if (!resolver->tried_pfm && !dps_module_load("events", &module, &resolver->pfm_error)) {
        const struct dps_pfm *pfm = (const struct dps_pfm *)module;
        resolver->pfm = pfm->start(&resolver->pfm_error) ? NULL : pfm;
    }
    resolver->tried_pfm = true;
    return resolver->pfm;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int dps_resolver_tracepoints(struct dps_resolver *resolver, const char *pattern, dps_names *names,
                             struct dps_error *err)
{
    int root = tracefs_of(resolver);
    if (root < 0) {
        *err = resolver->tracefs_error;
        return root;
    }
    struct dps_buf text = { 0 };
    int fd = openat(root, "available_events", O_RDONLY | O_CLOEXEC);
    int rc = fd < 0 ? -errno : dps_proc_read_fd(fd, true, &text);
    dps_close(&fd);
    if (rc)
        dps_fail(err, rc, "cannot read available_events in tracefs");
    char *rest = rc ? NULL : text.data;
    for (char *line; !rc && (line = strsep(&rest, "\n"));) {
        if (*line && !fnmatch(pattern, line, 0) && !dps_names_add(names, line))
            rc = dps_no_memory(err);
    }
    dps_array_sort(names, compare_names);
    dps_buf_free(&text);
    return rc;
}

static bool parse_raw(struct dps_slice name, struct dps_code *code)
{
    if (!dps_slice_eat(&name, "r"))
        return false;
    dps_slice_eat(&name, "0x");
    if (!name.len || name.len > 16 || !dps_slice_only(name, HEX_DIGITS))
        return false;
    *code = (struct dps_code){ PERF_TYPE_RAW, { strtoull(name.at, NULL, 16) } };
    return true;
}

static int find_tracepoint(struct dps_resolver *resolver, struct dps_slice name,
                           struct dps_encoding *encoding, struct dps_error *err)
{
    struct dps_slice system = dps_slice_cut(&name, ':');
    if (!name.len || dps_slice_chr(name, ':') || tracefs_of(resolver) < 0)
        return -ENOENT;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "events/%.*s/%.*s/id", DPS_SLICE_ARGS(system),
             DPS_SLICE_ARGS(name));
    struct dps_buf text = { 0 };
    int rc = dps_proc_read_at(resolver->tracefs_fd, path, &text);
    struct dps_code code = { PERF_TYPE_TRACEPOINT, { rc ? 0 : strtoull(text.data, NULL, 10) } };
    dps_buf_free(&text);
    if (rc != -EACCES)
        return rc ? -ENOENT : dps_pmus_add_code(&resolver->pmus, encoding, code, false, err);
    dps_fail(err, rc, "cannot read %s in tracefs", path);
    dps_error_remedy(err, "run as root");
    return rc;
}

/* What the kernel itself has a name for, without modifiers.  Sets no message for -ENOENT. */
static int find_known(struct dps_resolver *resolver, struct dps_slice name,
                      struct dps_encoding *encoding, struct dps_error *err)
{
    struct dps_generic generic;
    if (dps_generic_find(name, &generic)) {
        snprintf(encoding->unit, sizeof encoding->unit, "%s", generic.unit ?: "");
        return dps_pmus_add_code(&resolver->pmus, encoding, generic.code, true, err);
    }
    struct dps_code code;
    if (parse_raw(name, &code))
        return dps_pmus_add_code(&resolver->pmus, encoding, code, true, err);
    return dps_slice_chr(name, ':') ? find_tracepoint(resolver, name, encoding, err)
                                    : dps_pmus_encode_named(&resolver->pmus, name, encoding, err);
}

static int resolve_known(struct dps_resolver *resolver, const char *name,
                         struct dps_encoding *encoding, struct dps_error *err)
{
    const char *colon = strrchr(name, ':');
    struct dps_encoding unused = { 0 };
    if (colon && dps_encoding_modify(&unused, dps_slice_of(colon + 1))) {
        int rc = find_known(resolver, dps_slice_span(name, colon), encoding, err);
        if (!rc)
            dps_encoding_modify(encoding, dps_slice_of(colon + 1));
        if (rc != -ENOENT)
            return rc;
    }
    return find_known(resolver, dps_slice_of(name), encoding, err);
}

static int resolve_terms(const struct dps_resolver *resolver, const char *name,
                         struct dps_encoding *encoding, struct dps_error *err)
{
    struct dps_slice rest = dps_slice_of(name);
    struct dps_slice pmu = dps_slice_cut(&rest, '/');
    if (!dps_slice_chr(rest, '/'))
        return dps_reject(err, -EINVAL, "expected PMU/TERMS/, with two slashes");
    struct dps_slice terms = dps_slice_cut(&rest, '/');
    dps_slice_eat(&rest, ":");
    if (!dps_encoding_modify(encoding, rest))
        return dps_reject(err, -EINVAL, "'%s' are not modifiers such as u and k", rest.at);
    return dps_pmus_encode(&resolver->pmus, pmu, terms, encoding, err);
}

static int resolve_pfm(struct dps_resolver *resolver, const char *name,
                       struct dps_encoding *encoding, struct dps_error *err)
{
    const struct dps_pfm *pfm = dps_resolver_pfm(resolver);
    if (!pfm)
        return dps_reject(err, -ENOENT, "no such event; for libpfm4's names, %s",
                          resolver->pfm_error.text);
    char full[2 * DPS_MAX_EVENT_NAME];
    bool needs_pmu = resolver->pmu && !strstr(name, "::");
    snprintf(full, sizeof full, "%s%s%s", needs_pmu ? resolver->pmu : "", needs_pmu ? "::" : "",
             name);
    struct dps_pfm_event event;
    int rc = pfm->encode(full, &event, err);
    if (rc)
        return rc;
    encoding->modes = event.modes;
    encoding->has_levels = event.modes & (DPS_SKIP_USER | DPS_SKIP_KERNEL);
    /* A model's raw code means something else on another kind of core. */
    rc = dps_pmus_add_code(&resolver->pmus, encoding, event.code, event.code.type < PERF_TYPE_RAW,
                           err);
    if (!rc && !event.pmu.is_present)
        return dps_reject(err, -EXDEV, "this CPU is no %s", event.pmu.name);
    return rc;
}

int dps_resolve(struct dps_resolver *resolver, const char *name, struct dps_encoding *encoding,
                struct dps_error *err)
{
    if (strlen(name) > DPS_MAX_EVENT_NAME)
        return dps_reject(err, -E2BIG, "a name has at most %d bytes", DPS_MAX_EVENT_NAME);
    if (strpbrk(name, "{}"))
        return dps_reject(err, -EINVAL, "events are not grouped (leave out the braces)");
    if (strchr(name, '/'))
        return resolve_terms(resolver, name, encoding, err);
    int rc = resolve_known(resolver, name, encoding, err);
    if (rc != -ENOENT)
        return rc;
    if (!strncasecmp(name, "PAPI_", 5))
        return dps_reject(err, rc, "no generic event is the equal of this preset of PAPI");

    rc = resolve_pfm(resolver, name, encoding, err);
    bool may_be_tracepoint = resolver->tried_tracefs && strchr(name, ':') &&
                             dps_slice_only(dps_slice_of(name), TRACEPOINT_CHARACTERS);
    if (rc != -ENOENT || !may_be_tracepoint || resolver->tracefs_fd >= 0)
        return rc;
    *err = resolver->tracefs_error;
    return -EACCES;
}

void dps_resolver_free(struct dps_resolver *resolver)
{
    if (resolver->tried_tracefs && resolver->tracefs_fd >= 0)
        close(resolver->tracefs_fd);
    dps_definitions_free(&resolver->definitions);
    dps_array_free(&resolver->pmus);
}
