/* System calls, made so that they do not disturb the program. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The service has descriptors of its own, whose numbers the program uses too.  A sanitizer or
 * another preloaded library would mix them up, so they never pass through libc's functions. */
#define SPY_SYSCALL(name, ...) syscall(SYS_##name, __VA_ARGS__)

/* A line on stderr, unless that would block. */
void spy_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says, once, that something goes unwatched for lack of memory. */
void spy_warn_of_no_room(void);

/* The monotonic clock, to a few milliseconds. */
long spy_coarse_ns(void);

/* One round of waiting for the reader to end a query: a spin at first, later a short sleep. */
void spy_pause(unsigned round);

/* Closes all descriptors from 'first' on; with 'unshare', in a table that is this thread's own. */
bool spy_close_from(int first, bool unshare);

/* Moves the calling thread and 'other_thread' off the cores to which other threads are pinned. */
void spy_avoid_pinned_cores(pid_t other_thread);

/* Whether all of the program's threads have ended, and only our two keep it alive. */
bool spy_is_alone(void);
