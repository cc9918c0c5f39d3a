/* Prints a finished comparison. */
#pragma once

#include "analysis/compare/comparison.h"
#include "render/output.h"

int dps_comparison_write_text(const struct dps_comparison *comparison, bool all,
                              struct dps_output *out, struct dps_error *err);
int dps_comparison_write_json(const struct dps_comparison *comparison, struct dps_output *out,
                              struct dps_error *err);
