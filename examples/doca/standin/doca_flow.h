/* A software stand-in for libdoca_flow.  It is not NVIDIA's: only the names, the order of arguments
 * and the places of the members that dpscope reads are theirs, and for 2.0 those places are made
 * up.  It matches nothing but a packet's destination port, and aborts on any misuse.
 *
 * Which entries have a counter, what is refused and which queries log an error on stderr follows
 * NVIDIA's 2.2 and 2.5 over a software driver.  The other releases are assumed to do the same. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "doca_version.h"

/* Arguments that only some releases have. */
#if STANDIN_B
#define IF_B(...) __VA_ARGS__,
#else
#define IF_B(...)
#endif
#if STANDIN_CONDITIONS
#define IF_CONDITIONS(...) __VA_ARGS__,
#else
#define IF_CONDITIONS(...)
#endif
#if STANDIN_F
#define IF_F(...) __VA_ARGS__,
#else
#define IF_F(...)
#endif
#if STANDIN_G
#define IF_G(...) __VA_ARGS__,
#define UNLESS_G(...)
#else
#define IF_G(...)
#define UNLESS_G(...) __VA_ARGS__,
#endif

/* Functions that were renamed go by their first name here. */
#if STANDIN_E
#define doca_flow_query_entry doca_flow_resource_query_entry
#define doca_flow_query_pipe_miss doca_flow_resource_query_pipe_miss
#define doca_flow_pipe_rm_entry doca_flow_pipe_remove_entry
#endif
#if STANDIN_G
#define doca_flow_pipe_add_entry doca_flow_pipe_basic_add_entry
#define doca_flow_pipe_update_entry doca_flow_pipe_basic_update_entry
#endif

enum {
    DOCA_SUCCESS = 0,
    DOCA_ERROR_NOT_PERMITTED = 2,
    DOCA_ERROR_IN_USE = 3,
    DOCA_ERROR_NOT_SUPPORTED = 4,
    DOCA_ERROR_INVALID_VALUE = 6,
    DOCA_ERROR_DRIVER = 21
};
enum {
    PIPE_BASIC,
    PIPE_CONTROL,
    PIPE_LPM,
    PIPE_CT,
    PIPE_ACL,
    PIPE_ORDERED_LIST,
    PIPE_HASH
};
enum {
    STATUS_SUCCESS = 1,
    STATUS_ERROR
};
enum {
    OP_ADD,
    OP_DELETE,
    OP_UPDATE,
    OP_AGED
};
enum {
    COUNTER_NONE,
    COUNTER_SHARED,
    COUNTER_OWN
};
enum {
    RESOURCE_METER,
    RESOURCE_COUNTER
};
enum {
    MONITOR_COUNT = 4,
    MONITOR_AGING = 8
};
enum {
    NO_WAIT = STANDIN_G,
    WAIT_FOR_BATCH
};

/* As the shared id in a pipe's monitor: each entry names its own. */
#define SHARED_ID_OF_ENTRY UINT32_MAX
enum {
    CT_ORIGIN = STANDIN_RELEASE == 205 ? 16 : 32,
    CT_REPLY = 2 * CT_ORIGIN,
    CT_SHARED = 4 * CT_ORIGIN
};
enum {
    LIST_ACTIONS,
    LIST_MONITOR = STANDIN_SINCE(300) ? 1 : 3
};

/* What tells one argument from another: a tag in each struct, and the only valid value of a number.
 */
enum {
    TAG_MATCH = 0x7a61,
    TAG_MASK,
    TAG_ACTIONS,
    TAG_ACTIONS_MASK,
    TAG_DESCS,
    TAG_CONDITION,
    TAG_MONITOR,
    TAG_FWD,
    TAG_CFG
};
enum {
    STANDIN_ACTION_INDEX = 7,
    STANDIN_PRIORITY = 5,
    STANDIN_TIMEOUT = 300
};

enum {
    STANDIN_QUEUES = 8,
    STANDIN_SHARED_COUNTERS = 256
};
enum {
    STANDIN_BAD_PORT = 0xdead
}; /* An entry for it fails to complete, but its handle stays valid. */

struct doca_flow_port;
struct doca_flow_pipe;
struct doca_flow_pipe_entry;

typedef struct doca_flow_port *port_t;
typedef struct doca_flow_pipe *pipe_t;
typedef struct doca_flow_pipe_entry *entry_t;
typedef void entry_callback(entry_t entry, uint16_t queue, int status, int operation,
                            void *context);

/* A match, or anything else that is only checked. */
typedef const struct standin_part {
    uint32_t tag;
    uint32_t dst_port;
    pipe_t next; /* Of a forward. */
} * part_t;

typedef const struct doca_flow_monitor {
#if STANDIN_C
    uint32_t tag, unused[7], counter_type, shared_counter_id;
    uint32_t before_aging[STANDIN_G ? 0 : 1];
#if !STANDIN_D
    bool aging_enabled;
#endif
    uint32_t aging_sec, end[STANDIN_D && !STANDIN_G ? 0 : 1];
#else
    uint8_t flags;
    uint32_t tag, unused[8], shared_counter_id, before_aging, aging_sec, end;
#endif
} * monitor_t;

struct doca_flow_ordered_list_element {
    uint32_t type;
    const void *pointer;
    uint64_t unused[2];
};

typedef const struct doca_flow_ordered_list {
    uint32_t idx, size;
#if STANDIN_SINCE(300)
    const struct doca_flow_ordered_list_element *elements;
#else
    const void **elements;
    const uint32_t *types;
#endif
} * list_t;

struct doca_flow_query {
    uint64_t total_bytes, total_pkts;
};

/* From D on a program never sees inside these three, and they are laid out otherwise. */
struct doca_flow_cfg {
    uint64_t hidden[STANDIN_D ? 3 : 0], flags;
    uint64_t unused[STANDIN_C ? 7 : STANDIN_B ? 6 : 5];
    entry_callback *cb;
    uint64_t more[2], tag;
};

struct doca_flow_port_cfg {
    uint64_t hidden[STANDIN_D ? 3 : 0];
    uint16_t port_id;
    uint64_t unused[3];
};

struct doca_flow_pipe_cfg {
    uint64_t hidden[STANDIN_D ? 3 : 0];
    struct {
        const char *name;
        uint32_t type, domain;
        bool is_root;
        uint32_t nb_flows;
#if STANDIN_C
        uint8_t unused[3], nb_ordered_lists;
        uint32_t between;
        bool miss_counter;
        uint64_t after;
#else
        uint8_t nb_actions, nb_ordered_lists;
#endif
    } attr;
    port_t port;
    uint64_t unused[STANDIN_B ? 5 : 4];
    monitor_t monitor;
    const list_t *ordered_lists;
};

int doca_flow_init(struct doca_flow_cfg *cfg);
void doca_flow_destroy(void);
int doca_flow_port_start(const struct doca_flow_port_cfg *cfg, port_t *port);
int doca_flow_port_stop(port_t port);
void doca_flow_port_pipes_flush(port_t port);
port_t doca_flow_port_switch_get(port_t port);
int doca_flow_pipe_create(const struct doca_flow_pipe_cfg *cfg, part_t fwd, part_t fwd_miss,
                          pipe_t *pipep);
void doca_flow_pipe_destroy(pipe_t pipe);
int doca_flow_entries_process(port_t port, uint16_t queue, uint64_t timeout_us, uint32_t most);
int doca_flow_aging_handle(port_t port, uint16_t queue, uint64_t quota, uint64_t most);

int doca_flow_pipe_add_entry(uint16_t queue, pipe_t pipe, part_t match,
                             IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                             part_t fwd, uint32_t flags, void *context, entry_t *out);
int doca_flow_pipe_control_add_entry(uint16_t queue, UNLESS_G(uint32_t priority) pipe_t pipe,
                                     part_t match, part_t mask,
                                     IF_CONDITIONS(part_t condition) part_t actions,
                                     IF_B(part_t actions_mask) part_t descs, monitor_t monitor,
                                     IF_G(uint32_t priority) part_t fwd,
                                     IF_B(void *context) entry_t *out);
int doca_flow_pipe_lpm_add_entry(uint16_t queue, pipe_t pipe, part_t match, part_t mask,
                                 IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                 part_t fwd, uint32_t flags, void *context, entry_t *out);
int doca_flow_pipe_acl_add_entry(uint16_t queue, pipe_t pipe, part_t match, part_t mask,
                                 IF_F(uint8_t action_index, part_t actions) uint32_t priority,
                                 part_t fwd, uint32_t flags, void *context, entry_t *out);
int doca_flow_pipe_hash_add_entry(uint16_t queue, pipe_t pipe, uint32_t index,
                                  IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                  part_t fwd, uint32_t flags, void *context, entry_t *out);
int doca_flow_pipe_ordered_list_add_entry(uint16_t queue, pipe_t pipe, uint32_t index, list_t list,
                                          part_t fwd, uint32_t flags, void *context, entry_t *out);
int doca_flow_pipe_update_entry(uint16_t queue, pipe_t pipe,
                                IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                part_t fwd, uint32_t flags, entry_t entry);
int doca_flow_pipe_lpm_update_entry(uint16_t queue, pipe_t pipe,
                                    IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                    part_t fwd, uint32_t flags, entry_t entry);
int doca_flow_pipe_rm_entry(uint16_t queue, uint32_t flags, entry_t entry);

int doca_flow_query_entry(entry_t entry, struct doca_flow_query *result);
int doca_flow_query_pipe_miss(pipe_t pipe, struct doca_flow_query *result);
int doca_flow_shared_resources_bind(int type, uint32_t *ids, uint32_t n_ids, void *owner);
int doca_flow_shared_resources_query(int type, uint32_t *ids, struct doca_flow_query *results,
                                     uint32_t n_ids);

#if STANDIN_C
int doca_flow_pipe_resize(pipe_t pipe);
#endif

#if STANDIN_D
int doca_flow_cfg_create(struct doca_flow_cfg **cfg);
int doca_flow_cfg_destroy(struct doca_flow_cfg *cfg);
int doca_flow_cfg_set_cb_entry_process(struct doca_flow_cfg *cfg, entry_callback *value);
int doca_flow_port_cfg_create(struct doca_flow_port_cfg **cfg);
int doca_flow_port_cfg_destroy(struct doca_flow_port_cfg *cfg);
int doca_flow_port_cfg_set_devargs(struct doca_flow_port_cfg *cfg, const char *value);
int doca_flow_port_cfg_set_port_id(struct doca_flow_port_cfg *cfg, uint16_t value);
int doca_flow_pipe_cfg_create(struct doca_flow_pipe_cfg **cfg, port_t port);
int doca_flow_pipe_cfg_destroy(struct doca_flow_pipe_cfg *cfg);
int doca_flow_pipe_cfg_set_name(struct doca_flow_pipe_cfg *cfg, const char *value);
int doca_flow_pipe_cfg_set_type(struct doca_flow_pipe_cfg *cfg, uint32_t value);
int doca_flow_pipe_cfg_set_is_root(struct doca_flow_pipe_cfg *cfg, bool value);
int doca_flow_pipe_cfg_set_miss_counter(struct doca_flow_pipe_cfg *cfg, bool value);
int doca_flow_pipe_cfg_set_monitor(struct doca_flow_pipe_cfg *cfg, monitor_t value);
int doca_flow_pipe_cfg_set_ordered_lists(struct doca_flow_pipe_cfg *cfg, const list_t *lists,
                                         size_t n_lists);
#endif

#if STANDIN_F
int doca_flow_port_shared_resource_get(port_t port, int type, uint32_t *id);
int doca_flow_port_shared_resource_put(port_t port, int type, uint32_t id);
int doca_flow_port_shared_resources_query(port_t port, int type, uint32_t *ids,
                                          struct doca_flow_query *results, uint32_t n_ids);
int doca_flow_port_update_default_miss(port_t port, int target, bool counts);
int doca_flow_port_query_default_miss(port_t port, struct doca_flow_query *result);
#endif

#if STANDIN_E
int doca_flow_ct_entry_prepare(uint16_t queue, pipe_t pipe, uint32_t flags, part_t origin,
                               uint32_t origin_hash, part_t reply, uint32_t reply_hash,
                               entry_t *entry, bool *found);
int doca_flow_ct_add_entry(uint16_t queue, pipe_t pipe, uint32_t flags, part_t origin, part_t reply,
                           part_t origin_actions, part_t reply_actions, part_t origin_fwd,
                           part_t reply_fwd, uint32_t timeout, void *context, entry_t entry);
#elif STANDIN_C
int doca_flow_ct_add_entry(uint16_t queue, pipe_t pipe, uint32_t flags, part_t origin, part_t reply,
                           uint32_t origin_meta, uint32_t reply_meta, uint32_t timeout,
                           void *context, entry_t *entry);
#else
int doca_flow_ct_add_entry(port_t port, uint16_t queue, uint32_t flags, part_t origin, part_t reply,
                           uint32_t origin_meta, uint32_t reply_meta, void *context,
                           entry_t *entry);
#endif
#if STANDIN_C
int doca_flow_ct_rm_entry(uint16_t queue, pipe_t pipe, uint32_t flags, entry_t entry);
int doca_flow_ct_query_entry(uint16_t queue, pipe_t pipe, uint32_t flags, entry_t entry,
                             struct doca_flow_query *origin, struct doca_flow_query *reply,
                             uint64_t *last_hit);
#else
int doca_flow_ct_rm_entry(port_t port, uint16_t queue, uint32_t flags, entry_t entry);
int doca_flow_ct_query_entry(port_t port, uint16_t queue, uint32_t flags, entry_t entry,
                             struct doca_flow_query *origin, struct doca_flow_query *reply);
#endif

/* In place of hardware.  A packet enters at a pipe, or for NULL at the port's root. */
void standin_receive(port_t port, pipe_t pipe, uint32_t dst_port, uint64_t n_bytes);

/* For tests. */
struct standin_controls {
    _Atomic int log_fd;             /* If not 0, each query writes a line to it. */
    _Atomic bool refuses;           /* The next removal or stop fails. */
    _Atomic bool completes_at_once; /* The callback of an add runs within that call. */
    _Atomic bool reenters;          /* The next basic add calls its own export. */
    _Atomic bool
        is_lenient; /* Plays a later release that counts and answers all that is asked for. */
    _Atomic uint32_t failing_port; /* If not 0, the queries of the entries for it fail. */
    _Atomic bool is_down;          /* Every query fails. */
    _Atomic unsigned query_us;     /* How long a query takes. */
    _Atomic uint64_t n_queries;    /* Also those that have failed. */
    entry_t next_entry;            /* A freed one, whose address the next add takes. */
    void (*after_freeing)(void);   /* Runs within the next destroy of a pipe, or stop of a port. */
};

struct standin_controls *standin_controls(void);

/* As if an entry had seen that many packets, of 100 bytes. */
void standin_credit(entry_t entry, uint64_t n_packets);
