/* Entries of connection tracking.  Their query takes a queue, which is not ours to use, so we only
 * keep what the program's own queries have found. */
#include "preload/entries.h"
#include "preload/release.h"

enum {
    ORIGIN = 1,
    REPLY = 2,
    SHARED = 4,
};

/* Some calls name only a port, or nothing.  Their connections go to the latest CT pipe of that port
 * or of the program, or else to a placeholder pipe. */
static const struct spy_owner *find_pipe(const struct spy_call *call)
{
    const struct spy_owner *pipe = spy_owner_find(call->args[call->signature->pipe]);
    spy_word port_handle = call->args[call->signature->port];
    struct spy_owner *around = port_handle ? spy_owner_port(port_handle) : spy_owner_program();
    if (pipe || !around || (pipe = spy_owner_find(around->ct_pipe)))
        return pipe;

    const struct spy_owner *port = port_handle ? around : spy_owner_port(0);
    if (port)
        pipe = spy_owner_add(&(struct spy_owner_info){ .kind = SPY_PIPE,
                                                       .port = port->number,
                                                       .port_id = port->info.port_id,
                                                       .port_is_unseen = port->info.port_is_unseen,
                                                       .name = "CT",
                                                       .type = SPY_PIPE_CT });
    if (pipe) {
        spy_owner_alias(pipe, (spy_word)pipe);
        around->ct_pipe = (spy_word)pipe;
    }
    return pipe;
}

void spy_on_ct_add(struct spy_call *call)
{
    spy_word entry = spy_forward_add(call);
    const struct spy_owner *pipe = entry ? find_pipe(call) : NULL;
    uint64_t extra[3] = { (uint32_t)call->args[call->signature->flags] /
                          spy_release.ct_origin_flag % 8 };
    if (pipe)
        spy_table_add(&spy_connections, entry,
                      spy_make_state(spy_next_serial(), pipe->number, SPY_UNCOUNTED), extra);
}

void spy_on_ct_remove(struct spy_call *call)
{
    spy_forward_remove(call, &spy_connections, call->args[call->signature->entry]);
}

void spy_on_ct_query(struct spy_call *call)
{
    if (!spy_forward(call))
        return;
    struct spy_found found = spy_table_find(&spy_connections, call->args[call->signature->entry]);
    if (!found.slot)
        return;
    /* A shared counter is in both results, and one that was not asked for may be in neither. */
    uint64_t flags = found.slot->extra[SPY_CT_FLAGS];
    uint64_t wanted = flags & SHARED ? ORIGIN : flags ?: ORIGIN | REPLY;
    struct spy_counts sum = { 0 };
    for (unsigned i = 0; i < 2; i++) {
        const struct spy_counts *counts = spy_pointer(call->args[call->signature->results + i]);
        if (!(wanted >> i & 1))
            continue;
        if (!counts)
            return;
        sum = (struct spy_counts){ sum.bytes + counts->bytes, sum.packets + counts->packets };
    }
    found.slot->extra[SPY_CT_PACKETS] = sum.packets;
    found.slot->extra[SPY_CT_BYTES] = sum.bytes;
    spy_slot_change(&found, spy_state_with(found.state, SPY_READABLE));
}
