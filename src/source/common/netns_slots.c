#include "source/common/netns_slots.h"

#include "source/common/netns_directory.h"

/* Up to so many namespaces are all due in each read.  The more there are beyond that, the fewer
 * quiet ones have their turn, since the first and the last read use up the time. */
#define FEW 16
#define MAX_TROUBLED 32
#define FEWEST_TURNS 0.1

static const struct dps_netns vacant = { .name = "/proc/thread-self/fd/none", .label = "(gone)" };

static bool add_slot(struct dps_netns_slots *slots, struct dps_netns netns)
{
    if (!dps_array_reserve(&slots->slots, slots->slots.n + 1) ||
        !(netns.state = calloc(1, slots->state_size)))
        return false;
    slots->slots.at[slots->slots.n++] = (struct dps_netns_slot){ 0 };
    slots->list->at[slots->list->n++] = netns;
    return true;
}

static bool is_vacant(const struct dps_netns_slots *slots, size_t index)
{
    return slots->finder && index && !slots->slots.at[index].entry;
}

/* Looks on from '*indexp'.  False if there is no room. */
static bool find_vacancy(struct dps_netns_slots *slots, size_t *indexp)
{
    while (*indexp < slots->list->n && !is_vacant(slots, *indexp))
        ++*indexp;
    return *indexp < slots->list->n || (*indexp < slots->list->cap && add_slot(slots, vacant));
}

static void show_as_gone(struct dps_netns *netns)
{
    netns->identity = 0;
    netns->has_changed = true;
}

/* Rows are known by their labels, so a namespace waits until the source has let go of an earlier
 * one with its label.  The last read cannot wait, and does without the earlier one. */
static bool must_wait(struct dps_netns_slots *slots, const struct dps_netns_entry *entry,
                      bool is_last)
{
    for (size_t i = 1; entry->has_namesake && i < slots->list->n; i++) {
        struct dps_netns *other = &slots->list->at[i];
        const struct dps_netns_entry *earlier = slots->slots.at[i].entry;
        if (!earlier || !earlier->orphaned_ns || strcmp(other->label, entry->label) != 0)
            continue;
        if (!is_last)
            return true;
        show_as_gone(other);
    }
    return false;
}

static void take_arrivals(struct dps_netns_slots *slots, struct dps_netns_directory *directory,
                          int64_t previous_ns, bool is_last)
{
    bool has_all = true;
    size_t index = 1;
    DPS_EACH (item, &directory->entries) {
        struct dps_netns_entry *entry = *item;
        if (entry->door.fd < 0 || entry->taken & slots->bit)
            continue;
        bool has_label = dps_netns_directory_label(directory, entry, is_last || entry->gone_ns);
        if (!has_label || must_wait(slots, entry, is_last) || !find_vacancy(slots, &index)) {
            /* A name that is reused faster than we read must not leave a queue of namespaces. */
            if (entry->gone_ns) {
                entry->taken |= slots->bit;
                entry->released |= slots->bit;
                dps_netns_directory_release(directory, entry);
            }
            has_all = false;
            continue;
        }
        entry->taken |= slots->bit;
        slots->has_leavers |= entry->gone_ns != 0;
        slots->slots.at[index] = (struct dps_netns_slot){ entry, .has_trouble = entry->was_asked };
        struct dps_netns *netns = &slots->list->at[index];
        *netns = (struct dps_netns){ entry->path,
                                     entry->label,
                                     entry->identity,
                                     .has_changed = previous_ns != 0,
                                     .born_ns = entry->is_new ? previous_ns : 0,
                                     .door = &entry->door,
                                     .state = netns->state };
    }
    slots->generation = has_all ? directory->generation : 0;
}

/* A slow source may have to explain what a namespace lost in its last moments.  So it keeps one
 * until the drop source has been read since it went, and for one more read if that posted it. */
static void show_departures(struct dps_netns_slots *slots,
                            const struct dps_netns_directory *directory, bool is_last)
{
    slots->has_leavers = false;
    for (size_t i = 1; i < slots->list->n && !is_last; i++) {
        struct dps_netns_slot *slot = &slots->slots.at[i];
        if (!slot->entry || !slot->entry->gone_ns)
            continue;
        bool is_early = slot->entry->gone_ns > directory->tick_ns;
        if (slots->is_slow && slots->hears_trouble && (is_early || slot->has_trouble))
            slots->has_leavers = true;
        else
            show_as_gone(&slots->list->at[i]);
        slots->list->at[i].is_due = !is_early || !slots->is_slow;
    }
}

bool dps_netns_slots_open(struct dps_netns_slots *slots, const dps_names *chosen)
{
    dps_netns_list first = { 0 };
    bool is_open =
        dps_netns_list_add(&first, dps_netns_is_all(chosen) ? &(dps_names){ 0 } : chosen);
    size_t n_most = slots->finder ? DPS_MAX_NAMESPACES : first.n;
    is_open = is_open && dps_array_reserve(slots->list, n_most);
    DPS_EACH (netns, &first)
        is_open = is_open && add_slot(slots, *netns);
    dps_array_free(&first);

    if (is_open && slots->finder) {
        struct dps_netns_directory *directory = dps_netns_finder_lock(slots->finder);
        slots->bit = ~directory->followers & (directory->followers + 1);
        directory->followers |= slots->bit;
        take_arrivals(slots, directory, 0, false);
        dps_netns_finder_unlock(slots->finder);
    }
    bool is_crowded = slots->is_rationed && slots->list->n > FEW;
    DPS_EACH (netns, slots->list) {
        netns->is_due = !netns->door;
        netns->is_quiet = is_crowded && netns->door;
    }
    return is_open;
}

/* Makes up to 'quota' more namespaces due, going round from '*next'. */
static void give_turns(struct dps_netns_slots *slots, size_t *next, size_t quota, bool troubled)
{
    for (size_t i = 0; i < slots->list->n && quota; i++) {
        *next = (*next + 1) % slots->list->n;
        struct dps_netns *netns = &slots->list->at[*next];
        if (netns->is_due || is_vacant(slots, *next) ||
            (troubled && !slots->slots.at[*next].has_trouble))
            continue;
        netns->is_due = true;
        quota--;
    }
}

static size_t count_taken(const struct dps_netns_slots *slots)
{
    size_t n = 0;
    for (size_t i = 0; i < slots->list->n; i++)
        n += !is_vacant(slots, i);
    return n;
}

static void choose_due(struct dps_netns_slots *slots, bool wants_all)
{
    size_t n = count_taken(slots);
    bool is_crowded = slots->is_rationed && n > FEW;
    if (wants_all || !is_crowded) {
        give_turns(slots, &slots->next_quiet, n, false);
    } else {
        slots->list->at[0].is_due = true;
        give_turns(slots, &slots->next_troubled, MAX_TROUBLED, true);
        slots->turns += DPS_MAX((double)FEW * FEW * FEW / (double)(n * n), FEWEST_TURNS);
        give_turns(slots, &slots->next_quiet, (size_t)slots->turns, false);
        slots->turns -= (double)(size_t)slots->turns;
    }
    for (size_t i = 0; i < slots->list->n; i++) {
        struct dps_netns *netns = &slots->list->at[i];
        struct dps_netns_slot *slot = &slots->slots.at[i];
        netns->trouble = slots->board;
        netns->is_due |= netns->has_changed;
        netns->is_troubled = netns->is_due && (slot->has_trouble || !slots->hears_trouble);
        slot->has_trouble &= !netns->is_due;
        slot->has_interest |= netns->is_troubled || netns->born_ns || (!is_crowded && netns->door);
        netns->is_quiet = is_crowded && netns->door && !slot->has_interest;
    }
}

void dps_netns_slots_begin(struct dps_netns_slots *slots, const struct dps_intern *troubled,
                           int64_t previous_ns, bool is_last)
{
    for (size_t i = 0; i < slots->list->n; i++) {
        struct dps_netns *netns = &slots->list->at[i];
        netns->has_changed = netns->is_due = false;
        if (netns->is_named)
            dps_netns_refresh(netns, previous_ns);
        if (troubled->keys.n &&
            dps_intern_find(troubled, DPS_BYTES_OF(netns->identity)) != DPS_NO_ID)
            slots->slots.at[i].has_trouble = true;
    }
    if (slots->finder) {
        struct dps_netns_directory *directory = dps_netns_finder_lock(slots->finder);
        if (slots->generation != directory->generation || slots->has_leavers) {
            show_departures(slots, directory, is_last || !previous_ns);
            take_arrivals(slots, directory, previous_ns, is_last);
            slots->generation *= previous_ns != 0;
        }
        dps_netns_finder_unlock(slots->finder);
    }
    choose_due(slots, !previous_ns || is_last);
}

void dps_netns_slots_end(struct dps_netns_slots *slots)
{
    for (size_t i = 1; slots->finder && i < slots->list->n; i++) {
        struct dps_netns *netns = &slots->list->at[i];
        struct dps_netns_entry *entry = slots->slots.at[i].entry;
        if (!entry || netns->identity)
            continue;
        void *state = netns->state;
        if (slots->close_state)
            slots->close_state(state);
        *netns = vacant;
        netns->state = memset(state, 0, slots->state_size);
        slots->slots.at[i] = (struct dps_netns_slot){ 0 };

        struct dps_netns_directory *directory = dps_netns_finder_lock(slots->finder);
        entry->released |= slots->bit;
        dps_netns_directory_release(directory, entry);
        dps_netns_finder_unlock(slots->finder);
    }
}

enum dps_netns_news dps_netns_slots_news(const struct dps_netns_slots *slots)
{
    DPS_EACH (netns, slots->list) {
        if (netns->is_named && dps_netns_identify(netns->name) != netns->identity)
            return DPS_NETNS_DEPARTURE;
    }
    if (!slots->finder)
        return DPS_NETNS_NO_NEWS;

    enum dps_netns_news news = DPS_NETNS_NO_NEWS;
    const struct dps_netns_directory *directory = dps_netns_finder_lock(slots->finder);
    bool has_changed = slots->generation != directory->generation || slots->has_leavers;
    for (size_t i = 0; has_changed && i < directory->entries.n; i++) {
        const struct dps_netns_entry *entry = directory->entries.at[i];
        if (entry->door.fd < 0 || entry->released & slots->bit)
            continue;
        if (entry->gone_ns && entry->gone_ns <= directory->tick_ns)
            news = DPS_NETNS_DEPARTURE;
        else if (!(entry->taken & slots->bit))
            news = news ?: DPS_NETNS_ARRIVAL;
    }
    dps_netns_finder_unlock(slots->finder);
    return news;
}

void dps_netns_slots_close(struct dps_netns_slots *slots)
{
    for (size_t i = 0; slots->close_state && i < slots->slots.n; i++)
        slots->close_state(slots->list->at[i].state);
}

void dps_netns_slots_free(struct dps_netns_slots *slots)
{
    if (slots->bit) {
        struct dps_netns_directory *directory = dps_netns_finder_lock(slots->finder);
        directory->followers &= ~slots->bit;
        DPS_EACH (entry, &directory->entries) {
            (*entry)->taken &= ~slots->bit;
            (*entry)->released &= ~slots->bit;
        }
        dps_netns_finder_unlock(slots->finder);
    }
    DPS_EACH (netns, slots->list)
        free(netns->state);
    dps_array_free(slots->list);
    dps_array_free(&slots->slots);
}
