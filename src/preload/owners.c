#include "preload/owners.h"

#include <pthread.h>

#include "preload/system.h"

#define OWN_LINE _Alignas(128)

struct spy_table spy_entries[SPY_ENTRY_TABLES], spy_shared, spy_connections = { .n_extra = 3 };

static struct spy_table handles;
static struct spy_owner *_Atomic program;
static atomic_bool stopped, any_gone;

/* Guards the creation and removal of owners; the calls for entries never take it.  It is never held
 * across a call into the library. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_serial;

static struct {
    OWN_LINE _Atomic uint64_t count; /* Odd during a query. */
    const struct spy_owner *_Atomic owner;
} queries;

void spy_owner_alias(const struct spy_owner *owner, spy_word handle)
{
    spy_table_add(&handles, handle, spy_make_state(owner->serial, owner->number, SPY_UNCOUNTED),
                  NULL);
}

struct spy_owner *spy_owner_add(const struct spy_owner_info *info)
{
    pthread_mutex_lock(&lock);
    struct spy_owner *owner = spy_owner_record_take();
    if (owner) {
        owner->serial = ++last_serial;
        owner->info = *info;
        owner->info.port = info->kind == SPY_PIPE ? info->port : owner->number;
        owner->counts_misses = info->counts_misses;
        owner->miss_outlook = info->kind == SPY_PIPE ? info->miss_outlook : SPY_NEW;
        owner->miss_backoff = owner->shared_backoff = owner->entry_backoff =
            (struct spy_backoff){ 0 };
        owner->n_holds = 0;
        owner->ct_pipe = 0;
        owner->is_gone = false;
        owner->is_used = true;
    }
    pthread_mutex_unlock(&lock);
    if (!owner)
        spy_warn_of_no_room();
    else if (info->handle)
        spy_owner_alias(owner, info->handle);
    if (info->kind == SPY_PROGRAM)
        program = owner;
    return owner;
}

struct spy_owner *spy_owner_find(spy_word handle)
{
    struct spy_found found = handle ? spy_table_find(&handles, handle) : (struct spy_found){ 0 };
    return found.slot ? spy_owner_at(spy_state_owner(found.state)) : NULL;
}

struct spy_owner *spy_owner_program(void)
{
    return program;
}

bool spy_query_begin(const struct spy_owner *owner)
{
    atomic_store_explicit(&queries.owner, owner, memory_order_release);
    queries.count++;
    return !stopped && !owner->n_holds && !owner->is_gone;
}

void spy_query_end(void)
{
    atomic_store_explicit(&queries.count, queries.count + 1, memory_order_release);
}

/* Waits for the query under way; any later one sees what the caller has set.  A query of an owner
 * that is not being freed is not waited for, since it may itself be waiting for a lock of the
 * library that the caller holds. */
static void wait_out_query(void)
{
    uint64_t count = queries.count;
    if (count % 2 == 0 || (!stopped && !queries.owner->n_holds))
        return;
    for (unsigned round = 0; queries.count == count; round++)
        spy_pause(round);
}

void spy_stop_querying(void)
{
    stopped = true;
    wait_out_query();
}

/* The owners that a call frees. */
struct owner_scope {
    struct spy_owner *top;
    enum spy_owner_kind kind;
    bool spares_top;
    uint64_t last_serial;
};

static bool is_within(const struct owner_scope *scope, const struct spy_owner *owner)
{
    if (!owner->is_used || owner->is_gone || owner->serial > scope->last_serial)
        return false;
    if (scope->spares_top && owner->info.kind != SPY_PIPE)
        return false;
    return scope->kind != SPY_PORT || owner->info.port == scope->top->number ||
           owner->info.port_is_unseen;
}

static void change_scope(const struct owner_scope *scope, int holds, bool gone)
{
    bool alone = scope->kind == SPY_PIPE;
    for (uint32_t i = alone ? scope->top->number : 0, end = alone ? i + 1 : spy_count_owners();
         i < end; i++) {
        struct spy_owner *owner = spy_owner_at(i);
        if (!is_within(scope, owner))
            continue;
        owner->is_gone = gone;
        owner->n_holds += (unsigned)holds;
    }
}

void spy_forward_freeing(struct spy_call *call, struct spy_owner *owner, enum spy_freeing freeing)
{
    if (!owner) {
        spy_forward(call);
        return;
    }
    pthread_mutex_lock(&lock);
    struct owner_scope scope = { owner, owner->info.kind, freeing == SPY_FREES_PIPES, last_serial };
    change_scope(&scope, 1, false);
    pthread_mutex_unlock(&lock);
    wait_out_query();

    bool gone = spy_forward(call) || freeing != SPY_FREES_ALL_IF_OK;
    pthread_mutex_lock(&lock);
    if (scope.kind == SPY_PROGRAM)
        program = NULL;
    change_scope(&scope, -1, gone);
    pthread_mutex_unlock(&lock);
    any_gone = true;
}

void spy_sweep(void)
{
    if (!atomic_exchange(&any_gone, false))
        return;
    uint32_t count = spy_count_owners();
    for (uint32_t i = 0; i < count; i++)
        spy_owner_at(i)->is_swept = spy_owner_at(i)->is_used && spy_owner_at(i)->is_gone;

    struct spy_table *tables[] = { &handles, &spy_shared, &spy_connections };
    for (size_t i = 0; i < SPY_COUNT(tables); i++)
        spy_table_sweep(tables[i]);
    for (size_t i = 0; i < SPY_ENTRY_TABLES; i++)
        spy_table_sweep(&spy_entries[i]);
    for (uint32_t i = 0; i < count; i++) {
        struct spy_owner *owner = spy_owner_at(i);
        if (!owner->is_swept && owner->is_used && owner->is_gone)
            any_gone = true;
        if (!owner->is_swept)
            continue;
        pthread_mutex_lock(&lock);
        spy_owner_record_put(owner);
        pthread_mutex_unlock(&lock);
    }
}
