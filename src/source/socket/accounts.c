#include "source/socket/accounts.h"

/* Of a table, in all namespaces together.  Rows in trouble may be twice as many. */
#define MAX_ROWS 1000

/* A sum outlasts its last connection, since the next one often comes soon. */
#define LINGER_NS (60 * DPS_SECOND)

static bool is_sum(unsigned table)
{
    return table >= DPS_SOCKETS_BY_LISTENER && table <= DPS_SOCKETS_BY_PROCESS;
}

static struct dps_slice key_of(const struct dps_row *row)
{
    return (struct dps_slice){ row->labels, row->labels_len };
}

static void list_labels(const struct dps_account_key *key, const char **labels)
{
    static const struct dps_socket_owner nobody;
    const struct dps_socket_owner *owner = key->owner ?: &nobody;
    const struct dps_workload *workload = &owner->workload;
    const char *of_owner[DPS_N_OWNER_LABELS] = { owner->name,         owner->pid_text,
                                                 workload->cgroup,    workload->unit,
                                                 workload->container, workload->pod };
    size_t n = 0;
    for (; n < DPS_COUNT(key->labels) && key->labels[n]; n++)
        labels[n] = key->labels[n];
    memcpy(labels + n, of_owner, sizeof of_owner);
}

struct dps_socket_account *dps_account_join(struct dps_socket_accounts *accounts,
                                            struct dps_sample *sample,
                                            const struct dps_account_key *key)
{
    struct dps_block *block = &sample->blocks[key->table];
    struct dps_buf *packed = &sample->keyed[key->table].packed;
    const char *labels[DPS_COUNT(key->labels) + DPS_N_OWNER_LABELS];
    list_labels(key, labels);
    dps_buf_clear(packed);
    for (size_t i = 0; i < block->table->n_labels; i++)
        dps_put_string(packed, labels[i]);

    __typeof__(*accounts->tables) *table = &accounts->tables[key->table];
    struct dps_socket_account **known = dps_map_find(table, dps_buf_slice(packed));
    if (known) {
        (*known)->n_sockets++;
        return *known;
    }
    if (block->rows.n >= (size_t)MAX_ROWS * (key->is_urgent ? 2 : 1))
        return NULL;
    struct dps_socket_account *account = calloc(1, sizeof *account);
    struct dps_row *row = account ? dps_block_add(block, labels) : NULL;
    table->keys.borrows = true;
    if (!row || !dps_map_add(table, key_of(row), account)) {
        dps_block_retire(block, row);
        free(account);
        return NULL;
    }
    row->born_ns = key->born_ns;
    account->row = row;
    account->n_sockets = 1;
    return account;
}

void dps_account_leave(struct dps_socket_account **accountp)
{
    if (*accountp)
        (*accountp)->n_sockets--;
    *accountp = NULL;
}

static void publish(struct dps_socket_account *account, struct dps_block *block, bool is_whole_sum)
{
    if (is_whole_sum)
        account->known |= DPS_BIT(DPS_TCP_RTT) - 1;
    if (account->n_rtts)
        dps_account_set(account, DPS_TCP_RTT, account->rtt_sum_ns / account->n_rtts);
    DPS_EACH_BIT (metric, account->known) {
        dps_values_set(dps_block_values(block, account->row), metric, account->values[metric]);
        if (block->table->metrics[metric].kind != DPS_COUNTER)
            account->values[metric] = 0;
    }
    account->known = account->rtt_sum_ns = account->n_rtts = 0;
}

static void publish_table(struct dps_socket_accounts *accounts, struct dps_sample *sample,
                          unsigned index)
{
    __typeof__(*accounts->tables) *table = &accounts->tables[index];
    struct dps_block *block = &sample->blocks[index];
    int64_t linger_ns = is_sum(index) && block->rows.n < MAX_ROWS ? LINGER_NS : 0;
    size_t n_kept = 0;
    DPS_EACH (account, table) {
        publish(*account, block, is_sum(index));
        if ((*account)->n_sockets || !(*account)->used_ns)
            (*account)->used_ns = sample->time_ns;
        if ((*account)->n_sockets || sample->time_ns - (*account)->used_ns < linger_ns) {
            table->at[n_kept++] = *account;
        } else {
            dps_block_retire(block, (*account)->row);
            free(*account);
        }
    }
    if (n_kept == table->n)
        return;
    table->n = n_kept;
    dps_intern_free(&table->keys);
    table->keys.borrows = true;
    DPS_EACH (account, table) {
        if (dps_intern(&table->keys, key_of((*account)->row)) == DPS_NO_ID)
            break;
    }
}

void dps_accounts_publish(struct dps_socket_accounts *accounts, struct dps_sample *sample,
                          bool has_sums)
{
    for (unsigned table = 0; table < DPS_N_SOCKET_TABLES; table++) {
        if (has_sums || !is_sum(table))
            publish_table(accounts, sample, table);
    }
}

void dps_accounts_free(struct dps_socket_accounts *accounts, struct dps_sample *sample)
{
    for (unsigned table = 0; table < DPS_N_SOCKET_TABLES; table++) {
        DPS_EACH (account, &accounts->tables[table]) {
            if (sample)
                dps_block_retire(&sample->blocks[table], (*account)->row);
            free(*account);
        }
        dps_map_free(&accounts->tables[table]);
    }
}
