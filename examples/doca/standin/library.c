/* The library, its ports and pipes, and their configs. */
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "objects.h"

#if STANDIN_RELEASE == 202
_Static_assert(sizeof(struct doca_flow_cfg) == 88 && offsetof(struct doca_flow_cfg, cb) == 56 &&
                   sizeof(struct doca_flow_pipe_cfg) == 96 &&
                   offsetof(struct doca_flow_pipe_cfg, port) == 32 &&
                   sizeof(struct doca_flow_monitor) == 56 &&
                   offsetof(struct doca_flow_monitor, shared_counter_id) == 40,
               "2.2");
#elif STANDIN_RELEASE == 205
_Static_assert(sizeof(struct doca_flow_cfg) == 96 && offsetof(struct doca_flow_cfg, cb) == 64 &&
                   sizeof(struct doca_flow_pipe_cfg) == 112 &&
                   offsetof(struct doca_flow_pipe_cfg, port) == 48 &&
                   sizeof(struct doca_flow_monitor) == 56 &&
                   offsetof(struct doca_flow_monitor, aging_enabled) == 44 &&
                   offsetof(struct doca_flow_monitor, aging_sec) == 48,
               "2.5");
#elif STANDIN_D
_Static_assert(sizeof(struct doca_flow_monitor) == 48 &&
                   offsetof(struct doca_flow_monitor, counter_type) == 32 &&
                   offsetof(struct doca_flow_monitor, aging_sec) == (STANDIN_G ? 40 : 44),
               "2.7 and later");
#endif

struct library standin_library;

void standin_abort(const char *function, const char *condition)
{
    fprintf(stderr, "DOCA stand-in: misuse in %s: %s\n", function, condition);
    abort();
}

void *standin_allocate(size_t size)
{
    void *memory = size < 1024 ? malloc(size) : aligned_alloc(128, (size + 127) / 128 * 128);
    CHECK(memory);
    return memset(memory, 0, size);
}

struct standin_controls *standin_controls(void)
{
    static struct standin_controls controls;
    return &controls;
}

bool standin_refuses(void)
{
    bool refuses = standin_controls()->refuses;
    if (refuses)
        standin_controls()->refuses = false;
    return refuses;
}

int standin_fail(int error, const char *message)
{
    dprintf(STDERR_FILENO, "[DOCA stand-in][ERR] %s\n", message);
    return error;
}

/* 2.2 has one error for whatever it refuses. */
int standin_refuse_config(int error, const char *message)
{
    return standin_fail(STANDIN_C ? error : DOCA_ERROR_DRIVER, message);
}

/* STANDIN_VERSION lets a test claim another. */
const char *doca_version_runtime(void)
{
    static char version[32];
    snprintf(version, sizeof version, "%d.%d.0001", DOCA_VER_MAJOR, DOCA_VER_MINOR);
    return getenv("STANDIN_VERSION") ?: version;
}

struct counting standin_counting(monitor_t monitor)
{
    if (!monitor)
        return (struct counting){ COUNTER_NONE };
    CHECK(monitor->tag == TAG_MONITOR);
    uint32_t id = monitor->shared_counter_id;
#if STANDIN_D
    return (struct counting){ monitor->counter_type, id, monitor->aging_sec };
#elif STANDIN_C
    return (struct counting){ monitor->counter_type, id, monitor->aging_enabled };
#else
    uint32_t unshared = monitor->flags & MONITOR_COUNT ? COUNTER_OWN : COUNTER_NONE;
    return (struct counting){ id ? COUNTER_SHARED : unshared, id, monitor->flags & MONITOR_AGING };
#endif
}

struct counting standin_list_counting(list_t list)
{
    for (uint32_t i = 0; i < list->size; i++) {
#if STANDIN_SINCE(300)
        if (list->elements[i].type == LIST_MONITOR)
            return standin_counting(list->elements[i].pointer);
#else
        if (list->types[i] == LIST_MONITOR)
            return standin_counting(list->elements[i]);
#endif
    }
    return standin_counting(NULL);
}

int doca_flow_init(struct doca_flow_cfg *cfg)
{
    CHECK(cfg && cfg->tag == TAG_CFG && standin_library.magic == FREED);
    standin_library.magic = A_PORT;
    standin_library.counts_misses = STANDIN_RELEASE == 202 && cfg->flags & 1;
    standin_library.callback = cfg->cb;
    return DOCA_SUCCESS;
}

int doca_flow_port_start(const struct doca_flow_port_cfg *cfg, port_t *port)
{
    CHECK(cfg && port && standin_library.magic);
    *port = standin_allocate(sizeof **port);
    (*port)->magic = A_PORT;
    (*port)->older = standin_library.newest_port;
    standin_library.newest_port = *port;
    return DOCA_SUCCESS;
}

port_t doca_flow_port_switch_get(port_t port)
{
    port = real_port(port);
    if (!port->as_switch) {
        port->as_switch = standin_allocate(sizeof *port);
        port->as_switch->magic = A_PORT;
        port->as_switch->behind = port;
    }
    return port->as_switch;
}

int doca_flow_pipe_create(const struct doca_flow_pipe_cfg *cfg, part_t fwd, part_t fwd_miss,
                          pipe_t *pipep)
{
    CHECK(cfg && is_part(fwd, TAG_FWD) && (!fwd_miss || is_part(fwd_miss, TAG_FWD)) && pipep);
    struct counting counting = cfg->attr.nb_ordered_lists
                                   ? standin_list_counting(cfg->ordered_lists[0])
                                   : standin_counting(cfg->monitor);
    if (counting.ages && (cfg->attr.type == PIPE_LPM || counting.type == COUNTER_SHARED))
        return standin_refuse_config(DOCA_ERROR_INVALID_VALUE, "this pipe cannot age");
    pipe_t pipe = *pipep = standin_allocate(sizeof *pipe);
    pipe->magic = A_PIPE;
    pipe->port = real_port(cfg->port);
    pipe->type = cfg->attr.type;
    pipe->is_root = cfg->attr.is_root;
    pipe->counts_misses = standin_library.counts_misses;
#if STANDIN_C
    pipe->counts_misses = cfg->attr.miss_counter;
#endif
    pipe->counting = counting;
    pipe->has_fwd_miss = fwd_miss;
    pipe->on_miss = fwd_miss ? fwd_miss->next : NULL;
    for (size_t i = 0; i < STANDIN_QUEUES; i++)
        pthread_mutex_init(&pipe->lanes[i].lock, NULL);
    pipe->older = pipe->port->newest_pipe;
    while (!atomic_compare_exchange_weak(&pipe->port->newest_pipe, &pipe->older, pipe))
        continue;
    return DOCA_SUCCESS;
}

/* Not through the exported names, which the interposer would see. */
static void destroy_pipe(pipe_t pipe)
{
    pipe->magic = FREED;
    for (size_t i = 0; i < STANDIN_QUEUES; i++) {
        for (entry_t entry = pipe->lanes[i].first; entry; entry = entry->next)
            entry->magic = FREED;
    }
}

static void flush(port_t port)
{
    for (pipe_t pipe = port->newest_pipe; pipe; pipe = pipe->older)
        destroy_pipe(pipe);
}

/* Plays another thread that gets its turn just then. */
static void after_freeing(void)
{
    void (*run)(void) = standin_controls()->after_freeing;
    if (!run)
        return;
    standin_controls()->after_freeing = NULL;
    run();
}

void doca_flow_pipe_destroy(pipe_t pipe)
{
    CHECK(pipe && pipe->magic == A_PIPE);
    destroy_pipe(pipe);
    after_freeing();
}

void doca_flow_port_pipes_flush(port_t port)
{
    flush(real_port(port));
}

int doca_flow_port_stop(port_t port)
{
    port = real_port(port);
    if (standin_refuses())
        return DOCA_ERROR_IN_USE;
    flush(port);
    port->magic = FREED;
    after_freeing();
    return DOCA_SUCCESS;
}

void doca_flow_destroy(void)
{
    for (port_t port = standin_library.newest_port; port; port = port->older) {
        flush(port);
        port->magic = FREED;
    }
    standin_library.magic = FREED;
}

/* A library's state is gone once its destructors have run. */
static __attribute__((destructor)) void unload(void)
{
    standin_library.magic = FREED;
}

#if STANDIN_C
int doca_flow_pipe_resize(pipe_t pipe)
{
    CHECK(pipe && pipe->magic == A_PIPE);
    return DOCA_SUCCESS;
}
#endif

#if STANDIN_D
#define SETTER(owner, name, type, statement)                                  \
    int doca_flow_##owner##_##name(struct doca_flow_##owner *cfg, type value) \
    {                                                                         \
        CHECK(cfg);                                                           \
        statement;                                                            \
        return DOCA_SUCCESS;                                                  \
    }

SETTER(cfg, set_cb_entry_process, entry_callback *, cfg->cb = value)
SETTER(port_cfg, set_devargs, const char *, CHECK(value))
SETTER(port_cfg, set_port_id, uint16_t, cfg->port_id = value)
SETTER(pipe_cfg, set_name, const char *, CHECK(value))
SETTER(pipe_cfg, set_type, uint32_t, cfg->attr.type = value)
SETTER(pipe_cfg, set_is_root, bool, cfg->attr.is_root = value)
SETTER(pipe_cfg, set_miss_counter, bool, cfg->attr.miss_counter = value)
SETTER(pipe_cfg, set_monitor, monitor_t, cfg->monitor = value)

int doca_flow_pipe_cfg_set_ordered_lists(struct doca_flow_pipe_cfg *cfg, const list_t *lists,
                                         size_t n_lists)
{
    cfg->ordered_lists = lists;
    cfg->attr.nb_ordered_lists = (uint8_t)n_lists;
    return DOCA_SUCCESS;
}

int doca_flow_cfg_create(struct doca_flow_cfg **cfg)
{
    *cfg = standin_allocate(sizeof **cfg);
    (*cfg)->tag = TAG_CFG;
    return DOCA_SUCCESS;
}

int doca_flow_port_cfg_create(struct doca_flow_port_cfg **cfg)
{
    *cfg = standin_allocate(sizeof **cfg);
    return DOCA_SUCCESS;
}

int doca_flow_pipe_cfg_create(struct doca_flow_pipe_cfg **cfg, port_t port)
{
    *cfg = standin_allocate(sizeof **cfg);
    (*cfg)->port = port;
    return DOCA_SUCCESS;
}

#define DESTRUCTOR(owner)                                          \
    int doca_flow_##owner##_destroy(struct doca_flow_##owner *cfg) \
    {                                                              \
        free(cfg);                                                 \
        return DOCA_SUCCESS;                                       \
    }

DESTRUCTOR(cfg)
DESTRUCTOR(port_cfg)
DESTRUCTOR(pipe_cfg)
#endif
