#include "source/perf/generic.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "base/array.h"

struct named {
    const char *name, *aliases, *help, *unit;
};

/* The place in each of these tables is the kernel's number. */
static const struct named hardware[] = {
    { "cycles", "cpu-cycles PERF_COUNT_HW_CPU_CYCLES PAPI_TOT_CYC", "CPU cycles" },
    { "instructions", "PERF_COUNT_HW_INSTRUCTIONS PAPI_TOT_INS", "Instructions retired" },
    { "cache-references", "PERF_COUNT_HW_CACHE_REFERENCES", "Accesses, mostly of the last cache" },
    { "cache-misses", "PERF_COUNT_HW_CACHE_MISSES", "Misses, mostly of the last cache" },
    { "branches", "branch-instructions PERF_COUNT_HW_BRANCH_INSTRUCTIONS PAPI_BR_INS",
      "Branches retired" },
    { "branch-misses", "PERF_COUNT_HW_BRANCH_MISSES PAPI_BR_MSP", "Mispredicted branches" },
    { "bus-cycles", "PERF_COUNT_HW_BUS_CYCLES", "Bus cycles" },
    { "stalled-cycles-frontend", "idle-cycles-frontend PERF_COUNT_HW_STALLED_CYCLES_FRONTEND",
      "Cycles stalled in fetching and decoding" },
    { "stalled-cycles-backend", "idle-cycles-backend PERF_COUNT_HW_STALLED_CYCLES_BACKEND",
      "Cycles stalled in executing" },
    { "ref-cycles", "PERF_COUNT_HW_REF_CPU_CYCLES PAPI_REF_CYC", "Cycles at a fixed frequency" },
};

static const struct named software[] = {
    { "cpu-clock", "PERF_COUNT_SW_CPU_CLOCK", "Time by the CPU's clock", "ns" },
    { "task-clock", "PERF_COUNT_SW_TASK_CLOCK", "Time on a CPU", "ns" },
    { "page-faults", "faults PERF_COUNT_SW_PAGE_FAULTS", "Page faults" },
    { "context-switches", "cs PERF_COUNT_SW_CONTEXT_SWITCHES", "Context switches" },
    { "cpu-migrations", "migrations PERF_COUNT_SW_CPU_MIGRATIONS", "Moves to another CPU" },
    { "minor-faults", "PERF_COUNT_SW_PAGE_FAULTS_MIN", "Page faults without I/O" },
    { "major-faults", "PERF_COUNT_SW_PAGE_FAULTS_MAJ", "Page faults with I/O" },
    { "alignment-faults", "PERF_COUNT_SW_ALIGNMENT_FAULTS", "Unaligned accesses that trapped" },
    { "emulation-faults", "PERF_COUNT_SW_EMULATION_FAULTS", "Instructions that were emulated" },
    [11] = { "cgroup-switches", "PERF_COUNT_SW_CGROUP_SWITCHES", "Switches to another cgroup" },
};

static const struct named caches[] = {
    { "L1-dcache", "l1-d l1d L1-data PERF_COUNT_HW_CACHE_L1D", "level 1 data cache" },
    { "L1-icache", "l1-i l1i L1-instruction PERF_COUNT_HW_CACHE_L1I", "level 1 instruction cache" },
    { "LLC", "L2 PERF_COUNT_HW_CACHE_LL", "last level cache" },
    { "dTLB", "d-tlb Data-TLB PERF_COUNT_HW_CACHE_DTLB", "data TLB" },
    { "iTLB", "i-tlb Instruction-TLB PERF_COUNT_HW_CACHE_ITLB", "instruction TLB" },
    { "branch", "bpu btb bpc PERF_COUNT_HW_CACHE_BPU", "branch predictor" },
    { "node", "PERF_COUNT_HW_CACHE_NODE", "local memory" },
};

/* The singular, the plural, and what else perf takes. */
static const struct named operations[] = {
    { "load", "loads read", "Loads" },
    { "store", "stores write", "Stores" },
    { "prefetch", "prefetches speculative-read speculative-load", "Prefetches" },
};

static const struct named results[] = { { "refs", "Reference ops access" }, { "misses", "miss" } };

/* PAPI's presets that are a cache event. */
static const struct {
    const char *preset, *name;
} presets[] = {
    { "PAPI_L1_LDM", "L1-dcache-load-misses" }, { "PAPI_L1_STM", "L1-dcache-store-misses" },
    { "PAPI_L1_DCR", "L1-dcache-loads" },       { "PAPI_L1_DCW", "L1-dcache-stores" },
    { "PAPI_L1_ICM", "L1-icache-load-misses" }, { "PAPI_TLB_IM", "iTLB-load-misses" },
};

static void describe(const struct named *named, uint32_t type, size_t id, struct dps_generic *event)
{
    *event = (struct dps_generic){ .kind = type == PERF_TYPE_HARDWARE ? "hardware" : "software",
                                   .aliases = named->aliases,
                                   .unit = named->unit,
                                   .code = { type, { id } } };
    snprintf(event->name, sizeof event->name, "%s", named->name);
    snprintf(event->help, sizeof event->help, "%s", named->help);
}

static void describe_cache(size_t cache, size_t operation, size_t misses, struct dps_generic *event)
{
    *event = (struct dps_generic){
        .kind = "cache", .code = { PERF_TYPE_HW_CACHE, { cache | operation << 8 | misses << 16 } }
    };
    const struct named *named = &operations[operation];
    if (misses)
        snprintf(event->name, sizeof event->name, "%s-%s-misses", caches[cache].name, named->name);
    else
        snprintf(event->name, sizeof event->name, "%s-%.*s", caches[cache].name,
                 (int)strcspn(named->aliases, " "), named->aliases);
    snprintf(event->help, sizeof event->help, "%s %s the %s", named->help,
             misses ? "that miss" : "that go to", caches[cache].help);
    for (size_t i = 0; i < DPS_COUNT(presets); i++) {
        if (!strcmp(presets[i].name, event->name))
            event->aliases = presets[i].preset;
    }
}

/* The iTLB and the branch predictor have only loads, and the instruction cache has no stores. */
static bool has_operation(size_t cache, size_t operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

bool dps_generic_at(size_t index, struct dps_generic *event)
{
    for (size_t id = 0; id < DPS_COUNT(software); id++) {
        if (software[id].name && !index--) {
            describe(&software[id], PERF_TYPE_SOFTWARE, id, event);
            return true;
        }
    }
    if (index < DPS_COUNT(hardware)) {
        describe(&hardware[index], PERF_TYPE_HARDWARE, index, event);
        return true;
    }
    index -= DPS_COUNT(hardware);
    for (size_t cache = 0; cache < DPS_COUNT(caches); cache++) {
        for (size_t i = 0; i < 2 * DPS_COUNT(operations); i++) {
            if (has_operation(cache, i / 2) && !index--) {
                describe_cache(cache, i / 2, i % 2, event);
                return true;
            }
        }
    }
    return false;
}

/* perf puts a dash between the parts of a cache event, and libpfm4 a colon. */
static bool eat_word(struct dps_slice *rest, struct dps_slice word)
{
    struct dps_slice after = dps_slice_skip(*rest, word.len);
    if (!dps_slice_equal_nocase(dps_slice_take(*rest, word.len), word) ||
        (after.len && (after.len == 1 || !dps_is_one_of(*after.at, "-:"))))
        return false;
    *rest = dps_slice_skip(after, 1);
    return true;
}

/* Returns the place in 'table' of the name that 'rest' starts with, or -1. */
static int eat_name(struct dps_slice *rest, const struct named *table, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        bool found = eat_word(rest, dps_slice_of(table[i].name));
        for (struct dps_slice aliases = dps_slice_of(table[i].aliases); aliases.len && !found;)
            found = eat_word(rest, dps_slice_cut(&aliases, ' '));
        if (found)
            return (int)i;
    }
    return -1;
}

static bool find_cache(struct dps_slice rest, struct dps_generic *event)
{
    int cache = eat_name(&rest, caches, DPS_COUNT(caches));
    int operation = eat_name(&rest, operations, DPS_COUNT(operations));
    int result = eat_name(&rest, results, DPS_COUNT(results));
    if (operation < 0)
        operation = eat_name(&rest, operations, DPS_COUNT(operations));
    operation = DPS_MAX(operation, 0);
    if (cache < 0 || rest.len || !has_operation((size_t)cache, (size_t)operation))
        return false;
    describe_cache((size_t)cache, (size_t)operation, result == 1, event);
    return true;
}

bool dps_generic_find(struct dps_slice name, struct dps_generic *event)
{
    if (dps_slice_equal_nocase(dps_slice_take(name, 6), DPS_SLICE("perf::")))
        name = dps_slice_skip(name, 6);
    for (size_t i = 0; dps_generic_at(i, event); i++) {
        if (dps_slice_index(name, event->name) >= 0 ||
            dps_slice_index(name, event->aliases ?: "") >= 0)
            return true;
    }
    return find_cache(name, event);
}
