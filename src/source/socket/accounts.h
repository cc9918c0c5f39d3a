/* The rows of one namespace.  Sockets add their increases to an account, whose counters therefore
 * start at zero and do not fall when a socket closes. */
#pragma once

#include "source/common/socket_owners.h"
#include "source/socket/tables.h"
#include "source/source.h"

struct dps_socket_account {
    struct dps_row *row;
    uint64_t known; /* The metrics that have a value in this frame. */
    uint64_t values[DPS_MAX_SOCKET_METRICS];
    uint64_t rtt_sum_ns, n_rtts;
    unsigned n_sockets; /* That point to it. */
    int64_t used_ns;    /* When one last did. */
};

/* All zeros is empty. */
struct dps_socket_accounts {
    DPS_MAP(struct dps_socket_account *) tables[DPS_N_SOCKET_TABLES]; /* By their rows' labels. */
};

struct dps_account_key {
    unsigned table;
    const char *labels[6];                /* Those before the process's, and then NULL. */
    const struct dps_socket_owner *owner; /* May be NULL. */
    int64_t born_ns;                      /* For a new row. */
    bool is_urgent;                       /* It may have the room that is kept for trouble. */
};

/* Finds or makes the account, and counts one more socket in it.  NULL if the table is full. */
struct dps_socket_account *dps_account_join(struct dps_socket_accounts *accounts,
                                            struct dps_sample *sample,
                                            const struct dps_account_key *key);

/* Sets '*accountp' to NULL, which it may be already. */
void dps_account_leave(struct dps_socket_account **accountp);

static inline void dps_account_add(struct dps_socket_account *account, size_t metric,
                                   uint64_t amount)
{
    account->known |= DPS_BIT(metric);
    account->values[metric] += amount;
}

static inline void dps_account_set(struct dps_socket_account *account, size_t metric,
                                   uint64_t level)
{
    account->known |= DPS_BIT(metric);
    account->values[metric] = level;
}

/* Puts the values into the sample, and retires the rows that have had no socket for a while.  The
 * sums of connections get values only with 'has_sums', which says that all have been added. */
void dps_accounts_publish(struct dps_socket_accounts *accounts, struct dps_sample *sample,
                          bool has_sums);

/* Retires the rows too, unless 'sample' is NULL. */
void dps_accounts_free(struct dps_socket_accounts *accounts, struct dps_sample *sample);
