#include "source/trace/feed.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Without privilege, all rings share 516 KiB for each CPU, and RLIMIT_MEMLOCK on top. */
static const struct {
    size_t least, most, on_all_cpus;
} ring_bytes[] = {
    [DPS_STREAM_TASKS] = { 64 * KIB, 512 * KIB, 2 * MIB },
    [DPS_STREAM_STACKS] = { 256 * KIB, 8 * MIB, 128 * MIB },
    [DPS_STREAM_CALLS] = { 512 * KIB, 8 * MIB, 128 * MIB },
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, n_lost;
};

static void close_rings_from(struct dps_perf_feed *feed, size_t first)
{
    while (feed->rings.n > first) {
        struct dps_trace_ring *ring = &feed->rings.at[--feed->rings.n];
        dps_perf_ring_unmap(&ring->mapped);
        dps_close(&ring->fd);
    }
}

static int open_rings(struct dps_perf_feed *feed, enum dps_trace_stream stream,
                      struct perf_event_attr *attr, pid_t pid, size_t bytes, struct dps_error *err)
{
    /* Task records wake us at once, since a mapped file must be opened before it is deleted. */
    attr->wakeup_watermark = stream == DPS_STREAM_TASKS ? 1 : (uint32_t)DPS_MIN(bytes / 4, MIB);
    for (int cpu = 0, n_cpus = get_nprocs_conf(); cpu < n_cpus; cpu++) {
        if (!dps_array_reserve(&feed->rings, feed->rings.n + 1) ||
            !dps_array_reserve(&feed->polled, feed->rings.n + 2))
            return dps_no_memory(err);
        int fd = dps_perf_event_open(attr, pid, cpu, -1);
        if (fd == -EINVAL && attr->read_format) {
            attr->read_format = 0; /* Before Linux 6.0. */
            fd = dps_perf_event_open(attr, pid, cpu, -1);
        }
        if (fd == -ENODEV)
            continue; /* The CPU is offline. */
        if (fd < 0)
            return dps_fail(err, fd, "cannot open a perf event");
        struct dps_trace_ring *ring = &feed->rings.at[feed->rings.n++];
        *ring = (struct dps_trace_ring){ stream, cpu, fd };
        int rc = dps_perf_ring_map(&ring->mapped, fd, bytes, err);
        if (bytes > 64 * KIB && (rc || ring->mapped.page->data_size < bytes))
            return -ENOSPC;
        if (rc)
            return rc;
    }
    return 0;
}

int dps_perf_feed_add(struct dps_perf_feed *feed, enum dps_trace_stream stream,
                      struct perf_event_attr attr, pid_t pid, struct dps_error *err)
{
    attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_id_all = attr.use_clockid = attr.watermark = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.read_format = DPS_PERF_FORMAT_LOST;

    size_t bytes = ring_bytes[stream].most, first = feed->rings.n;
    while (bytes > ring_bytes[stream].least &&
           bytes * (size_t)get_nprocs() > ring_bytes[stream].on_all_cpus)
        bytes /= 2;
    /* If locked memory is short, all CPUs get less, rather than the last ones nothing. */
    for (;; bytes /= 2) {
        int rc = open_rings(feed, stream, &attr, pid, bytes, err);
        if (rc)
            close_rings_from(feed, first);
        if (rc != -ENOSPC || bytes <= 64 * KIB)
            return rc;
    }
}

void dps_perf_feed_enable(struct dps_perf_feed *feed, enum dps_trace_stream stream, bool on)
{
    DPS_EACH (ring, &feed->rings) {
        if (ring->stream == stream)
            ioctl(ring->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

void dps_perf_feed_close(struct dps_perf_feed *feed)
{
    close_rings_from(feed, 0);
    dps_array_free(&feed->rings);
    dps_array_free(&feed->polled);
    dps_array_free(&feed->queue);
    dps_buf_free(&feed->bytes);
    dps_buf_free(&feed->spare);
}

int dps_perf_feed_start(struct dps_perf_feed *feed, const char *name, void *(*run)(void *),
                        void *arg, struct dps_error *err)
{
    feed->wake_fd = eventfd(0, EFD_CLOEXEC);
    int rc = feed->wake_fd < 0 ? dps_fail(err, -errno, "cannot make an eventfd")
                               : dps_thread_start(&feed->thread, name, run, arg, err);
    feed->is_running = !rc;
    if (rc)
        dps_close(&feed->wake_fd);
    return rc;
}

void dps_perf_feed_stop(struct dps_perf_feed *feed)
{
    if (!feed->is_running)
        return;
    feed->should_stop = true;
    eventfd_write(feed->wake_fd, 1);
    pthread_join(feed->thread, NULL);
    dps_close(&feed->wake_fd);
    feed->is_running = false;
}

void dps_perf_feed_wait(struct dps_perf_feed *feed, int64_t timeout_ns)
{
    struct dps_trace_ring *rings = feed->rings.at;
    struct pollfd *polled = feed->polled.at;
    for (size_t i = 0; i < feed->rings.n; i++)
        polled[i] = (struct pollfd){ rings[i].has_hung_up ? -1 : rings[i].fd, POLLIN };
    polled[feed->rings.n] = (struct pollfd){ feed->wake_fd, POLLIN };
    struct timespec timeout = dps_timespec(DPS_MAX(timeout_ns, 0));
    ppoll(polled, feed->rings.n + 1, &timeout, NULL);
    for (size_t i = 0; i < feed->rings.n; i++)
        rings[i].has_hung_up |= (polled[i].revents & POLLHUP) != 0;
}

struct drain {
    struct dps_perf_feed *feed;
    struct dps_trace_ring *ring;
    size_t n_bytes;
};

/* Queues a record, or the start or end of a loss if 'bytes' is NULL. */
static void enqueue(struct drain *drain, int64_t time_ns, uint64_t n_lost, const void *bytes,
                    size_t size)
{
    struct dps_perf_feed *feed = drain->feed;
    struct dps_trace_item item = { .ring = drain->ring,
                                   .time_ns = time_ns,
                                   .record = bytes,
                                   .n_lost = n_lost,
                                   .position = feed->bytes.len };
    dps_buf_add(&feed->bytes, bytes, size);
    feed->out_of_memory |= feed->bytes.failed || !dps_array_push(&feed->queue, item);
}

static void note_losses(struct drain *drain, uint64_t total, int64_t until_ns)
{
    struct dps_trace_ring *ring = drain->ring;
    if (total <= ring->n_lost)
        return;
    enqueue(drain, ring->latest_ns ?: until_ns, total - ring->n_lost, NULL, 0);
    enqueue(drain, until_ns, 0, NULL, 0);
    ring->n_lost = total;
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct drain *drain = context;
    struct dps_trace_ring *ring = drain->ring;
    const uint64_t *end = (const uint64_t *)((const char *)record + record->size);
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    int64_t time_ns =
        (int64_t)(is_sample ? ((const struct dps_sample_head *)record)->time_ns : end[-1]);
    drain->n_bytes += record->size;
    if (record->type == PERF_RECORD_LOST) {
        ring->n_lost_in_records += ((const struct lost_record *)record)->n_lost;
        note_losses(drain, ring->n_lost_in_records, time_ns - 1);
    } else {
        enqueue(drain, time_ns, 0, record, record->size);
        ring->latest_ns = time_ns;
    }
}

/* The kernel reports a loss only with the ring's next record, which may never come if the threads
 * have moved to other CPUs.  So we read the lost count whenever the ring may have been full. */
static void drain_ring(struct dps_perf_feed *feed, struct dps_trace_ring *ring, bool is_last)
{
    struct drain drain = { feed, ring };
    dps_perf_ring_drain(&ring->mapped, take_record, &drain);
    uint64_t counts[2];
    if ((is_last || drain.n_bytes >= ring->mapped.page->data_size / 2) &&
        read(ring->fd, counts, sizeof counts) == sizeof counts)
        note_losses(&drain, counts[1], dps_now_ns());
}

static int compare_items(const void *left, const void *right)
{
    const struct dps_trace_item *a = left, *b = right;
    return DPS_COMPARE(a->time_ns, b->time_ns)
               ?: DPS_COMPARE(a->position, b->position) ?: DPS_COMPARE(!b->record, !a->record);
}

/* A record that was not yet complete when its ring was drained can only have led to records later
 * than the start of the draining, so those wait for the next round. */
void dps_perf_feed_drain(struct dps_perf_feed *feed, bool is_last, dps_item_fn *take, void *context)
{
    int64_t horizon_ns = dps_now_ns();
    DPS_EACH (ring, &feed->rings)
        drain_ring(feed, ring, is_last);
    dps_array_sort(&feed->queue, compare_items);

    size_t n_kept = 0;
    for (size_t i = 0; i < feed->queue.n && !feed->out_of_memory; i++) {
        struct dps_trace_item item = feed->queue.at[i];
        if (item.record)
            item.record = (const void *)(feed->bytes.data + item.position);
        if (item.time_ns <= horizon_ns || (is_last && !item.record)) {
            take(context, &item);
            continue;
        }
        item.position = feed->spare.len;
        if (item.record)
            dps_buf_add(&feed->spare, item.record, item.record->size);
        feed->queue.at[n_kept++] = item;
    }
    feed->queue.n = n_kept;
    feed->out_of_memory |= feed->spare.failed;
    struct dps_buf used = feed->bytes;
    feed->bytes = feed->spare;
    feed->spare = used;
    dps_buf_clear(&feed->spare);
}
