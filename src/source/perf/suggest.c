#include "source/perf/suggest.h"

#include <stdio.h>

#include "source/perf/generic.h"

#define N_NEAREST 3

struct nearest {
    const char *typed;
    size_t n;
    struct suggestion {
        char name[DPS_MAX_EVENT_NAME + 1];
        size_t distance;
    } best[N_NEAREST + 1];
};

static void consider(struct nearest *nearest, const char *name, size_t distance)
{
    for (size_t i = 0; i < nearest->n; i++) {
        if (!strcmp(nearest->best[i].name, name))
            return;
    }
    size_t place = nearest->n;
    for (; place && nearest->best[place - 1].distance > distance; place--)
        nearest->best[place] = nearest->best[place - 1];
    snprintf(nearest->best[place].name, sizeof nearest->best[place].name, "%s", name);
    nearest->best[place].distance = distance;
    nearest->n = DPS_MIN(nearest->n + 1, N_NEAREST);
}

/* 'likeness' is what is compared: the name, or a part that people type for it. */
static void offer(struct nearest *nearest, const char *name, const char *likeness)
{
    struct dps_guess guess = { .typed = nearest->typed };
    dps_guess_offer(&guess, likeness);
    if (guess.best)
        consider(nearest, name, guess.distance);
}

static void offer_generic(struct nearest *nearest)
{
    struct dps_generic event;
    for (size_t i = 0; dps_generic_at(i, &event); i++) {
        offer(nearest, event.name, event.name);
        dps_names aliases = { 0 };
        dps_names_split(&aliases, event.aliases ?: "");
        DPS_EACH (alias, &aliases)
            offer(nearest, *alias, *alias);
        dps_names_free(&aliases);
    }
}

static void offer_sysfs(struct nearest *nearest, const dps_pmus *pmus)
{
    DPS_EACH (pmu, pmus) {
        dps_names events = { 0 };
        dps_pmu_list_events(pmu->name, &events);
        DPS_EACH (event, &events) {
            char name[DPS_MAX_EVENT_NAME];
            snprintf(name, sizeof name, "%s/%s/", pmu->name, *event);
            offer(nearest, name, strchr(nearest->typed, '/') ? name : *event);
        }
        dps_names_free(&events);
    }
}

static void offer_tracepoints(struct nearest *nearest, struct dps_resolver *resolver)
{
    dps_names names = { 0 };
    struct dps_error ignored;
    dps_resolver_tracepoints(resolver, "*:*", &names, &ignored);
    DPS_EACH (name, &names)
        offer(nearest, *name, strchr(nearest->typed, ':') ? *name : strchr(*name, ':') + 1);
    dps_names_free(&names);
}

static void offer_record(void *context, const struct dps_pfm_record *record)
{
    struct nearest *nearest = context;
    char name[DPS_MAX_EVENT_NAME];
    bool has_pmu = strstr(nearest->typed, "::");
    int len = snprintf(name, sizeof name, "%.40s%s%.100s", has_pmu ? record->pmu : "",
                       has_pmu ? "::" : "", record->name);
    /* One that is typed right lacks its unit mask. */
    if (strcasecmp(name, nearest->typed) != 0)
        offer(nearest, name, name);
    DPS_EACH (attribute, &record->attributes) {
        snprintf(name + len, sizeof name - (size_t)len, ":%s", attribute->name);
        if (!attribute->type)
            offer(nearest, name, name);
    }
}

static void offer_all(struct nearest *nearest, struct dps_resolver *resolver)
{
    DPS_EACH (definition, &resolver->definitions)
        offer(nearest, definition->name, definition->name);
    offer_generic(nearest);
    offer_sysfs(nearest, &resolver->pmus);
    offer_tracepoints(nearest, resolver);

    char pmu[DPS_PMU_NAME_SIZE];
    const char *end = strstr(nearest->typed, "::");
    snprintf(pmu, sizeof pmu, "%.*s", end ? (int)(end - nearest->typed) : 0, nearest->typed);
    struct dps_error ignored;
    if (dps_resolver_pfm(resolver))
        resolver->pfm->list(*pmu ? pmu : resolver->pmu, offer_record, nearest, &ignored);
}

/* The latest of libpfm4's models that has 'name', if this CPU lacks it. */
static const char *find_elsewhere(struct dps_resolver *resolver, const char *name)
{
    const struct dps_pfm *pfm = dps_resolver_pfm(resolver);
    const char *found = NULL;
    struct dps_pfm_pmu pmu;
    for (size_t i = 0; pfm && !strstr(name, "::") && pfm->pmu_at(i, &pmu); i++) {
        char full[2 * DPS_MAX_EVENT_NAME];
        snprintf(full, sizeof full, "%s::%s", pmu.name, name);
        struct dps_pfm_event event;
        struct dps_error ignored;
        if (pmu.is_core && !pmu.is_present && !pfm->encode(full, &event, &ignored))
            found = pmu.name;
    }
    return found;
}

void dps_suggest_events(struct dps_resolver *resolver, const char *name, struct dps_error *err)
{
    const char *elsewhere = find_elsewhere(resolver, name);
    if (elsewhere)
        dps_error_remedy(err, "other CPUs have it: see 'dpscope list events --pmu %s'", elsewhere);
    if (elsewhere && !dps_pmu_has_core()) {
        struct dps_error first = *err;
        dps_reject(err, 0, "%s; besides, " DPS_NO_PMU, first.text);
        return;
    }

    struct nearest nearest = { name };
    offer_all(&nearest, resolver);
    struct dps_buf list = { 0 };
    /* Beside a near miss, a far one is noise. */
    for (size_t i = 0; i < nearest.n && nearest.best[i].distance <= 2 * nearest.best->distance + 1;
         i++)
        dps_buf_printf(&list, "%s'%s'", i ? " or " : "", nearest.best[i].name);
    if (list.len)
        dps_error_remedy(err, "did you mean %s?", dps_buf_str(&list));
    else if (!elsewhere)
        dps_error_remedy(err, "'dpscope list events' names them");
    dps_buf_free(&list);
}
