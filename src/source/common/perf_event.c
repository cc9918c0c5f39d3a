#include "source/common/perf_event.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "source/common/procfs.h"

void dps_perf_allow_descriptors(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int dps_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    attr->size = sizeof *attr;
    long fd = syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

void dps_perf_remedy_denial(int rc, enum dps_perf_access access, struct dps_error *err)
{
    struct dps_buf text = { 0 };
    bool is_known = !dps_proc_readf(&text, "/proc/sys/kernel/perf_event_paranoid");
    long level = is_known ? strtol(text.data, NULL, 10) : DPS_PERF_WHOLE_CPU;
    dps_buf_free(&text);

    /* Debian's kernels have a level above upstream's highest, and there they ignore CAP_PERFMON. */
    bool is_restricted = level > DPS_PERF_OWN_USER_TIME;
    bool lowering_suffices = access != DPS_PERF_OTHER_USER && level > access;
    char lowering[128] = "";
    if (lowering_suffices)
        snprintf(lowering, sizeof lowering,
                 ", or lower kernel.perf_event_paranoid from %ld to %d%s", level, access,
                 is_restricted && access < DPS_PERF_OWN_USER_TIME ? ", or to 2 with CAP_PERFMON"
                                                                  : "");
    else if (is_restricted)
        snprintf(lowering, sizeof lowering,
                 ", or lower kernel.perf_event_paranoid from %ld to 2 with CAP_PERFMON", level);

    /* The setting gives EACCES, and a filter of system calls as a rule gives EPERM. */
    bool may_be_filtered = rc == -EPERM || level <= access;
    dps_error_remedy(err, "%srun as root or with %s%s%s",
                     access == DPS_PERF_OTHER_USER ? "it is another user's: " : "",
                     is_restricted ? "CAP_SYS_ADMIN" : "CAP_PERFMON", lowering,
                     may_be_filtered ? "; a container or a unit must also allow perf_event_open"
                                     : "");
}

int dps_perf_ring_map(struct dps_perf_ring *ring, int fd, size_t bytes, struct dps_error *err)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), room = page_bytes;
    while (room < bytes)
        room *= 2;
    for (;; room /= 2) {
        void *start = mmap(NULL, page_bytes + room, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (start != MAP_FAILED) {
            ring->page = start;
            ring->mapped_bytes = page_bytes + room;
            return 0;
        }
        int rc = -errno;
        if (room > page_bytes && (rc == -EPERM || rc == -ENOMEM))
            continue;
        dps_fail(err, rc, "cannot map a perf ring");
        if (rc != -EPERM)
            return rc;
        dps_error_remedy(err, "raise kernel.perf_event_mlock_kb");
        return -ENOBUFS;
    }
}

void dps_perf_ring_unmap(struct dps_perf_ring *ring)
{
    if (ring->page)
        munmap(ring->page, ring->mapped_bytes);
    dps_buf_free(&ring->joined);
    *ring = (struct dps_perf_ring){ 0 };
}

void dps_perf_ring_drain(struct dps_perf_ring *ring, dps_record_fn *take, void *context)
{
    struct perf_event_mmap_page *page = ring->page;
    const char *data = (const char *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = page->data_tail; tail < head;) {
        /* Records are aligned to eight bytes, so a header is never split. */
        size_t at = tail & (page->data_size - 1), to_end = page->data_size - at;
        const struct perf_event_header *record = (const void *)(data + at);
        size_t size = record->size;
        if (size > to_end) {
            dps_buf_clear(&ring->joined);
            dps_buf_add(&ring->joined, record, to_end);
            dps_buf_add(&ring->joined, data, size - to_end);
            if (ring->joined.failed)
                return;
            record = (const void *)ring->joined.data;
        }
        take(context, record);
        tail += DPS_MAX(size, sizeof *record);
        __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
    }
}
