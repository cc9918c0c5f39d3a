/* A limit on a change, for CI: METRIC{LABEL=GLOB,...}>+10% or <-10%, or for a time also >+2ms. */
#pragma once

#include "analysis/compare/series.h"
#include "base/names.h"

/* The chance that a gate fails without a real change.  It is shared among the gate's own series
 * alone, so that other series do not widen its margins. */
#define DPS_GATE_RISK 0.05

/* From best to worst. */
enum dps_gate_result {
    DPS_GATE_PASSED,
    DPS_GATE_UNDECIDED,
    DPS_GATE_FAILED,
};

struct dps_gate {
    const char *text; /* Borrowed. */
    char *metric;     /* A pattern. */
    dps_names labels; /* Names and patterns in turn. */
    int direction;    /* 1 for a rise, -1 for a fall. */
    double limit_percent;
    int64_t limit_ns; /* If it is not 0, it is the limit instead. */

    /* Once it has been judged. */
    enum dps_gate_result result;
    char reason[200];                /* If it is undecided, or has no series. */
    const struct dps_series *series; /* The worst; NULL if none matched. */
    double margin;                   /* Of that series, at the gate's risk. */
    size_t n_series;
};

typedef DPS_ARRAY(struct dps_gate) dps_gates;

/* Call dps_gate_free() even after a failure. */
int dps_gate_parse(struct dps_gate *gate, const char *text, struct dps_error *err);
void dps_gate_free(struct dps_gate *gate);

/* The series must have their verdicts. */
void dps_gate_judge(struct dps_gate *gate, const struct dps_pairing *pairing);
