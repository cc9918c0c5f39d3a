/* An intercepted call.  Every argument of DOCA Flow is an integer or a pointer, so a call is a list
 * of words, and a signature says which word is what. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "preload/exports.h"

#define SPY_MAX_ARGS 13
#define SPY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* This library is loaded with the program, so it can use the model of TLS that needs no call and no
 * allocation. */
#define SPY_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

typedef uintptr_t spy_word;

#define SPY_NUMBER(name) FN_##name,
enum spy_export {
    DPS_EXPORTS(SPY_NUMBER) SPY_N_EXPORTS
};

struct spy_call;
typedef void spy_handler(struct spy_call *call);

struct spy_signature {
    enum spy_export export;
    const char *families; /* The letters of the families that it holds for; see release.c. */
    uint8_t n_args;
    spy_handler *handle;

    /* Positions, from 1; 0 if there is no such argument. */
    uint8_t pipe, port, monitor, list, flags;
    uint8_t entry, out, results;
};

struct spy_call {
    const struct spy_signature *signature;
    void *real;
    spy_word args[1 + SPY_MAX_ARGS]; /* By position.  The first is always 0. */
    spy_word result;
    int error;        /* The errno that the program is to see. */
    int *errno_place; /* The address of this thread's errno. */
};

/* NULL if the function's arguments are not known for that family. */
const struct spy_signature *spy_find_signature(enum spy_export export, char family);

/* Whether the library may free a handle in this call. */
bool spy_export_frees(enum spy_export export);

static inline void *spy_pointer(spy_word word)
{
    return (void *)word; /* NOLINT(performance-no-int-to-ptr) */
}

/* Calls the real function, once, and returns whether it has succeeded. */
static inline bool spy_forward(struct spy_call *call)
{
    typedef spy_word w;
    const w *a = call->args;
    *call->errno_place = call->error;
    call->result = ((w(*)(w, w, w, w, w, w, w, w, w, w, w, w, w))call->real)(
        a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
    call->error = *call->errno_place;
    return !(uint32_t)call->result;
}

/* Like spy_forward(), for a function that stores a handle through the argument 'out', which the
 * program may have left null.  Returns that handle, or 0. */
static inline spy_word spy_forward_for_handle(struct spy_call *call)
{
    spy_word own = 0, *argument = &call->args[call->signature->out];
    spy_word given = *argument, *place = given ? spy_pointer(given) : &own;
    *argument = (spy_word)place;
    spy_word handle = spy_forward(call) ? *place : 0;
    *argument = given;
    return handle;
}

/* lifecycle.c */
spy_handler spy_on_init, spy_on_destroy, spy_on_port_start, spy_on_port_stop, spy_on_flush,
    spy_on_switch_get, spy_on_default_miss, spy_on_pipe_create, spy_on_pipe_destroy;

/* config.c */
spy_handler spy_on_setter, spy_on_pipe_config, spy_on_config_destroy;

/* entries.c */
spy_handler spy_on_add, spy_on_update, spy_on_remove;

/* shared.c */
spy_handler spy_on_bind, spy_on_shared_get, spy_on_shared_put;

/* connections.c */
spy_handler spy_on_ct_add, spy_on_ct_remove, spy_on_ct_query;
