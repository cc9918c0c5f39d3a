/* The calls that a queue makes for each entry.  They take no lock. */
#include "preload/entries.h"

#include "preload/config.h"
#include "preload/route.h"

#define SERIALS_PER_BATCH 1024
#define STATUS_ERROR 2
#define OPERATION_ADD 0
#define OPERATION_DELETE 1

/* An add may complete, and its entry fail or be removed, before it returns and we have heard of
 * that entry.  So each thread remembers the last handles that it has seen go without knowing them.
 */
static SPY_THREAD_LOCAL struct {
    uint64_t count;
    spy_word handles[16];
} strangers;

static _Atomic spy_word program_callback;

uint64_t spy_next_serial(void)
{
    static _Atomic uint64_t n_taken;
    static SPY_THREAD_LOCAL uint64_t last;
    if (last % SERIALS_PER_BATCH == 0)
        last = atomic_fetch_add(&n_taken, SERIALS_PER_BATCH);
    /* A state holds 43 bits of it, and they must not all be 0. */
    return last++ % ((UINT64_C(1) << (64 - SPY_SERIAL_SHIFT)) - 1) + 1;
}

static void note_stranger(spy_word handle)
{
    strangers.handles[strangers.count++ % SPY_COUNT(strangers.handles)] = handle;
}

static bool forget(struct spy_table *table, spy_word entry)
{
    struct spy_found found = spy_table_retire(table, entry);
    spy_slot_settle(found, false);
    return found.slot;
}

spy_word spy_forward_add(struct spy_call *call)
{
    static SPY_THREAD_LOCAL spy_word last_added;
    last_added = 0;
    uint64_t first = strangers.count;
    spy_word given = call->args[call->signature->entry];
    spy_word entry = call->signature->out ? spy_forward_for_handle(call)
                     : spy_forward(call)  ? given
                                          : 0;
    /* The library has made it through another of its exports, and so we have it already. */
    if (entry == last_added && entry)
        forget(spy_table_of(entry), entry);
    last_added = entry;
    if (strangers.count - first > SPY_COUNT(strangers.handles))
        return 0;
    for (uint64_t i = first; i < strangers.count; i++) {
        if (strangers.handles[i % SPY_COUNT(strangers.handles)] == entry)
            return 0;
    }
    return entry;
}

void spy_forward_remove(struct spy_call *call, struct spy_table *table, spy_word key)
{
    struct spy_found found = spy_table_retire(table, key);
    bool removed = spy_forward(call);
    spy_slot_settle(found, !removed);
    if (removed && !found.slot)
        note_stranger(key);
}

static void on_completion(spy_word entry, spy_word queue, spy_word status, spy_word operation,
                          spy_word context)
{
    int error = errno;
    bool added = (uint32_t)operation == OPERATION_ADD, failed = (uint32_t)status == STATUS_ERROR;
    if (spy_has_withdrawn()) {
        /* In the child of a fork, nobody would end a query that was under way. */
    } else if (added && failed) {
        if (!forget(spy_table_of(entry), entry) && !forget(&spy_connections, entry))
            note_stranger(entry);
    } else if ((uint32_t)operation == OPERATION_DELETE && !failed) {
        /* The library removes some connections by itself. */
        forget(&spy_connections, entry);
    }
    errno = error;
    void (*callback)(spy_word, spy_word, spy_word, spy_word, spy_word) =
        spy_pointer(program_callback);
    if (callback)
        callback(entry, queue, status, operation, context);
}

spy_word spy_chain_callback(spy_word callback)
{
    program_callback = callback;
    return (spy_word)on_completion;
}

void spy_on_add(struct spy_call *call)
{
    const struct spy_signature *signature = call->signature;
    /* A callback may free what the arguments point to. */
    spy_word list = call->args[signature->list];
    uint64_t list_bit = list ? spy_list_bit(list) : 0;
    enum spy_counting own =
        list ? spy_list_counting(list) : spy_monitor_counting(call->args[signature->monitor]);

    spy_word entry = spy_forward_add(call);
    const struct spy_owner *pipe = entry ? spy_owner_find(call->args[signature->pipe]) : NULL;
    if (!pipe)
        return;
    bool by_pipe = pipe->facts.counting == SPY_COUNTS_OWN || pipe->facts.counting_lists & list_bit;
    bool counted = own ? own == SPY_COUNTS_OWN : by_pipe;
    /* Those without a counter are kept too: an update may give them one, and to find a handle is
     * much quicker than to make sure that it is not there. */
    spy_table_add(spy_table_of(entry), entry,
                  spy_make_state(spy_next_serial(), pipe->number, counted), NULL);
}

static void set_counted(spy_word entry, bool counted)
{
    struct spy_found found;
    do {
        found = spy_table_find(spy_table_of(entry), entry);
    } while (found.slot &&
             !spy_slot_change(&found, (found.state & ~(uint64_t)SPY_COUNTED) | counted));
}

void spy_on_update(struct spy_call *call)
{
    enum spy_counting counting = spy_monitor_counting(call->args[call->signature->monitor]);
    if (spy_forward(call) && counting)
        set_counted(call->args[call->signature->entry], counting == SPY_COUNTS_OWN);
}

void spy_on_remove(struct spy_call *call)
{
    spy_word entry = call->args[call->signature->entry];
    /* The library will want it next, and so its cache miss and ours are one wait. */
    __builtin_prefetch(spy_pointer(entry), 1);
    spy_forward_remove(call, spy_table_of(entry), entry);
}
