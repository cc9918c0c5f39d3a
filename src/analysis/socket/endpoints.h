/* The rows of the socket source as the analyses see them: matched with packets, and put in words.
 */
#pragma once

#include "analysis/ledger.h"

/* A socket, or a sum of connections.  A label that its table lacks is empty. */
struct dps_socket_view {
    const struct dps_ledger_entry *entry;
    const char *netns, *address, *port, *peer, *peer_port, *pid;
};

typedef DPS_ARRAY(struct dps_socket_view) dps_socket_views;

struct dps_socket_view dps_socket_view_of(const struct dps_ledger_entry *entry);

/* Appends the entries of 'netns', or of all namespaces if that is NULL. */
void dps_socket_views_add(dps_socket_views *views, const struct dps_analyzer *analyzer,
                          const dps_ledger_list *entries, const char *netns);

/* How closely the socket's own end matches: 2 for that very address, 1 for a wildcard that covers
 * it, and 0 for no match.  An empty address may be any. */
int dps_socket_binds(const struct dps_socket_view *socket, const char *address, const char *port);

/* Empty if the socket is bound to a wildcard. */
const char *dps_socket_own_address(const struct dps_socket_view *socket);

/* Appends "collector (pid 4711, unit collector.service)", or that the process is unknown. */
void dps_socket_put_process(struct dps_buf *out, const struct dps_socket_view *socket);

/* Adds the keys "process", "pid", "unit", "container", "pod" and "cgroup". */
void dps_socket_put_keys(struct dps_facts *whose, const struct dps_socket_view *socket);
