/* Splits an input at its boundaries into sections. */
#pragma once

#include "ovs/flow/bridge/sections.h"

/* 'input' must outlive 'sections'.  False if memory ran out; call dps_sections_free() even then. */
bool dps_split_input(struct dps_sections *sections, struct dps_dump *input);
