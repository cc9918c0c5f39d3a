/* Our two threads.  The service waits for watchers and tidies up; the reader queries for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Does nothing from the second call on. */
void spy_start_service(void);

/* snapshot.c: reads all counters, and hands the records over in pieces until 'send' says stop. */
typedef bool spy_sender(void *arg, const void *bytes, size_t len);
void spy_take_snapshot(spy_sender *send, void *arg);

/* reader.c.  The second is the reader's whole work, and returns after the service has called the
 * last.  The third is spy_take_snapshot() for the service, on whose thread it calls 'send'. */
void spy_reader_prepare(void);
void spy_reader_run(void);
void spy_reader_ask(spy_sender *send, void *arg);
void spy_reader_end(void);

/* server.c.  The first runs on the program's thread, where the environment is safe to read. */
void spy_prepare_server(void);
void spy_start_server(void);
