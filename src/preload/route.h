/* Between the stubs and C. */
#pragma once

#include "preload/call.h"

/* In stubs.S; only to be jumped to. */
void spy_first_call(void);
void spy_known_call(void);

extern void *_Atomic spy_routes[SPY_N_EXPORTS];

void *spy_choose_route(unsigned export);
spy_word spy_intercept(unsigned export, const spy_word *registers, const spy_word *stack);

/* From now on every call goes straight to the library.  For the child of a fork. */
void spy_bypass(void);
bool spy_is_bypassed(void);
