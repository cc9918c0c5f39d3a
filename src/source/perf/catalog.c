/* Implements source/event_catalog.h: goes through each kind of event, and tries those wanted. */
#include <fnmatch.h>
#include <stdio.h>

#include "base/file.h"
#include "source/common/net_event.h"
#include "source/perf/generic.h"
#include "source/perf/suggest.h"

/* Opening a tracepoint patches the kernel's code, and closing it takes tens of milliseconds.  All
 * that are on offer need the same privilege, so beyond a few the first speaks for the rest. */
#define TRACEPOINTS_TO_TRY 3

struct catalog {
    const struct dps_catalog_query *query;
    struct dps_resolver resolver;
    size_t n_listed;
    bool out_of_memory;
};

/* What became of an event. */
struct trial {
    struct dps_encoding encoding;
    int rc;
    bool was_tried;
    struct dps_error why;
};

static bool matches(const struct catalog *catalog, const char *text)
{
    const char *pattern = catalog->query->pattern;
    return !pattern ||
           (text && (strcasestr(text, pattern) || !fnmatch(pattern, text, FNM_CASEFOLD)));
}

static bool is_wanted(const struct catalog *catalog, const struct dps_catalog_entry *entry)
{
    return matches(catalog, entry->name) || !strcasecmp(catalog->query->pattern, entry->kind) ||
           matches(catalog, entry->aliases) || matches(catalog, entry->help);
}

static int open_briefly(struct dps_encoding *encoding, struct dps_error *err)
{
    struct dps_perf_target place = { 0, -1, -1 };
    struct dps_cpus cpus;
    dps_encoding_narrow(encoding);
    if (encoding->is_uncore && dps_pmu_cpus(encoding->codes.at, &cpus) &&
        dps_cpus_next(&cpus, &place.cpu))
        place.tid = -1;
    int fd = dps_encoding_open(encoding, encoding->codes.at, place, err);
    int rc = DPS_MIN(fd, 0);
    dps_close(&fd);
    return rc;
}

/* If 'stand_in' is not NULL, the event is only encoded, and takes its outcome from that trial. */
static struct trial try_event(struct catalog *catalog, const char *name,
                              const struct trial *stand_in)
{
    struct trial trial = { .was_tried = !stand_in };
    struct dps_net_event net;
    if (dps_is_net_event(name)) {
        trial.rc = dps_net_event_resolve(name, &net, &trial.why);
        return trial;
    }
    trial.rc = dps_resolve(&catalog->resolver, name, &trial.encoding, &trial.why);
    if (!trial.rc && stand_in) {
        trial.rc = stand_in->rc;
        trial.why = stand_in->why;
    } else if (!trial.rc) {
        trial.rc = open_briefly(&trial.encoding, &trial.why);
    }
    return trial;
}

/* Frees the trial's encoding. */
static void deliver(struct catalog *catalog, struct dps_catalog_entry entry, struct trial *trial)
{
    const struct dps_code *code = trial->encoding.codes.n ? trial->encoding.codes.at : NULL;
    if (code) {
        entry.is_encoded = true;
        entry.type = code->type;
        memcpy(entry.config, code->config, sizeof entry.config);
    }
    entry.obstacle = trial->rc ? trial->why.text : NULL;
    entry.is_user_only = trial->encoding.is_user_only;
    entry.was_tried = trial->was_tried;
    catalog->query->take(catalog->query->context, &entry);
    catalog->n_listed++;
    dps_encoding_free(&trial->encoding);
}

static void offer(struct catalog *catalog, struct dps_catalog_entry entry)
{
    if (!is_wanted(catalog, &entry))
        return;
    struct trial trial = try_event(catalog, entry.name, NULL);
    deliver(catalog, entry, &trial);
}

/* Shows the first event that opens, or else the first that has an encoding, or else the first. */
static void offer_definition(struct catalog *catalog, const struct dps_definition *definition)
{
    struct dps_buf help = { 0 };
    DPS_EACH (event, &definition->events)
        dps_buf_printf(&help, "%s%s", help.len ? " or " : "", *event);
    struct dps_catalog_entry entry = { definition->name, "counter", dps_buf_str(&help),
                                       .component = definition->component,
                                       .label = definition->label };
    struct trial best = { .rc = -ENOENT };
    for (size_t i = 0; i < definition->events.n && best.rc && is_wanted(catalog, &entry); i++) {
        struct trial trial = try_event(catalog, definition->events.at[i], NULL);
        bool is_better = !i || !trial.rc || (trial.encoding.codes.n && !best.encoding.codes.n);
        dps_encoding_free(is_better ? &best.encoding : &trial.encoding);
        if (is_better) {
            best = trial;
            entry.event = definition->events.at[i];
        }
    }
    if (best.rc == -ENOENT && !best.encoding.codes.n)
        dps_reject(&best.why, best.rc, "none of its events exists for this CPU");
    if (entry.event)
        deliver(catalog, entry, &best);
    dps_buf_free(&help);
}

static void list_generic(struct catalog *catalog)
{
    struct dps_generic event;
    for (size_t i = 0; dps_generic_at(i, &event); i++)
        offer(catalog,
              (struct dps_catalog_entry){ event.name, event.kind, event.help, event.aliases });
}

static void list_sysfs(struct catalog *catalog)
{
    struct dps_buf terms = { 0 };
    DPS_EACH (pmu, &catalog->resolver.pmus) {
        dps_names events = { 0 };
        catalog->out_of_memory |= !dps_pmu_list_events(pmu->name, &events);
        DPS_EACH (event, &events) {
            char name[DPS_MAX_EVENT_NAME];
            snprintf(name, sizeof name, "%s/%s/", pmu->name, *event);
            offer(catalog, (struct dps_catalog_entry){
                               name, "sysfs", dps_pmu_read(pmu->name, "events", *event, &terms) });
        }
        dps_names_free(&events);
    }
    dps_buf_free(&terms);
}

static void list_net(struct catalog *catalog)
{
    struct if_nameindex *all = if_nameindex();
    for (struct if_nameindex *link = all; link && link->if_name; link++) {
        for (size_t i = 0; i < DPS_NET_N_FIELDS; i++) {
            char name[64];
            snprintf(name, sizeof name, DPS_NET_PREFIX "%s:%s", link->if_name,
                     dps_net_fields[i].name);
            struct dps_catalog_entry entry = { name, "net", dps_net_fields[i].help };
            if (is_wanted(catalog, &entry))
                deliver(catalog, entry, &(struct trial){ .was_tried = true });
        }
    }
    if (all)
        if_freenameindex(all);
}

static void leave_out(const struct catalog *catalog, const char *what, struct dps_error why)
{
    dps_error_prefix(&why, what);
    catalog->query->warn(catalog->query->context, why.text);
}

static void list_tracepoints(struct catalog *catalog)
{
    dps_names names = { 0 };
    struct dps_error why;
    if (dps_resolver_tracepoints(&catalog->resolver, "*", &names, &why))
        leave_out(catalog, "tracepoints are left out", why);
    size_t n_wanted = 0;
    DPS_EACH (name, &names)
        n_wanted += is_wanted(catalog, &(struct dps_catalog_entry){ *name, "tracepoint" });

    struct trial first = { 0 };
    DPS_EACH (name, &names) {
        struct dps_catalog_entry entry = { *name, "tracepoint" };
        if (!is_wanted(catalog, &entry))
            continue;
        bool stands_in = first.was_tried && n_wanted > TRACEPOINTS_TO_TRY;
        struct trial trial = try_event(catalog, *name, stands_in ? &first : NULL);
        deliver(catalog, entry, &trial);
        first = first.was_tried ? first : trial;
    }
    dps_names_free(&names);
}

static void offer_masked(struct catalog *catalog, const struct dps_pfm_record *record,
                         const struct dps_pfm_attribute *mask, bool in_any_case)
{
    char full[2 * DPS_MAX_EVENT_NAME];
    snprintf(full, sizeof full, "%s::%s%s%s", record->pmu, record->name, mask ? ":" : "",
             mask ? mask->name : "");
    struct dps_catalog_entry entry = { record->needs_pmu ? full : strstr(full, "::") + 2, "libpfm4",
                                       mask ? mask->help : record->help, .record = record,
                                       .event = full };
    if (!in_any_case && !matches(catalog, full) && !is_wanted(catalog, &entry))
        return;
    struct trial trial = try_event(catalog, full, NULL);
    if (trial.rc == -ENOKEY && !mask)
        dps_encoding_free(&trial.encoding);
    else
        deliver(catalog, entry, &trial);
}

/* An event by itself, unless it needs a unit mask, and then with each. */
static void offer_record(void *context, const struct dps_pfm_record *record)
{
    struct catalog *catalog = context;
    bool wants_all = matches(catalog, record->name) || matches(catalog, record->help);
    offer_masked(catalog, record, NULL, wants_all);
    DPS_EACH (attribute, &record->attributes) {
        if (!attribute->type)
            offer_masked(catalog, record, attribute, wants_all);
    }
}

static int list_pfm(struct catalog *catalog, struct dps_error *err)
{
    const struct dps_pfm *pfm = dps_resolver_pfm(&catalog->resolver);
    if (pfm)
        return pfm->list(catalog->query->pmu, offer_record, catalog, err);
    leave_out(catalog, "libpfm4's events are left out", catalog->resolver.pfm_error);
    return 0;
}

static int check_pmu(struct catalog *catalog, const char *name, struct dps_error *err)
{
    const struct dps_pfm *pfm = dps_resolver_pfm(&catalog->resolver);
    if (!pfm)
        return dps_reject(err, -ENOENT, "--pmu: %s", catalog->resolver.pfm_error.text);
    struct dps_guess guess = { .typed = name };
    struct dps_buf cores = { 0 };
    struct dps_pfm_pmu pmu;
    for (size_t i = 0; pfm->pmu_at(i, &pmu); i++) {
        dps_guess_offer(&guess, pmu.name);
        if (pmu.is_core)
            dps_buf_printf(&cores, " %s", pmu.name);
    }
    int rc = guess.best && !guess.distance ? 0 : -ENOENT;
    dps_reject(err, rc, "libpfm4 has no PMU '%s'", name);
    if (guess.best)
        dps_error_remedy(err, "did you mean '%s'?", guess.best);
    else
        dps_error_remedy(err, "its CPUs are%s", dps_buf_str(&cores));
    dps_buf_free(&cores);
    return rc;
}

/* A pattern that nothing matches may be a name in a spelling that no list has, such as r1a2. */
static int offer_pattern(struct catalog *catalog, struct dps_error *err)
{
    const char *pattern = catalog->query->pattern ?: "";
    struct trial trial = try_event(catalog, pattern, NULL);
    if (!trial.rc || trial.encoding.codes.n) {
        deliver(catalog, (struct dps_catalog_entry){ pattern, "typed" }, &trial);
        return 0;
    }
    dps_encoding_free(&trial.encoding);
    if (trial.rc == -ENOENT && !strchr(pattern, '/'))
        dps_reject(err, trial.rc, "no event matches '%.255s'", pattern);
    else
        dps_reject(err, trial.rc, "%.255s: %s", pattern, trial.why.text);
    if (trial.rc == -ENOENT || trial.rc == -ENOKEY)
        dps_suggest_events(&catalog->resolver, pattern, err);
    return trial.rc;
}

static int list_all(struct catalog *catalog, struct dps_error *err)
{
    DPS_EACH (definition, &catalog->resolver.definitions)
        offer_definition(catalog, definition);
    if (catalog->query->pmu)
        return list_pfm(catalog, err);
    list_generic(catalog);
    int rc = list_pfm(catalog, err);
    list_sysfs(catalog);
    list_net(catalog);
    list_tracepoints(catalog);
    return rc;
}

int dps_catalog_list(const struct dps_catalog_query *query, struct dps_error *err)
{
    struct catalog catalog = { query, { .pmu = query->pmu } };
    int rc = dps_resolver_open(&catalog.resolver, query->counter_files, err);
    if (!rc && query->pmu)
        rc = check_pmu(&catalog, query->pmu, err);
    rc = rc ?: list_all(&catalog, err);
    if (!rc && !catalog.n_listed)
        rc = offer_pattern(&catalog, err);
    dps_resolver_free(&catalog.resolver);
    return !rc && catalog.out_of_memory ? dps_no_memory(err) : rc;
}
