#include "analysis/ledger.h"

/* When a book has twice as many entries that have ended, it is cut back to this. */
#define KEPT_ENDED 2048

static struct dps_ledger_book *find_book(const struct dps_ledger *ledger,
                                         const struct dps_watch *watch)
{
    DPS_EACH (book, &ledger->books) {
        if (book->watch == watch)
            return book;
    }
    return NULL;
}

bool dps_ledger_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_ledger *ledger = context;
    struct dps_ledger_row *row = state;
    if (!find_book(ledger, watch))
        (void)dps_array_push(&ledger->books, (struct dps_ledger_book){ watch });
    struct dps_ledger_book *book = find_book(ledger, watch);
    struct dps_ledger_entry *entry = calloc(1, sizeof *entry);
    if (!book || !entry || !dps_array_push(&book->entries, entry)) {
        free(entry);
        ledger->analyzer->watcher.failed = true;
        return false;
    }
    entry->table = row->watched.table;
    entry->row = dps_row_ref(row->watched.state.row);
    row->entry = entry;
    row->book = (size_t)(book - ledger->books.at);
    return true;
}

void dps_ledger_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_ledger_entry *entry = ((struct dps_ledger_row *)state)->entry;
    DPS_EACH_BIT (metric, move->known) {
        double value = move->by[metric];
        entry->total[metric] += value;
        entry->last[metric] = value;
        if (!(entry->known & DPS_BIT(metric)) || value > entry->peak[metric])
            entry->peak[metric] = value;
    }
    entry->known |= move->known;
    entry->first_ns = entry->first_ns ?: move->to_ns;
    entry->last_ns = move->to_ns;
    if (move->by[0] > 0 && dps_watched_metric(state)->kind == DPS_COUNTER) {
        struct dps_interval_sums rise = {
            move->from_ns, move->to_ns, (double)(move->to_ns - move->from_ns), { move->by[0] }
        };
        dps_interval_sums_extend(&entry->rose, &rise);
    }
}

static void free_entry(struct dps_ledger_entry *entry)
{
    dps_row_unref(entry->row);
    free(entry);
}

/* Forgets the oldest of the entries that have ended and rose by no more than 'most'. */
static void cut_back(struct dps_ledger_book *book, double most)
{
    size_t n_kept = 0;
    DPS_EACH (entry, &book->entries) {
        if (book->n_ended > KEPT_ENDED && (*entry)->has_ended && (*entry)->rose.sums[0] <= most) {
            free_entry(*entry);
            book->n_ended--;
        } else {
            book->entries.at[n_kept++] = *entry;
        }
    }
    book->entries.n = n_kept;
}

void dps_ledger_left(void *context, void *state)
{
    struct dps_ledger *ledger = context;
    struct dps_ledger_row *row = state;
    struct dps_ledger_book *book = &ledger->books.at[row->book];
    row->entry->has_ended = true;

    /* At the end of the stream all rows leave, and those must stay for the last judging. */
    if (ledger->analyzer->has_ended || ++book->n_ended < 2 * (size_t)KEPT_ENDED)
        return;
    for (unsigned digits = 0; book->n_ended > KEPT_ENDED; digits += 2)
        cut_back(book, digits < 64 ? (double)(DPS_BIT(digits) - 1) : __builtin_inf());
}

const dps_ledger_list *dps_ledger_entries(const struct dps_analyzer *analyzer,
                                          const struct dps_analysis_class *class,
                                          const struct dps_watch *watch)
{
    static const dps_ledger_list none;
    const struct dps_ledger_book *book = find_book(dps_analysis_state(analyzer, class), watch);
    return book ? &book->entries : &none;
}

void dps_ledger_free(void *state)
{
    struct dps_ledger *ledger = state;
    DPS_EACH (book, &ledger->books) {
        DPS_EACH (entry, &book->entries)
            free_entry(*entry);
        dps_array_free(&book->entries);
    }
    dps_array_free(&ledger->books);
}
