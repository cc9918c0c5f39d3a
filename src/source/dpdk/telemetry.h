/* The telemetry sockets of DPDK programs: where they are, and how to ask one.  Any user may have
 * made them, so nothing about them is trusted. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/names.h"

#define DPS_TELEMETRY_TIMEOUT_S 1
#define DPS_MAX_DPDK_PROGRAMS 256

/* Adds the paths of the sockets in the runtime directories: those of $DPSCOPE_DPDK_DIRS, or else
 * where DPDK puts them.  It stops at one over the limit, and fails only for lack of memory. */
int dps_telemetry_find(dps_names *paths, struct dps_error *err);

#define DPS_DPDK_RELEASE(year, month, patch) ((year)*10000UL + (month)*100UL + (patch))

struct dps_telemetry {
    int fd;
    pid_t pid;    /* 0 if it is in another pid namespace. */
    bool is_late; /* It owes a message that we have given up waiting for. */

    /* Of its DPDK, as DPS_DPDK_RELEASE() gives it; 0 if unknown.  A candidate is one less than the
     * release that it leads to. */
    unsigned long release;
};

/* -ECONNREFUSED means that its program has ended.  After a failure the descriptor is -1. */
int dps_telemetry_open(struct dps_telemetry *telemetry, const char *path, struct dps_error *err);

/* 'port' is negative for a command without one, and 'options' is what follows it.  The caller frees
 * '*resultp', which is JSON's null if the program has no answer.  -ECONNRESET means that the
 * program has ended.  After -ETIMEDOUT, calls fail in the same way, without waiting, until it
 * answers again. */
int dps_telemetry_ask(struct dps_telemetry *telemetry, const char *command, int port,
                      const char *options, json_t **resultp, struct dps_error *err);

/* Reads an unsigned number of such a result, in all 64 bits.  False if 'json' is none, or NULL. */
bool dps_telemetry_u64(const json_t *json, uint64_t *value);
