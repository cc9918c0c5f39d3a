/* Adding, completing, updating and removing entries. */
#include <errno.h>

#include "objects.h"

/* So many freed entries wait before the address of one is used again. */
#define QUARANTINE 64

static void free_entry(entry_t entry)
{
    struct lane *lane = &entry->pipe->lanes[entry->queue];
    pthread_mutex_lock(&lane->lock);
    entry->magic = FREED;
    *(entry->previous ? &entry->previous->next : &lane->first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    entry->next = NULL;
    *(lane->n_freed++ ? &lane->newest_freed->next : &lane->oldest_freed) = entry;
    lane->newest_freed = entry;
    pthread_mutex_unlock(&lane->lock);
}

static entry_t new_entry(uint16_t queue, pipe_t pipe, uint32_t type)
{
    CHECK(queue < STANDIN_QUEUES && pipe && pipe->magic == A_PIPE && pipe->type == type);
    struct lane *lane = &pipe->lanes[queue];
    pthread_mutex_lock(&lane->lock);
    entry_t entry = standin_controls()->next_entry;
    if (entry)
        standin_controls()->next_entry = NULL;
    else
        entry = lane->n_freed > QUARANTINE ? lane->oldest_freed : standin_allocate(sizeof *entry);
    if (entry == lane->oldest_freed) {
        lane->oldest_freed = entry->next;
        lane->n_freed--;
    }
    *entry = (struct doca_flow_pipe_entry){ AN_ENTRY, queue, .pipe = pipe, .next = lane->first };
    if (lane->first)
        lane->first->previous = entry;
    lane->first = entry;
    pthread_mutex_unlock(&lane->lock);
    return entry;
}

static void tell(entry_t entry, int status, int operation)
{
    if (standin_library.callback)
        standin_library.callback(entry, entry->queue, status, operation, entry->context);
}

static void complete(entry_t entry)
{
    entry->is_pending = false;
    tell(entry, entry->dst_port == STANDIN_BAD_PORT ? STATUS_ERROR : STATUS_SUCCESS, OP_ADD);
}

/* The pipe is a template that decides how all its entries count, but a control pipe is none, and an
 * ordered list brings its monitor along. */
static void set_counting(entry_t entry, struct counting own)
{
    pipe_t pipe = entry->pipe;
    bool own_applies = pipe->type == PIPE_CONTROL || pipe->type == PIPE_ORDERED_LIST ||
                       standin_controls()->is_lenient;
    struct counting counting = own_applies && (own.type || own.ages) ? own : pipe->counting;
    entry->counter_type = counting.ages ? COUNTER_OWN : counting.type;
    entry->shared_id =
        counting.shared_id == SHARED_ID_OF_ENTRY ? own.shared_id : counting.shared_id;
}

/* What an add call asks for, whatever its kind of pipe. */
struct request {
    uint16_t queue;
    pipe_t pipe;
    uint32_t type, dst_port;
    struct counting counting;
    part_t fwd;
    uint32_t flags;
    void *context;
};

/* A refusal leaves 'out' untouched, and runs no callback. */
static int add(const struct request *request, entry_t *out)
{
    CHECK(is_part(request->fwd, TAG_FWD) &&
          (request->flags == NO_WAIT || request->flags == WAIT_FOR_BATCH));
    struct counting counting = request->counting;
    if (counting.ages && counting.type == COUNTER_SHARED)
        return standin_refuse_config(DOCA_ERROR_INVALID_VALUE, "aging with a shared counter");
    if (counting.ages && request->type != PIPE_CONTROL && !request->pipe->counting.ages)
        return standin_refuse_config(DOCA_ERROR_NOT_PERMITTED, "aging in a pipe without it");

    entry_t entry = new_entry(request->queue, request->pipe, request->type);
    entry->dst_port = request->dst_port;
    entry->next_pipe = request->fwd->next;
    entry->context = request->context;
    entry->ages = counting.ages;
    entry->is_batched = request->flags == WAIT_FOR_BATCH;
    entry->is_pending = true;
    set_counting(entry, counting);
    if (out)
        *out = entry;
    if (request->type == PIPE_CONTROL || standin_controls()->completes_at_once)
        complete(entry);
    return DOCA_SUCCESS;
}

#if STANDIN_F
#define CHECK_ACTIONS() CHECK(action_index == STANDIN_ACTION_INDEX && is_part(actions, TAG_ACTIONS))
#else
#define CHECK_ACTIONS() CHECK(is_part(actions, TAG_ACTIONS))
#endif

int doca_flow_pipe_add_entry(uint16_t queue, pipe_t pipe, part_t match,
                             IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                             part_t fwd, uint32_t flags, void *context, entry_t *out)
{
    CHECK_ACTIONS();
    CHECK(is_part(match, TAG_MATCH));
    if (standin_controls()->reenters) {
        /* The compiler would make a direct call of it. */
        __typeof__(doca_flow_pipe_add_entry) *volatile export = doca_flow_pipe_add_entry;
        standin_controls()->reenters = false;
        return export(queue, pipe, match, IF_F(action_index) actions, monitor, fwd, flags, context,
                      out);
    }
    return add(&(struct request){ queue, pipe, PIPE_BASIC, match->dst_port,
                                  standin_counting(monitor), fwd, flags, context },
               out);
}

int doca_flow_pipe_control_add_entry(uint16_t queue, UNLESS_G(uint32_t priority) pipe_t pipe,
                                     part_t match, part_t mask,
                                     IF_CONDITIONS(part_t condition) part_t actions,
                                     IF_B(part_t actions_mask) part_t descs, monitor_t monitor,
                                     IF_G(uint32_t priority) part_t fwd,
                                     IF_B(void *context) entry_t *out)
{
    CHECK(priority == STANDIN_PRIORITY && is_part(match, TAG_MATCH) && is_part(mask, TAG_MASK));
    CHECK(is_part(actions, TAG_ACTIONS) && is_part(descs, TAG_DESCS));
#if STANDIN_CONDITIONS
    CHECK(is_part(condition, TAG_CONDITION));
#endif
#if STANDIN_B
    CHECK(is_part(actions_mask, TAG_ACTIONS_MASK));
#else
    void *context = NULL;
#endif
    return add(&(struct request){ queue, pipe, PIPE_CONTROL, match->dst_port,
                                  standin_counting(monitor), fwd, NO_WAIT, context },
               out);
}

int doca_flow_pipe_lpm_add_entry(uint16_t queue, pipe_t pipe, part_t match, part_t mask,
                                 IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                 part_t fwd, uint32_t flags, void *context, entry_t *out)
{
    CHECK_ACTIONS();
    CHECK(is_part(match, TAG_MATCH) && is_part(mask, TAG_MASK));
    return add(&(struct request){ queue, pipe, PIPE_LPM, match->dst_port, standin_counting(monitor),
                                  fwd, flags, context },
               out);
}

int doca_flow_pipe_acl_add_entry(uint16_t queue, pipe_t pipe, part_t match, part_t mask,
                                 IF_F(uint8_t action_index, part_t actions) uint32_t priority,
                                 part_t fwd, uint32_t flags, void *context, entry_t *out)
{
#if STANDIN_F
    CHECK_ACTIONS();
#endif
    CHECK(is_part(match, TAG_MATCH) && is_part(mask, TAG_MASK) && priority == STANDIN_PRIORITY);
    return add(&(struct request){ queue, pipe, PIPE_ACL, match->dst_port, standin_counting(NULL),
                                  fwd, flags, context },
               out);
}

int doca_flow_pipe_hash_add_entry(uint16_t queue, pipe_t pipe, uint32_t index,
                                  IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                  part_t fwd, uint32_t flags, void *context, entry_t *out)
{
    CHECK_ACTIONS();
    return add(&(struct request){ queue, pipe, PIPE_HASH, index, standin_counting(monitor), fwd,
                                  flags, context },
               out);
}

int doca_flow_pipe_ordered_list_add_entry(uint16_t queue, pipe_t pipe, uint32_t index, list_t list,
                                          part_t fwd, uint32_t flags, void *context, entry_t *out)
{
    CHECK(list);
    return add(&(struct request){ queue, pipe, PIPE_ORDERED_LIST, index,
                                  standin_list_counting(list), fwd, flags, context },
               out);
}

static int update(pipe_t pipe, monitor_t monitor, part_t fwd, uint32_t flags, entry_t entry)
{
    CHECK(entry && entry->magic == AN_ENTRY && entry->pipe == pipe && is_part(fwd, TAG_FWD) &&
          flags == NO_WAIT);
    if (monitor)
        set_counting(entry, standin_counting(monitor));
    return DOCA_SUCCESS;
}

int doca_flow_pipe_update_entry(uint16_t queue, pipe_t pipe,
                                IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                part_t fwd, uint32_t flags, entry_t entry)
{
    CHECK_ACTIONS();
    return update(pipe, monitor, fwd, flags, entry);
}

int doca_flow_pipe_lpm_update_entry(uint16_t queue, pipe_t pipe,
                                    IF_F(uint8_t action_index) part_t actions, monitor_t monitor,
                                    part_t fwd, uint32_t flags, entry_t entry)
{
    CHECK_ACTIONS();
    return update(pipe, monitor, fwd, flags, entry);
}

static int remove_entry(uint16_t queue, uint32_t flags, entry_t entry)
{
    CHECK(queue < STANDIN_QUEUES && flags == NO_WAIT && entry && entry->magic == AN_ENTRY);
    if (standin_refuses()) {
        errno = EBUSY;
        return DOCA_ERROR_IN_USE;
    }
    free_entry(entry);
    return DOCA_SUCCESS;
}

int doca_flow_pipe_rm_entry(uint16_t queue, uint32_t flags, entry_t entry)
{
    return remove_entry(queue, flags, entry);
}

/* The callback may remove the entry that it is called for. */
static int visit_queue(port_t port, uint16_t queue, bool for_aging)
{
    int n_visited = 0;
    for (pipe_t pipe = real_port(port)->newest_pipe; pipe; pipe = pipe->older) {
        for (entry_t next, entry = pipe->magic ? pipe->lanes[queue].first : NULL; entry;
             entry = next) {
            next = entry->next;
            bool is_due = for_aging ? entry->ages && !entry->counter.packets : entry->is_pending;
            n_visited += is_due;
            if (is_due && for_aging)
                tell(entry, STATUS_SUCCESS, OP_AGED);
            else if (is_due)
                complete(entry);
        }
    }
    return n_visited;
}

int doca_flow_entries_process(port_t port, uint16_t queue, uint64_t timeout_us, uint32_t most)
{
    visit_queue(port, queue, false);
    return DOCA_SUCCESS;
}

int doca_flow_aging_handle(port_t port, uint16_t queue, uint64_t quota, uint64_t most)
{
    return visit_queue(port, queue, true);
}

static entry_t track(entry_t entry, uint32_t flags, part_t origin, part_t reply)
{
    CHECK(entry && entry->magic == AN_ENTRY && is_part(origin, TAG_MATCH) &&
          is_part(reply, TAG_MATCH));
    entry->dst_port = origin->dst_port;
    entry->reply_port = reply->dst_port;
    entry->ct_flags = flags;
    entry->counter_type = COUNTER_OWN;
    return entry;
}

#if STANDIN_E
int doca_flow_ct_entry_prepare(uint16_t queue, pipe_t pipe, uint32_t flags, part_t origin,
                               uint32_t origin_hash, part_t reply, uint32_t reply_hash,
                               entry_t *entry, bool *found)
{
    *entry = new_entry(queue, pipe, PIPE_CT);
    *found = false;
    return DOCA_SUCCESS;
}

int doca_flow_ct_add_entry(uint16_t queue, pipe_t pipe, uint32_t flags, part_t origin, part_t reply,
                           part_t origin_actions, part_t reply_actions, part_t origin_fwd,
                           part_t reply_fwd, uint32_t timeout, void *context, entry_t entry)
{
    CHECK(is_part(reply_actions, TAG_ACTIONS) && is_part(reply_fwd, TAG_FWD) &&
          timeout == STANDIN_TIMEOUT);
    track(entry, flags, origin, reply);
    return DOCA_SUCCESS;
}
#elif STANDIN_C
int doca_flow_ct_add_entry(uint16_t queue, pipe_t pipe, uint32_t flags, part_t origin, part_t reply,
                           uint32_t origin_meta, uint32_t reply_meta, uint32_t timeout,
                           void *context, entry_t *entry)
{
    CHECK(timeout == STANDIN_TIMEOUT);
    *entry = track(new_entry(queue, pipe, PIPE_CT), flags, origin, reply);
    return DOCA_SUCCESS;
}
#else
int doca_flow_ct_add_entry(port_t port, uint16_t queue, uint32_t flags, part_t origin, part_t reply,
                           uint32_t origin_meta, uint32_t reply_meta, void *context, entry_t *entry)
{
    *entry = track(new_entry(queue, real_port(port)->newest_pipe, PIPE_CT), flags, origin, reply);
    return DOCA_SUCCESS;
}
#endif

#if STANDIN_C
int doca_flow_ct_rm_entry(uint16_t queue, pipe_t pipe, uint32_t flags, entry_t entry)
#else
int doca_flow_ct_rm_entry(port_t port, uint16_t queue, uint32_t flags, entry_t entry)
#endif
{
    return remove_entry(queue, flags, entry);
}
