/* Our two threads.  The service thread answers clients and frees slots; the reader thread queries
 * DOCA for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Does nothing from the second call on. */
void spy_start_service(void);

/* snapshot.c: reads all counters, and hands the records over in pieces until 'send' says stop. */
typedef bool spy_sender(void *arg, const void *bytes, size_t len);
void spy_take_snapshot(spy_sender *send, void *arg);

/* reader.c.  spy_reader_run() is the reader's main loop, and returns after the service has called
 * spy_reader_end().  The service calls spy_reader_ask() to have a snapshot taken; 'send' then runs
 * on the service's thread. */
void spy_reader_prepare(void);
void spy_reader_run(void);
void spy_reader_ask(spy_sender *send, void *arg);
void spy_reader_end(void);

/* server.c.  spy_prepare_server() runs on the program's thread, where the environment is safe to
 * read. */
void spy_prepare_server(void);
void spy_start_server(void);
