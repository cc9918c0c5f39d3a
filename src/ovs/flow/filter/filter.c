/* Applies a filter to flows, and tells of the keys that none of them has. */
#include "ovs/flow/filter/filter.h"

#include <stdio.h>

#include "base/names.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/filter/clause.h"

/* Enough flows to see which keys a dump has, if they are spread over it. */
#define MOST_SAMPLED 20000
#define LONGEST_KEY 64

static bool holds(const struct dps_filter_term *term, struct dps_dissector *dissector)
{
    /* The first part of "or" that holds decides it, and the first of "and" that does not. */
    bool decisive = term->type == DPS_TERM_ANY;
    bool result = term->clause ? dps_clause_search(term->clause, dissector, false) : !decisive;
    for (const struct dps_filter_term *part = term->first; part && result != decisive;
         part = part->next)
        result = holds(part, dissector);
    return result != term->is_negated;
}

bool dps_filter_asks_for_drops(const struct dps_filter *filter)
{
    for (const struct dps_clause *clause = filter ? filter->clauses : NULL; clause;
         clause = clause->next) {
        if (dps_path_is_drop(clause->paths[DPS_OPENFLOW].at))
            return true;
    }
    return false;
}

bool dps_filter_highlight(struct dps_filter *filter, struct dps_dissector *dissector)
{
    if (!filter || !holds(filter->root, dissector))
        return false;
    dps_dissect_head(dissector);
    for (struct dps_clause *clause = filter->clauses; clause; clause = clause->next)
        dps_clause_search(clause, dissector, true);
    return true;
}

/* The key is empty for the flows that the filter rejects. */
static void key_holds(const void *filter, struct dps_dissector *dissector, struct dps_buf *key)
{
    if (holds(((const struct dps_filter *)filter)->root, dissector))
        dps_buf_putc(key, '1');
}

int dps_filter_select(struct dps_filter *filter, struct dps_dump *dump, struct dps_error *err)
{
    dump->selected.n = 0;
    if (!filter)
        return dps_dump_list_all(dump, &dump->selected, err);
    struct dps_groups groups;
    int rc = dps_groups_of_dump(&groups, dump, key_holds, filter, err);
    DPS_EACH (group, &groups.list) {
        for (size_t i = 0; !rc && group->key.len && i < group->n_flows; i++)
            rc = dps_array_push(&dump->selected, group->flows[i]) ? 0 : dps_no_memory(err);
    }
    dps_groups_free(&groups);
    return rc;
}

struct key_check {
    const struct dps_dump *dumps;
    size_t n_dumps;
    enum dps_flow_kind kind;
    struct dps_dissector dissector;
    struct dps_intern keys; /* Each with its NUL. */
};

/* Tries a clause on all flows.  Selecting may have skipped it, once earlier clauses had decided. */
static void look_everywhere(struct key_check *check, struct dps_clause *clause)
{
    for (const struct dps_dump *dump = check->dumps; dump < check->dumps + check->n_dumps; dump++) {
        for (size_t i = 0; i < dump->flows.n && !clause->found; i++) {
            dps_dissector_start(&check->dissector, &dump->flows.at[i]);
            dps_clause_search(clause, &check->dissector, false);
        }
    }
}

static void note_keys(struct key_check *check, const struct dps_value *value, char *path,
                      size_t len)
{
    len = value->is_action ? 0 : len;
    if (len + value->name.len + 2 > LONGEST_KEY)
        return;
    if (value->name.len) {
        if (len)
            path[len++] = '.';
        *(char *)mempcpy(path + len, value->name.at, value->name.len) = '\0';
        len += value->name.len;
        struct dps_slice key = { path, len + 1 };
        check->dissector.failed |= dps_intern(&check->keys, key) == DPS_NO_ID;
    }
    for (const struct dps_value *member = value->first; member; member = member->next) {
        char inner[LONGEST_KEY];
        note_keys(check, member, memcpy(inner, path, len), len);
    }
}

static void sample_keys(struct key_check *check, const struct dps_dump *dump)
{
    struct dps_dissector *dissector = &check->dissector;
    for (size_t i = 0; i < dump->flows.n; i += 1 + dump->flows.n / MOST_SAMPLED) {
        dps_dissector_start(dissector, &dump->flows.at[i]);
        dps_items *parts[] = { dps_dissect_head(dissector), dps_dissect_tail(dissector) };
        for (size_t part = 0; part < DPS_COUNT(parts); part++) {
            for (size_t j = 0; j < parts[part]->n; j++)
                note_keys(check, dps_item_value(dissector, &parts[part]->at[j]),
                          (char[LONGEST_KEY]){ 0 }, 0);
        }
    }
}

static const char *nearest_key(struct key_check *check, const struct dps_clause *clause)
{
    /* A key that we know is no typing error: tp_dst is no advice to one who asks for nw_dst. */
    const struct dps_key_paths *paths = &clause->paths[check->kind];
    if (paths->n > 1 || clause->protocol ||
        (paths->at->n_parts == 1 && (paths->at->field || paths->at->action)))
        return NULL;
    for (size_t i = 0, n = check->keys.keys.n ? 0 : check->n_dumps; i < n; i++)
        sample_keys(check, &check->dumps[i]);

    char typed[LONGEST_KEY];
    snprintf(typed, sizeof typed, "%.*s", DPS_SLICE_ARGS(clause->key));
    struct dps_guess guess = { .typed = typed };
    for (size_t i = 0; i < check->keys.keys.n; i++)
        dps_guess_offer(&guess, check->keys.keys.at[i].at);

    /* The flows may have it under another name. */
    const struct dps_key_path *path = &clause->paths[DPS_OPENFLOW].at[0];
    for (const struct dps_keyword *name = dps_keywords_of(DPS_OPENFLOW_FIELDS);
         name->key && !path->field && !path->action; name++)
        dps_guess_offer(&guess, name->text);
    return guess.best && strcmp(guess.best, typed) != 0 ? guess.best : NULL;
}

static bool repeats_earlier(const struct dps_filter *filter, const struct dps_clause *clause)
{
    const struct dps_clause *first = filter->clauses;
    while (!dps_slice_equal(first->key, clause->key))
        first = first->next;
    return first != clause;
}

int dps_filter_check_keys(struct dps_filter *filter, const struct dps_dump *dumps, size_t n_dumps,
                          void (*tell)(struct dps_slice key, const char *nearest),
                          struct dps_error *err)
{
    struct key_check check = { dumps, n_dumps };
    for (size_t i = 0; i < n_dumps && !check.kind; i++)
        check.kind = dumps[i].flows.n ? dumps[i].flows.at->kind : DPS_NO_KIND;
    for (struct dps_clause *clause = filter && check.kind ? filter->clauses : NULL; clause;
         clause = clause->next) {
        if (clause->found || repeats_earlier(filter, clause))
            continue;
        look_everywhere(&check, clause);
        if (!clause->found)
            tell(clause->key, nearest_key(&check, clause));
    }
    bool failed = check.dissector.failed;
    dps_dissector_free(&check.dissector);
    dps_intern_free(&check.keys);
    return failed ? dps_no_memory(err) : 0;
}
