#include "compat/abd/input/runs.h"

#include <stdio.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/safe_open.h"
#include "compat/abd/input/file.h"
#include "store/segments.h"

struct grouper {
    dps_input_runs *runs;
    const struct dps_input_hooks *hooks;
    dps_names summaries; /* The paths of ABD's summaries. */
    dps_names read;      /* The paths of its other files. */
    char *empty;         /* The first file without samples. */
    struct dps_error *err;
};

static int add_run(struct grouper *grouper, const char *path, bool has_samples)
{
    int rc =
        has_samples ? 0 : grouper->hooks->declare(path, "a recording to be read", grouper->err);
    if (rc)
        return rc;
    struct dps_input_run run = { strdup(path),
                                 has_samples ? calloc(1, sizeof *run.samples) : NULL };
    if (run.path && (run.samples || !has_samples) && dps_array_push(grouper->runs, run))
        return 0;
    free(run.path);
    free(run.samples);
    return dps_no_memory(grouper->err);
}

static int add_document(struct grouper *grouper, const char *path,
                        struct dps_abd_document *document)
{
    if (!dps_names_add(document->is_summary ? &grouper->summaries : &grouper->read, path))
        return dps_no_memory(grouper->err);
    if (!document->samples.last_ns) {
        if (!document->is_summary && !grouper->empty)
            grouper->empty = grouper->read.at[grouper->read.n - 1];
        return 0;
    }
    DPS_EACH (run, grouper->runs) {
        if (run->samples && dps_abd_samples_belong(run->samples, &document->samples)) {
            dps_abd_samples_merge(run->samples, &document->samples);
            return 0;
        }
    }
    int rc = add_run(grouper, path, true);
    if (!rc)
        dps_abd_samples_merge(grouper->runs->at[grouper->runs->n - 1].samples, &document->samples);
    return rc;
}

/* Returns 1 if the file was one of ABD's files. */
static int add_file(struct grouper *grouper, const char *path)
{
    struct dps_abd_document document = { 0 };
    int rc = dps_abd_load(path, &document, grouper->err);
    if (rc > 0) {
        rc = grouper->hooks->declare(path, "one of ABD's files to be read", grouper->err);
        rc = rc ?: add_document(grouper, path, &document) ?: 1;
    }
    dps_abd_samples_free(&document.samples);
    return rc;
}

/* Lists the recordings and the JSON files in the directory 'below' of 'path'.  Lists nothing if
 * that is a rotating recording, or no directory.  False if memory ran out. */
static bool list_directory(const char *path, const char *below, dps_names *recordings,
                           dps_names *others)
{
    struct dps_buf name = { 0 };
    dps_buf_printf(&name, "%s%s%s", path, dps_slice_ends(dps_slice_of(path), "/") ? "" : "/",
                   below);
    size_t prefix_len = name.len;
    dps_names entries = { 0 };
    bool is_folder = *path && !dps_is_rotation(dps_buf_str(&name));
    struct dps_error ignored;
    int fd = is_folder
                 ? dps_safe_open(AT_FDCWD, dps_buf_str(&name), O_RDONLY | O_DIRECTORY, 0, &ignored)
                 : -1;
    bool ok = fd < 0 || dps_directory_list(fd, &entries) != -ENOMEM;
    dps_close(&fd);

    DPS_EACH (entry, &entries) {
        bool is_recording = dps_slice_ends(dps_slice_of(*entry), ".dps");
        name.len = prefix_len;
        dps_buf_puts(&name, *entry);
        if (**entry != '.' && (is_recording || strstr(*entry, ".json")))
            ok &= dps_names_add(is_recording ? recordings : others, dps_buf_str(&name));
    }
    dps_names_free(&entries);
    ok &= !name.failed;
    dps_buf_free(&name);
    return ok;
}

/* Returns how many of the files were ABD's.  Others are passed over. */
static int add_files(struct grouper *grouper, const dps_names *paths)
{
    int n_found = 0;
    DPS_EACH (path, paths) {
        int rc = add_file(grouper, *path);
        if (rc < 0 && rc != -EMEDIUMTYPE)
            return rc;
        n_found += rc > 0;
    }
    return n_found;
}

/* Whether two monitors of a harness have recorded, which only their JSON files tie together. */
static bool are_halves(const dps_names *recordings)
{
    bool has_cpu = false, has_ebpf = false;
    DPS_EACH (path, recordings) {
        has_cpu |= dps_slice_starts(dps_slice_of(basename(*path)), "cpu_monitoring_");
        has_ebpf |= dps_slice_starts(dps_slice_of(basename(*path)), "ebpf_monitoring_");
    }
    return has_cpu && has_ebpf;
}

/* A harness leaves its recordings beside the JSON files that were made from them, which lack
 * packets and regions.  Returns how many files it has taken. */
static int add_directory(struct grouper *grouper, const char *path, const char *below)
{
    dps_names recordings = { 0 }, others = { 0 };
    int n = list_directory(path, below, &recordings, &others) ? 0 : dps_no_memory(grouper->err);
    if (!n && (!recordings.n || are_halves(&recordings)))
        n = add_files(grouper, &others);
    if (n > 0 && recordings.n)
        dps_warnf(
            grouper->hooks->warn, NULL,
            "reading the JSON files in %s; recordings such as %s also have packets and regions",
            path, recordings.at[0]);
    for (size_t i = 0, n_left = n ? 0 : recordings.n; i < n_left && n >= 0; i++) {
        dps_warnf(grouper->hooks->warn, NULL, "reading %s", recordings.at[i]);
        n = add_run(grouper, recordings.at[i], false) ?: n + 1;
    }
    dps_names_free(&recordings);
    dps_names_free(&others);
    return n;
}

static int add_operand(struct grouper *grouper, const char *path)
{
    int rc = add_file(grouper, path) ?: add_directory(grouper, path, "");
    rc = rc ?: add_directory(grouper, path, "monitoring/");
    return rc ? DPS_MIN(rc, 0) : add_run(grouper, path, false);
}

/* A summary has no samples, but the file that it sums up is as a rule beside it. */
static int follow_summary(struct grouper *grouper, const char *path)
{
    static const char *const words[] = { "monitoring", "monitor" };
    const char *word = strstr(basename(path), "summary");
    int rc = 0;
    for (size_t i = 0; word && i < DPS_COUNT(words) && !rc; i++) {
        char *sibling;
        if (asprintf(&sibling, "%.*s%s%s", (int)(word - path), path, words[i],
                     word + strlen("summary")) < 0)
            return dps_no_memory(grouper->err);
        if (dps_names_index(&grouper->read, sibling) >= 0)
            rc = 1;
        else if ((rc = add_file(grouper, sibling)) > 0)
            dps_warnf(grouper->hooks->warn, NULL,
                      "%s is a summary, which has no samples: read %s instead", path, sibling);
        free(sibling);
    }
    if (rc)
        return DPS_MIN(rc, 0);
    rc = dps_reject(grouper->err, -ENODATA,
                    "%s is one of ABD's summaries, which have no samples (give the run's "
                    "cpu_monitor* or ebpf_monitor* files)",
                    path);
    if (!grouper->runs->n)
        return rc;
    dps_warnf(grouper->hooks->warn, NULL, "%s is a summary, which has no samples: left out", path);
    return 0;
}

/* One of ABD's monitors may have had nothing to write, so its file without samples is an error only
 * if no other file of ABD's has any. */
static int judge_empty(const struct grouper *grouper, const char *path)
{
    DPS_EACH (run, grouper->runs) {
        if (run->samples) {
            dps_warnf(grouper->hooks->warn, NULL, "%s has no samples: left out", path);
            return 0;
        }
    }
    return dps_reject(grouper->err, -ENODATA, "%s has no samples", path);
}

int dps_input_runs_group(dps_input_runs *runs, char *const *operands, size_t n_operands,
                         const struct dps_input_hooks *hooks, struct dps_error *err)
{
    struct grouper grouper = { .runs = runs, .hooks = hooks, .err = err };
    int rc = 0;
    for (size_t i = 0; i < n_operands && !rc; i++)
        rc = add_operand(&grouper, operands[i]);
    for (size_t i = 0, n = grouper.summaries.n; i < n && !rc; i++)
        rc = follow_summary(&grouper, grouper.summaries.at[i]);
    if (!rc && (!runs->n || grouper.empty))
        rc = judge_empty(&grouper, grouper.empty ?: operands[0]);
    dps_names_free(&grouper.summaries);
    dps_names_free(&grouper.read);
    return rc;
}

int dps_input_run_open(const struct dps_input_run *run, dps_warn_fn *warn,
                       struct dps_reader **readerp, struct dps_error *err)
{
    if (!run->samples)
        return dps_reader_open(run->path, warn, NULL, readerp, err);
    int fd = dps_abd_record(run->samples, run->path, err);
    if (fd < 0)
        return fd;
    dps_files files = { 0 };
    return dps_files_add(&files, fd, strdup(run->path), err)
               ?: dps_reader_adopt(&files, warn, NULL, readerp, err);
}

void dps_input_runs_free(dps_input_runs *runs)
{
    DPS_EACH (run, runs) {
        if (run->samples)
            dps_abd_samples_free(run->samples);
        free(run->samples);
        free(run->path);
    }
    dps_array_free(runs);
}
