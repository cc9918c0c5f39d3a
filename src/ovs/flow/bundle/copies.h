/* Chooses one of the several copies that a host's files may have of a dump or a database. */
#pragma once

#include "ovs/flow/bundle/files.h"

/* Of two that are alike in everything, each is the better. */
bool dps_file_is_better(const struct dps_bundle_file *a, const struct dps_bundle_file *b);

bool dps_bundle_wants(const struct dps_bundle *bundle, const struct dps_bundle_file *file);

/* Sets 'is_used' of each file, and 'found'.  False if memory ran out. */
bool dps_bundle_choose_files(struct dps_bundle *bundle);
