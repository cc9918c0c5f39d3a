/* The calls that a queue makes for each entry.  They take no lock. */
#include "preload/entries.h"

#include "preload/config.h"
#include "preload/counting.h"
#include "preload/release.h"
#include "preload/route.h"

#define SERIALS_PER_BATCH 1024
#define STATUS_ERROR 2
#define OPERATION_ADD 0
#define OPERATION_DELETE 1

/* An entry may fail or be removed before the call that adds it returns, and so before it is in our
 * table.  Each thread therefore remembers the last few handles that went away unknown. */
static SPY_THREAD_LOCAL struct {
    uint64_t count;
    spy_word handles[16];
} unknown_removals;

static _Atomic spy_word program_callback;

/* Set once an entry waits for its completion.  Until then, completions need no lookup. */
static atomic_bool tracks_completions;

uint64_t spy_next_serial(void)
{
    static _Atomic uint64_t n_taken;
    static SPY_THREAD_LOCAL uint64_t last;
    if (last % SERIALS_PER_BATCH == 0)
        last = atomic_fetch_add(&n_taken, SERIALS_PER_BATCH);
    /* A slot's state holds 41 bits of the serial, which must not all be 0. */
    return last++ % ((UINT64_C(1) << (64 - SPY_SERIAL_SHIFT)) - 1) + 1;
}

static void note_unknown_removal(spy_word handle)
{
    unknown_removals.handles[unknown_removals.count++ % SPY_COUNT(unknown_removals.handles)] =
        handle;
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
    uint64_t first = unknown_removals.count;
    spy_word given = call->args[call->signature->entry];
    spy_word entry = call->signature->out ? spy_forward_for_handle(call)
                     : spy_forward(call)  ? given
                                          : 0;
    /* The library has added the entry through another intercepted function, so it is in the table
     * already. */
    if (entry == last_added && entry)
        forget(spy_table_of(entry), entry);
    last_added = entry;
    if (unknown_removals.count - first > SPY_COUNT(unknown_removals.handles))
        return 0;
    for (uint64_t i = first; i < unknown_removals.count; i++) {
        if (unknown_removals.handles[i % SPY_COUNT(unknown_removals.handles)] == entry)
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
        note_unknown_removal(key);
}

/* Gives an entry the outlook 'to', if the one that it has is among the bits of 'from'. */
static void change_outlook(spy_word entry, unsigned from, enum spy_outlook to)
{
    struct spy_found found;
    do {
        found = spy_table_find(spy_table_of(entry), entry);
    } while (found.slot && from >> spy_state_outlook(found.state) & 1 &&
             !spy_slot_change(&found, spy_state_with(found.state, to)));
}

void spy_track_completions(void)
{
    /* A store each time would have all queues fight over the cache line. */
    if (!tracks_completions)
        tracks_completions = true;
}

static void on_completion(spy_word entry, spy_word queue, spy_word status, spy_word operation,
                          spy_word context)
{
    int error = errno;
    bool added = (uint32_t)operation == OPERATION_ADD, failed = (uint32_t)status == STATUS_ERROR;
    if (spy_is_bypassed()) {
        /* The child of a fork has no reader thread, so waiting for a query would never end. */
    } else if (added && failed) {
        if (!forget(spy_table_of(entry), entry) && !forget(&spy_connections, entry))
            note_unknown_removal(entry);
    } else if (added && tracks_completions) {
        change_outlook(entry, 1U << SPY_BATCHED | 1U << SPY_FAILED, SPY_NEW);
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

/* Only the signatures of LPM adds name their flags. */
static bool waits_for_batch(const struct spy_call *call)
{
    uint32_t batch_flag = spy_release.family == 'G' ? 2 : 1;
    return (uint32_t)call->args[call->signature->flags] & batch_flag;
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
    enum spy_outlook outlook = spy_entry_outlook(&pipe->info, own, list_bit);
    if (outlook == SPY_NEW && waits_for_batch(call)) {
        outlook = SPY_BATCHED;
        spy_track_completions();
    }
    /* Entries without a counter are kept too: an update may give them one, and finding a handle is
     * much quicker than making sure that it is absent. */
    spy_table_add(spy_table_of(entry), entry,
                  spy_make_state(spy_next_serial(), pipe->number, outlook), NULL);
}

void spy_on_update(struct spy_call *call)
{
    const struct spy_signature *signature = call->signature;
    enum spy_counting own = spy_monitor_counting(call->args[signature->monitor]);
    if (!spy_forward(call) || own != SPY_COUNTS_OWN)
        return;
    const struct spy_owner *pipe = spy_owner_find(call->args[signature->pipe]);
    if (pipe)
        change_outlook(call->args[signature->entry], 1U << SPY_UNCOUNTED,
                       spy_entry_outlook(&pipe->info, own, 0));
}

void spy_on_remove(struct spy_call *call)
{
    spy_word entry = call->args[call->signature->entry];
    /* The library reads the entry next, so its cache miss can overlap with ours. */
    __builtin_prefetch(spy_pointer(entry), 1);
    spy_forward_remove(call, spy_table_of(entry), entry);
}
