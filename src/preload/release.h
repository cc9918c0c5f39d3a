/* Which release of DOCA is loaded, and what that means for its structs. */
#pragma once

#include "preload/call.h"

/* Offsets in bytes are kept as SPY_AT(offset), so that 0 can mean that there is no such member. */
#define SPY_AT(offset) ((offset) + 1)

struct spy_layout {
    /* Members of the config structs, which are opaque from DOCA 2.7 on. */
    uint16_t config_size, config_flags, config_callback;
    uint16_t port_id;
    uint16_t pipe_name, pipe_type, pipe_root, pipe_miss, pipe_port, pipe_monitor;
    uint16_t pipe_n_lists, pipe_lists;

    uint16_t monitor_flags, monitor_type, monitor_shared_id, monitor_aging;
    uint16_t monitor_seconds, monitor_other_seconds; /* A second offset to try, if unsure. */
    bool tagged_lists; /* An ordered list is one array of typed elements, rather than two arrays. */
};

/* A query's result. */
struct spy_counts {
    uint64_t bytes, packets;
};

struct spy_release {
    char version[32];
    char family;             /* 0 if we must not rely on anything. */
    const char *why_unknown; /* The reason, worded to follow the version in a sentence. */
    struct spy_layout layout;
    unsigned ct_origin_flag; /* The flags for reply and shared are the next two bits. */

    /* These may be NULL. */
    int (*query_entry)(spy_word entry, struct spy_counts *);
    int (*query_miss)(spy_word pipe, struct spy_counts *);
    int (*query_port_miss)(spy_word port, struct spy_counts *);
    int (*query_shared)(int type, uint32_t *ids, struct spy_counts *, uint32_t n);
    int (*query_port_shared)(spy_word port, int type, uint32_t *ids, struct spy_counts *,
                             uint32_t n);
    int (*set_callback)(spy_word config, spy_word callback);
};

/* Set before the first call is intercepted, and constant from then on. */
extern struct spy_release spy_release;

/* Fills in the release of the library whose doca_flow_init() is at that address. */
void spy_detect_release(struct spy_release *release, const void *init);

/* library.c: the definition of 'name' that the program would get without us, or NULL.  Its library
 * then stays loaded. */
void *spy_find_real(const char *name);

/* The path of the library that holds 'address', without links, in PATH_MAX bytes; or "". */
void spy_library_path(const void *address, char *path);
