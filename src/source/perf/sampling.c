#include "source/perf/sampling.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "metric/trace.h"
#include "source/perf/encoding.h"

#define MAX_RING_BYTES (8 << 20)

/* What reading a group gives.  Each value is a count, and if asked for a number of lost records. */
struct group {
    uint64_t n_values, enabled_ns, running_ns;
    uint64_t words[];
};

/* PERF_RECORD_SAMPLE.  A struct group follows. */
struct sample_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time_ns;
};

struct lost_samples {
    struct perf_event_header header;
    uint64_t id, count;
};

static int open_timer(const struct dps_sampling *sampling, struct dps_sample_timer *timer)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .freq = true,
        .sample_freq = sampling->hz,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_READ,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
                       PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (timer->reads_losses ? DPS_PERF_FORMAT_LOST : 0),
        .disabled = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    return timer->fd = dps_perf_event_open(&attr, -1, timer->cpu, -1);
}

int dps_sampling_get(struct dps_sampling *sampling, int cpu, bool is_software,
                     struct dps_sample_timer **timerp, struct dps_error *err)
{
    DPS_EACH (timer, &sampling->all) {
        if (timer->cpu == cpu && timer->is_shared && is_software) {
            *timerp = timer;
            return 0;
        }
    }
    if (!dps_array_reserve(&sampling->all, sampling->all.n + 1))
        return dps_no_memory(err);
    struct dps_sample_timer fresh = { .cpu = cpu, .is_shared = is_software, .reads_losses = true };
    if (open_timer(sampling, &fresh) == -EINVAL) {
        fresh.reads_losses = false;
        open_timer(sampling, &fresh);
    }
    if (fresh.fd == -EINVAL)
        return dps_reject(err, -EINVAL,
                          "the kernel does not sample at %llu Hz (ask for less, or raise "
                          "kernel.perf_event_max_sample_rate)",
                          (unsigned long long)sampling->hz);
    if (fresh.fd < 0)
        return dps_perf_refusal(fresh.fd, (struct dps_perf_target){ -1, cpu }, err);
    sampling->all.at[sampling->all.n] = fresh;
    *timerp = &sampling->all.at[sampling->all.n++];
    return 0;
}

/* Closes the timers that have no member. */
static void drop_empty(struct dps_sampling *sampling)
{
    size_t kept = 0;
    DPS_EACH (timer, &sampling->all) {
        if (timer->members.n) {
            sampling->all.at[kept++] = *timer;
        } else {
            dps_perf_ring_unmap(&timer->ring);
            dps_close(&timer->fd);
            dps_array_free(&timer->members);
        }
    }
    sampling->all.n = kept;
}

void dps_sampling_forget(struct dps_sampling *sampling, const char *label)
{
    DPS_EACH (timer, &sampling->all) {
        while (timer->members.n && timer->members.at[timer->members.n - 1] == label)
            timer->members.n--;
    }
    drop_empty(sampling);
}

void dps_sampling_drop_cpu(struct dps_sampling *sampling, int cpu)
{
    DPS_EACH (timer, &sampling->all) {
        if (timer->cpu == cpu)
            timer->members.n = 0;
    }
    drop_empty(sampling);
}

static size_t value_words(const struct dps_sample_timer *timer)
{
    return 1 + timer->reads_losses;
}

/* The timer's own value comes first. */
static size_t group_bytes(const struct dps_sample_timer *timer)
{
    return sizeof(struct group) + (1 + timer->members.n) * value_words(timer) * sizeof(uint64_t);
}

int dps_sampling_start(struct dps_sampling *sampling, struct dps_error *err)
{
    drop_empty(sampling);
    /* Room for a tick that comes a second late. */
    double n_samples = (double)sampling->hz * ((double)sampling->interval_ns / 1e9 + 1);
    DPS_EACH (timer, &sampling->all) {
        if (timer->ring.page)
            continue;
        double bytes = n_samples * (double)(sizeof(struct sample_record) + group_bytes(timer));
        int rc =
            dps_perf_ring_map(&timer->ring, timer->fd, (size_t)DPS_MIN(bytes, MAX_RING_BYTES), err);
        if (rc)
            return rc;
        if (ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0))
            return dps_fail(err, -errno, "cannot start sampling on CPU %d", timer->cpu);
    }
    return 0;
}

struct draining {
    struct dps_sample_timer *timer;
    struct dps_buf *events;
    size_t n_bytes;
    bool was_throttled;
};

static void put_sample(const struct draining *draining, const struct sample_record *sample)
{
    const struct dps_sample_timer *timer = draining->timer;
    const struct group *group = (const void *)(sample + 1);
    struct dps_buf *events = draining->events;
    /* A CPU that goes offline takes its groups apart. */
    if (sample->header.size != sizeof *sample + group_bytes(timer))
        return;
    for (size_t i = 0; i < timer->members.n; i++) {
        size_t start = dps_event_begin(events, DPS_EVENT_PERF_SAMPLE, (int64_t)sample->time_ns);
        dps_event_uint(events, "cpu", (uint64_t)timer->cpu);
        /* A task at its very end has -1, and is then as nameless as the idle one. */
        dps_event_uint(events, "pid", sample->pid == UINT32_MAX ? 0 : sample->pid);
        dps_event_uint(events, "tid", sample->tid == UINT32_MAX ? 0 : sample->tid);
        dps_event_text(events, "event", timer->members.at[i]);
        dps_event_uint(events, "count", group->words[(1 + i) * value_words(timer)]);
        dps_event_uint(events, "enabled_ns", group->enabled_ns);
        dps_event_uint(events, "running_ns", group->running_ns);
        dps_event_end(events, start);
    }
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct draining *draining = context;
    draining->n_bytes += record->size;
    if (record->type == PERF_RECORD_SAMPLE)
        put_sample(draining, (const struct sample_record *)record);
    else if (record->type == PERF_RECORD_LOST)
        draining->timer->n_announced += ((const struct lost_samples *)record)->count;
    else if (record->type == PERF_RECORD_THROTTLE)
        draining->was_throttled = true;
}

/* The ring announces a loss only before its next record, which the last tick never sees. */
static uint64_t ask_losses(const struct dps_sample_timer *timer)
{
    size_t size = group_bytes(timer);
    struct group *group = timer->reads_losses ? malloc(size) : NULL;
    uint64_t n_lost = group && read(timer->fd, group, size) == (ssize_t)size ? group->words[1] : 0;
    free(group);
    return n_lost;
}

static void warn_once(bool *told, struct dps_buf *events, const char *message)
{
    if (!*told)
        dps_event_warn(events, message);
    *told = true;
}

static void drain(struct dps_sampling *sampling, struct dps_sample_timer *timer,
                  struct dps_buf *events)
{
    struct draining draining = { timer, events };
    dps_perf_ring_drain(&timer->ring, take_record, &draining);
    if (draining.was_throttled)
        warn_once(&sampling->told_of_throttling, events,
                  "perf: the kernel has paused sampling, as it does on an idle CPU or at a high "
                  "rate; the counts in samples, and those of hardware events, may be too low");

    uint64_t n_lost = draining.n_bytes > timer->ring.page->data_size / 2 ? ask_losses(timer) : 0;
    n_lost = DPS_MAX(n_lost, timer->n_announced);
    if (n_lost <= timer->n_told)
        return;
    size_t start = dps_event_begin(events, DPS_EVENT_PERF_LOST, dps_now_ns());
    dps_event_uint(events, "count", (n_lost - timer->n_told) * timer->members.n);
    dps_event_text(events, "what", "samples");
    dps_event_end(events, start);
    timer->n_told = n_lost;
    warn_once(&sampling->told_of_loss, events,
              "perf: samples were lost, which the events " DPS_EVENT_PERF_LOST
              " count (shorten the interval, or ask for fewer with --sample HZ)");
}

void dps_sampling_drain(struct dps_sampling *sampling, struct dps_buf *events)
{
    DPS_EACH (timer, &sampling->all) {
        if (timer->ring.page)
            drain(sampling, timer, events);
    }
}

void dps_sampling_free(struct dps_sampling *sampling)
{
    DPS_EACH (timer, &sampling->all)
        timer->members.n = 0;
    drop_empty(sampling);
    dps_array_free(&sampling->all);
}
