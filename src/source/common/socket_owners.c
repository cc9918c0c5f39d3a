#include "source/common/socket_owners.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

/* A process gives way to the others after this many descriptors.  Its listeners and UDP sockets
 * are mostly among its first, so one with a million connections hides nobody's. */
#define DESCRIPTORS_A_TURN 512

/* What it costs to open the list of a process's descriptors, counted in descriptors. */
#define COST_OF_PROCESS 4

/* The states of a process with more threads cost too much to read. */
#define MAX_THREADS 16

struct dps_searched_process {
    pid_t pid;
    int rank; /* In the present search: see rank_of(). */
    ino_t netns;
    int64_t listed_ns, netns_due_ns;
    int64_t searched_ns;  /* Sockets that had been seen by then are not its, or have been found. */
    int64_t searching_ns; /* When the pass that is under way began, or 0. */
    long position;        /* Where that pass goes on. */
    struct dps_socket_owner *owner;
};

enum {
    RANK_URGENT,
    RANK_WANTED,
    RANK_ELSEWHERE, /* A socket stays in its namespace when its process moves, or passes it on. */
    N_RANKS,
};

struct dps_socket_owner *dps_owner_ref(struct dps_socket_owner *owner)
{
    if (owner)
        owner->n_refs++;
    return owner;
}

void dps_owner_unref(struct dps_socket_owner *owner)
{
    if (owner && !--owner->n_refs)
        free(owner);
}

int64_t dps_owner_cpu_ns(struct dps_socket_owner *owner, int64_t now_ns)
{
    clockid_t clock;
    if (owner->cpu_read_ns != now_ns)
        owner->cpu_ns = clock_getcpuclockid(owner->pid, &clock) ? -1 : dps_clock_ns(clock);
    owner->cpu_read_ns = now_ns;
    return owner->cpu_ns;
}

int dps_owner_is_runnable(struct dps_socket_owner *owner, int64_t now_ns)
{
    if (owner->state_read_ns == now_ns)
        return owner->is_runnable;
    dps_pids threads = { 0 };
    struct dps_buf text = { 0 };
    int n_threads = dps_proc_list(owner->pid, "task", &threads);
    owner->state_read_ns = now_ns;
    owner->is_runnable = n_threads > 0 && n_threads <= MAX_THREADS ? 0 : -1;
    for (size_t i = 0; i < threads.n && !owner->is_runnable; i++) {
        const char *name_end =
            dps_proc_readf(&text, "/proc/%d/task/%d/stat", owner->pid, threads.at[i])
                ? NULL
                : strrchr(text.data, ')');
        owner->is_runnable = name_end ? !strncmp(name_end, ") R", 3) : -1;
    }
    dps_array_free(&threads);
    dps_buf_free(&text);
    return owner->is_runnable;
}

/* A process gives up its memory before its descriptors, and a zombie has none either. */
bool dps_owner_has_exited(const struct dps_socket_owner *owner, struct dps_buf *text)
{
    return dps_proc_read_of(owner->pid, "statm", text) || *text->data == '0';
}

static bool read_names(pid_t pid, struct dps_socket_owner *owner, struct dps_buf *text)
{
    if (dps_proc_read_of(pid, "comm", text) || !text->len)
        return false;
    owner->pid = pid;
    snprintf(owner->pid_text, sizeof owner->pid_text, "%d", pid);
    snprintf(owner->name, sizeof owner->name, "%.*s", (int)text->len - 1, text->data);
    dps_program_cut_title(pid, owner->name, text);
    dps_workload_of_process(pid, &owner->workload);
    return true;
}

bool dps_owner_is_stale(struct dps_socket_owner *owner, int64_t now_ns, bool checks_names,
                        struct dps_buf *text)
{
    if (checks_names && !owner->is_stale && now_ns - owner->named_ns >= DPS_SECOND) {
        struct dps_socket_owner now = { 0 };
        owner->named_ns = now_ns;
        owner->is_stale = !read_names(owner->pid, &now, text) ||
                          strcmp(now.name, owner->name) != 0 ||
                          strcmp(now.workload.cgroup, owner->workload.cgroup) != 0;
    }
    return owner->is_stale || dps_owner_cpu_ns(owner, now_ns) < 0;
}

static void name_process(struct dps_socket_owners *owners, struct dps_searched_process *process)
{
    struct dps_socket_owner *owner = calloc(1, sizeof *owner);
    if (owner && read_names(process->pid, owner, &owners->text)) {
        owner->named_ns = process->searching_ns;
        process->owner = dps_owner_ref(owner);
    } else {
        free(owner);
    }
}

void dps_socket_owners_want(struct dps_socket_owners *owners, uint32_t inode, ino_t netns,
                            int64_t seen_ns, bool is_urgent, struct dps_wanted_socket wanted)
{
    (void)dps_map_add(&owners->wanted, DPS_BYTES_OF(inode), wanted);
    bool *has_urgent = dps_map_add(&owners->namespaces, DPS_BYTES_OF(netns), false);
    if (has_urgent)
        *has_urgent |= is_urgent;
    owners->is_urgent |= is_urgent;
    owners->newest_ns = DPS_MAX(owners->newest_ns, seen_ns);
}

static int compare_pids(const void *a, const void *b)
{
    return DPS_COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

/* Brings the list up to date.  /proc gives the processes in the order of their pids. */
static void list_processes(struct dps_socket_owners *owners, int64_t now_ns)
{
    dps_pids pids = { 0 };
    __typeof__(owners->processes) listed = { 0 };
    if (dps_proc_list(0, "", &pids) > 0 && dps_array_reserve(&listed, pids.n)) {
        dps_array_sort(&owners->processes, compare_pids);
        DPS_EACH (pid, &pids) {
            const struct dps_searched_process *known =
                owners->processes.n ? bsearch(pid, owners->processes.at, owners->processes.n,
                                              sizeof *known, compare_pids)
                                    : NULL;
            listed.at[listed.n++] =
                known ? *known : (struct dps_searched_process){ *pid, .listed_ns = now_ns };
        }
    }
    dps_array_free(&pids);
    dps_array_free(&owners->processes);
    owners->processes = listed;
}

/* A process seldom changes its namespace, and mostly when it is young. */
static int rank_of(const struct dps_socket_owners *owners, struct dps_searched_process *process,
                   int64_t now_ns, long *budget)
{
    if (now_ns >= process->netns_due_ns && *budget > 0) {
        char path[40];
        struct stat st;
        snprintf(path, sizeof path, "/proc/%d/ns/net", process->pid);
        process->netns = stat(path, &st) ? 0 : st.st_ino;
        process->netns_due_ns = now_ns + 4 * (now_ns - process->listed_ns);
        *budget -= 2;
    }
    const bool *is_urgent = dps_map_find(&owners->namespaces, DPS_BYTES_OF(process->netns));
    return !is_urgent ? RANK_ELSEWHERE : *is_urgent ? RANK_URGENT : RANK_WANTED;
}

/* Of processes that share a socket the youngest comes first: a worker before its master, and a
 * service before the systemd that made its socket. */
static int compare_turns(const void *left, const void *right)
{
    const struct dps_searched_process *a = left, *b = right;
    return DPS_COMPARE(a->rank, b->rank)
               ?: DPS_COMPARE(a->position, b->position)
               ?: DPS_COMPARE(a->searched_ns, b->searched_ns) ?: DPS_COMPARE(b->pid, a->pid);
}

/* Returns whether the descriptor is a socket that was wanted. */
static bool look_at(struct dps_socket_owners *owners, struct dps_searched_process *process,
                    DIR *dir, const char *name)
{
    char target[32] = "";
    uint64_t number;
    if (readlinkat(dirfd(dir), name, target, sizeof target - 1) < 0)
        owners->was_refused |= errno == EACCES;
    if (!dps_find_u64(target, "socket:[", &number))
        return false;
    uint32_t inode = (uint32_t)number;
    const struct dps_wanted_socket *wanted = dps_map_find(&owners->wanted, DPS_BYTES_OF(inode));
    if (!wanted || *wanted->owner)
        return false;
    if (!process->owner)
        name_process(owners, process);
    *wanted->owner = dps_owner_ref(process->owner);
    *wanted->fd = (int)strtol(name, NULL, 10);
    return true;
}

/* Returns how many sockets it has found. */
static size_t take_turn(struct dps_socket_owners *owners, struct dps_searched_process *process,
                        int64_t now_ns, long *budget)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", process->pid);
    process->searching_ns = process->searching_ns ?: now_ns;
    DIR *dir = opendir(path);
    owners->was_refused |= !dir && errno == EACCES;
    if (dir && process->position)
        seekdir(dir, process->position);
    size_t n_found = 0;
    long n_read = 0;
    const struct dirent *entry = NULL;
    while (dir && n_read < DESCRIPTORS_A_TURN && (entry = readdir(dir))) {
        n_found += *entry->d_name != '.' && look_at(owners, process, dir, entry->d_name);
        n_read++;
    }
    process->position = entry ? telldir(dir) : 0;
    if (!entry) {
        process->searched_ns = process->searching_ns;
        process->searching_ns = 0;
    }
    if (dir)
        closedir(dir);
    *budget -= n_read + COST_OF_PROCESS;
    return n_found;
}

/* Gives a turn to each process up to 'rank' that needs one.  Returns whether any did. */
static bool go_round(struct dps_socket_owners *owners, int rank, int64_t now_ns, long *budget,
                     size_t *n_missing)
{
    bool has_work = false;
    DPS_EACH (process, &owners->processes) {
        if (!*n_missing || process->rank > rank || process->searched_ns >= owners->newest_ns)
            continue;
        has_work = true;
        if (*budget > 0)
            *n_missing -= DPS_MIN(take_turn(owners, process, now_ns, budget), *n_missing);
    }
    return has_work;
}

static bool search(struct dps_socket_owners *owners, int64_t now_ns, long budget)
{
    bool has_work = !owners->processes.n;
    DPS_EACH (process, &owners->processes)
        has_work |= process->searched_ns < owners->newest_ns;
    if (!has_work)
        return true;

    list_processes(owners, now_ns);
    long budget_to_rank = budget / 2;
    for (size_t i = owners->processes.n; i-- > 0;)
        owners->processes.at[i].rank =
            rank_of(owners, &owners->processes.at[i], now_ns, &budget_to_rank);
    dps_array_sort(&owners->processes, compare_turns);

    size_t n_missing = owners->wanted.n;
    for (int rank = 0; rank < N_RANKS; rank++) {
        do
            has_work = go_round(owners, rank, now_ns, &budget, &n_missing);
        while (has_work && budget > 0);
    }
    DPS_EACH (process, &owners->processes) {
        dps_owner_unref(process->owner);
        process->owner = NULL;
    }
    return !has_work || !n_missing;
}

bool dps_socket_owners_search(struct dps_socket_owners *owners, int64_t now_ns,
                              long max_descriptors)
{
    bool is_done = !owners->wanted.n || search(owners, now_ns, max_descriptors);
    dps_map_free(&owners->wanted);
    dps_map_free(&owners->namespaces);
    owners->newest_ns = 0;
    owners->is_urgent = false;
    return is_done;
}

void dps_socket_owners_free(struct dps_socket_owners *owners)
{
    dps_array_free(&owners->processes);
    dps_map_free(&owners->wanted);
    dps_map_free(&owners->namespaces);
    dps_buf_free(&owners->text);
}
