#include "api/counters.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/api.h"
#include "metric/app.h"

#define MAX_COUNTERS 4096
#define N_STRIPES 59
#define CACHE_LINE 64

/* One page, which forked children share.  Each thread adds to a stripe that it seldom shares, so
 * that the cores do not fight over a cache line. */
struct dpscope_counter {
    _Atomic uint64_t used_stripes; /* A bit for each, so that reading skips the others. */
    struct {
        _Alignas(CACHE_LINE) _Atomic uint64_t count;
    } stripes[N_STRIPES];
    char name[DPSCOPE_MAX_NAME + 1];
};

/* The list only grows, so the lock is for those who add to it, and sampling needs none. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dpscope_counter *counters[MAX_COUNTERS];
static _Atomic size_t n_counters;

/* From 1; 0 until the thread's first addition. */
static _Thread_local unsigned stripe;

void dpscope_counter_add(struct dpscope_counter *counter, uint64_t amount)
{
    if (!counter)
        return;
    unsigned own = stripe;
    if (!own)
        own = stripe = 1 + (unsigned)gettid() % N_STRIPES;
    uint64_t bit = DPS_BIT(own - 1);
    if (!(atomic_load_explicit(&counter->used_stripes, memory_order_relaxed) & bit))
        counter->used_stripes |= bit;
    atomic_fetch_add_explicit(&counter->stripes[own - 1].count, amount, memory_order_relaxed);
}

static uint64_t read_counter(const struct dpscope_counter *counter)
{
    uint64_t sum = 0;
    DPS_EACH_BIT (i, counter->used_stripes)
        sum += atomic_load_explicit(&counter->stripes[i].count, memory_order_relaxed);
    return sum;
}

size_t dps_counters_in_regions(void)
{
    size_t n = n_counters;
    return DPS_MIN(n, DPS_REGION_COUNTERS);
}

void dps_counters_read(uint64_t *values, size_t n_values)
{
    for (size_t i = 0; i < n_values; i++)
        values[i] = read_counter(counters[i]);
}

void dps_counters_compare(const uint64_t *values, size_t n_values, struct dps_increases *increases)
{
    increases->n = 0;
    for (size_t i = 0, n = dps_counters_in_regions(); i < n; i++) {
        uint64_t total = read_counter(counters[i]), amount = total - (i < n_values ? values[i] : 0);
        if (!amount)
            continue;
        increases->names[increases->n] = counters[i]->name;
        increases->amounts[increases->n] = amount;
        increases->totals[increases->n++] = total;
    }
}

static int find_or_make(const char *name, struct dpscope_counter **counterp, struct dps_error *err)
{
    size_t n = n_counters;
    for (size_t i = 0; i < n; i++) {
        if (!strcmp(counters[i]->name, name)) {
            *counterp = counters[i];
            return 0;
        }
    }
    if (n == MAX_COUNTERS)
        return dps_reject(err, -ENOSPC, "cannot make the counter '%s': there are %d already", name,
                          MAX_COUNTERS);
    struct dpscope_counter *counter =
        mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (counter == MAP_FAILED)
        return dps_fail(err, -errno, "cannot make the counter '%s'", name);
    memcpy(counter->name, name, strlen(name) + 1);
    *counterp = counters[n] = counter;
    n_counters = n + 1;
    return 0;
}

int dpscope_counter_get(const char *name, struct dpscope_counter **counterp,
                        struct dpscope_error *err)
{
    struct dps_error why;
    int rc;
    /* A name is not cut short, as that of a mark is: two counters could become one. */
    if (!name || !*name || strlen(name) > DPSCOPE_MAX_NAME) {
        rc = dps_reject(&why, -EINVAL, "a counter's name has from 1 to %d bytes", DPSCOPE_MAX_NAME);
    } else {
        pthread_mutex_lock(&lock);
        rc = find_or_make(name, counterp, &why);
        pthread_mutex_unlock(&lock);
    }
    return dps_api_outcome(rc, &why, err);
}

/* A counter that another thread was just making is not in the list yet, and is forgotten. */
static void start_afresh(void)
{
    pthread_mutex_init(&lock, NULL);
    stripe = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

/* No row is ever retired, so each has the index of its counter. */
static int app_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct dps_block *block = sample->blocks;
    for (size_t i = 0, n = n_counters; i < n; i++) {
        if (i == block->rows.n) {
            struct dps_row *row = dps_block_add(block, (const char *[]){ counters[i]->name });
            if (!row)
                return dps_no_memory(err);
            row->born_ns = sample->previous_ns;
        }
        dps_values_set(dps_block_at(block, i), 0, read_counter(counters[i]));
    }
    return 0;
}

const struct dps_source_class dps_app_source = {
    .name = "app",
    .help = "the counters of the program that records",
    DPS_TABLES(dps_app_tables),
    .read = app_read,
};
