/* What a program has configured: read from its public structs, or gathered from its setters. */
#pragma once

#include "preload/owners.h"

struct spy_config {
    struct spy_owner_info info; /* Of a port or a pipe. */
    spy_word port;              /* A pipe's. */
    bool has_port_id, has_exact_port_id;
    spy_word callback; /* For the completion of entries. */
};

/* All zeros if nothing is known of it. */
void spy_config_read(enum spy_owner_kind kind, spy_word address, struct spy_config *config);

/* What a monitor or an ordered list asks to count.  The address may be 0. */
enum spy_counting spy_monitor_counting(spy_word monitor);
enum spy_counting spy_list_counting(spy_word list);

/* The bit of an ordered list in 'counting_lists'. */
uint64_t spy_list_bit(spy_word list);
