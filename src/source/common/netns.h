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

/* A number that changes when one of the names goes, comes, or stands for another namespace. */
uint64_t dps_netns_fingerprint(const dps_names *names);

/* Runs 'work' inside the namespace and returns its result.  No thread of the caller moves. */
int dps_netns_run(const char *name, int (*work)(void *context, struct dps_error *err),
                  void *context, struct dps_error *err);
