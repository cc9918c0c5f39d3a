#include "source/common/net_event.h"

#include <stdio.h>

#include "base/slice.h"
#include "source/common/netns.h"
#include "source/common/procfs.h"

const struct dps_net_field dps_net_fields[] = {
    { "rx:bytes", "Bytes received", "nic.rx_bytes" },
    { "rx:packets", "Packets received", "nic.rx_packets" },
    { "rx:errors", "Bad packets received" },
    { "rx:dropped", "Packets dropped or missed" },
    { "rx:fifo", "Packets lost in the receive FIFO" },
    { "rx:frame", "Packets with bad framing" },
    { "rx:compressed", "Compressed packets received" },
    { "rx:multicast", "Multicast packets received" },
    { "tx:bytes", "Bytes sent", "nic.tx_bytes" },
    { "tx:packets", "Packets sent", "nic.tx_packets" },
    { "tx:errors", "Packets that failed to be sent" },
    { "tx:dropped", "Packets dropped on their way out" },
    { "tx:fifo", "Packets lost in the transmit FIFO" },
    { "tx:colls", "Collisions while sending" },
    { "tx:carrier", "Packets lost to the carrier" },
    { "tx:compressed", "Compressed packets sent" },
};

bool dps_is_net_event(const char *name)
{
    return !strncasecmp(name, DPS_NET_PREFIX, strlen(DPS_NET_PREFIX));
}

static const struct dps_net_field *find_field(struct dps_slice typed)
{
    for (size_t i = 0; i < DPS_NET_N_FIELDS; i++) {
        struct dps_slice whole = dps_slice_of(dps_net_fields[i].name);
        if (dps_slice_equal_nocase(typed, whole) ||
            dps_slice_equal_nocase(typed, dps_slice_take(whole, whole.len - 1)))
            return &dps_net_fields[i];
    }
    return NULL;
}

int dps_net_event_parse(const char *name, struct dps_net_event *event, struct dps_error *err)
{
    struct dps_slice rest = dps_slice_skip(dps_slice_of(name), strlen(DPS_NET_PREFIX));
    struct dps_slice interface = dps_slice_cut(&rest, ':');
    const struct dps_net_field *field = find_field(rest);
    if (!dps_is_net_event(name) || !interface.len || interface.len >= IF_NAMESIZE || !field) {
        dps_reject(err, -EINVAL, "'%.100s' is not " DPS_NET_PREFIX "INTERFACE:rx|tx:FIELD", name);
        dps_error_remedy(err, "FIELD is bytes, packets, errors, dropped, fifo or compressed; for "
                              "rx also frame or multicast; for tx also colls or carrier");
        return -EINVAL;
    }
    snprintf(event->interface, sizeof event->interface, "%.*s", DPS_SLICE_ARGS(interface));
    event->field = field;
    return 0;
}

int dps_net_event_resolve(const char *name, struct dps_net_event *event, struct dps_error *err)
{
    int rc = dps_net_event_parse(name, event, err)
                 ?: dps_netns_find_interface(&(dps_names){ 0 }, event->interface, false, err);
    if (rc != -ENODEV)
        return rc;
    struct dps_error present = *err;
    return dps_reject(err, rc, "there is no interface '%s'; there are %s", event->interface,
                      present.text);
}

bool dps_net_find(const char *text, const struct dps_net_event *event, uint64_t *count)
{
    size_t len = strlen(event->interface);
    for (const char *at = text; *at; at = dps_next_line(at)) {
        at += strspn(at, " ");
        if (strncmp(at, event->interface, len) != 0 || at[len] != ':')
            continue;
        at += len + 1;
        bool found = true;
        for (const struct dps_net_field *field = dps_net_fields; field <= event->field; field++)
            found &= dps_scan_u64(&at, count);
        return found;
    }
    return false;
}
