#include "ovs/flow/config/place.h"

#include <stdio.h>

/* A listing is held against so many bridges on either side of it, which keeps the time linear. */
#define MOST_CANDIDATES 64

/* So many flows tell which ports a dump uses. */
#define MOST_FLOWS_SCANNED 4096

/* So many listings may each go to every bridge of a host. */
#define MOST_SHARED_LISTINGS 256

#define MOST_NOTICES 5

/* Where something stands among all inputs. */
struct position {
    const struct dps_dump *input;
    const char *text;
};

struct candidate {
    struct dps_slice name; /* Or what its file is called, if the dump has no name. */
    struct position position;
    struct dps_bridges *input;
    struct dps_input_bridge *bridge;
};

typedef DPS_ARRAY(struct candidate) candidates;

struct entry {
    const struct dps_listing *listing;
    const struct dps_bridges *input;
    struct dps_slice name; /* That of its bridge, as the listing, a command or a heading has it. */
    struct position position;
    const struct candidate *candidate; /* Its bridge, or NULL. */
    bool is_guessed;                   /* No name ties it to a bridge. */
};

struct only_user {
    const struct candidate *candidate;
    size_t n_searched, n_found;
};

struct placer {
    candidates by_position, by_name;
    DPS_ARRAY(struct entry) entries; /* By position. */
    bool leads[DPS_N_LISTING_TYPES]; /* Such a listing comes before the first dump. */
    struct only_user users[2];       /* Of groups, and of meters. */
    dps_warn_fn *warn;
    size_t n_notices, n_shared;
    bool failed;
};

static int compare_positions(struct position a, struct position b)
{
    return DPS_COMPARE(a.input, b.input) ?: DPS_COMPARE((uintptr_t)a.text, (uintptr_t)b.text);
}

static int compare_entries(const void *a, const void *b)
{
    return compare_positions(((const struct entry *)a)->position,
                             ((const struct entry *)b)->position);
}

static int compare_names(const void *a_, const void *b_)
{
    const struct candidate *a = a_, *b = b_;
    return dps_slice_compare(a->name, b->name) ?: compare_positions(a->position, b->position);
}

/* The bridge that an input is called after, by its alias or its file. */
static struct dps_slice name_of_input(const struct dps_dump *input)
{
    if (input->bridge && input->has_guessed_bridge)
        return dps_slice_of(input->bridge);
    struct dps_location location = { 0 };
    dps_location_set_file(&location, dps_slice_of(dps_dump_short_name(input)));
    return location.bridge;
}

static void add_candidates(struct placer *placer, struct dps_bridges *input)
{
    DPS_EACH (bridge, &input->list) {
        const struct dps_input_section *first = bridge->dumps.n ? bridge->dumps.at[0] : NULL;
        struct candidate candidate = { bridge->location.bridge, { input->input }, input, bridge };
        if (first)
            candidate.position =
                (struct position){ first->input, first->first_flow ? first->first_flow->text
                                                 : first->spans.n  ? first->spans.at->text.at
                                                                   : NULL };
        if (!candidate.name.len && (input->list.n == 1 || candidate.position.input->is_member))
            candidate.name = name_of_input(candidate.position.input);
        placer->failed |= !dps_array_push(&placer->by_position, candidate);
    }
}

static void add_entries(struct placer *placer, const struct dps_bridges *input)
{
    DPS_EACH (listing, &input->listings.list) {
        const struct dps_input_section *section = listing->section;
        struct entry entry = {
            listing, input, listing->bridge, { section->input, listing->start }
        };
        /* OpenFlow may have cut the name of the bridge's own port. */
        struct dps_slice named = section->location.bridge;
        if (!entry.name.len ||
            dps_slice_equal(entry.name, dps_slice_take(named, DPS_OPENFLOW_NAME_BYTES)))
            entry.name = dps_is_shell_variable(named) ? DPS_SLICE("") : named;
        placer->failed |= !dps_array_push(&placer->entries, entry);
    }
}

static bool may_be_equal(struct dps_slice a, struct dps_slice b)
{
    return !a.len || !b.len || dps_slice_equal(a, b);
}

static bool is_on_host(const struct entry *entry, const struct candidate *candidate)
{
    const struct dps_location *own = &entry->listing->section->location;
    const struct dps_location *other = &candidate->bridge->location;
    return (entry->input == candidate->input || !entry->input->has_dumps) &&
           may_be_equal(own->host, other->host) && may_be_equal(own->container, other->container);
}

/* Of the candidates around 'next', the nearest that 'fits'.  Where listings come before their
 * dumps, those after the listing are tried first. */
static const struct candidate *
find_nearest(const struct placer *placer, const struct entry *entry, const candidates *list,
             size_t next, bool (*fits)(const struct entry *, const struct candidate *))
{
    bool goes_on = placer->leads[entry->listing->type];
    for (int side = 0; side < 2; side++, goes_on = !goes_on) {
        for (size_t k = 0; k < DPS_MIN(goes_on ? list->n - next : next, MOST_CANDIDATES); k++) {
            const struct candidate *candidate = &list->at[goes_on ? next + k : next - 1 - k];
            if (is_on_host(entry, candidate) && fits(entry, candidate))
                return candidate;
        }
    }
    return NULL;
}

static bool has_same_name(const struct entry *entry, const struct candidate *candidate)
{
    return dps_slice_equal(entry->name, candidate->name);
}

static const struct candidate *find_named(const struct placer *placer, const struct entry *entry)
{
    const struct candidate key = { entry->name, entry->position };
    size_t next = DPS_LOWER_BOUND(item, &placer->by_name, compare_names(item, &key) < 0);
    return find_nearest(placer, entry, &placer->by_name, next, has_same_name);
}

static size_t next_candidate(const struct placer *placer, const struct entry *entry)
{
    return DPS_LOWER_BOUND(item, &placer->by_position,
                           compare_positions(item->position, entry->position) < 0);
}

static void sort_by_name(struct placer *placer)
{
    placer->by_name.n = 0;
    DPS_EACH (candidate, &placer->by_position)
        placer->failed |= candidate->name.len && !dps_array_push(&placer->by_name, *candidate);
    dps_array_sort(&placer->by_name, compare_names);
}

/* Adds to 'words' what follows each 'key' in the first flows of a bridge, such as its ports. */
static void collect_arguments(struct placer *placer, const struct dps_input_bridge *bridge,
                              const char *key, struct dps_intern *words)
{
    size_t n_left = MOST_FLOWS_SCANNED;
    const struct dps_input_section *dump =
        bridge->dumps.n ? bridge->dumps.at[bridge->dumps.n - 1] : NULL;
    for (size_t i = 0; dump && i < dump->spans.n; i++) {
        const struct dps_input_span *span = &dump->spans.at[i];
        for (size_t k = 0; k < span->flows.n && n_left; k++, n_left--) {
            struct dps_slice rest = dps_flow_text(&span->flows.at[k]);
            while (dps_slice_eat_through(&rest, key)) {
                dps_slice_eat(&rest, "\"");
                struct dps_slice word = dps_slice_cut_while(&rest, dps_is_name_char);
                if (word.len && !dps_slice_starts(word, "NXM_") && !dps_slice_is(word, "LOCAL"))
                    placer->failed |= dps_intern(words, word) == DPS_NO_ID;
            }
        }
    }
}

/* How many of the ports that flows use are in 'listing', by number or by name. */
static size_t count_used_ports(const struct dps_listing *listing, const struct dps_intern *used)
{
    size_t n = 0;
    DPS_EACH (port, &listing->config.ports) {
        char number[sizeof "4294967295"];
        snprintf(number, sizeof number, "%u", port->number);
        struct dps_slice name = dps_slice_take(dps_slice_of(port->name), DPS_OPENFLOW_NAME_BYTES);
        n += dps_intern_find(used, dps_slice_of(number)) != DPS_NO_ID ||
             dps_intern_find(used, name) != DPS_NO_ID;
    }
    return n;
}

static bool may_name(const struct placer *placer, const struct entry *entry,
                     const struct candidate *candidate)
{
    return entry->listing->type <= DPS_LISTS_OF11_PORTS && entry->name.len &&
           is_on_host(entry, candidate) && !find_named(placer, entry);
}

/* The one listing of OpenFlow ports that stands with a dump, where each dump has its own. */
static const struct entry *find_neighbour(const struct placer *placer,
                                          const struct candidate *candidate)
{
    const struct entry *found = NULL;
    DPS_EACH (entry, &placer->entries) {
        if (entry->listing->type < DPS_LISTS_OF10_PORTS || !may_name(placer, entry, candidate))
            continue;
        size_t index = next_candidate(placer, entry) - !placer->leads[entry->listing->type];
        if (index != (size_t)(candidate - placer->by_position.at))
            continue;
        if (found && !dps_slice_equal(found->name, entry->name))
            return NULL;
        found = entry;
    }
    return found;
}

/* Finds the bridge of a dump without a name among those whose ports are listed, and that no other
 * dump is of.  It is the one that has most of the ports that the flows use.  Unless this
 * 'is_last_try', it takes such a port to name a dump. */
static void infer_name(struct placer *placer, struct candidate *candidate, bool is_last_try)
{
    struct dps_intern used = { .borrows = true };
    collect_arguments(placer, candidate->bridge, "in_port=", &used);
    collect_arguments(placer, candidate->bridge, "output:", &used);
    const struct entry *best = NULL, *neighbour = find_neighbour(placer, candidate);
    size_t most = 0;
    bool is_tied = false, has_choice = false;
    DPS_EACH (entry, &placer->entries) {
        if (!may_name(placer, entry, candidate))
            continue;
        size_t n = count_used_ports(entry->listing, &used);
        bool is_other = best && !dps_slice_equal(best->name, entry->name);
        has_choice |= is_other;
        is_tied = n > most ? false : is_tied || (is_other && n == most);
        if (!best || n > most) {
            best = entry;
            most = n;
        }
    }
    if (neighbour && count_used_ports(neighbour->listing, &used) == most) {
        best = neighbour;
        is_tied = false;
    }
    bool has_numbers =
        best && best->listing->is_whole && best->listing->type != DPS_LISTS_VSCTL_PORTS;
    bool is_sure = best && !is_tied && (most || is_last_try) &&
                   (2 * most >= used.keys.n || !(has_choice || has_numbers));
    const char *place = dps_dump_place(candidate->position.input);
    if (is_sure)
        candidate->name = candidate->bridge->location.bridge = best->name;
    if (is_sure && has_choice && placer->n_notices++ < MOST_NOTICES)
        dps_warnf(placer->warn, NULL, "%s: judging by its ports, this dump is of %.*s", place,
                  DPS_SLICE_ARGS(best->name));
    else if (!is_sure && is_last_try && best && placer->n_notices++ < MOST_NOTICES)
        dps_warnf(placer->warn, NULL,
                  "%s: the dump names no bridge, so no list of ports is used for it; %s", place,
                  candidate->position.input->is_member ? "call its file BRIDGE.flows"
                                                       : "-i BRIDGE,FILE names it");
    dps_intern_free(&used);
}

static void name_bridges(struct placer *placer)
{
    /* A listing that names the bridge after which a file is called shows that to be a bridge. */
    DPS_EACH (entry, &placer->entries) {
        const struct candidate *candidate = entry->name.len ? find_named(placer, entry) : NULL;
        if (candidate)
            candidate->bridge->location.bridge = candidate->name;
    }
    /* A dump that uses no port may be of the one bridge that the others leave. */
    for (int round = 0; round < 2; round++) {
        size_t n_inferred = 0;
        DPS_EACH (candidate, &placer->by_position) {
            bool is_guessed = candidate->position.input->has_guessed_bridge;
            if (candidate->bridge->location.bridge.len ||
                (is_guessed ? round : dps_looks_like_bridge(candidate->name)) ||
                n_inferred++ >= MOST_CANDIDATES)
                continue;
            infer_name(placer, candidate, round);
            sort_by_name(placer);
        }
    }
}

/* Where nothing tells better, "uplink-flows" in a bundle is of the bridge "uplink". */
static void accept_guessed_names(struct placer *placer)
{
    const candidates *all = &placer->by_position;
    DPS_EACH (candidate, all) {
        const struct dps_dump *input = candidate->position.input;
        bool is_alone = (candidate == all->at || candidate[-1].position.input != input) &&
                        (candidate + 1 == all->at + all->n || candidate[1].position.input != input);
        if (input->has_guessed_bridge && is_alone && !candidate->bridge->location.bridge.len)
            candidate->bridge->location.bridge = candidate->name;
    }
}

static bool is_any(const struct entry *entry, const struct candidate *candidate)
{
    return true;
}

static bool has_action(const struct dps_input_bridge *bridge, const char *action)
{
    DPS_EACH (dump, &bridge->dumps) {
        DPS_EACH (span, &(*dump)->spans) {
            DPS_EACH (flow, &span->flows) {
                if (dps_slice_find(dps_flow_actions(flow), action))
                    return true;
            }
        }
    }
    return false;
}

/* The only bridge whose flows use groups, or else meters; NULL if there is no such. */
static const struct candidate *find_only_user(struct placer *placer, enum dps_listing_type type)
{
    struct only_user *user = &placer->users[type == DPS_LISTS_METERS];
    for (; user->n_searched < placer->by_position.n && user->n_found < 2; user->n_searched++) {
        const struct candidate *candidate = &placer->by_position.at[user->n_searched];
        if (has_action(candidate->bridge, type == DPS_LISTS_METERS ? "meter" : "group:")) {
            user->candidate = candidate;
            user->n_found++;
        }
    }
    return user->n_found == 1 ? user->candidate : NULL;
}

/* Within a paste, a listing without a name goes with the dump beside it.  So does a file beside a
 * file of one dump, but the order of a bundle's members says nothing. */
static const struct candidate *guess_bridge(struct placer *placer, const struct entry *entry)
{
    const struct dps_listing *listing = entry->listing;
    const struct dps_dump *input = entry->position.input;
    const struct candidate *near =
        find_nearest(placer, entry, &placer->by_position, next_candidate(placer, entry), is_any);
    if (!near || placer->by_position.n == 1 || near->position.input == input)
        return near;
    const struct candidate *user = listing->config.groups.n || listing->config.meters.n
                                       ? find_only_user(placer, listing->type)
                                       : NULL;
    if (user && is_on_host(entry, user))
        return user;
    return !input->is_member && near->input->list.n == 1 ? near : NULL;
}

static const struct candidate *find_bridge(struct placer *placer, struct entry *entry)
{
    const candidates *all = &placer->by_position;
    struct entry named = *entry;
    if (!entry->name.len && !entry->position.input->has_dump)
        named.name = name_of_input(entry->position.input);
    const struct candidate *found = named.name.len ? find_named(placer, &named) : NULL;
    /* "br-int-monday" may be of br-int. */
    if (!found && !entry->name.len && entry->position.input->has_guessed_bridge &&
        dps_looks_like_bridge(named.name) && dps_slice_chr(named.name, '-')) {
        named.name.len -= dps_slice_after_last(named.name, '-').len + 1;
        return find_named(placer, &named);
    }
    if (!found && !entry->name.len && !dps_looks_like_bridge(named.name)) {
        entry->is_guessed = true;
        return guess_bridge(placer, entry);
    }
    /* The only dump of a paste has often lost its command.  Ports that may be its own have named it
     * by now. */
    if (found || all->n != 1 || entry->listing->type <= DPS_LISTS_FRAGMENT_MODE ||
        all->at->bridge->location.bridge.len || dps_looks_like_bridge(all->at->name))
        return found;
    entry->is_guessed = true;
    return is_on_host(entry, all->at) ? all->at : NULL;
}

static void give(struct placer *placer, const struct entry *entry,
                 const struct candidate *candidate)
{
    struct dps_input_bridge *bridge = candidate->bridge;
    if (entry->listing->type == DPS_LISTS_STATISTICS)
        placer->failed |= !dps_array_push(&bridge->sections, entry->listing->section);
    else
        placer->failed |= !dps_array_push(&bridge->listings, entry->listing);
}

/* What a bridge has got of one type of listing, without being named. */
struct guesses {
    const struct entry *first;
    bool is_ambiguous;
};

/* Two whole listings for one bridge are of two moments, or of two bridges.  The input's only bridge
 * takes the later, unless their names show that it could have only one of them. */
static void discard_ambiguous(struct placer *placer)
{
    DPS_MAP(struct guesses) by_bridge = { 0 };
    for (int round = 0; round < 2; round++) {
        DPS_EACH (entry, &placer->entries) {
            const struct dps_listing *listing = entry->listing;
            if (!entry->candidate || !listing->is_whole || listing->bridge.len ||
                (!entry->is_guessed && listing->section->reply))
                continue;
            const uintptr_t key[] = { (uintptr_t)entry->candidate->bridge, listing->type };
            struct guesses *guesses =
                dps_map_add(&by_bridge, DPS_BYTES_OF(key), (struct guesses){ entry });
            placer->failed |= !guesses;
            if (!guesses)
                break;
            const struct entry *first = guesses->first;
            if (!round && first != entry)
                guesses->is_ambiguous |=
                    !dps_slice_equal(first->name, entry->name) ||
                    (placer->by_position.n > 1 &&
                     (entry->is_guessed || first->listing->section == listing->section));
            if (round && guesses->is_ambiguous) {
                entry->candidate = NULL;
                entry->is_guessed = true;
            }
        }
    }
    dps_map_free(&by_bridge);
}

static void warn_of_homeless(struct placer *placer, const struct entry *entry)
{
    const struct dps_listing *listing = entry->listing;
    const char *what = listing->config.groups.n                ? "groups"
                       : listing->config.meters.n              ? "meters"
                       : listing->config.ports.n               ? "ports"
                       : listing->type == DPS_LISTS_STATISTICS ? "statistics"
                                                               : NULL;
    if (what && placer->by_position.n && placer->n_notices++ < MOST_NOTICES)
        dps_warnf(
            placer->warn, NULL,
            "warning: %s: left out %s that may be of any bridge; put each one's command above "
            "its output",
            dps_dump_place(entry->position.input), what);
}

static void give_to_host(struct placer *placer, const struct entry *entry)
{
    if (placer->n_shared++ == MOST_SHARED_LISTINGS)
        dps_warnf(
            placer->warn, NULL,
            "warning: %s: left out the lists of interfaces from here on, past the limit of %d",
            dps_dump_place(entry->position.input), MOST_SHARED_LISTINGS);
    if (placer->n_shared > MOST_SHARED_LISTINGS)
        return;
    DPS_EACH (candidate, &placer->by_position) {
        if (is_on_host(entry, candidate))
            give(placer, entry, candidate);
    }
}

static void place_all(struct placer *placer)
{
    DPS_EACH (entry, &placer->entries) {
        if (!dps_lists_all_bridges(entry->listing))
            entry->candidate = find_bridge(placer, entry);
    }
    discard_ambiguous(placer);
    DPS_EACH (entry, &placer->entries) {
        if (entry->candidate) {
            give(placer, entry, entry->candidate);
        } else if (entry->is_guessed) {
            warn_of_homeless(placer, entry);
        } else if (dps_lists_all_bridges(entry->listing)) {
            give_to_host(placer, entry);
        }
    }
}

/* A datapath has the ports of all bridges, and nothing else of theirs. */
static void place_in_datapaths(struct placer *placer)
{
    DPS_EACH (entry, &placer->entries) {
        enum dps_listing_type type = entry->listing->type;
        if (type == DPS_LISTS_DPIF_PORTS || type == DPS_LISTS_DPCTL_PORTS)
            give_to_host(placer, entry);
    }
}

bool dps_place_listings(struct dps_bridges *inputs, size_t n_inputs, enum dps_flow_kind kind,
                        dps_warn_fn *warn)
{
    struct placer placer = { .warn = warn };
    for (struct dps_bridges *input = inputs; input < inputs + n_inputs; input++) {
        add_entries(&placer, input);
        if (input->has_dumps)
            add_candidates(&placer, input);
    }
    dps_array_sort(&placer.entries, compare_entries);
    DPS_EACH (entry, &placer.entries)
        placer.leads[entry->listing->type] |= !next_candidate(&placer, entry);
    sort_by_name(&placer);
    if (kind == DPS_DATAPATH) {
        place_in_datapaths(&placer);
    } else {
        if (placer.entries.n)
            name_bridges(&placer);
        accept_guessed_names(&placer);
        place_all(&placer);
    }

    dps_array_free(&placer.by_position);
    dps_array_free(&placer.by_name);
    dps_array_free(&placer.entries);
    return !placer.failed;
}
