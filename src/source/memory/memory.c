/* The memory source: the host's totals, from /proc/meminfo. */
#include "base/file.h"
#include "source/source.h"

enum {
    USED,
    TOTAL,
    FREE,
    AVAILABLE,
    BUFFERS,
    CACHED,
    DIRTY,
    SHARED,
    SLAB,
    RECLAIMABLE,
    SWAP_TOTAL,
    SWAP_FREE,
    HUGE_TOTAL,
    HUGE_FREE,
};

#define BYTES(name, ...)                      \
    {                                         \
        name, DPS_GAUGE, "bytes", __VA_ARGS__ \
    }

static const struct dps_metric metrics[] = {
    [USED] = BYTES("memory.used_bytes", "Total less available"),
    [TOTAL] = BYTES("memory.total_bytes", "Usable RAM"),
    [FREE] = BYTES("memory.free_bytes", "RAM that holds nothing", DPS_BACKGROUND),
    [AVAILABLE] =
        BYTES("memory.available_bytes", "What programs could get without swapping", DPS_BACKGROUND),
    [BUFFERS] = BYTES("memory.buffers_bytes", "Cache of block devices", DPS_BACKGROUND),
    [CACHED] = BYTES("memory.cached_bytes", "Cache of files", DPS_BACKGROUND),
    [DIRTY] = BYTES("memory.dirty_bytes", "Cache waiting to be written", DPS_BACKGROUND),
    [SHARED] = BYTES("memory.shared_bytes", "Shared memory and tmpfs"),
    [SLAB] = BYTES("memory.slab_bytes", "Kernel objects, socket buffers among them"),
    [RECLAIMABLE] =
        BYTES("memory.slab_reclaimable_bytes", "The part of those that is cache", DPS_BACKGROUND),
    [SWAP_TOTAL] = BYTES("memory.swap_total_bytes", "Swap space"),
    [SWAP_FREE] = BYTES("memory.swap_free_bytes", "Unused swap space"),
    [HUGE_TOTAL] = BYTES("memory.hugepages_total_bytes", "Pool of huge pages of the default size"),
    [HUGE_FREE] = BYTES("memory.hugepages_free_bytes", "The unallocated part of that pool"),
};

static const char *const keys[] = {
    [TOTAL] = "MemTotal:",
    [FREE] = "MemFree:",
    [AVAILABLE] = "MemAvailable:",
    [BUFFERS] = "Buffers:",
    [CACHED] = "Cached:",
    [DIRTY] = "Dirty:",
    [SHARED] = "Shmem:",
    [SLAB] = "Slab:",
    [RECLAIMABLE] = "SReclaimable:",
    [SWAP_TOTAL] = "SwapTotal:",
    [SWAP_FREE] = "SwapFree:",
    [HUGE_TOTAL] = "HugePages_Total:",
    [HUGE_FREE] = "HugePages_Free:",
};

static const struct dps_column columns[] = {
    { "USED", DPS_BIT(USED) },
    { "AVAILABLE", DPS_BIT(AVAILABLE) },
    { "CACHED", DPS_BIT(CACHED) },
    { "SLAB", DPS_BIT(SLAB) },
};

static const struct dps_column charts[] = {
    { NULL, DPS_BIT(USED), DPS_BIT(TOTAL), DPS_COLUMN_TREND, "share in use" },
};

static const struct dps_table tables[] = {
    { "memory", "memory.host", DPS_TABLE_MAIN, DPS_METRICS(metrics), DPS_COLUMNS(columns),
      DPS_CHARTS(charts), .title = "Memory" },
};

struct memory {
    struct dps_proc_file meminfo;
    struct dps_buf text;
};

static int memory_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct memory *memory = state;
    int rc = dps_proc_read(&memory->meminfo, &memory->text, err);
    if (rc)
        return rc;

    struct dps_values *values = dps_block_at(sample->blocks, 0);
    uint64_t huge_page_kib = 0;
    dps_find_u64(memory->text.data, "Hugepagesize:", &huge_page_kib);
    for (size_t metric = TOTAL; metric < DPS_COUNT(keys); metric++) {
        uint64_t unit_kib = metric >= HUGE_TOTAL ? huge_page_kib : 1;
        uint64_t count;
        if (unit_kib && dps_find_u64(memory->text.data, keys[metric], &count))
            dps_values_set(values, metric, count * unit_kib * 1024);
    }
    if (dps_values_has(values, TOTAL) && dps_values_has(values, AVAILABLE))
        dps_values_set(values, USED, values->raw[TOTAL] - values->raw[AVAILABLE]);
    return 0;
}

static int memory_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                       struct dps_error *err)
{
    struct memory *memory = state;
    memory->meminfo = DPS_PROC_FILE("/proc/meminfo");
    return dps_block_add(sample->blocks, NULL) ? dps_proc_open(&memory->meminfo, err)
                                               : dps_no_memory(err);
}

static void memory_close(void *state)
{
    struct memory *memory = state;
    dps_close(&memory->meminfo.fd);
    dps_buf_free(&memory->text);
}

const struct dps_source_class dps_memory_source = {
    .name = "memory",
    .help = "the host's RAM, swap and huge pages",
    .by_default = true,
    DPS_TABLES(tables),
    .state_size = sizeof(struct memory),
    .open = memory_open,
    .read = memory_read,
    .close = memory_close,
};
