/* Tells the hosts of a bundle apart, and chooses the files of one. */
#pragma once

#include "ovs/flow/bundle/files.h"

/* Whether the user may mean the file's host by 'name'. */
bool dps_file_is_of(const struct dps_bundle_file *file, const char *name);

/* Sets the bundle's host, and 'is_of_host' and 'is_shared' in its files. */
int dps_bundle_choose_host(struct dps_bundle *bundle, struct dps_error *err);

/* Fills 'key' with what tells the file's host from others, and returns that. */
struct dps_slice dps_host_key(struct dps_buf *key, const struct dps_bundle_file *file);
