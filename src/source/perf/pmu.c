#include "source/perf/pmu.h"

#include <fnmatch.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

#include "base/ascii_punct.h"
#include "source/common/procfs.h"

#define DEVICES "/sys/bus/event_source/devices"

/* Where a generic event's config says which PMU is meant, since Linux 5.13. */
#define PMU_TYPE_SHIFT 32

/* An event's files such as NAME.scale are no events. */
static int is_plain_name(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return *entry->d_name != '.' && strlen(entry->d_name) < DPS_PMU_NAME_SIZE &&
           (!dot || dps_slice_index(dps_slice_of(dot + 1), "scale unit per-pkg snapshot") < 0);
}

/* Adds the names in a directory of a PMU; or with "." for both, those of the PMUs. */
static bool list_directory(const char *pmu, const char *directory, dps_names *names)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, DEVICES "/%s/%s", pmu, directory);
    struct dirent **entries;
    int n = scandir(path, &entries, is_plain_name, versionsort);
    if (n < 0)
        return errno != ENOMEM;
    bool ok = true;
    for (int i = 0; i < n; i++) {
        ok &= dps_names_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool dps_pmu_list_events(const char *pmu, dps_names *names)
{
    return list_directory(pmu, "events", names);
}

const char *dps_pmu_read(const char *pmu, const char *directory, const char *file,
                         struct dps_buf *text)
{
    if (dps_proc_readf(text, DEVICES "/%s/%s/%s", pmu, directory, file))
        return NULL;
    text->len = strcspn(text->data, "\n");
    return dps_buf_str(text);
}

static bool has_file(const char *pmu, const char *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, DEVICES "/%s/%s", pmu, file);
    return !access(path, F_OK);
}

static uint32_t type_of(const char *pmu)
{
    struct dps_buf text = { 0 };
    const char *number = dps_pmu_read(pmu, ".", "type", &text);
    uint32_t type = number ? (uint32_t)strtoul(number, NULL, 10) : UINT32_MAX;
    dps_buf_free(&text);
    return type;
}

bool dps_pmus_load(dps_pmus *pmus)
{
    dps_names names = { 0 };
    bool ok = list_directory(".", ".", &names);
    DPS_EACH (name, &names) {
        struct dps_pmu pmu = { .type = type_of(*name), .is_kind_of_core = has_file(*name, "cpus") };
        pmu.is_uncore = !pmu.is_kind_of_core && has_file(*name, "cpumask");
        snprintf(pmu.name, sizeof pmu.name, "%s", *name);
        ok &= dps_array_push(pmus, pmu);
    }
    dps_names_free(&names);
    return ok;
}

static size_t count_core_kinds(const dps_pmus *pmus)
{
    size_t n = 0;
    DPS_EACH (pmu, pmus)
        n += pmu->is_kind_of_core;
    return n;
}

bool dps_pmu_has_core(void)
{
    dps_pmus pmus = { 0 };
    /* Without sysfs we cannot tell, and must not say that there is none. */
    bool has =
        has_file("cpu", "type") || !dps_pmus_load(&pmus) || !pmus.n || count_core_kinds(&pmus);
    dps_array_free(&pmus);
    return has;
}

bool dps_code_is_software(const struct dps_code *code)
{
    return code->type == PERF_TYPE_SOFTWARE || code->type == PERF_TYPE_TRACEPOINT;
}

bool dps_pmu_cpus(const struct dps_code *code, struct dps_cpus *cpus)
{
    struct dps_buf text = { 0 };
    bool is_limited = *code->pmu && (dps_pmu_read(code->pmu, ".", "cpus", &text) ||
                                     dps_pmu_read(code->pmu, ".", "cpumask", &text));
    if (is_limited)
        *cpus = dps_cpus_parse(text.data);
    dps_buf_free(&text);
    return is_limited;
}

/* 'pmu' may be NULL. */
static int add_for_pmu(struct dps_encoding *encoding, struct dps_code code,
                       const struct dps_pmu *pmu, struct dps_error *err)
{
    if (pmu && (pmu->is_kind_of_core || pmu->is_uncore))
        memcpy(code.pmu, pmu->name, sizeof code.pmu);
    encoding->is_uncore |= pmu && pmu->is_uncore;
    return dps_array_push(&encoding->codes, code) ? 0 : dps_no_memory(err);
}

#define CACHE_READ(cache, result) \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16

/* The events in sysfs that Arm's drivers take for the generic ones, the preferred one first. */
static const struct {
    const char *pmu_prefix;
    uint32_t type;
    uint64_t config;
    const char *name;
} arm_events[] = {
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cpu_cycles" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "inst_retired" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, "l1d_cache" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "l1d_cache_refill" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "br_retired" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "pc_write_retired" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "br_mis_pred" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus_cycles" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stall_frontend" },
    { "arm", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stall_backend" },
    { "arm", CACHE_READ(L1D, ACCESS), "l1d_cache" },
    { "arm", CACHE_READ(L1D, MISS), "l1d_cache_refill" },
    { "arm", CACHE_READ(L1I, ACCESS), "l1i_cache" },
    { "arm", CACHE_READ(L1I, MISS), "l1i_cache_refill" },
    { "arm", CACHE_READ(LL, ACCESS), "ll_cache_rd" },
    { "arm", CACHE_READ(LL, MISS), "ll_cache_miss_rd" },
    { "arm", CACHE_READ(DTLB, ACCESS), "l1d_tlb" },
    { "arm", CACHE_READ(DTLB, MISS), "l1d_tlb_refill" },
    { "arm", CACHE_READ(ITLB, ACCESS), "l1i_tlb" },
    { "arm", CACHE_READ(ITLB, MISS), "l1i_tlb_refill" },
    { "arm", CACHE_READ(BPU, ACCESS), "br_pred" },
    { "arm", CACHE_READ(BPU, MISS), "br_mis_pred" },
    { "apple_", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles" },
    { "apple_", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions" },
};

/* The name under which this PMU lists the generic event 'code', or NULL. */
static const char *find_arm_event(const struct dps_pmu *pmu, const struct dps_code *code)
{
    for (size_t i = 0; i < DPS_COUNT(arm_events); i++) {
        char file[DPS_PMU_NAME_SIZE];
        snprintf(file, sizeof file, "events/%s", arm_events[i].name);
        if (arm_events[i].type == code->type && arm_events[i].config == code->config[0] &&
            dps_slice_starts(dps_slice_of(pmu->name), arm_events[i].pmu_prefix) &&
            has_file(pmu->name, file))
            return arm_events[i].name;
    }
    return NULL;
}

static int encode_one(const struct dps_pmu *pmu, struct dps_slice terms,
                      struct dps_encoding *encoding, struct dps_error *err);

static int add_for_core(const struct dps_pmu *pmu, struct dps_encoding *encoding,
                        struct dps_code code, struct dps_error *err)
{
    /* Before Linux 6.6, Arm's drivers refuse a generic event that names its PMU.  Their own name
     * for the same event opens on every kernel. */
    const char *own_name = find_arm_event(pmu, &code);
    if (own_name)
        return encode_one(pmu, dps_slice_of(own_name), encoding, err);
    if (code.type == PERF_TYPE_RAW)
        code.type = pmu->type;
    else
        code.config[0] |= (uint64_t)pmu->type << PMU_TYPE_SHIFT;
    return add_for_pmu(encoding, code, pmu, err);
}

int dps_pmus_add_code(const dps_pmus *pmus, struct dps_encoding *encoding, struct dps_code code,
                      bool every_core, struct dps_error *err)
{
    if (dps_code_is_software(&code))
        return add_for_pmu(encoding, code, NULL, err);
    if (every_core && count_core_kinds(pmus) > 1) {
        int rc = 0;
        DPS_EACH (pmu, pmus) {
            if (!rc && pmu->is_kind_of_core)
                rc = add_for_core(pmu, encoding, code, err);
        }
        return rc;
    }
    DPS_EACH (pmu, pmus) {
        if (pmu->type == code.type)
            return add_for_pmu(encoding, code, pmu, err);
    }
    return add_for_pmu(encoding, code, NULL, err);
}

/* One PMU's event in the making. */
struct draft {
    const char *pmu;
    struct dps_code code;
    struct dps_encoding *encoding;
    char missing[DPS_PMU_NAME_SIZE]; /* A term that a named event leaves to the user. */
};

/* The place in 'config' of the word that 'name' stands for, or -1. */
static int config_word(struct dps_slice name)
{
    return dps_slice_index(name, "config config1 config2");
}

/* 'format' is like config:0-7,32-35, and takes the value's bits from the lowest on. */
static bool place_bits(struct dps_code *code, const char *format, uint64_t value)
{
    struct dps_slice rest = dps_slice_of(format);
    int word = config_word(dps_slice_cut(&rest, ':'));
    struct dps_cpus bits = dps_cpus_parse(rest.at);
    for (int bit = 0; word >= 0 && bit < 64; bit++) {
        if (!dps_cpus_has(&bits, bit))
            continue;
        code->config[word] = (code->config[word] & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    return !value;
}

static bool parse_number(const char *text, int base, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base ?: strncasecmp(text, "0x", 2) ? 10 : 16);
    return dps_is_alnum(*text) && !*end && !errno;
}

static int refuse_term(const struct draft *draft, const char *key, struct dps_error *err)
{
    dps_names terms = { 0 };
    struct dps_buf list = { 0 };
    list_directory(draft->pmu, "format", &terms);
    DPS_EACH (term, &terms)
        dps_buf_printf(&list, "%s, ", *term);
    dps_reject(err, -ENOENT, "%s has no event or term '%s'; its terms are %sconfig and name",
               draft->pmu, key, dps_buf_str(&list));
    dps_buf_free(&list);
    dps_names_free(&terms);
    return -ENOENT;
}

static int set_term(struct draft *draft, const char *key, const char *value, struct dps_error *err)
{
    struct dps_buf format = { 0 };
    uint64_t number;
    int rc = 0;
    if (config_word(dps_slice_of(key)) >= 0)
        dps_buf_printf(&format, "%s:0-63", key);
    else if (!dps_pmu_read(draft->pmu, "format", key, &format))
        rc = refuse_term(draft, key, err);

    if (!rc && !parse_number(value, 0, &number))
        rc = dps_reject(err, -EINVAL, "%s=%s is not a number", key, value);
    if (!rc && !place_bits(&draft->code, dps_buf_str(&format), number))
        rc = dps_reject(err, -ERANGE, "%s=%s does not fit into %s", key, value, format.data);
    if (!strcmp(draft->missing, key))
        *draft->missing = '\0';
    dps_buf_free(&format);
    return rc;
}

static void read_unit(const struct draft *draft, const char *name)
{
    static const char *const suffixes[] = { "scale", "unit" };
    struct dps_buf text = { 0 }, unit = { 0 };
    for (size_t i = 0; i < DPS_COUNT(suffixes); i++) {
        char file[NAME_MAX + 16];
        snprintf(file, sizeof file, "%s.%s", name, suffixes[i]);
        if (dps_pmu_read(draft->pmu, "events", file, &text))
            dps_buf_printf(&unit, "%s%s", unit.len ? " " : "", text.data);
    }
    snprintf(draft->encoding->unit, sizeof draft->encoding->unit, "%s", dps_buf_str(&unit));
    dps_buf_free(&text);
    dps_buf_free(&unit);
}

static int apply_terms(struct draft *draft, struct dps_slice terms, bool typed,
                       struct dps_error *err);

/* A term without a value is an event's name, a raw code, or a flag. */
static int apply_word(struct draft *draft, const char *word, bool typed, struct dps_error *err)
{
    struct dps_buf text = { 0 };
    uint64_t raw;
    int rc = 0;
    if (typed && dps_pmu_read(draft->pmu, "events", word, &text)) {
        read_unit(draft, word);
        rc = apply_terms(draft, dps_buf_slice(&text), false, err);
    } else if (*word == 'r' && parse_number(word + 1, 16, &raw)) {
        draft->code.config[0] = raw;
    } else {
        rc = set_term(draft, word, "1", err);
    }
    dps_buf_free(&text);
    return rc;
}

static int set_name(struct dps_encoding *encoding, const char *name, struct dps_error *err)
{
    if (snprintf(encoding->name, sizeof encoding->name, "%s", name) >= (int)sizeof encoding->name)
        return dps_reject(err, -E2BIG, "name= takes at most %zu bytes", sizeof encoding->name - 1);
    return 0;
}

static int apply_terms(struct draft *draft, struct dps_slice terms, bool typed,
                       struct dps_error *err)
{
    int rc = 0;
    while (terms.len && !rc) {
        char key[NAME_MAX + 1], value[NAME_MAX + 1];
        struct dps_slice term = dps_slice_cut(&terms, ',');
        bool has_value = dps_slice_chr(term, '=');
        struct dps_slice name = dps_slice_trim(dps_slice_cut(&term, '='));
        term = dps_ascii_punct_unquote(dps_slice_trim(term));
        snprintf(key, sizeof key, "%.*s", DPS_SLICE_ARGS(name));
        snprintf(value, sizeof value, "%.*s", DPS_SLICE_ARGS(term));
        if (!has_value)
            rc = apply_word(draft, key, typed, err);
        else if (!strcmp(key, "name"))
            rc = set_name(draft->encoding, value, err);
        else if (!typed && !strcmp(value, "?"))
            snprintf(draft->missing, sizeof draft->missing, "%.63s", key);
        else
            rc = set_term(draft, key, value, err);
    }
    return rc;
}

static int encode_one(const struct dps_pmu *pmu, struct dps_slice terms,
                      struct dps_encoding *encoding, struct dps_error *err)
{
    struct draft draft = { pmu->name, { pmu->type }, encoding };
    int rc = apply_terms(&draft, terms, true, err);
    if (!rc && *draft.missing)
        return dps_reject(err, -EINVAL, "it needs a value for the term %s", draft.missing);
    return rc ?: add_for_pmu(encoding, draft.code, pmu, err);
}

static bool stands_for(const char *typed, const struct dps_pmu *pmu)
{
    struct dps_slice rest = dps_slice_of(pmu->name);
    if (!dps_slice_starts(dps_slice_of(typed), "uncore_"))
        dps_slice_eat(&rest, "uncore_");
    if (!fnmatch(typed, rest.at, 0))
        return true;
    if (!dps_slice_eat(&rest, typed) || !dps_slice_eat(&rest, "_"))
        return false;
    /* With two kinds of core, there are cpu_core and cpu_atom instead of cpu. */
    return dps_slice_only(rest, "0123456789") || (!strcmp(typed, "cpu") && pmu->is_kind_of_core);
}

int dps_pmus_encode(const dps_pmus *pmus, struct dps_slice name, struct dps_slice terms,
                    struct dps_encoding *encoding, struct dps_error *err)
{
    char typed[NAME_MAX + 1];
    snprintf(typed, sizeof typed, "%.*s", DPS_SLICE_ARGS(name));
    int rc = 0;
    DPS_EACH (pmu, pmus) {
        if (!rc && stands_for(typed, pmu))
            rc = encode_one(pmu, terms, encoding, err);
    }
    if (rc || encoding->codes.n)
        return rc;
    if (!strcmp(typed, "cpu") && !dps_pmu_has_core())
        return dps_reject(err, -ENODEV, DPS_NO_PMU);
    return dps_reject(err, -ENOENT, "there is no PMU '%s' in " DEVICES, typed);
}

int dps_pmus_encode_named(const dps_pmus *pmus, struct dps_slice name,
                          struct dps_encoding *encoding, struct dps_error *err)
{
    char file[NAME_MAX + 1];
    snprintf(file, sizeof file, "events/%.*s", DPS_SLICE_ARGS(name));
    int rc = 0;
    DPS_EACH (pmu, pmus) {
        if (!rc && dps_is_alnum(dps_slice_first(name)) && has_file(pmu->name, file))
            rc = encode_one(pmu, name, encoding, err);
    }
    return rc || encoding->codes.n ? rc : -ENOENT;
}
