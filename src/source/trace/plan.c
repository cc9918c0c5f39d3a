#include "source/trace/plan.h"

#include "base/command.h"
#include "render/units.h"
#include "source/trace/callees.h"

#define N_NAMED 5

static const char *const reasons[DPS_N_VERDICTS] = {
    [DPS_NO_EXTENT] = "the symbol table does not say where the code ends",
    [DPS_UNCERTAIN] = "it is not certain which bytes are instructions",
    [DPS_REFUSED] = "an instruction at the entry or an exit cannot take a probe",
};

struct chooser {
    struct dps_probe_plan *plan;
    const struct dps_trace_opts *opts;
    struct dps_patterns names, callee_names;
    struct dps_intern callees;
    struct dps_body body;
    struct {
        size_t n;
        struct dps_buf names;
    } left_out[DPS_N_VERDICTS];
};

static bool relocates_code(Elf *elf)
{
    Elf_Scn *section = dps_elf_section(elf, ".dynamic", NULL);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag == DT_TEXTREL ||
            (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_TEXTREL)))
            return true;
    }
    return false;
}

static const char *why_unprobeable(const struct dps_image *image)
{
    int machine = image->header.e_machine;
    if (image->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (machine != EM_X86_64 && machine != EM_AARCH64))
        return "is neither for x86-64 nor for arm64";
    if (dps_elf_section(image->main.elf, ".go.buildinfo", NULL) ||
        dps_elf_section(image->main.elf, ".note.go.buildid", NULL))
        return "is a Go program, whose calls move between stacks and threads";
    return relocates_code(image->main.elf) ? "has its code rewritten when it is loaded" : NULL;
}

static int open_program(struct dps_probe_plan *plan, const char *command, struct dps_error *err)
{
    char path[PATH_MAX] = "";
    int fd = dps_command_find(command, path) ?: dps_open_executed(path);
    plan->path = realpath(path, NULL) ?: strdup(command);
    int rc = fd < 0 ? dps_fail(err, fd, "cannot read %s", command)
                    : dps_image_open(fd, plan->path ?: command, &plan->image, err);
    if (!plan->path)
        return dps_no_memory(err);
    if (rc == -ENOEXEC)
        dps_error_remedy(err, "functions are those of COMMAND's own file");
    if (rc)
        return rc == -ENOMEM ? rc : -ENOTSUP;
    const char *reason = why_unprobeable(plan->image);
    return reason ? dps_reject(err, -ENOTSUP, "%s %s", plan->path, reason) : 0;
}

static bool is_function(const struct dps_image *image, const struct dps_symbol *symbol)
{
    bool is_alias = symbol > image->symbols.at && symbol[-1].start == symbol->start;
    return !is_alias && !symbol->is_ifunc && !dps_symbol_is_cold(symbol);
}

/* The best of the function's aliases that matches --instrument, or NULL. */
static struct dps_symbol *match_name(struct chooser *chooser, struct dps_symbol *function)
{
    const struct dps_image *image = chooser->plan->image;
    for (struct dps_symbol *name = function;; name++) {
        if (!name->is_ifunc && dps_patterns_match(&chooser->names, name->raw))
            return name;
        if (!dps_symbol_alias(image, name))
            return NULL;
    }
}

static bool calls_any(const struct dps_body *body, const struct dps_intern *callees)
{
    DPS_EACH (insn, &body->insns) {
        bool is_loop = insn->flow != DPS_FLOW_CALL && dps_parts_contain(&body->parts, insn->target);
        if (!is_loop && dps_insn_leads_to(insn, callees))
            return true;
    }
    return false;
}

static void leave_out(struct chooser *chooser, const char *name, enum dps_probe_verdict verdict)
{
    size_t n_before = chooser->left_out[verdict].n++;
    if (n_before < N_NAMED)
        dps_buf_printf(&chooser->left_out[verdict].names, "%s%.100s", n_before ? ", " : "", name);
}

static void consider(struct chooser *chooser, struct dps_symbol *symbol)
{
    struct dps_probe_plan *plan = chooser->plan;
    struct dps_body *body = &chooser->body;
    struct dps_symbol *name = match_name(chooser, symbol);
    if (!name && !chooser->callees.keys.n)
        return;
    if (!dps_body_load(body, symbol)) {
        if (name && !chooser->opts->min_instructions)
            leave_out(chooser, dps_symbol_name(name), DPS_NO_EXTENT);
        return;
    }
    if (body->insns.n < chooser->opts->min_instructions ||
        (!name && !calls_any(body, &chooser->callees)))
        return;

    struct dps_trace_function function = { dps_symbol_name(name ?: symbol) };
    enum dps_probe_verdict verdict =
        dps_sites_add(&plan->sites, body, (uint32_t)plan->functions.n, &function.loops);
    if (verdict)
        return leave_out(chooser, function.name, verdict);
    function.parts = body->parts;
    if (dps_array_push(&plan->functions, function))
        body->parts = (dps_parts){ 0 };
    else
        body->out_of_memory = true;
}

/* Fills 'set' as dps_callees_find() does. */
static void find_known(struct chooser *chooser, char *regex, struct dps_intern *set,
                       dps_sites *landings)
{
    struct dps_patterns names = { 0 };
    struct dps_error ignored;
    chooser->body.out_of_memory |=
        dps_patterns_compile(&names, &(dps_names){ .at = &regex, .n = 1 }, &ignored) != 0;
    dps_callees_find(&chooser->body, &names, set, landings);
    dps_patterns_free(&names);
}

/* Without these sites, calls that an exception or a longjmp has left would seem to go on until the
 * thread next hits a probe that high in its stack. */
static void add_landings(struct chooser *chooser)
{
    struct dps_probe_plan *plan = chooser->plan;
    struct dps_intern catches = { 0 }, setjmps = { 0 };
    find_known(chooser, "^__cxa_begin_catch$", &catches, &plan->sites);
    find_known(chooser, "^_*(sig)?setjmp$", &setjmps, NULL);
    DPS_EACH (symbol, &plan->image->symbols) {
        if (setjmps.keys.n && is_function(plan->image, symbol) &&
            dps_body_load(&chooser->body, symbol) && calls_any(&chooser->body, &setjmps))
            dps_sites_add_landings(&plan->sites, &chooser->body, &setjmps);
    }
    dps_intern_free(&catches);
    dps_intern_free(&setjmps);
}

static int compare_sites(const void *left, const void *right)
{
    const struct dps_site *a = left, *b = right;
    return DPS_COMPARE(a->address, b->address) ?: DPS_COMPARE(a->lands, b->lands);
}

static void merge_sites(dps_sites *sites)
{
    dps_array_sort(sites, compare_sites);
    size_t n_kept = 0;
    DPS_EACH (site, sites) {
        if (n_kept && sites->at[n_kept - 1].address == site->address)
            sites->at[n_kept - 1].lands |= site->lands;
        else
            sites->at[n_kept++] = *site;
    }
    sites->n = n_kept;
}

static bool write_warnings(struct chooser *chooser)
{
    struct dps_probe_plan *plan = chooser->plan;
    struct dps_buf text = { 0 };
    bool is_done = true;
    for (int verdict = 0; verdict < DPS_N_VERDICTS; verdict++) {
        size_t n = chooser->left_out[verdict].n;
        if (!n)
            continue;
        dps_buf_printf(&text, "left out %s", dps_buf_str(&chooser->left_out[verdict].names));
        dps_put_more(&text, n, N_NAMED);
        dps_buf_printf(&text, ": %s", reasons[verdict]);
        is_done &= dps_names_add(&plan->warnings, dps_buf_str(&text));
        dps_buf_clear(&text);
    }
    if (!plan->functions.n && !plan->warnings.n) {
        bool has_table =
            dps_elf_section(plan->image->main.elf, ".symtab", NULL) || plan->image->debug.elf;
        dps_buf_printf(&text, "no function of %s was chosen (%s)", plan->path,
                       has_table ? "one that was inlined, or is in a library, cannot be"
                                 : "it is stripped: install its debug file");
        is_done &= dps_names_add(&plan->warnings, dps_buf_str(&text));
    }
    dps_buf_free(&text);
    return is_done;
}

static int choose(struct chooser *chooser, struct dps_error *err)
{
    struct dps_probe_plan *plan = chooser->plan;
    struct dps_body *body = &chooser->body;
    if (!dps_body_init(body, plan->image))
        return dps_no_memory(err);
    dps_callees_find(body, &chooser->callee_names, &chooser->callees, NULL);
    DPS_EACH (symbol, &plan->image->symbols) {
        if (is_function(plan->image, symbol) && plan->sites.n <= DPS_MAX_SITES)
            consider(chooser, symbol);
    }
    if (plan->functions.n) {
        add_landings(chooser);
        merge_sites(&plan->sites);
    }
    if (plan->sites.n > DPS_MAX_SITES) {
        dps_reject(err, -E2BIG, "the chosen functions need more than %d probes", DPS_MAX_SITES);
        dps_error_remedy(err, "choose fewer, or raise --min-instructions");
        return -E2BIG;
    }
    if (body->out_of_memory || !write_warnings(chooser))
        return dps_no_memory(err);
    return dps_patterns_check(&chooser->names, err)
               ?: dps_patterns_check(&chooser->callee_names, err);
}

int dps_probe_plan_make(struct dps_probe_plan *plan, const struct dps_trace_opts *opts,
                        const char *command, struct dps_error *err)
{
    if (!opts->instrument.n && !opts->caller_include.n)
        return 0;
    struct chooser chooser = { plan, opts };
    int rc = dps_patterns_compile(&chooser.names, &opts->instrument, err)
                 ?: dps_patterns_compile(&chooser.callee_names, &opts->caller_include, err)
                 ?: open_program(plan, command, err) ?: choose(&chooser, err);
    dps_patterns_free(&chooser.names);
    dps_patterns_free(&chooser.callee_names);
    dps_intern_free(&chooser.callees);
    dps_body_free(&chooser.body);
    for (int verdict = 0; verdict < DPS_N_VERDICTS; verdict++)
        dps_buf_free(&chooser.left_out[verdict].names);
    return rc;
}

void dps_probe_plan_free(struct dps_probe_plan *plan)
{
    DPS_EACH (function, &plan->functions)
        dps_array_free(&function->parts);
    dps_array_free(&plan->functions);
    dps_array_free(&plan->sites);
    dps_names_free(&plan->warnings);
    dps_image_close(plan->image);
    free(plan->path);
}
