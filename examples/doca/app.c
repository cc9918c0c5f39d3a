#include "app.h"

#include <stdio.h>
#include <stdlib.h>

#define PART(tag, ...) (&(const struct standin_part){ tag, __VA_ARGS__ })
#define ACTIONS IF_F(STANDIN_ACTION_INDEX) PART(TAG_ACTIONS)

static void must(int error)
{
    if (error)
        abort();
}

/* A monitor, and an ordered list that has it. */
struct monitoring {
    struct doca_flow_monitor monitor;
    monitor_t given;
    struct doca_flow_ordered_list list;
    struct doca_flow_ordered_list_element tagged[2];
    const void *pointers[2];
};

static void describe(struct monitoring *monitoring, struct app_counting counting)
{
    static const struct standin_part actions = { TAG_ACTIONS };
    struct doca_flow_monitor *monitor = &monitoring->monitor;
    *monitor = (struct doca_flow_monitor){ .tag = TAG_MONITOR,
                                           .shared_counter_id = counting.shared_id,
                                           .aging_sec = counting.aging ? STANDIN_TIMEOUT : 0 };
#if STANDIN_D
    monitor->counter_type = counting.type;
#elif STANDIN_C
    monitor->counter_type = counting.type;
    monitor->aging_enabled = counting.aging == AGING_ON;
#else
    monitor->flags = (counting.type == COUNTER_OWN ? MONITOR_COUNT : 0) |
                     (counting.aging == AGING_ON ? MONITOR_AGING : 0);
#endif
    monitoring->given = counting.type || counting.shared_id || counting.aging ? monitor : NULL;
    monitoring->list = (struct doca_flow_ordered_list){ 0, counting.type ? 2 : 1 };
#if STANDIN_SINCE(300)
    monitoring->tagged[0] = (struct doca_flow_ordered_list_element){ LIST_ACTIONS, &actions };
    monitoring->tagged[1] = (struct doca_flow_ordered_list_element){ LIST_MONITOR, monitor };
    monitoring->list.elements = monitoring->tagged;
#else
    static const uint32_t types[] = { LIST_ACTIONS, LIST_MONITOR };
    monitoring->pointers[0] = &actions;
    monitoring->pointers[1] = monitor;
    monitoring->list.elements = monitoring->pointers;
    monitoring->list.types = types;
#endif
}

void app_init(entry_callback *callback)
{
#if STANDIN_D
    struct doca_flow_cfg *cfg;
    must(doca_flow_cfg_create(&cfg));
    if (callback)
        must(doca_flow_cfg_set_cb_entry_process(cfg, callback));
    must(doca_flow_init(cfg));
    must(doca_flow_cfg_destroy(cfg));
#else
    /* In 2.2 the flag has all pipes count their misses. */
    struct doca_flow_cfg cfg = { .flags = STANDIN_RELEASE == 202, .cb = callback, .tag = TAG_CFG };
    must(doca_flow_init(&cfg));
    must(cfg.cb != callback);
#endif
}

port_t app_start_port(uint16_t id)
{
    port_t port;
#if STANDIN_D
    struct doca_flow_port_cfg *cfg;
    char digits[8];
    snprintf(digits, sizeof digits, "%u", id);
    must(doca_flow_port_cfg_create(&cfg));
    if (STANDIN_SINCE(300))
        must(doca_flow_port_cfg_set_port_id(cfg, id));
    must(doca_flow_port_cfg_set_devargs(cfg, STANDIN_SINCE(300) ? "77" : digits));
    must(doca_flow_port_start(cfg, &port));
    must(doca_flow_port_cfg_destroy(cfg));
#else
    must(doca_flow_port_start(&(struct doca_flow_port_cfg){ .port_id = id }, &port));
#endif
    return port;
}

pipe_t app_create_pipe(port_t port, const struct app_pipe *wanted)
{
    struct monitoring monitoring;
    describe(&monitoring, wanted->counting);
    const list_t lists[] = { &monitoring.list };
    bool has_lists = wanted->type == PIPE_ORDERED_LIST;
    part_t fwd_miss = wanted->lacks_fwd_miss ? NULL : PART(TAG_FWD, 0, wanted->on_miss);
    pipe_t pipe;
#if STANDIN_D
    struct doca_flow_pipe_cfg *cfg;
    must(doca_flow_pipe_cfg_create(&cfg, port));
    if (wanted->name)
        must(doca_flow_pipe_cfg_set_name(cfg, wanted->name));
    must(doca_flow_pipe_cfg_set_type(cfg, wanted->type));
    must(doca_flow_pipe_cfg_set_is_root(cfg, wanted->is_root));
    must(doca_flow_pipe_cfg_set_miss_counter(cfg, wanted->counts_misses));
    must(has_lists ? doca_flow_pipe_cfg_set_ordered_lists(cfg, lists, 1)
                   : doca_flow_pipe_cfg_set_monitor(cfg, monitoring.given));
    int error = doca_flow_pipe_create(cfg, PART(TAG_FWD), fwd_miss, &pipe);
    must(doca_flow_pipe_cfg_destroy(cfg));
#else
    struct doca_flow_pipe_cfg cfg = {
        .attr = { wanted->name, wanted->type, .is_root = wanted->is_root,
                  .nb_ordered_lists = has_lists },
        .port = port,
        .monitor = has_lists ? NULL : monitoring.given,
        .ordered_lists = has_lists ? lists : NULL,
    };
#if STANDIN_C
    cfg.attr.miss_counter = wanted->counts_misses;
#endif
    int error = doca_flow_pipe_create(&cfg, PART(TAG_FWD), fwd_miss, &pipe);
#endif
    return error ? NULL : pipe;
}

int app_add(pipe_t pipe, const struct app_entry *entry, entry_t *out)
{
    struct monitoring monitoring;
    describe(&monitoring, entry->counting);
    monitor_t monitor = monitoring.given;
    part_t match = PART(TAG_MATCH, entry->dst_port), fwd = PART(TAG_FWD, 0, entry->next);
    uint16_t queue = entry->queue;
    void *context = entry->context;
    uint32_t flags = entry->is_batched ? WAIT_FOR_BATCH : NO_WAIT;
    switch (entry->type) {
    case PIPE_BASIC:
        return doca_flow_pipe_add_entry(queue, pipe, match, ACTIONS, monitor, fwd, flags, context,
                                        out);
    case PIPE_CONTROL:
        return doca_flow_pipe_control_add_entry(
            queue, UNLESS_G(STANDIN_PRIORITY) pipe, match, PART(TAG_MASK),
            IF_CONDITIONS(PART(TAG_CONDITION)) PART(TAG_ACTIONS),
            IF_B(PART(TAG_ACTIONS_MASK)) PART(TAG_DESCS), monitor, IF_G(STANDIN_PRIORITY) fwd,
            IF_B(context) out);
    case PIPE_LPM:
        return doca_flow_pipe_lpm_add_entry(queue, pipe, match, PART(TAG_MASK), ACTIONS, monitor,
                                            fwd, flags, context, out);
    case PIPE_ACL:
        return doca_flow_pipe_acl_add_entry(queue, pipe, match, PART(TAG_MASK),
                                            IF_F(ACTIONS) STANDIN_PRIORITY, fwd, flags, context,
                                            out);
    case PIPE_HASH:
        return doca_flow_pipe_hash_add_entry(queue, pipe, entry->dst_port, ACTIONS, monitor, fwd,
                                             flags, context, out);
    default:
        return doca_flow_pipe_ordered_list_add_entry(queue, pipe, entry->dst_port, &monitoring.list,
                                                     fwd, flags, context, out);
    }
}

void app_update(pipe_t pipe, uint32_t type, struct app_counting counting, entry_t entry)
{
    struct monitoring monitoring;
    describe(&monitoring, counting);
    must((type == PIPE_LPM ? doca_flow_pipe_lpm_update_entry : doca_flow_pipe_update_entry)(
        0, pipe, ACTIONS, monitoring.given, PART(TAG_FWD), NO_WAIT, entry));
}

entry_t app_add_connection(port_t port, pipe_t pipe, uint32_t flags, uint32_t origin_port,
                           uint32_t reply_port)
{
    part_t origin = PART(TAG_MATCH, origin_port), reply = PART(TAG_MATCH, reply_port);
    entry_t entry;
#if STANDIN_E
    must(doca_flow_ct_entry_prepare(0, pipe, flags, origin, 0, reply, 0, &entry, &(bool){ false }));
    /* Some programs name no pipe here. */
    must(doca_flow_ct_add_entry(0, STANDIN_G ? pipe : NULL, flags, origin, reply, PART(TAG_ACTIONS),
                                PART(TAG_ACTIONS), PART(TAG_FWD), PART(TAG_FWD), STANDIN_TIMEOUT,
                                NULL, entry));
#elif STANDIN_C
    must(
        doca_flow_ct_add_entry(0, pipe, flags, origin, reply, 0, 0, STANDIN_TIMEOUT, NULL, &entry));
#else
    must(doca_flow_ct_add_entry(port, 0, flags, origin, reply, 0, 0, NULL, &entry));
#endif
    return entry;
}

void app_query_connection(port_t port, pipe_t pipe, entry_t entry)
{
    struct doca_flow_query origin, reply;
#if STANDIN_C
    must(doca_flow_ct_query_entry(0, pipe, NO_WAIT, entry, &origin, &reply, &(uint64_t){ 0 }));
#else
    must(doca_flow_ct_query_entry(port, 0, NO_WAIT, entry, &origin, &reply));
#endif
}

void app_remove_connection(port_t port, pipe_t pipe, entry_t entry)
{
#if STANDIN_C
    must(doca_flow_ct_rm_entry(0, pipe, NO_WAIT, entry));
#else
    must(doca_flow_ct_rm_entry(port, 0, NO_WAIT, entry));
#endif
}
