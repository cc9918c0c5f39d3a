#include "source/perf/cpus.h"

#include "source/common/procfs.h"

struct dps_cpus dps_cpus_parse(const char *list)
{
    struct dps_cpus cpus = { 0 };
    for (uint64_t first; dps_scan_u64(&list, &first); list += *list == ',') {
        uint64_t last = first;
        if (*list == '-') {
            list++;
            dps_scan_u64(&list, &last);
        }
        for (uint64_t cpu = first; cpu <= last && cpu < DPS_MAX_CPUS; cpu++)
            dps_cpus_set(&cpus, (int)cpu, true);
    }
    return cpus;
}

bool dps_cpus_next(const struct dps_cpus *cpus, int *cpup)
{
    for (int cpu = *cpup + 1; cpu < DPS_MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
        uint64_t rest = cpus->words[cpu / 64] >> (cpu % 64);
        if (rest) {
            *cpup = cpu + __builtin_ctzll(rest);
            return true;
        }
    }
    return false;
}
