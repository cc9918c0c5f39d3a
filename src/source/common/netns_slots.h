/* Keeps one source's list of network namespaces: which it has, and which of them are due. */
#pragma once

#include "source/common/netns_finder.h"
#include "source/common/trouble.h"

/* It starts as zeros, but for the members before the blank line. */
struct dps_netns_slots {
    dps_netns_list *list;
    size_t state_size;
    void (*close_state)(void *state); /* May be NULL. */
    struct dps_netns_finder *finder;  /* NULL unless --netns is all. */
    struct dps_trouble_board *board;  /* May be NULL. */
    bool is_rationed;                 /* Among many namespaces, only some are due. */
    bool is_slow;
    bool hears_trouble; /* Without that, any namespace may be losing packets. */

    DPS_ARRAY(struct dps_netns_slot {
        struct dps_netns_entry *entry; /* NULL if the slot is vacant, or is not the finder's. */
        bool has_interest;             /* It is not quiet, and never will be again. */
        bool has_trouble;              /* That the source is yet to be told of. */
    })
    slots;
    uint64_t bit;        /* Ours among the directory's followers. */
    uint64_t generation; /* The directory's, when the list last had all of it. */
    size_t next_quiet, next_troubled;
    double turns;     /* That quiet namespaces are owed. */
    bool has_leavers; /* The list has a namespace that is gone, and is yet to show as that. */
};

/* Makes the list.  False if memory ran out.  The slots are to be closed even then. */
bool dps_netns_slots_open(struct dps_netns_slots *slots, const dps_names *chosen);

/* Around each read.  'troubled' has the inode numbers that were posted since the read before, and
 * 'previous_ns' is the time of that read, or 0. */
void dps_netns_slots_begin(struct dps_netns_slots *slots, const struct dps_intern *troubled,
                           int64_t previous_ns, bool is_last);
void dps_netns_slots_end(struct dps_netns_slots *slots);

enum dps_netns_news {
    DPS_NETNS_NO_NEWS,
    DPS_NETNS_ARRIVAL,
    DPS_NETNS_DEPARTURE, /* The source keeps a namespace alive until its next read. */
};

/* What the next read would find. */
enum dps_netns_news dps_netns_slots_news(const struct dps_netns_slots *slots);

/* Calls 'close_state' for each namespace.  The states last until dps_netns_slots_free(). */
void dps_netns_slots_close(struct dps_netns_slots *slots);
void dps_netns_slots_free(struct dps_netns_slots *slots);
