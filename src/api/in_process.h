/* What it takes to run the sources, which were written for a process of their own, in another's. */
#pragma once

#include "source/source.h"

/* The CPU time of all threads that the library has ever started, and how many of them run now. */
struct dps_own_use dps_in_process_use(void);

/* Gives the calling thread, and those that it starts, an empty table of descriptors.  The program
 * can then neither close ours nor hand them to a child, nor do ours take its numbers.  Before
 * Linux 5.9 the table stays shared. */
int dps_in_process_leave_descriptors(struct dps_error *err);
