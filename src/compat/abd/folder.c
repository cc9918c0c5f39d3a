#include "compat/abd/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "render/json.h"
#include "render/units.h"

static const char *const stems[] = {
    [DPS_ABD_FILE_CPU] = "cpu_monitoring",
    [DPS_ABD_FILE_CPU_SUMMARY] = "cpu_summary",
    /* ABD's README says ebpf_monitoring, but its analyser looks for this. */
    [DPS_ABD_FILE_EBPF] = "ebpf_monitor",
    [DPS_ABD_FILE_EBPF_SUMMARY] = "ebpf_summary",
    [DPS_ABD_FILE_SYSTEM] = "cpu_monitor_system",
    [DPS_ABD_FILE_CORES] = "cpu_monitor_cores",
    [DPS_ABD_FILE_PROCESSES] = "cpu_monitor_processes",
};

static char *path_of(const struct dps_abd_folder *folder, size_t file, const char *stamp)
{
    bool has_slash = dps_slice_last(dps_slice_of(folder->directory)) == '/';
    char *path;
    int len = asprintf(&path, "%s%s%s_%s.json", folder->directory, has_slash ? "" : "/",
                       stems[file], stamp);
    return len < 0 ? NULL : path;
}

int dps_abd_folder_open(struct dps_abd_folder *folder, enum dps_abd_file file,
                        struct dps_error *err)
{
    /* Some names hold the time of the last frame, so they are settled at the end. */
    char *name = path_of(folder, file, "*");
    int rc = name ? dps_paths_make_parents(&folder->made, name, err) : dps_no_memory(err);
    if (rc) {
        free(name);
        return rc;
    }
    folder->names[file] = name;
    rc = dps_output_open(&folder->files[file], name, err);
    dps_buf_putc(&folder->files[file].buf, '{');
    if (file != DPS_ABD_FILE_CPU_SUMMARY && file != DPS_ABD_FILE_EBPF_SUMMARY)
        dps_json_open(&folder->files[file].buf, file == DPS_ABD_FILE_EBPF ? "samples" : "data",
                      '[');
    return rc;
}

int dps_abd_folder_next(struct dps_abd_folder *folder, enum dps_abd_file file,
                        struct dps_error *err)
{
    struct dps_output *out = &folder->files[file];
    dps_json_next_line(&out->buf);
    int rc = dps_output_drain(out, err);
    dps_json_open(&out->buf, NULL, '{');
    return rc;
}

static int choose_name(struct dps_abd_folder *folder, size_t file, struct dps_error *err)
{
    struct dps_human stamp = dps_human_time(folder->span.end_unix_ns, "%Y%m%d_%H%M%S");
    if (file < DPS_ABD_FILE_SYSTEM)
        snprintf(stamp.text, sizeof stamp.text, "%lld",
                 (long long)(folder->span.start_unix_ns / DPS_SECOND));
    struct dps_output *out = &folder->files[file];
    free(out->target);
    out->name = out->target = path_of(folder, file, stamp.text);
    if (!out->target)
        return dps_no_memory(err);
    return folder->check_path ? folder->check_path(out->target, err) : 0;
}

static int name_file(struct dps_abd_folder *folder, struct dps_output *out, struct dps_error *err)
{
    const char *name = basename(out->target);
    struct stat st;
    int rc = 0;
    if (!fstatat(out->dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) && !S_ISDIR(st.st_mode))
        rc = dps_aside_add(&folder->replaced, out->dir_fd, name);
    rc = rc ? dps_fail(err, rc, "cannot write %s", out->name) : dps_output_commit(out, err);
    if (!rc && !dps_names_add(&folder->paths, out->target)) {
        dps_paths_remove(out->target);
        rc = dps_no_memory(err);
    }
    return rc;
}

int dps_abd_folder_publish(struct dps_abd_folder *folder, struct dps_error *err)
{
    /* A full disk shows here, before any file of an earlier export is replaced. */
    int rc = 0;
    for (size_t i = 0; i < DPS_ABD_N_FILES && !rc; i++) {
        if (folder->names[i]) {
            dps_buf_puts(&folder->files[i].buf, "}\n");
            rc = choose_name(folder, i, err) ?: dps_output_flush(&folder->files[i], err);
        }
    }
    for (size_t i = 0; i < DPS_ABD_N_FILES && !rc; i++)
        rc = folder->names[i] ? name_file(folder, &folder->files[i], err) : 0;
    folder->is_published = !rc;
    return rc;
}

void dps_abd_folder_close(struct dps_abd_folder *folder)
{
    if (folder->is_published) {
        dps_asides_delete(&folder->replaced);
    } else {
        dps_paths_take_back(&folder->paths);
        dps_asides_restore(&folder->replaced);
    }
    for (size_t i = 0; i < DPS_ABD_N_FILES; i++) {
        if (folder->names[i])
            dps_output_close(&folder->files[i]);
        free(folder->names[i]);
    }
    if (!folder->is_published)
        dps_paths_take_back(&folder->made);
    dps_names_free(&folder->paths);
    dps_names_free(&folder->made);
}
