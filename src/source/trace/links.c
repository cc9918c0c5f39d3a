#include "source/trace/links.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <handler.bpf.skel.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "source/common/procfs.h"
#include "source/trace/hit.h"

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#else
#define HOST_MACHINE EM_AARCH64
#endif

/* BPF_TRACE_UPROBE_MULTI, which is younger than some headers. */
#define ATTACH_UPROBE_MULTI 48

/* The part of union bpf_attr that makes a link with many uprobes. */
struct multi_attr {
    uint32_t program_fd, target_fd, attach_type, flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t n, probe_flags, pid, padding;
};

static int link_multi(const struct dps_attacher *attacher, const char *path, pid_t pid)
{
    struct multi_attr attr = {
        .program_fd = (uint32_t)bpf_program__fd(attacher->bpf->progs.dpscope_calls),
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)attacher->offsets,
        .cookies = (uintptr_t)attacher->cookies,
        .n = (uint32_t)attacher->n_sites,
        .pid = (uint32_t)pid,
    };
    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof attr);
    return fd < 0 ? -errno : (int)fd;
}

/* Whether uprobe-multi links exist and see all threads.  A kernel that has them gets as far as
 * refusing a directory.  At first they saw only a process's first thread; the fix for that also
 * began to refuse a negative pid. */
static bool multi_works(const struct dps_attacher *attacher)
{
    return link_multi(attacher, "/", 0) == -EBADF && link_multi(attacher, "/", -1) == -EINVAL;
}

static int uprobe_type(void)
{
    struct dps_buf text = { 0 };
    int rc = dps_proc_read_at(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", &text);
    int type = rc ?: (int)strtol(text.data, NULL, 10);
    dps_buf_free(&text);
    return type;
}

/* Places one uprobe as a perf event.  Its BPF program runs on every CPU and for every thread of the
 * process, whichever the event names. */
static int link_single(const struct dps_attacher *attacher, int type, size_t site, pid_t pid)
{
    struct perf_event_attr attr = { .type = (uint32_t)type,
                                    .uprobe_path = (uintptr_t)attacher->path,
                                    .probe_offset = attacher->offsets[site] };
    int event_fd = type < 0 ? type : dps_perf_event_open(&attr, pid, -1, -1);
    if (event_fd < 0)
        return event_fd;
    struct bpf_link_create_opts opts;
    memset(&opts, 0, sizeof opts);
    opts.sz = sizeof opts;
    opts.perf_event.bpf_cookie = attacher->cookies[site];
    int fd = bpf_link_create(bpf_program__fd(attacher->bpf->progs.dpscope_calls), event_fd,
                             BPF_PERF_EVENT, &opts);
    close(event_fd);
    return fd;
}

int dps_probe_link_open(dps_probe_link *link, const struct dps_attacher *attacher, pid_t pid,
                        struct dps_error *err)
{
    size_t n = attacher->has_multi ? 1 : attacher->n_sites;
    int type = attacher->has_multi ? 0 : uprobe_type();
    if (!dps_array_reserve(link, n))
        return dps_no_memory(err);
    while (link->n < n) {
        int fd = attacher->has_multi ? link_multi(attacher, attacher->path, pid)
                                     : link_single(attacher, type, link->n, pid);
        if (fd < 0) {
            dps_probe_link_close(link);
            return dps_fail(err, fd, "cannot place the probes");
        }
        link->at[link->n++] = fd;
    }
    return 0;
}

void dps_probe_link_close(dps_probe_link *link)
{
    DPS_EACH (fd, link)
        close(*fd);
    dps_array_free(link);
}

static uint64_t cookie_of(const struct dps_site *site, size_t index)
{
    bool is_indirect = site->exit == DPS_EXIT_INDIRECT;
    union dps_probe_cookie cookie = {
        .site = index,
        .is_indirect = is_indirect,
        .is_pointer = is_indirect && site->operand.is_pointer,
        .shift = site->operand.shift,
        .base = site->operand.base,
        .index = site->operand.index,
        .displacement = site->operand.displacement,
    };
    return cookie.word;
}

/* A program is loaded for one kind of link, so trying another kind takes a new one. */
static int load_program(struct dps_attacher *attacher, enum bpf_attach_type type)
{
    handler_bpf__destroy(attacher->bpf);
    attacher->bpf = handler_bpf__open();
    if (!attacher->bpf)
        return -errno;
    bpf_program__set_expected_attach_type(attacher->bpf->progs.dpscope_calls, type);
    return handler_bpf__load(attacher->bpf);
}

static int load_handler(struct dps_attacher *attacher, struct dps_error *err)
{
    /* Only our own program loads this module, so nobody else has a use for libbpf's messages. */
    libbpf_set_print(NULL);
    attacher->has_multi = !load_program(attacher, ATTACH_UPROBE_MULTI) && multi_works(attacher);
    if (attacher->has_multi)
        return 0;

    int rc = load_program(attacher, 0);
    if (rc)
        return dps_fail(err, rc, "cannot %s",
                        dps_perf_is_denial(rc) ? "use BPF" : "load a BPF program for Linux 5.15");
    if (attacher->n_sites <= DPS_MAX_SINGLE_SITES)
        return 0;
    dps_reject(err, -E2BIG, "the chosen functions need %zu probes, and this kernel can take %d",
               attacher->n_sites, DPS_MAX_SINGLE_SITES);
    dps_error_remedy(err, "choose fewer, or use Linux 6.10");
    return -E2BIG;
}

static int add_rings(struct dps_attacher *attacher, struct dps_perf_feed *feed,
                     struct dps_error *err)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_BPF_OUTPUT,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_RAW };
    int rc = dps_perf_feed_add(feed, DPS_STREAM_CALLS, attr, -1, err);
    DPS_EACH (ring, &feed->rings) {
        if (!rc && ring->stream == DPS_STREAM_CALLS &&
            bpf_map_update_elem(bpf_map__fd(attacher->bpf->maps.dpscope_hits), &ring->cpu,
                                &ring->fd, BPF_ANY))
            rc = dps_fail(err, -errno, "cannot give BPF its rings");
    }
    return rc;
}

int dps_attacher_open(struct dps_attacher *attacher, const struct dps_probe_plan *plan,
                      struct dps_perf_feed *feed, struct dps_error *err)
{
    /* An emulator would read our breakpoints as its program's code. */
    if (plan->image->header.e_machine != HOST_MACHINE)
        return dps_reject(err, -ENOTSUP, "%s is for another kind of CPU", plan->path);

    /* This path names the file that was examined, even if that has been replaced since. */
    snprintf(attacher->path, sizeof attacher->path, "/proc/self/fd/%d", plan->image->main.fd);
    size_t n = attacher->n_sites = plan->sites.n;
    attacher->offsets = calloc(2 * n, sizeof(uint64_t));
    if (!attacher->offsets)
        return dps_no_memory(err);
    attacher->cookies = attacher->offsets + n;
    for (size_t i = 0; i < n; i++) {
        attacher->offsets[i] = (uint64_t)dps_image_offset(plan->image, plan->sites.at[i].address);
        attacher->cookies[i] = cookie_of(&plan->sites.at[i], i);
    }
    return load_handler(attacher, err) ?: add_rings(attacher, feed, err);
}

void dps_attacher_close(struct dps_attacher *attacher)
{
    handler_bpf__destroy(attacher->bpf);
    free(attacher->offsets);
}
