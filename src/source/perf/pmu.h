/* The PMUs that the kernel describes in sysfs, and perf's way to name their events:
 * cpu/event=0xa2,umask=1/ and msr/tsc/. */
#pragma once

#include "base/names.h"
#include "source/perf/code.h"
#include "source/perf/cpus.h"

#define DPS_NO_PMU                                                                                \
    "this host has no PMU for hardware events (a virtual machine needs one from its hypervisor; " \
    "software events and tracepoints work without)"

struct dps_pmu {
    char name[DPS_PMU_NAME_SIZE];
    uint32_t type;
    bool is_kind_of_core; /* It says which CPUs it serves, as on Arm and on x86 with two kinds. */
    bool is_uncore;
};

typedef DPS_ARRAY(struct dps_pmu) dps_pmus;

/* These add in order of name, and return false if memory ran out. */
bool dps_pmus_load(dps_pmus *pmus);
bool dps_pmu_list_events(const char *pmu, dps_names *names);

/* Reads a file of a PMU's directory, without its line's end.  Returns it, or NULL. */
const char *dps_pmu_read(const char *pmu, const char *directory, const char *file,
                         struct dps_buf *text);

/* Whether any PMU counts what a core does. */
bool dps_pmu_has_core(void);

/* Whether the event needs no counter of the hardware, and so never waits for one. */
bool dps_code_is_software(const struct dps_code *code);

/* False if 'code' is for any CPU. */
bool dps_pmu_cpus(const struct dps_code *code, struct dps_cpus *cpus);

/* Adds 'code', which says nothing of its PMU yet.  With 'every_core' it is the same on all kinds
 * of core, and is added for each. */
int dps_pmus_add_code(const dps_pmus *pmus, struct dps_encoding *encoding, struct dps_code code,
                      bool every_core, struct dps_error *err);

/* 'name' may stand for several, as uncore_imc does for uncore_imc_0 and so on.  -ENOENT means an
 * unknown name. */
int dps_pmus_encode(const dps_pmus *pmus, struct dps_slice name, struct dps_slice terms,
                    struct dps_encoding *encoding, struct dps_error *err);

/* Encodes an event's bare name for all PMUs that have it.  Sets no message for -ENOENT. */
int dps_pmus_encode_named(const dps_pmus *pmus, struct dps_slice name,
                          struct dps_encoding *encoding, struct dps_error *err);
