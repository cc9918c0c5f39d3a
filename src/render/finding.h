/* Findings: what limited a run, or what it lost.  docs/findings.md has the kinds and their rules.
 */
#pragma once

#include "base/buf.h"
#include "base/names.h"

#define DPS_FINDING_METRICS 6

enum dps_severity {
    DPS_HINT,  /* Worth a look. */
    DPS_LIMIT, /* Something had no room left. */
    DPS_LOSS,  /* Packets were lost. */
};

/* Its texts are plain sentences, with names from outside in them as they came. */
struct dps_finding {
    const char *kind; /* Scripts depend on it: never renamed. */
    enum dps_severity severity;
    char *subject; /* Tells the findings of one kind apart: a core, a cause, a name. */
    char *title, *evidence;
    const char *advice;
    int64_t start_unix_ns, end_unix_ns;
    const char *metrics[DPS_FINDING_METRICS]; /* That show it; the rest are NULL. */

    int64_t start_ns, end_ns; /* Monotonic. */
    double score;             /* The higher comes first. */
};

/* All zeros is empty. */
struct dps_findings {
    DPS_ARRAY(struct dps_finding) list; /* After dps_findings_rank(): the gravest first. */
    dps_names remarks;                  /* Sentences on what is no finding, such as idleness. */

    struct dps_buf subject, title, evidence; /* Of the next. */
    bool failed;
};

/* Adds 'finding', with the texts that have been put into the three buffers, and empties those. */
void dps_findings_add(struct dps_findings *findings, struct dps_finding finding);

/* Adds what has been put into 'evidence' as a remark. */
void dps_findings_remark(struct dps_findings *findings);

void dps_findings_rank(struct dps_findings *findings);
void dps_findings_free(struct dps_findings *findings);

/* "hint", "limit" or "loss". */
const char *dps_severity_name(enum dps_severity severity);
