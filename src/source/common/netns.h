/* Network namespaces, named as `ip netns` names them or by a path such as /proc/PID/ns/net. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/names.h"

#define DPS_NETNS_DIR "/run/netns"
#define DPS_NETNS_OWN "/proc/self/ns/net"

/* What 'name' stands for now: an inode number, or 0 if there is no such namespace. */
ino_t dps_netns_identify(const char *name);

/* What rows call the namespace: 'name', or "" for our own. */
const char *dps_netns_label(const char *name);

/* Calls 'visit' with each of 'names', or with DPS_NETNS_OWN if there are none, until that fails.  A
 * second name for the same namespace is skipped. */
int dps_netns_each(const dps_names *names,
                   int (*visit)(void *context, const char *name, struct dps_error *err),
                   void *context, struct dps_error *err);

/* A number that changes when one of the names goes, comes, or stands for another namespace. */
uint64_t dps_netns_fingerprint(const dps_names *names);

/* Runs 'work' inside the namespace and returns its result.  No thread of the caller moves. */
int dps_netns_run(const char *name, int (*work)(void *context, struct dps_error *err),
                  void *context, struct dps_error *err);

/* Looks in those namespaces for an interface that 'wanted' names, or matches as a shell pattern. If
 * there is none, returns -ENODEV and leaves a list of the interfaces in 'err'. */
int dps_netns_find_interface(const dps_names *names, const char *wanted, bool is_pattern,
                             struct dps_error *err);
