/* A filter of tcpdump: compiled by libpcap, and translated to run inside the follow source's BPF
 * programs, where filter.bpf.h has a placeholder for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct bpf_object;
struct btf;
struct dps_packet_filter;

/* Returns -EINVAL, with libpcap's message, for a filter that is wrong or too long.  It needs no
 * privilege. */
int dps_packet_filter_new(const char *text, struct dps_packet_filter **filterp,
                          struct dps_error *err);
void dps_packet_filter_free(struct dps_packet_filter *filter);

/* Whether the filter compares a port with this number, which then is a service's. */
bool dps_packet_filter_names_port(const struct dps_packet_filter *filter, uint16_t port);

/* Puts the filter into each program of 'object' that runs it, between their open and their load.
 * 'kernel' is the running kernel's BTF. */
int dps_packet_filter_install(const struct dps_packet_filter *filter, struct bpf_object *object,
                              const struct btf *kernel, struct dps_error *err);
