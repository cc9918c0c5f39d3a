/* A bundle is a directory or an archive with what was collected on one host or on several: a sos
 * report, a must-gather, the output of ovs-bugtool, or a folder of pastes.
 *
 * One walk lists the members that are of use (path.h, contents.h), and keeps the text of those that
 * are the best so far.  Which are used is then decided from the whole list (hosts.h), so the order
 * of an archive does not matter.  In the rare case that a text was not kept, a second walk gets it.
 */
#pragma once

#include "ovs/flow/bundle/files.h"
#include "ovs/flow/session/session.h"

/* More members of use than this, or more bytes in those that are kept, are -EFBIG. */
#define DPS_MAX_BUNDLE_FILES 100000
#define DPS_MAX_BUNDLE_BYTES ((size_t)4 << 30)

/* 'head' is what has been read from 'fd' already.  Several hosts, or not the wanted one, are
 * -EINVAL and -ENOENT. */
int dps_bundle_read(struct dps_bundle *bundle, int fd, struct dps_slice head,
                    struct dps_error *err);

/* Hands the dumps, and all that tells of their bridges, over to a session. */
int dps_bundle_hand_over(struct dps_bundle *bundle, struct dps_flow_session *session,
                         struct dps_error *err);

/* The file that is used for a database or for conntrack, or NULL. */
struct dps_bundle_file *dps_bundle_find(const struct dps_bundle *bundle, enum dps_subject subject);

/* What messages call a file.  It lasts as long as the bundle; NULL if memory ran out. */
const char *dps_bundle_place(struct dps_bundle *bundle, const struct dps_bundle_file *file);

void dps_bundle_free(struct dps_bundle *bundle);
