/* Copies the output of ofproto/trace, and adds what OVN says of each cookie after its block. */
#pragma once

#include "ovs/db/interfaces.h"
#include "ovs/db/ovn.h"
#include "render/output.h"

struct dps_detrace {
    struct dps_slice text; /* It must lie within a NUL-terminated string. */
    const struct dps_interfaces *interfaces;

    /* Set by writing: the cookies other than 0, which the caller frees, and how many OVN lacks. */
    struct dps_intern cookies;
    size_t n_unknown;
};

int dps_write_detrace(struct dps_detrace *trace, const struct dps_ovn *ovn, struct dps_output *out,
                      struct dps_error *err);
int dps_write_detrace_json(struct dps_detrace *trace, const struct dps_ovn *ovn,
                           struct dps_output *out, struct dps_error *err);
