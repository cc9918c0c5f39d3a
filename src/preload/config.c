#include "preload/config.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload/release.h"
#include "preload/system.h"

#define MONITOR_COUNT_FLAG 4
#define MONITOR_AGING_FLAG 8
#define CONFIG_MISS_FLAG 1

/* An opaque config that exists at present.  There are few at a time. */
struct pending_config {
    spy_word address;
    struct spy_config config;
    struct pending_config *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pending_config *pendings;

/* Reads the member at SPY_AT() offset 'at' of the program's struct; 0 if there is none. */
static uint64_t read_member(spy_word base, unsigned at, size_t size)
{
    uint64_t value = 0;
    if (base && at)
        memcpy(&value, spy_pointer(base + at - 1), size);
    return value;
}

enum spy_counting spy_monitor_counting(spy_word monitor)
{
    const struct spy_layout *layout = &spy_release.layout;
    /* Before DOCA 2.5, any id but 0 makes the counter a shared one, whatever the flags are. */
    if (layout->monitor_flags) {
        if (read_member(monitor, layout->monitor_shared_id, 4))
            return SPY_COUNTS_SHARED;
        uint64_t flags = read_member(monitor, layout->monitor_flags, 1);
        return flags & (MONITOR_COUNT_FLAG | MONITOR_AGING_FLAG) ? SPY_COUNTS_OWN : SPY_COUNTS_NOT;
    }
    uint64_t type = read_member(monitor, layout->monitor_type, 4);
    if (type == SPY_COUNTS_SHARED || type == SPY_COUNTS_OWN)
        return type;
    /* Where aging has a switch, seconds alone do nothing. */
    bool ages = layout->monitor_aging ? read_member(monitor, layout->monitor_aging, 1)
                                      : read_member(monitor, layout->monitor_seconds, 4) ||
                                            read_member(monitor, layout->monitor_other_seconds, 4);
    return ages ? SPY_COUNTS_OWN : SPY_COUNTS_NOT;
}

enum spy_counting spy_list_counting(spy_word list)
{
    enum {
        TAGGED_BYTES = 32,
        TAGGED_MONITOR = 1,
        MONITOR = 3
    };
    bool tagged = spy_release.layout.tagged_lists;
    spy_word elements = read_member(list, SPY_AT(8), 8),
             types = tagged ? 0 : read_member(list, SPY_AT(16), 8);
    for (uint64_t i = 0; elements && i < read_member(list, SPY_AT(4), 4); i++) {
        if (tagged && read_member(elements + i * TAGGED_BYTES, SPY_AT(0), 4) == TAGGED_MONITOR)
            return spy_monitor_counting(read_member(elements + i * TAGGED_BYTES, SPY_AT(8), 8));
        if (types && read_member(types + i * 4, SPY_AT(0), 4) == MONITOR)
            return spy_monitor_counting(read_member(elements + i * 8, SPY_AT(0), 8));
    }
    return SPY_COUNTS_NOT;
}

uint64_t spy_list_bit(spy_word list)
{
    return list ? UINT64_C(1) << read_member(list, SPY_AT(0), 4) % 64 : 0;
}

static uint64_t counting_lists(spy_word lists, size_t n_lists)
{
    uint64_t bits = 0;
    for (size_t i = 0; lists && i < n_lists; i++) {
        spy_word list = read_member(lists + i * 8, SPY_AT(0), 8);
        bits |= spy_list_counting(list) == SPY_COUNTS_OWN ? spy_list_bit(list) : 0;
    }
    return bits;
}

static void copy_name(struct spy_owner_info *info, spy_word name)
{
    snprintf(info->name, sizeof info->name, "%s", name ? (const char *)spy_pointer(name) : "");
}

/* DOCA 2.0's layout is not known, so both likely offsets are tried for the handle of a port. */
static spy_word guess_port(spy_word address)
{
    for (unsigned offset = 24; offset <= 32; offset += 8) {
        const struct spy_owner *owner = spy_owner_find(read_member(address, SPY_AT(offset), 8));
        if (owner && owner->info.kind == SPY_PORT)
            return read_member(address, SPY_AT(offset), 8);
    }
    return 0;
}

static void read_pipe(spy_word address, struct spy_config *config)
{
    const struct spy_layout *layout = &spy_release.layout;
    struct spy_owner_info *info = &config->info;
    copy_name(info, read_member(address, layout->pipe_name, 8));
    info->type = (uint32_t)read_member(address, layout->pipe_type, 4);
    info->is_root = read_member(address, layout->pipe_root, 1);
    info->counts_misses = read_member(address, layout->pipe_miss, 1);
    info->counting_lists = counting_lists(read_member(address, layout->pipe_lists, 8),
                                          read_member(address, layout->pipe_n_lists, 1));
    config->port =
        layout->pipe_port ? read_member(address, layout->pipe_port, 8) : guess_port(address);
    info->counting = layout->pipe_monitor
                         ? spy_monitor_counting(read_member(address, layout->pipe_monitor, 8))
                         : SPY_COUNTS_UNKNOWN;
}

static void read_struct(enum spy_owner_kind kind, spy_word address, struct spy_config *config)
{
    const struct spy_layout *layout = &spy_release.layout;
    if (kind == SPY_PIPE) {
        read_pipe(address, config);
    } else if (kind == SPY_PORT) {
        config->info.port_id = (uint32_t)read_member(address, layout->port_id, 2);
        config->has_port_id = true;
    } else {
        config->callback = read_member(address, layout->config_callback, 8);
        config->info.counts_misses =
            spy_release.family == 'B' &&
            read_member(address, layout->config_flags, 8) & CONFIG_MISS_FLAG;
    }
}

static struct pending_config **link_to(spy_word address)
{
    struct pending_config **link = &pendings;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

void spy_config_read(enum spy_owner_kind kind, spy_word address, struct spy_config *config)
{
    *config = (struct spy_config){ 0 };
    if (spy_release.family < 'D') {
        read_struct(kind, address, config);
    } else {
        pthread_mutex_lock(&lock);
        if (*link_to(address))
            *config = (*link_to(address))->config;
        pthread_mutex_unlock(&lock);
    }
    config->info.kind = kind;
}

static bool store(spy_word address, const struct spy_config *config)
{
    pthread_mutex_lock(&lock);
    struct pending_config *pending = *link_to(address);
    if (!pending && (pending = malloc(sizeof *pending))) {
        *pending = (struct pending_config){ address, .next = pendings };
        pendings = pending;
    }
    if (pending)
        pending->config = *config;
    pthread_mutex_unlock(&lock);
    if (!pending)
        spy_warn_of_no_room();
    return pending;
}

/* Before 3.0 the device arguments are the port's id; later they are options. */
static void take_devargs(struct spy_config *config, const char *text)
{
    size_t len = text ? strspn(text, "0123456789") : 0;
    if (config->has_exact_port_id || !len || text[len] || strtoul(text, NULL, 10) > UINT16_MAX)
        return;
    config->info.port_id = (uint32_t)strtoul(text, NULL, 10);
    config->has_port_id = true;
}

/* A narrow argument leaves the rest of its word undefined. */
static void take_setting(struct spy_config *config, enum spy_export setter, const spy_word *values)
{
    struct spy_owner_info *info = &config->info;
    switch (setter) {
    case FN_cfg_set_cb_entry_process:
        config->callback = values[0];
        break;
    case FN_port_cfg_set_devargs:
        take_devargs(config, spy_pointer(values[0]));
        break;
    case FN_port_cfg_set_port_id:
        info->port_id = (uint16_t)values[0];
        config->has_port_id = config->has_exact_port_id = true;
        break;
    case FN_pipe_cfg_set_name:
        copy_name(info, values[0]);
        break;
    case FN_pipe_cfg_set_type:
        info->type = (uint32_t)values[0];
        break;
    case FN_pipe_cfg_set_is_root:
        info->is_root = (uint8_t)values[0];
        break;
    case FN_pipe_cfg_set_miss_counter:
        info->counts_misses = (uint8_t)values[0];
        break;
    case FN_pipe_cfg_set_monitor:
        info->counting = spy_monitor_counting(values[0]);
        break;
    default:
        info->counting_lists = counting_lists(values[0], values[1]);
        break;
    }
}

void spy_on_setter(struct spy_call *call)
{
    if (!spy_forward(call))
        return;
    struct spy_config config;
    spy_config_read(SPY_PROGRAM, call->args[1], &config);
    take_setting(&config, call->signature->export, &call->args[2]);
    /* If the program's callback could not be stored, ours could not call it, and must not replace
     * it. */
    if (!store(call->args[1], &config) && config.callback)
        spy_release.set_callback = NULL;
}

void spy_on_pipe_config(struct spy_call *call)
{
    const spy_word *out = spy_pointer(call->args[call->signature->out]);
    if (spy_forward(call) && out)
        store(*out, &(struct spy_config){ .port = call->args[call->signature->port] });
}

void spy_on_config_destroy(struct spy_call *call)
{
    pthread_mutex_lock(&lock);
    struct pending_config **link = link_to(call->args[1]), *pending = *link;
    if (pending)
        *link = pending->next;
    pthread_mutex_unlock(&lock);
    free(pending);
    spy_forward(call);
}
