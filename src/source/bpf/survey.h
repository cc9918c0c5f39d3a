/* The slow part of the bpf source: where programs are attached, and who holds them. */
#pragma once

#include "source/source.h"

extern const struct dps_source_class dps_bpf_survey;
