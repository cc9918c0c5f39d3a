/* The addresses through which a program's code can get to functions of given names: their starts,
 * their slots in the GOT and their stubs in the PLT. */
#pragma once

#include "source/trace/patterns.h"
#include "source/trace/sites.h"

/* Adds those addresses to 'set'.  'landings' may be NULL, or gets a site at the start of each
 * function and stub that takes a probe.  Overwrites the code in 'body', and notes there if memory
 * ran out. */
void dps_callees_find(struct dps_body *body, struct dps_patterns *names, struct dps_intern *set,
                      dps_sites *landings);
