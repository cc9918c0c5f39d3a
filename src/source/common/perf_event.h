/* perf_event_open(2), and the ring through which an event delivers its records. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* PERF_FORMAT_LOST, which headers before 6.0 lack. */
#define DPS_PERF_FORMAT_LOST 16

/* Raises the limit on descriptors as far as it goes, since events take some on every CPU.  A
 * COMMAND that has been forked keeps the limit that it had. */
void dps_perf_allow_descriptors(void);

/* Returns a descriptor that closes on exec, or a negative errno. */
int dps_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd);

/* Whether 'rc' says that the caller lacks a privilege. */
static inline bool dps_perf_is_denial(int rc)
{
    return rc == -EACCES || rc == -EPERM;
}

/* The highest kernel.perf_event_paranoid that lets a user without capabilities measure this. */
enum dps_perf_access {
    DPS_PERF_OTHER_USER = -2, /* No setting does. */
    DPS_PERF_WHOLE_CPU = 0,
    DPS_PERF_OWN_KERNEL_TIME = 1,
    DPS_PERF_OWN_USER_TIME = 2,
};

/* Appends to 'err' what would lift the denial 'rc' of dps_perf_event_open() on this host. */
void dps_perf_remedy_denial(int rc, enum dps_perf_access access, struct dps_error *err);

/* All zeros is a ring that is not mapped. */
struct dps_perf_ring {
    struct perf_event_mmap_page *page;
    size_t mapped_bytes;
    struct dps_buf joined; /* A record that lies across the ring's end. */
};

/* Maps the ring of the event 'fd' with room for 'bytes' or more; with less if the limit on locked
 * memory forbids that.  Fails with -ENOBUFS if it allows no ring at all. */
int dps_perf_ring_map(struct dps_perf_ring *ring, int fd, size_t bytes, struct dps_error *err);
void dps_perf_ring_unmap(struct dps_perf_ring *ring);

/* 'record' is borrowed for the call. */
typedef void dps_record_fn(void *context, const struct perf_event_header *record);

/* Hands on the records that are there, oldest first, and gives their room back to the kernel. */
void dps_perf_ring_drain(struct dps_perf_ring *ring, dps_record_fn *take, void *context);
