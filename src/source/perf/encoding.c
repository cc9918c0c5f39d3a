#include "source/perf/encoding.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "source/common/perf_event.h"
#include "source/perf/pmu.h"

/* PERF_COUNT_SW_CGROUP_SWITCHES, which headers before 5.13 lack. */
#define CGROUP_SWITCHES 11

/* Of a set such as "ukh", naming any leaves out the others. */
static unsigned skip_unnamed(struct dps_slice letters, const char *set, unsigned first_flag)
{
    unsigned all = 0, named = 0;
    for (unsigned flag = first_flag; *set; set++, flag <<= 1) {
        all |= flag;
        named |= dps_slice_chr(letters, *set) ? flag : 0;
    }
    return named ? all & ~named : 0;
}

bool dps_encoding_modify(struct dps_encoding *encoding, struct dps_slice letters)
{
    /* The precision that p and P ask for is that of a sample's address, which we do not take. */
    if (!dps_slice_only(letters, "ukhHGIDpP"))
        return false;
    encoding->has_levels |=
        dps_slice_chr(letters, 'u') || dps_slice_chr(letters, 'k') || dps_slice_chr(letters, 'h');
    encoding->modes |= skip_unnamed(letters, "ukh", DPS_SKIP_USER) |
                       skip_unnamed(letters, "HG", DPS_SKIP_HOST) |
                       (dps_slice_chr(letters, 'I') ? DPS_SKIP_IDLE : 0) |
                       (dps_slice_chr(letters, 'D') ? DPS_PINNED : 0);
    return true;
}

/* Without the kernel's share, these open and then count nothing. */
static bool happens_in_kernel(const struct dps_code *code)
{
    uint64_t id = code->config[0];
    return code->type == PERF_TYPE_TRACEPOINT ||
           (code->type == PERF_TYPE_SOFTWARE &&
            (id == PERF_COUNT_SW_CONTEXT_SWITCHES || id == PERF_COUNT_SW_CPU_MIGRATIONS ||
             id == CGROUP_SWITCHES));
}

/* These count all time, whatever they are told to leave out. */
static bool is_clock(const struct dps_code *code)
{
    return code->type == PERF_TYPE_SOFTWARE && code->config[0] <= PERF_COUNT_SW_TASK_CLOCK;
}

static int open_code(const struct dps_code *code, unsigned modes, struct dps_perf_target place)
{
    struct perf_event_attr attr = {
        .type = code->type,
        .config = code->config[0],
        .config1 = code->config[1],
        .config2 = code->config[2],
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = place.from_exec,
        .enable_on_exec = place.from_exec,
        .inherit = place.tid > 0,
        .pinned = !!(modes & DPS_PINNED),
        .exclude_user = !!(modes & DPS_SKIP_USER),
        .exclude_kernel = !!(modes & DPS_SKIP_KERNEL),
        .exclude_hv = !!(modes & DPS_SKIP_HYPERVISOR),
        .exclude_host = !!(modes & DPS_SKIP_HOST),
        .exclude_guest = !!(modes & DPS_SKIP_GUEST),
        .exclude_idle = !!(modes & DPS_SKIP_IDLE),
        /* The members of a group must be on one clock. */
        .use_clockid = place.group_fd >= 0,
        .clockid = place.group_fd >= 0 ? CLOCK_MONOTONIC : 0,
    };
    return dps_perf_event_open(&attr, place.tid, place.cpu, place.group_fd);
}

static bool is_lack(int rc)
{
    return rc == -ENOENT || rc == -EOPNOTSUPP || rc == -ENODEV || rc == -EINVAL;
}

void dps_encoding_narrow(struct dps_encoding *encoding)
{
    if (encoding->codes.n < 2 || encoding->is_uncore || !*encoding->codes.at->pmu)
        return;
    unsigned modes = encoding->modes | DPS_SKIP_KERNEL | DPS_SKIP_HYPERVISOR;
    size_t kept = 0;
    DPS_EACH (code, &encoding->codes) {
        int fd = open_code(code, modes, (struct dps_perf_target){ 0, -1, -1 });
        if (!is_lack(fd))
            encoding->codes.at[kept++] = *code;
        if (fd >= 0)
            close(fd);
    }
    encoding->codes.n = kept ?: encoding->codes.n;
}

static bool is_anothers(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", tid);
    struct stat st;
    return tid > 0 && !stat(path, &st) && st.st_uid != geteuid();
}

static enum dps_perf_access access_for(struct dps_perf_target place)
{
    if (place.tid < 0)
        return DPS_PERF_WHOLE_CPU;
    return is_anothers(place.tid) ? DPS_PERF_OTHER_USER : DPS_PERF_OWN_KERNEL_TIME;
}

int dps_perf_refusal(int rc, struct dps_perf_target place, struct dps_error *err)
{
    if (place.tid < 0)
        dps_fail(err, rc, "on CPU %d", place.cpu);
    else if (place.tid && !place.from_exec)
        dps_fail(err, rc, "in thread %d", place.tid);
    else
        dps_fail(err, rc, "the kernel refuses it");

    if (dps_perf_is_denial(rc))
        dps_perf_remedy_denial(rc, access_for(place), err);
    else if (rc == -EMFILE)
        dps_error_remedy(err, "each event takes a descriptor for each thread or CPU: raise the "
                              "hard limit, ulimit -Hn");
    else if (rc == -ENOSYS)
        dps_error_remedy(err, "needs a kernel built with CONFIG_PERF_EVENTS");
    else if (rc == -EBUSY)
        dps_error_remedy(err, "another program has the PMU to itself");
    return rc;
}

static int explain(int rc, const struct dps_encoding *encoding, const struct dps_code *code,
                   struct dps_perf_target place, struct dps_error *err)
{
    bool is_lacking = is_lack(rc);
    bool is_of_core = code->type <= PERF_TYPE_RAW && !dps_code_is_software(code);
    if ((is_lacking || dps_perf_is_denial(rc)) && is_of_core && !dps_pmu_has_core())
        return dps_reject(err, -ENODEV, DPS_NO_PMU);
    if (!is_lacking)
        return dps_perf_refusal(rc, place, err);
    dps_reject(err, rc, "this host does not support it%s",
               encoding->modes ? ", or not with these modifiers" : "");
    dps_error_remedy(err, "'dpscope list events' tells which open");
    return rc;
}

/* Why the count would not be what the modifiers say, or NULL. */
static const char *find_misfit(const struct dps_code *code, unsigned modes,
                               struct dps_perf_target place)
{
    if (modes & DPS_SKIP_KERNEL && happens_in_kernel(code))
        return "it happens in the kernel, so it would always read 0";
    if (dps_code_is_software(code) && modes & DPS_SKIP_KERNEL && modes & DPS_SKIP_USER)
        return "no software event is counted in a hypervisor (leave out the modifier h)";
    if (dps_code_is_software(code) && modes & DPS_SKIP_HOST)
        return "no software event is counted in a guest (leave out the modifier G)";
    if (modes & DPS_PINNED && place.group_fd >= 0)
        return "a pinned event cannot be sampled (leave out the modifier D, or --sample)";
    return NULL;
}

int dps_encoding_open(struct dps_encoding *encoding, const struct dps_code *code,
                      struct dps_perf_target place, struct dps_error *err)
{
    const char *misfit = find_misfit(code, encoding->modes, place);
    if (misfit)
        return dps_reject(err, -EINVAL, "%s", misfit);
    encoding->ignores_levels = is_clock(code) && encoding->has_levels &&
                               encoding->modes & (DPS_SKIP_USER | DPS_SKIP_KERNEL);
    int fd = open_code(code, encoding->modes, place);
    if (dps_perf_is_denial(fd) && place.tid >= 0 && !encoding->has_levels &&
        !happens_in_kernel(code)) {
        unsigned modes = encoding->modes | DPS_SKIP_KERNEL | DPS_SKIP_HYPERVISOR;
        int second = open_code(code, modes, place);
        if (second >= 0) {
            encoding->modes = modes;
            encoding->is_user_only = !is_clock(code);
        }
        /* A PMU that cannot tell the two apart calls that invalid. */
        fd = second == -EINVAL ? fd : second;
    }
    return fd < 0 ? explain(fd, encoding, code, place, err) : fd;
}

void dps_encoding_free(struct dps_encoding *encoding)
{
    dps_array_free(&encoding->codes);
    *encoding = (struct dps_encoding){ 0 };
}
