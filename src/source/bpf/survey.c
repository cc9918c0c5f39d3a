#include "source/bpf/survey.h"

#include <stdio.h>
#include <unistd.h>

#include "source/bpf/hooks.h"
#include "source/common/program.h"
#include "source/options.h"

enum {
    ATTACHED,
    HELD
};

static const struct dps_metric attached_metrics[] = {
    { "bpf.attachment_info", DPS_GAUGE, "info", "Always 1; the label says where it is attached" },
};

static const struct dps_metric held_metrics[] = {
    { "bpf.holder_info", DPS_GAUGE, "info",
      "Always 1; the labels name a process that holds the program or a link to it" },
};

static const char *const attached_labels[] = { "id", "name", "type", "attached" };
static const char *const held_labels[] = { "id", "name", "type", "holder", "pid" };

static const struct dps_table tables[] = {
    [ATTACHED] = { "bpf", "bpf.attachments", DPS_LABELS(attached_labels),
                   DPS_METRICS(attached_metrics), .annotates = "bpf.programs" },
    [HELD] = { "bpf", "bpf.holders", DPS_LABELS(held_labels), DPS_METRICS(held_metrics),
               .annotates = "bpf.programs", .is_private = true },
};

struct bpf_survey {
    const struct dps_source_opts *opts;
    struct dps_programs programs;
    struct dps_keyed *rows;
    DPS_ARRAY(uint32_t) located; /* Programs found on an interface that we could name. */
    struct dps_buf text;
};

static void note_hook(void *context, uint32_t id, const char *place)
{
    struct bpf_survey *survey = context;
    const struct dps_program *program = dps_programs_find(&survey->programs, id);
    if (program) {
        const char *labels[] = { program->id_label, program->name, program->type_label, place };
        dps_keyed_set(&survey->rows[ATTACHED], labels, 0, 1);
    }
}

static void note_interface_hook(void *context, uint32_t id, const char *place)
{
    struct bpf_survey *survey = context;
    note_hook(survey, id, place);
    if (!dps_array_push(&survey->located, id))
        survey->rows[ATTACHED].failed = true;
}

static void note_hook_unless_located(void *context, uint32_t id, const char *place)
{
    struct bpf_survey *survey = context;
    for (size_t i = 0; i < survey->located.n; i++) {
        if (survey->located.at[i] == id)
            return;
    }
    note_hook(survey, id, place);
}

/* Namespaces come and go, so failing to search another one is not worth a warning. */
static void search_other_namespaces(struct bpf_survey *survey)
{
    struct dps_error ignored;
    const dps_names *chosen = &survey->opts->namespaces;
    size_t n_named = dps_netns_is_all(chosen) ? 0 : chosen->n;
    for (size_t i = 0; i < n_named; i++)
        dps_hooks_of_interfaces(chosen->at[i], note_interface_hook, survey, &ignored);

    DIR *dir = n_named ? NULL : opendir(DPS_NETNS_DIR);
    if (!dir)
        return;
    for (struct dirent *entry; (entry = readdir(dir));) {
        if (entry->d_type != DT_DIR)
            dps_hooks_of_interfaces(entry->d_name, note_interface_hook, survey, &ignored);
    }
    closedir(dir);
}

static bool any_chosen(const struct dps_programs *programs, bool for_interfaces)
{
    for (size_t i = 0; i < programs->list.n; i++) {
        const struct dps_program *program = &programs->list.at[i];
        bool fits = program->type == BPF_PROG_TYPE_XDP || program->type == BPF_PROG_TYPE_SCHED_CLS;
        if (program->chosen && (fits || !for_interfaces))
            return true;
    }
    return false;
}

static int find_hooks(struct bpf_survey *survey, struct dps_error *err)
{
    int rc = 0;
    survey->located.n = 0;
    if (any_chosen(&survey->programs, true)) {
        rc = dps_hooks_of_interfaces(DPS_NETNS_OWN, note_interface_hook, survey, err);
        search_other_namespaces(survey);
    }
    dps_hooks_of_links(note_hook, note_hook_unless_located, survey);
    return rc;
}

/* The chosen program that a process's descriptor holds, directly or through a link. */
static const struct dps_program *held_by(struct bpf_survey *survey, int fd_dir, int fd)
{
    static const char prefix[] = "anon_inode:bpf";
    char name[32];
    char target[sizeof prefix + 8] = { 0 };
    snprintf(name, sizeof name, "%d", fd);
    if (readlinkat(fd_dir, name, target, sizeof target - 1) < 0 ||
        strncmp(target, prefix, strlen(prefix)) != 0 || strstr(target, "map"))
        return NULL;

    snprintf(name, sizeof name, "../fdinfo/%d", fd);
    uint64_t id;
    if (dps_proc_read_at(fd_dir, name, &survey->text) ||
        !dps_find_u64(survey->text.data, "prog_id:", &id))
        return NULL;
    return dps_programs_find(&survey->programs, (uint32_t)id);
}

static void search_process(struct bpf_survey *survey, int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *dir = opendir(path);
    if (!dir)
        return;
    char pid_label[16];
    snprintf(pid_label, sizeof pid_label, "%d", pid);
    for (int fd; (fd = dps_proc_next_number(dir)) >= 0;) {
        const struct dps_program *program = held_by(survey, dirfd(dir), fd);
        if (!program || dps_proc_read_at(dirfd(dir), "../comm", &survey->text))
            continue;
        survey->text.len -= survey->text.len > 0;
        char name[DPS_PROCESS_NAME_LEN + 1];
        snprintf(name, sizeof name, "%s", dps_buf_str(&survey->text));
        if (!survey->opts->arguments)
            dps_program_cut_title(pid, name, &survey->text);
        const char *labels[] = { program->id_label, program->name, program->type_label, name,
                                 pid_label };
        dps_keyed_set(&survey->rows[HELD], labels, 0, 1);
    }
    closedir(dir);
}

static int find_holders(struct bpf_survey *survey, struct dps_error *err)
{
    dps_pids pids = { 0 };
    int rc = dps_proc_list(0, NULL, &pids);
    DPS_EACH (pid, &pids) {
        if (*pid != getpid())
            search_process(survey, *pid);
    }
    dps_array_free(&pids);
    return rc < 0 ? dps_fail(err, rc, "cannot open /proc") : 0;
}

static int survey_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct bpf_survey *survey = state;
    int rc = dps_programs_refresh(&survey->programs, NULL, NULL, err);
    if (!rc && any_chosen(&survey->programs, false)) {
        rc = find_hooks(survey, err);
        rc = find_holders(survey, err) ?: rc;
    }
    rc = dps_keyed_sweep(&survey->rows[ATTACHED], err) ?: rc;
    return dps_keyed_sweep(&survey->rows[HELD], err) ?: rc;
}

static int survey_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                       struct dps_error *err)
{
    struct bpf_survey *survey = state;
    survey->opts = opts;
    survey->rows = sample->keyed;
    survey->programs.patterns = dps_source_own_opts(opts, "bpf");
    return 0;
}

static void survey_close(void *state)
{
    struct bpf_survey *survey = state;
    dps_programs_free(&survey->programs);
    dps_array_free(&survey->located);
    dps_buf_free(&survey->text);
}

/* It walks every descriptor of the host, so it rests enough to stay under 2% of a core. */
const struct dps_source_class dps_bpf_survey = {
    .name = "bpf",
    DPS_TABLES(tables),
    .slow_period_ns = DPS_SECOND,
    .rest_factor = 50,
    .state_size = sizeof(struct bpf_survey),
    .open = survey_open,
    .read = survey_read,
    .close = survey_close,
};
