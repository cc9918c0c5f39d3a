/* Finds where programs are attached. */
#pragma once

#include "source/bpf/programs.h"

/* 'place' reads like "xdp eth0" or "tc eth0 ingress, netns blue". */
typedef void dps_hook_fn(void *context, uint32_t program_id, const char *place);

/* The XDP, tc and tcx hooks of the interfaces in a network namespace, named as for netns.h. */
int dps_hooks_of_interfaces(const char *netns, dps_hook_fn *found, void *context,
                            struct dps_error *err);

/* The BPF links of the whole host.  Those to an interface go to 'found_somewhere', because a link
 * does not tell which namespace its ifindex belongs to. */
void dps_hooks_of_links(dps_hook_fn *found, dps_hook_fn *found_somewhere, void *context);
