/* The cgroup source: how much cgroups are throttled by their CPU limits, and how long their tasks
 * wait for a CPU.  Each read walks the hierarchy, so it finds new cgroups and new limits, and holds
 * no descriptor for any of them.  The sampler's rest keeps that to 1% of a core. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "source/cgroup/mounts.h"
#include "source/common/workload.h"
#include "source/source.h"

#define MOST_VISITED 32768
#define MOST_DEPTH 32
#define MOST_LIMITED 4096
#define MOST_UNLIMITED 1024

/* In a run of more periods than this, the last one matters little. */
#define FEW_PERIODS 5

/* The end of a longer period is not waited for.  Any cgroup may have one of a second. */
#define LONGEST_AWAITED_NS (500 * DPS_MS)

#define NS_PER_US 1000

enum {
    PERIODS,
    THROTTLED_PERIODS,
    THROTTLED_NS,
    QUOTA_NS,
    PERIOD_NS,
    PRESSURE_SOME_NS,
    PRESSURE_FULL_NS,
    N_METRICS
};

static const struct dps_metric metrics[N_METRICS] = {
    [PERIODS] = { "cgroup.cpu_periods", DPS_COUNTER, "periods",
                  "Periods of the CPU limit in which the cgroup had work", DPS_SECOND },
    [THROTTLED_PERIODS] = { "cgroup.cpu_throttled_periods", DPS_COUNTER, "periods",
                            "Those of them in which it used up its quota", DPS_SECOND },
    [THROTTLED_NS] = { "cgroup.cpu_throttled_ns", DPS_COUNTER, "ns",
                       "Time for which the limit held it back, added up over the CPUs",
                       DPS_SECOND },
    [QUOTA_NS] = { "cgroup.cpu_quota_ns", DPS_GAUGE, "ns",
                   "The CPU time that it may use in a period; absent without a limit" },
    [PERIOD_NS] = { "cgroup.cpu_period_ns", DPS_GAUGE, "ns", "The length of that period" },
    [PRESSURE_SOME_NS] = { "cgroup.cpu_pressure_some_ns", DPS_COUNTER, "ns",
                           "Time in which some of its tasks waited for a CPU" },
    [PRESSURE_FULL_NS] = { "cgroup.cpu_pressure_full_ns", DPS_COUNTER, "ns",
                           "Time in which all of its runnable tasks did" },
};

static const struct dps_column columns[] = {
    { "HELD BACK", DPS_BIT(THROTTLED_NS), .flags = DPS_COLUMN_ALERT, .title = "time throttled" },
    { "THROTTLED", DPS_BIT(THROTTLED_PERIODS), DPS_BIT(PERIODS), .title = "periods throttled" },
    { "LIMIT", DPS_BIT(QUOTA_NS), DPS_BIT(PERIOD_NS), .title = "limit, as a share of a core" },
    { "PRESSURE", DPS_BIT(PRESSURE_SOME_NS), .title = "time waited for a CPU" },
};

static const char *const labels[] = { "cgroup", "unit", "container", "pod" };

/* It is private since only root can read the names of containers and pods. */
static const struct dps_table tables[] = {
    { "cgroup", "cgroup.cpu", DPS_TABLE_MAIN, DPS_LABELS(labels), DPS_METRICS(metrics),
      DPS_COLUMNS(columns), .title = "Cgroups", .is_private = true },
};

/* By inode, since a cgroup that is made again under its old name starts from zero. */
typedef DPS_MAP(struct dps_row *) cgroup_rows;

struct cgroups {
    struct dps_cgroup_mounts mounts;
    const struct dps_cgroup_mount *cpu; /* The one of them that has the limits. */
    bool diagnoses, has_warned;
    struct dps_buf text;

    cgroup_rows rows;
    int64_t first_ns;
    int64_t longest_period_ns;

    /* Inodes rise, so a cgroup with a higher one was made after the first walk.  It is the highest
     * possible if a walk has left cgroups out. */
    ino_t last_old_inode;
};

struct cgroup_walk {
    struct cgroups *cgroups;
    struct dps_sample *sample;
    cgroup_rows rows;
    char path[PATH_MAX]; /* Below the mount: empty, or with a slash in front. */
    size_t n_visited, n_limited, n_unlimited;
    ino_t last_inode;
    bool is_cut, failed;
};

/* The values of one cgroup, before it is known whether it gets a row. */
struct cgroup_reading {
    uint64_t present;
    uint64_t raw[N_METRICS];
    bool lacks_controller;
};

/* The contents of a file of the current cgroup, or an empty text. */
static const char *read_file(struct cgroup_walk *walk, const struct dps_cgroup_mount *mount,
                             const char *name)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, ".%s/%s", walk->path, name);
    struct dps_buf *text = &walk->cgroups->text;
    return mount->fd < 0 || dps_proc_read_at(mount->fd, path, text) ? "" : text->data;
}

/* Takes the number at 'at', which may be NULL, and returns what follows it. */
static const char *take(struct cgroup_reading *reading, size_t metric, const char *at,
                        uint64_t factor)
{
    uint64_t number;
    if (!at || !dps_scan_u64(&at, &number))
        return NULL;
    reading->raw[metric] = number * factor;
    reading->present |= DPS_BIT(metric);
    return at;
}

/* Without a limit, the quota is "max" in version 2, and -1 in version 1. */
static void read_limit(struct cgroup_walk *walk, struct cgroup_reading *reading)
{
    const struct dps_cgroup_mount *cpu = walk->cgroups->cpu;
    bool is_v2 = cpu == &walk->cgroups->mounts.v2;
    const char *text = read_file(walk, cpu, is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
    reading->lacks_controller = !*text && *walk->path;
    const char *rest = take(reading, QUOTA_NS, text, NS_PER_US);
    if (rest)
        take(reading, PERIOD_NS, is_v2 ? rest : read_file(walk, cpu, "cpu.cfs_period_us"),
             NS_PER_US);
}

static void read_throttling(struct cgroup_walk *walk, struct cgroup_reading *reading)
{
    const char *text = read_file(walk, walk->cgroups->cpu, "cpu.stat");
    take(reading, PERIODS, dps_find_line(text, "nr_periods "), 1);
    take(reading, THROTTLED_PERIODS, dps_find_line(text, "nr_throttled "), 1);
    take(reading, THROTTLED_NS, dps_find_line(text, "throttled_time "), 1);
    take(reading, THROTTLED_NS, dps_find_line(text, "throttled_usec "), NS_PER_US);
}

/* Where both versions are mounted, systemd and the runtimes give a cgroup one path in both. */
static void read_pressure(struct cgroup_walk *walk, struct cgroup_reading *reading)
{
    const struct dps_cgroup_mount *v2 = &walk->cgroups->mounts.v2;
    if (strcmp(v2->root, walk->cgroups->cpu->root) != 0)
        return;
    const char *text = read_file(walk, v2, "cpu.pressure");
    for (size_t metric = PRESSURE_SOME_NS; metric <= PRESSURE_FULL_NS; metric++) {
        const char *line = dps_find_line(text, metric == PRESSURE_SOME_NS ? "some " : "full ");
        const char *total = line ? strstr(line, "total=") : NULL;
        take(reading, metric, total ? total + strlen("total=") : NULL, NS_PER_US);
    }
}

static struct dps_row *add_row(struct cgroup_walk *walk, ino_t inode)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s", walk->cgroups->cpu->root, walk->path);
    struct dps_workload names;
    dps_workload_of_cgroup(path, &names);
    const char *values[] = { *path ? path : "/", names.unit, names.container, names.pod };
    struct dps_row *row = dps_block_add(walk->sample->blocks, values);
    if (row && walk->sample->previous_ns && inode > walk->cgroups->last_old_inode)
        row->born_ns = walk->sample->previous_ns;
    return row;
}

/* diagnose wants only the cgroups that can be throttled, and the root for the host's pressure. */
static bool has_room(struct cgroup_walk *walk, bool is_limited)
{
    if (!*walk->path)
        return true;
    if (!is_limited && (walk->cgroups->diagnoses || walk->cgroups->mounts.v2.fd < 0))
        return false;
    bool fits = is_limited ? walk->n_limited < MOST_LIMITED : walk->n_unlimited < MOST_UNLIMITED;
    walk->is_cut |= !fits;
    return fits;
}

/* A cgroup keeps its row when its limit is lifted. */
static void record(struct cgroup_walk *walk, ino_t inode, struct cgroup_reading *reading)
{
    struct cgroups *cgroups = walk->cgroups;
    struct dps_row **known = dps_map_find(&cgroups->rows, DPS_BYTES_OF(inode));
    struct dps_row *row = known ? *known : NULL;
    bool is_limited = reading->present & DPS_BIT(QUOTA_NS);
    if (!row && !has_room(walk, is_limited))
        return;
    read_pressure(walk, reading);
    if (!row && !reading->present)
        return;
    read_throttling(walk, reading);
    row = row ?: add_row(walk, inode);
    if (!row || !dps_map_add(&walk->rows, DPS_BYTES_OF(inode), row)) {
        walk->failed = true;
        if (!known)
            dps_block_retire(walk->sample->blocks, row);
        return;
    }
    if (known)
        *known = NULL;
    walk->n_limited += is_limited;
    walk->n_unlimited += !is_limited;
    DPS_EACH_BIT (metric, reading->present)
        dps_values_set(dps_block_values(walk->sample->blocks, row), metric, reading->raw[metric]);
    int64_t period_ns = (int64_t)reading->raw[PERIOD_NS];
    if (period_ns <= LONGEST_AWAITED_NS)
        cgroups->longest_period_ns = DPS_MAX(cgroups->longest_period_ns, period_ns);
}

static void visit(struct cgroup_walk *walk, int parent_fd, const char *name, size_t depth);

static void visit_children(struct cgroup_walk *walk, int parent_fd, const char *name, size_t depth)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        dps_close(&fd);
        return;
    }
    size_t len = strlen(walk->path);
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        if (depth >= MOST_DEPTH || walk->n_visited >= MOST_VISITED ||
            len + strlen(entry->d_name) + 2 > sizeof walk->path) {
            walk->is_cut = true;
            break;
        }
        stpcpy(stpcpy(walk->path + len, "/"), entry->d_name);
        visit(walk, fd, entry->d_name, depth + 1);
        walk->path[len] = '\0';
    }
    closedir(dir);
}

/* The children come first, since a pod gets its name from its containers.  A cgroup without any has
 * two links, and need not be listed.  Below one without the controller, none has a limit. */
static void visit(struct cgroup_walk *walk, int parent_fd, const char *name, size_t depth)
{
    struct stat st;
    if (fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW))
        return;
    walk->n_visited++;
    walk->last_inode = DPS_MAX(walk->last_inode, st.st_ino);
    struct cgroup_reading reading = { 0 };
    read_limit(walk, &reading);
    if (st.st_nlink != 2 && !(reading.lacks_controller && walk->cgroups->diagnoses))
        visit_children(walk, parent_fd, name, depth);
    record(walk, st.st_ino, &reading);
}

/* The kernel counts a throttled period at its end, which a short COMMAND may not live to see. */
static void await_period(const struct cgroups *cgroups, struct dps_sample *sample)
{
    if (sample->time_ns - cgroups->first_ns >= FEW_PERIODS * cgroups->longest_period_ns)
        return;
    struct timespec pause = dps_timespec(cgroups->longest_period_ns * 11 / 10);
    nanosleep(&pause, NULL);
    sample->time_ns = dps_now_ns();
}

static int cgroup_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct cgroups *cgroups = state;
    if (sample->is_last && cgroups->diagnoses)
        await_period(cgroups, sample);
    struct cgroup_walk walk = { cgroups, sample };
    visit(&walk, cgroups->cpu->fd, ".", 0);

    DPS_EACH (row, &cgroups->rows)
        dps_block_retire(sample->blocks, *row);
    dps_map_free(&cgroups->rows);
    cgroups->rows = walk.rows;
    if (!sample->previous_ns) {
        cgroups->first_ns = dps_now_ns();
        cgroups->last_old_inode = walk.last_inode;
    }
    if (walk.is_cut || walk.failed)
        cgroups->last_old_inode = (ino_t)-1;
    if (walk.is_cut && !cgroups->has_warned)
        dps_event_warnf(&sample->events,
                        "cgroup: some cgroups are left out: of the first %d, to a depth of %d, at "
                        "most %d with a CPU limit and %d without are read",
                        MOST_VISITED, MOST_DEPTH, MOST_LIMITED, MOST_UNLIMITED);
    cgroups->has_warned |= walk.is_cut;
    return walk.failed ? dps_no_memory(err) : 0;
}

static int cgroup_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                       struct dps_error *err)
{
    struct cgroups *cgroups = state;
    struct dps_cgroup_mounts *mounts = &cgroups->mounts;
    int rc = dps_cgroup_mounts_open(mounts, err);
    cgroups->cpu = mounts->v1.fd >= 0 ? &mounts->v1 : &mounts->v2;
    cgroups->diagnoses = opts->diagnoses;
    return rc;
}

static void cgroup_close(void *state)
{
    struct cgroups *cgroups = state;
    dps_cgroup_mounts_close(&cgroups->mounts);
    dps_map_free(&cgroups->rows);
    dps_buf_free(&cgroups->text);
}

const struct dps_source_class dps_cgroup_source = {
    .name = "cgroup",
    .help = "CPU limits, throttling and pressure of units, containers and pods",
    .for_diagnosis = true,
    DPS_TABLES(tables),
    .slow_period_ns = 100 * DPS_MS,
    .rest_factor = 99,
    .state_size = sizeof(struct cgroups),
    .open = cgroup_open,
    .read = cgroup_read,
    .close = cgroup_close,
};
