/* Shared counters: bound to a pipe, a port or the program, or from DOCA 3.2 on handed out by a
 * port. */
#include "preload/entries.h"

static void watch(spy_word key, const struct spy_owner *owner)
{
    struct spy_found found = spy_table_find(&spy_shared, key);
    if (found.slot && spy_state_owner(found.state) == owner->number)
        return;
    spy_slot_settle(spy_table_retire(&spy_shared, key), false);
    spy_table_add(&spy_shared, key, spy_make_state(spy_next_serial(), owner->number, SPY_NEW),
                  NULL);
}

void spy_on_bind(struct spy_call *call)
{
    const uint32_t *ids = spy_pointer(call->args[2]);
    if (!spy_forward(call) || (uint32_t)call->args[1] != SPY_SHARED_COUNTER || !ids)
        return;
    spy_word handle = call->args[4];
    const struct spy_owner *owner =
        handle ? spy_owner_find(handle) ?: spy_owner_port(handle) : spy_owner_program();
    for (uint32_t i = 0; owner && i < (uint32_t)call->args[3]; i++) {
        /* A counter that a port has handed out stays one series, and is read through that port. */
        spy_word of_port = spy_shared_key(1 + owner->info.port, ids[i]);
        watch(spy_table_find(&spy_shared, of_port).slot ? of_port : spy_shared_key(0, ids[i]),
              owner);
    }
}

/* Also handles port_shared_resource_set_cfg, whose argument is the id and not a pointer to it. */
void spy_on_shared_get(struct spy_call *call)
{
    if (!spy_forward(call) || (uint32_t)call->args[2] != SPY_SHARED_COUNTER)
        return;
    const uint32_t *out = spy_pointer(call->args[call->signature->out]);
    const struct spy_owner *port = spy_owner_port(call->args[1]);
    if (!port)
        return;
    spy_word key = spy_shared_key(1 + port->info.port, out ? *out : (uint32_t)call->args[3]);
    if (!spy_table_find(&spy_shared, key).slot)
        watch(key, port);
}

void spy_on_shared_put(struct spy_call *call)
{
    const struct spy_owner *port = spy_owner_find(call->args[1]);
    if (port && (uint32_t)call->args[2] == SPY_SHARED_COUNTER)
        spy_forward_remove(call, &spy_shared,
                           spy_shared_key(1 + port->info.port, (uint32_t)call->args[3]));
    else
        spy_forward(call);
}
