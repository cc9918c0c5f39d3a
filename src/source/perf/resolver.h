/* From an event's name, in any of its spellings, to its encoding.  tracefs and libpfm4 are brought
 * in when a name needs them. */
#pragma once

#include "source/perf/definitions.h"
#include "source/perf/encoding.h"
#include "source/perf/pfm.h"
#include "source/perf/pmu.h"

#define DPS_MAX_EVENT_NAME 255

struct dps_resolver {
    dps_definitions definitions;
    dps_pmus pmus;
    const char *pmu; /* If not NULL, the PMU of libpfm4 that stands in for this host's. */

    bool tried_tracefs, tried_pfm;
    int tracefs_fd;
    const struct dps_pfm *pfm;
    struct dps_error tracefs_error, pfm_error; /* Why tracefs or libpfm4 is missing. */
};

/* 'resolver' is all zeros, but for 'pmu'.  It is to be freed in any case. */
int dps_resolver_open(struct dps_resolver *resolver, const dps_names *counter_files,
                      struct dps_error *err);

/* NULL if it cannot be loaded, with the reason left in the resolver. */
const struct dps_pfm *dps_resolver_pfm(struct dps_resolver *resolver);

/* Adds the names of the tracepoints that match a shell pattern. */
int dps_resolver_tracepoints(struct dps_resolver *resolver, const char *pattern, dps_names *names,
                             struct dps_error *err);

/* Fills 'encoding', which must be empty and is to be freed in any case.  A message does not repeat
 * the name.  -ENOENT and -ENOKEY mean that it may be mistyped.  -EXDEV means that it is encoded,
 * but for another CPU, and must not be opened. */
int dps_resolve(struct dps_resolver *resolver, const char *name, struct dps_encoding *encoding,
                struct dps_error *err);

void dps_resolver_free(struct dps_resolver *resolver);
