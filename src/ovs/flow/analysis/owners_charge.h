/* Charges each OpenFlow flow of a dump, once, to the object that has caused it. */
#pragma once

#include "ovs/flow/analysis/owners.h"
#include "ovs/flow/analysis/owners_list.h"

/* 'owners' is NULL without OVN's databases.  Call dps_charges_free() even after a failure. */
int dps_charges_make(struct dps_charges *charges, const struct dps_dump *dump,
                     const struct dps_owners *owners, struct dps_error *err);
void dps_charges_free(struct dps_charges *charges);

/* Sorts the sums of all kinds, the most flows first, and returns how many have flows. */
size_t dps_rank_owner_kinds(struct dps_owner_kind_sum kinds[DPS_N_OWNER_KINDS]);
