/* Walks over the lines of a listing. */
#pragma once

#include "ovs/flow/scan.h"

/* Takes the next line that is not blank off 'rest', without quoting.  Empty at the end. */
struct dps_slice dps_next_listing_line(struct dps_slice *rest);
