/* The start and the end of the library, of ports and of pipes. */
#include <string.h>

#include "preload/config.h"
#include "preload/counting.h"
#include "preload/entries.h"
#include "preload/release.h"
#include "preload/service.h"

/* The address of this is the handle of any port that a call does not name. */
static const char no_port;

/* Copies the config, with our callback in it.  The program's own may be constant, and the copy is
 * static because the library may keep its address. */
static spy_word copy_with_callback(spy_word config, spy_word callback)
{
    static _Alignas(16) char copy[1024];
    const struct spy_layout *layout = &spy_release.layout;
    if (!layout->config_callback || layout->config_size > sizeof copy)
        return config;
    memcpy(copy, spy_pointer(config), layout->config_size);
    callback = spy_chain_callback(callback);
    memcpy(copy + layout->config_callback - 1, &callback, sizeof callback);
    return (spy_word)copy;
}

void spy_on_init(struct spy_call *call)
{
    struct spy_config config;
    spy_word given = call->args[1];
    /* The library refuses a second start, which must not change what we know from the first. */
    if (!given || spy_owner_program()) {
        spy_forward(call);
        return;
    }
    spy_config_read(SPY_PROGRAM, given, &config);
    if (spy_release.family < 'D')
        call->args[1] = copy_with_callback(given, config.callback);
    else if (spy_release.set_callback)
        spy_release.set_callback(given, spy_chain_callback(config.callback));
    if (spy_forward(call) && spy_owner_add(&config.info))
        spy_start_service();
}

void spy_on_destroy(struct spy_call *call)
{
    spy_forward_freeing(call, spy_owner_program(), SPY_FREES_ALL);
}

static uint32_t next_unknown_id(void)
{
    static _Atomic uint32_t n_unknown;
    return DPS_SPY_FIRST_UNKNOWN_PORT + n_unknown++;
}

struct spy_owner *spy_owner_port(spy_word handle)
{
    handle = handle ?: (spy_word)&no_port;
    struct spy_owner *port = spy_owner_find(handle);
    if (port || !spy_owner_program())
        return port;
    return spy_owner_add(&(struct spy_owner_info){ SPY_PORT, handle, .port_id = next_unknown_id(),
                                                   .port_is_unseen = true });
}

static _Atomic spy_word first_port;

void spy_on_port_start(struct spy_call *call)
{
    const spy_word *out = spy_pointer(call->args[call->signature->out]);
    if (!spy_forward(call) || !out || !spy_owner_program())
        return;
    struct spy_config config;
    spy_config_read(SPY_PORT, call->args[1], &config);
    config.info.handle = *out;
    if (!config.has_port_id)
        config.info.port_id = next_unknown_id();
    if (!spy_owner_find(first_port))
        first_port = *out;
    spy_owner_add(&config.info);
}

/* The switch's port may have a handle of its own, but lives and dies with the port behind it. */
void spy_on_switch_get(struct spy_call *call)
{
    spy_forward(call);
    if (!call->result || spy_owner_find(call->result))
        return;
    const struct spy_owner *port = spy_owner_find(call->args[1]) ?: spy_owner_find(first_port);
    if (port && port->info.kind == SPY_PORT)
        spy_owner_alias(port, call->result);
}

void spy_on_port_stop(struct spy_call *call)
{
    spy_forward_freeing(call, spy_owner_find(call->args[1]), SPY_FREES_ALL_IF_OK);
}

void spy_on_flush(struct spy_call *call)
{
    spy_forward_freeing(call, spy_owner_find(call->args[1]), SPY_FREES_PIPES);
}

void spy_on_default_miss(struct spy_call *call)
{
    struct spy_owner *port = spy_forward(call) ? spy_owner_find(call->args[1]) : NULL;
    if (port)
        port->counts_misses = (uint8_t)call->args[3];
}

void spy_on_pipe_create(struct spy_call *call)
{
    const spy_word *out = spy_pointer(call->args[call->signature->out]);
    if (!spy_forward(call) || !out)
        return;
    struct spy_config config;
    spy_config_read(SPY_PIPE, call->args[1], &config);
    struct spy_owner *port = spy_owner_port(config.port), *program = spy_owner_program();
    if (!port || !program)
        return;
    struct spy_owner_info *info = &config.info;
    info->handle = *out;
    info->port = port->number;
    info->port_id = port->info.port_id;
    info->port_is_unseen = port->info.port_is_unseen;
    info->counts_misses |= program->info.counts_misses;
    info->miss_outlook = spy_miss_outlook(info, call->args[3], program->info.counts_misses);
    if (spy_owner_add(info) && info->type == SPY_PIPE_CT)
        port->ct_pipe = program->ct_pipe = info->handle;
}

void spy_on_pipe_destroy(struct spy_call *call)
{
    spy_forward_freeing(call, spy_owner_find(call->args[1]), SPY_FREES_ALL);
}
