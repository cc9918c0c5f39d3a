/* The sockets of one namespace, from one reading to the next.  A read of the source has three
 * steps: the tracker takes readings, the owners are searched for, and rows.h books the increases.
 */
#pragma once

#include "source/socket/accounts.h"
#include "source/socket/census.h"

/* A window that is closed for less than this is ordinary flow control. */
#define DPS_HELD_WINDOW_MS 250

/* What a socket's counters stood at when they were last booked. */
struct dps_socket_counts {
    uint32_t drops, retransmits, needless_retransmits, sent_segments;
    uint64_t read_bytes;
};

struct dps_tracked_socket {
    struct dps_socket_reading now;
    struct dps_socket_counts booked, summed; /* In its own row, and in the sums. */
    int64_t seen_ns, read_ns;                /* When it was first and last read. */
    int64_t booked_ns, summed_ns;            /* Up to when its times have been counted. */
    int64_t cpu_ns;                          /* Of its owner at 'booked_ns', or 0. */
    uint32_t booked_queue;
    int fd; /* Its number in 'owner'. */

    bool is_gone;      /* A whole dump has lacked it. */
    bool is_in_flow;   /* It sends or receives packets that were dropped. */
    bool has_received; /* Packets have been seen in its queue, or it has dropped some. */
    bool knows_reads;  /* 'booked' has what had been read at 'booked_ns'. */
    bool lacks_drops;  /* It is older than the run, and its drops have no baseline yet. */
    bool is_lumped;    /* It is in the row of all other peers. */
    bool is_left_out;  /* A table had no room for it. */
    bool has_listener; /* Of a connection: it came from one. */

    struct dps_socket_owner *owner;        /* NULL until it has been found. */
    struct dps_socket_owner *booked_owner; /* The one whose name its rows have. */
    struct dps_socket_account *row, *sums[DPS_SOCKETS_BY_PROCESS + 1 - DPS_SOCKETS_BY_LISTENER];
};

/* All zeros is a namespace that has not been read. */
struct dps_socket_tracker {
    DPS_ARRAY(struct dps_tracked_socket) sockets;
    size_t n_sorted; /* That many are in the order of their ids. */
    struct dps_socket_accounts accounts;
    struct dps_socket_account *totals;

    /* For each kind: a time at which all its sockets were known, so that any other counts from zero
     * since then; or 0.  With 'is_only_clean', all that is known of that time is that none had lost
     * anything. */
    int64_t known_ns[DPS_N_SOCKET_KINDS];
    bool is_only_clean[DPS_N_SOCKET_KINDS];

    struct dps_socket_census census;
    uint64_t settings[DPS_N_SOCKET_KINDS]; /* rmem_max and somaxconn, or 0. */
    uint64_t n_left_out;

    int64_t visited_ns, dumped_ns, cost_ns;
    bool has_sums;   /* The present read has dumped its connections. */
    bool is_dormant; /* It has only a baseline: no rows, and no owners. */
    bool is_owed;    /* It has been troubled since its last dump. */
    bool is_watched; /* A socket was in trouble at that dump. */
};

/* Takes a reading.  Returns NULL if the socket is new, and 'has_room' is false or memory ran out.
 * The pointer lasts until the next call. */
struct dps_tracked_socket *dps_socket_tracker_take(struct dps_socket_tracker *tracker,
                                                   const struct dps_socket_reading *reading,
                                                   int64_t now_ns, bool has_room);

/* Replaces the latest reading of a socket. */
void dps_socket_update(struct dps_tracked_socket *socket, const struct dps_socket_reading *reading);

/* Must follow a dump or a lookup that may have added sockets. */
void dps_socket_tracker_sort(struct dps_socket_tracker *tracker);

/* Follows the dumps of one kind.  The sockets that they lacked are forgotten at the next sweep.  If
 * the dumps were not whole, those in trouble stay. */
void dps_socket_tracker_end_dump(struct dps_socket_tracker *tracker, enum dps_socket_kind kind,
                                 int64_t now_ns, bool is_whole);

void dps_socket_tracker_sweep(struct dps_socket_tracker *tracker);

/* Leaves all zeros.  Retires the rows too, unless 'sample' is NULL. */
void dps_socket_tracker_free(struct dps_socket_tracker *tracker, struct dps_sample *sample);

/* Whether its latest reading shows a loss, a full queue or a window that is held closed. */
bool dps_socket_is_in_trouble(const struct dps_tracked_socket *socket);

/* Takes the socket out of its rows. */
void dps_socket_leave_rows(struct dps_tracked_socket *socket);
