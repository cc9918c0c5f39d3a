/* Our one thread: it waits for watchers, reads the counters for them, and tidies up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Does nothing from the second call on. */
void spy_start_service(void);

/* snapshot.c: reads all counters, and hands the records over in pieces until 'send' says stop. */
typedef bool spy_sender(void *arg, const void *bytes, size_t len);
void spy_take_snapshot(spy_sender *send, void *arg);

/* server.c.  The first runs on the program's thread, where the environment is safe to read. */
void spy_prepare_server(void);
void spy_start_server(void);
