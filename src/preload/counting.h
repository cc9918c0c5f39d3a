/* Which entries and misses have a counter that DOCA lets us query.  The rules were found with
 * NVIDIA's 2.2 and 2.5 over a software driver.  Of later releases nothing is known, so a counter
 * that the program asks for against those rules is SPY_DOUBTFUL there. */
#pragma once

#include "preload/owners.h"

/* 'own' is what the entry's own monitor asks for; 'list_bit' is 0 but for an ordered list. */
enum spy_outlook spy_entry_outlook(const struct spy_owner_info *pipe, enum spy_counting own,
                                   uint64_t list_bit);

/* For a pipe that is to count its misses.  'by_global_flag' if only 2.2's flag asks for that. */
enum spy_outlook spy_miss_outlook(const struct spy_owner_info *pipe, bool has_fwd_miss,
                                  bool by_global_flag);
