/* Decides, at the first call of each export, where its stub jumps from then on. */
#include <pthread.h>
#include <stdatomic.h>

#include "preload/owners.h"
#include "preload/release.h"
#include "preload/route.h"
#include "preload/system.h"

#define DOCA_ERROR_NOT_SUPPORTED 4

#ifdef __aarch64__
#define N_REGISTERS 8
#else
#define N_REGISTERS 6
#endif

#define NAME(name) "doca_flow_" #name,
#define FIRST_CALL(name) (void *)spy_first_call,

static const char *const names[] = { DPS_EXPORTS(NAME) };
static void *_Atomic reals[SPY_N_EXPORTS];
static const struct spy_signature *_Atomic signatures[SPY_N_EXPORTS];
static atomic_bool bypassed;

void *_Atomic spy_routes[SPY_N_EXPORTS] = { DPS_EXPORTS(FIRST_CALL) };
struct spy_release spy_release;

/* The loader is asked outside our lock: a constructor may call us while the loader holds its
 * own. */
static void detect_release_once(const void *fallback)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool known;
    if (known)
        return;
    struct spy_release release;
    spy_detect_release(&release, spy_find_real(names[FN_init]) ?: fallback);
    pthread_mutex_lock(&lock);
    bool first = !known;
    if (first)
        spy_release = release;
    known = true;
    pthread_mutex_unlock(&lock);
    if (first && !release.family)
        spy_warn("DOCA %s %s; its calls pass untouched, and no counter is read", release.version,
                 release.why_unknown);
}

/* These stand in for a function that the real library lacks, but the program has found in ours. */
static int refuse(void)
{
    return DOCA_ERROR_NOT_SUPPORTED;
}

static void *do_nothing(void)
{
    return NULL;
}

static void warn_of_unknown_signature(enum spy_export export)
{
    static atomic_bool warned[SPY_N_EXPORTS];
    bool frees = spy_export_frees(export);
    if (frees)
        spy_stop_querying();
    if (!atomic_exchange(&warned[export], true))
        spy_warn("the arguments of %s in DOCA %s are not known; it passes untouched, and %s",
                 names[export], spy_release.version,
                 frees ? "no counter is read any more" : "what it does is not seen");
}

static void *choose(enum spy_export export)
{
    void *real = spy_find_real(names[export]);
    if (!real)
        return export == FN_port_switch_get ? (void *)do_nothing : (void *)refuse;
    detect_release_once(real);
    bool watching = spy_release.family && !bypassed;
    reals[export] = real;
    signatures[export] = watching ? spy_find_signature(export, spy_release.family) : NULL;
    if (watching && !signatures[export])
        warn_of_unknown_signature(export);
    void *route = signatures[export] ? (void *)spy_known_call : real;
    spy_routes[export] = route;
    return route;
}

void *spy_choose_route(unsigned export)
{
    int error = errno;
    void *route = choose(export);
    errno = error;
    return route;
}

spy_word spy_intercept(unsigned export, const spy_word *registers, const spy_word *stack)
{
    /* Each indirect jump is dear where the processor may not predict them, as in many guests.  So
     * libc is asked for errno only once, and the two frequent handlers are called by name. */
    static SPY_THREAD_LOCAL int *errno_place;
    errno_place = errno_place ?: &errno;
    struct spy_call call;
    call.signature = signatures[export];
    call.real = reals[export];
    call.errno_place = errno_place;
    call.error = *errno_place;
    call.args[0] = 0;
    /* Word by word: a wider load would have to wait until the stub's stores are done. */
#pragma GCC unroll 8
    for (size_t i = 0; i < N_REGISTERS; i++)
        call.args[1 + i] = ((const volatile spy_word *)registers)[i];
#pragma GCC unroll 8
    for (size_t i = N_REGISTERS; i < SPY_MAX_ARGS; i++)
        call.args[1 + i] = i < call.signature->n_args ? stack[i - N_REGISTERS] : 0;
    if (call.signature->handle == spy_on_add)
        spy_on_add(&call);
    else if (call.signature->handle == spy_on_remove)
        spy_on_remove(&call);
    else
        call.signature->handle(&call);
    *call.errno_place = call.error;
    return call.result;
}

void spy_bypass(void)
{
    bypassed = true;
    for (size_t i = 0; i < SPY_N_EXPORTS; i++) {
        if (reals[i])
            spy_routes[i] = reals[i];
    }
}

bool spy_is_bypassed(void)
{
    return bypassed;
}
