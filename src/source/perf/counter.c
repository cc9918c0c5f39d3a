#include "source/perf/counter.h"

#include <unistd.h>

#include "source/perf/pmu.h"

static struct dps_perf_instance *add_instance(struct dps_perf_counter *counter, int cpu)
{
    if (!dps_array_push(&counter->instances, (struct dps_perf_instance){ .cpu = cpu }))
        return NULL;
    return &counter->instances.at[counter->instances.n - 1];
}

static void close_from(dps_fds *fds, size_t first)
{
    while (fds->n > first)
        close(fds->at[--fds->n]);
}

void dps_counter_drop_instance(struct dps_perf_counter *counter, struct dps_perf_instance *instance)
{
    close_from(&instance->fds, 0);
    close_from(&instance->sampled_fds, 0);
    dps_array_free(&instance->fds);
    dps_array_free(&instance->sampled_fds);
    *instance = counter->instances.at[--counter->instances.n];
}

static void close_instances(struct dps_perf_counter *counter)
{
    while (counter->instances.n)
        dps_counter_drop_instance(counter, &counter->instances.at[counter->instances.n - 1]);
}

static int add_fd(struct dps_perf_counter *counter, dps_fds *fds, const struct dps_code *code,
                  struct dps_perf_target place, struct dps_error *err)
{
    if (!dps_array_reserve(fds, fds->n + 1))
        return dps_no_memory(err);
    int fd = dps_encoding_open(&counter->encoding, code, place, err);
    if (fd < 0)
        return fd;
    fds->at[fds->n++] = fd;
    return 0;
}

static int add_on_cpu(struct dps_perf_counter *counter, struct dps_perf_instance *instance,
                      const struct dps_code *code, struct dps_sampling *sampling,
                      struct dps_error *err)
{
    struct dps_perf_target place = { -1, instance->cpu, -1 };
    if (!sampling || counter->encoding.is_uncore)
        return add_fd(counter, &instance->fds, code, place, err);

    /* Since Linux 6.16 a group stops counting while its timer is throttled, which also happens on
     * a CPU that has long been idle.  So the row has its own, where that takes no hardware. */
    bool is_software = dps_code_is_software(code);
    struct dps_sample_timer *timer = NULL;
    int rc = is_software ? add_fd(counter, &instance->fds, code, place, err) : 0;
    rc = rc ?: dps_sampling_get(sampling, instance->cpu, is_software, &timer, err);
    if (rc)
        return rc;
    if (!dps_array_reserve(&timer->members, timer->members.n + 1))
        return dps_no_memory(err);
    place.group_fd = timer->fd;
    rc = add_fd(counter, is_software ? &instance->sampled_fds : &instance->fds, code, place, err);
    if (!rc)
        timer->members.at[timer->members.n++] = counter->label;
    return rc;
}

int dps_counter_add_cpu(struct dps_perf_counter *counter, const struct dps_scope *scope, int cpu,
                        struct dps_error *err)
{
    struct dps_perf_instance *instance = add_instance(counter, cpu);
    if (!instance)
        return dps_no_memory(err);
    int rc = 0;
    DPS_EACH (code, &counter->encoding.codes) {
        struct dps_cpus served;
        if (!rc && (!dps_pmu_cpus(code, &served) || dps_cpus_has(&served, cpu)))
            rc = add_on_cpu(counter, instance, code, scope->sampling, err);
    }
    if (rc || !instance->fds.n)
        dps_counter_drop_instance(counter, instance);
    return rc;
}

static int open_cpus(struct dps_perf_counter *counter, const struct dps_scope *scope,
                     struct dps_error *err)
{
    for (int cpu = -1; dps_cpus_next(&scope->cpus, &cpu);) {
        int rc = dps_counter_add_cpu(counter, scope, cpu, err);
        if (rc)
            return rc;
    }
    return counter->instances.n ? 0 : dps_reject(err, -ENODEV, "no CPU of its PMU is online");
}

/* A task has a descriptor for each code, or none. */
static int add_task(struct dps_perf_counter *counter, struct dps_perf_instance *instance,
                    struct dps_perf_target place, struct dps_error *err)
{
    size_t first = instance->fds.n;
    int rc = 0;
    for (size_t i = 0; i < counter->encoding.codes.n && !rc; i++)
        rc = add_fd(counter, &instance->fds, &counter->encoding.codes.at[i], place, err);
    if (rc)
        close_from(&instance->fds, first);
    return rc == -ESRCH ? 0 : rc;
}

static int open_tasks(struct dps_perf_counter *counter, const struct dps_scope *scope,
                      struct dps_error *err)
{
    struct dps_perf_instance *instance = add_instance(counter, -1);
    if (!instance)
        return dps_no_memory(err);
    int rc = scope->command_pid ? dps_tasks_check_command(scope->command_path, err) : 0;
    if (!rc && scope->command_pid)
        rc = add_task(counter, instance,
                      (struct dps_perf_target){ scope->command_pid, -1, -1, true }, err);
    for (size_t i = 0; i < scope->tids.n && !rc; i++)
        rc =
            add_task(counter, instance, (struct dps_perf_target){ scope->tids.at[i], -1, -1 }, err);
    return rc || instance->fds.n ? rc : dps_reject(err, -ESRCH, "the process has ended");
}

int dps_counter_open(struct dps_perf_counter *counter, const struct dps_scope *scope,
                     struct dps_error *err)
{
    if (counter->net.field)
        return add_instance(counter, -1) ? 0 : dps_no_memory(err);
    int rc = scope->per_cpu || counter->encoding.is_uncore ? open_cpus(counter, scope, err)
                                                           : open_tasks(counter, scope, err);
    if (rc)
        close_instances(counter);
    if (rc && scope->sampling)
        dps_sampling_forget(scope->sampling, counter->label);
    return rc;
}

bool dps_counter_read(const struct dps_perf_counter *counter,
                      const struct dps_perf_instance *instance, struct dps_perf_reading *sum)
{
    /* A task's events for each kind of core are enabled together, and take turns at running. */
    size_t n_together = instance->cpu < 0 ? counter->encoding.codes.n : 1;
    *sum = (struct dps_perf_reading){ 0 };
    for (size_t i = 0; i < instance->fds.n; i++) {
        struct dps_perf_reading part;
        if (read(instance->fds.at[i], &part, sizeof part) != sizeof part)
            return false;
        sum->count += part.count;
        sum->enabled_ns += i % n_together ? 0 : part.enabled_ns;
        sum->running_ns += part.running_ns;
    }
    return true;
}

void dps_counter_free(struct dps_perf_counter *counter)
{
    close_instances(counter);
    dps_array_free(&counter->instances);
    dps_encoding_free(&counter->encoding);
    free(counter->label);
    free(counter->event);
}
