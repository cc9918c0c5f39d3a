#include "analysis/socket/endpoints.h"

struct dps_socket_view dps_socket_view_of(const struct dps_ledger_entry *entry)
{
    return (struct dps_socket_view){
        entry,
        dps_ledger_label(entry, "netns"),
        dps_ledger_label(entry, "address"),
        dps_ledger_label(entry, "port"),
        dps_ledger_label(entry, "peer"),
        dps_ledger_label(entry, "peer_port"),
        dps_ledger_label(entry, "pid"),
    };
}

void dps_socket_views_add(dps_socket_views *views, const struct dps_analyzer *analyzer,
                          const dps_ledger_list *entries, const char *netns)
{
    DPS_EACH (entry, entries) {
        if (!netns || dps_ledger_is(*entry, "netns", netns))
            analyzer->findings->failed |= !dps_array_push(views, dps_socket_view_of(*entry));
    }
}

const char *dps_socket_own_address(const struct dps_socket_view *socket)
{
    return dps_slice_index(dps_slice_of(socket->address), "* :: 0.0.0.0") < 0 ? socket->address
                                                                              : "";
}

int dps_socket_binds(const struct dps_socket_view *socket, const char *address, const char *port)
{
    if (strcmp(socket->port, port) != 0)
        return 0;
    if (!strcmp(socket->address, address))
        return 2;
    return !*address || !strcmp(socket->address, "*") ||
           !strcmp(socket->address, strchr(address, ':') ? "::" : "0.0.0.0");
}

void dps_socket_put_process(struct dps_buf *out, const struct dps_socket_view *socket)
{
    static const char *const workloads[] = { "pod", "container", "unit" };
    if (!*socket->pid) {
        dps_buf_puts(out, "an unknown process");
        return;
    }
    dps_buf_printf(out, "%s (pid %s", dps_ledger_label(socket->entry, "process"), socket->pid);
    for (size_t i = 0; i < DPS_COUNT(workloads); i++) {
        const char *name = dps_ledger_label(socket->entry, workloads[i]);
        if (*name) {
            dps_buf_printf(out, ", %s %s", workloads[i], name);
            break;
        }
    }
    dps_buf_putc(out, ')');
}

void dps_socket_put_keys(struct dps_facts *whose, const struct dps_socket_view *socket)
{
    static const char *const keys[] = { "process", "unit", "container", "pod", "cgroup" };
    dps_facts_digits(whose, "pid", socket->pid);
    for (size_t i = 0; i < DPS_COUNT(keys); i++)
        dps_facts_text(whose, keys[i], dps_ledger_label(socket->entry, keys[i]));
}
