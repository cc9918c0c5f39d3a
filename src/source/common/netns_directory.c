#include "source/common/netns_directory.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/common/workload.h"

/* `ip netns add` mounts its namespace, and unshare(1) runs its program, well within this time. */
#define SETTLING_NS (50 * DPS_MS)

/* What all sources together may keep open for a namespace, and what they need besides. */
#define DESCRIPTORS_EACH 8
#define OTHER_DESCRIPTORS 256

#define MAX_GONE 4096
#define VERIFIED_AT_ONCE 12

/* The process of a mounted namespace only tells whose that is, and is asked after less often. */
#define MOUNTED_EVERY 20

static void touch(struct dps_netns_directory *directory, struct dps_netns_entry *entry)
{
    entry->generation = ++directory->generation;
}

static void replace_text(char **text, const char *value)
{
    free(*text);
    *text = value ? strdup(value) : NULL;
}

struct dps_netns_entry *dps_netns_directory_find(const struct dps_netns_directory *directory,
                                                 ino_t identity)
{
    struct dps_netns_entry **entry = dps_map_find(&directory->latest, DPS_BYTES_OF(identity));
    return entry ? *entry : NULL;
}

struct dps_netns_entry *dps_netns_directory_add(struct dps_netns_directory *directory,
                                                ino_t identity)
{
    struct dps_netns_entry *entry = malloc(sizeof *entry);
    if (!entry || !dps_array_reserve(&directory->entries, directory->entries.n + 1) ||
        !dps_map_set(&directory->latest, DPS_BYTES_OF(identity), entry)) {
        free(entry);
        return NULL;
    }
    int64_t now_ns = dps_now_ns();
    *entry = (struct dps_netns_entry){ identity, .found_ns = now_ns, .orphaned_ns = now_ns,
                                       .is_new = directory->is_complete,
                                       .door = { -1, directory->home_fd } };
    directory->entries.at[directory->entries.n++] = entry;
    touch(directory, entry);
    return entry;
}

static void free_entry(struct dps_netns_entry *entry)
{
    dps_close(&entry->door.fd);
    free(entry->label);
    free(entry->name);
    free(entry->owner);
    free(entry->mount);
    free(entry->handle);
    free(entry);
}

/* Leaves the cookie at 0 before Linux 5.14. */
static int read_cookie(void *cookie, struct dps_error *err)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &(socklen_t){ sizeof(uint64_t) });
    dps_close(&fd);
    return 0;
}

static int do_nothing(void *context, struct dps_error *err)
{
    return 0;
}

static int enter(struct dps_netns_entry *entry, int (*work)(void *, struct dps_error *))
{
    struct dps_netns netns = { entry->path, entry->path, .door = &entry->door };
    struct dps_error ignored;
    return dps_netns_enter(&netns, work, &entry->cookie, &ignored);
}

struct dps_netns_entry *
dps_netns_directory_find_exactly(const struct dps_netns_directory *directory, ino_t identity,
                                 uint64_t cookie)
{
    struct dps_netns_entry *latest = dps_netns_directory_find(directory, identity);
    if (!latest || !cookie)
        return latest;
    if (!latest->cookie && latest->door.fd >= 0)
        enter(latest, read_cookie);
    for (size_t i = directory->entries.n; latest->cookie != cookie && i-- > 0;) {
        if (directory->entries.at[i]->cookie == cookie)
            return directory->entries.at[i];
    }
    /* One that we have not entered is taken to be the one that its holder has now. */
    if (!latest->cookie || (latest->door.fd < 0 && !latest->gone_ns))
        latest->cookie = cookie;
    return latest->cookie == cookie ? latest : NULL;
}

/* Whoever owns a path may have put something else there, so it is opened only after a look. */
static int open_exactly(const char *path, ino_t identity)
{
    int fd = open(path, O_PATH | O_CLOEXEC), opened = -1;
    char own_path[40];
    snprintf(own_path, sizeof own_path, "/proc/thread-self/fd/%d", fd);
    if (fd >= 0 && dps_netns_identify_fd(fd) == identity)
        opened = open(own_path, O_RDONLY | O_CLOEXEC | DPS_NETNS_WATCH_FLAGS);
    else if (fd >= 0)
        errno = ENOENT;
    int rc = opened < 0 ? -errno : opened;
    dps_close(&fd);
    return rc;
}

void dps_netns_directory_open(struct dps_netns_directory *directory, struct dps_netns_entry *entry)
{
    /* A quarter of the room is kept for namespaces that turn out to lose packets. */
    size_t limit = directory->max_open - (entry->was_asked ? 0 : directory->max_open / 4);
    if (!directory->opens || entry->is_own || entry->door.fd >= 0 || entry->is_refused ||
        entry->orphaned_ns)
        return;
    entry->is_left_out = directory->n_open >= limit;
    if (entry->is_left_out)
        return;
    char of_task[40];
    snprintf(of_task, sizeof of_task, "/proc/%d/ns/net", entry->pid);
    const char *paths[] = { entry->mount, entry->pid ? of_task : NULL, entry->handle };
    int fd = -ENOENT;
    for (size_t i = 0; i < DPS_COUNT(paths) && fd < 0; i++)
        fd = paths[i] ? open_exactly(paths[i], entry->identity) : fd;
    entry->is_refused = fd == -EACCES;
    entry->is_left_out = fd == -EMFILE || fd == -ENFILE;
    if (fd < 0)
        return;

    entry->door.fd = fd;
    entry->door.is_narrow = directory->n_open > directory->max_open / 4;
    snprintf(entry->path, sizeof entry->path, "/proc/thread-self/fd/%d", fd);
    entry->is_refused = enter(entry, do_nothing) != 0;
    if (entry->is_refused)
        dps_close(&entry->door.fd);
    directory->n_open += !entry->is_refused;
    touch(directory, entry);
}

/* A login's session, and the cgroup that we share, say nothing of a namespace that is made in it.
 */
static void take_workload(const struct dps_netns_directory *directory,
                          struct dps_netns_owner *owner)
{
    struct dps_workload workload;
    if (!dps_workload_of_process(owner->pid, &workload) ||
        !strcmp(workload.cgroup, directory->own_cgroup))
        return;
    snprintf(owner->pod, sizeof owner->pod, "%s", workload.pod);
    snprintf(owner->container, sizeof owner->container, "%s", workload.container);
    if (strncmp(workload.unit, "session-", 8) != 0)
        snprintf(owner->unit, sizeof owner->unit, "%s", workload.unit);
}

/* Returns false if the task has ended, or is a thread of a dpscope that is only visiting. */
static bool learn_owner(struct dps_netns_directory *directory, struct dps_netns_entry *entry,
                        pid_t pid)
{
    struct dps_netns_owner owner = { .pid = pid };
    struct dps_buf text = { 0 };
    if (!dps_proc_read_of(pid, "comm", &text) && text.len)
        snprintf(owner.process, sizeof owner.process, "%.*s", (int)text.len - 1, text.data);
    dps_buf_free(&text);
    if (!*owner.process || !strncmp(owner.process, "dps-", 4) ||
        !syscall(SYS_tgkill, getpid(), pid, 0))
        return false;

    /* A pod stays the owner when its own processes have ended, and another looks in. */
    take_workload(directory, &owner);
    const struct dps_netns_owner *old = entry->owner;
    if (entry->is_host ||
        (old && (*old->pod || *old->container) && !*owner.pod && !*owner.container))
        return true;
    if (entry->owner || (entry->owner = malloc(sizeof owner)))
        *entry->owner = owner;
    touch(directory, entry);
    return true;
}

/* /var/run is a link to /run nearly everywhere, and mountinfo has resolved it. */
static const char *ip_netns_name(const char *path)
{
    const char *rest = path + (strncmp(path, "/var/", 5) ? 0 : 4);
    size_t len = strlen(DPS_NETNS_DIR "/");
    return !strncmp(rest, DPS_NETNS_DIR "/", len) && !strchr(rest + len, '/') ? rest + len : NULL;
}

static void note_mount(struct dps_netns_directory *directory, struct dps_netns_entry *entry,
                       const char *path)
{
    const char *name = entry->name ? NULL : ip_netns_name(path);
    if (name) {
        entry->name = strdup(name);
        touch(directory, entry);
    }
    if (name || !entry->mount)
        replace_text(&entry->mount, path);
    if (entry->mount && !strcmp(entry->mount, path))
        entry->mount_round = directory->mount_round;
}

static void note_holder(struct dps_netns_directory *directory, struct dps_netns_entry *entry,
                        const struct dps_netns_sighting *sighting)
{
    switch (sighting->holder) {
    case DPS_NETNS_MOUNT:
        note_mount(directory, entry, sighting->path);
        break;
    case DPS_NETNS_PROCESS:
        if (entry->pid || entry->is_own)
            break;
        if (directory->host_mark && dps_netns_mark(sighting->pid) == directory->host_mark) {
            entry->is_host = true;
            directory->host_mark = 0;
        }
        entry->pid = learn_owner(directory, entry, sighting->pid) ? sighting->pid : 0;
        break;
    case DPS_NETNS_HANDLE:
        if (entry->mount || entry->pid || entry->handle || entry->is_own)
            break;
        entry->handle = strdup(sighting->path);
        if (!entry->owner && !entry->name)
            learn_owner(directory, entry, sighting->pid);
        break;
    case DPS_NETNS_CHOSEN:
        if (entry->is_chosen)
            break;
        entry->is_chosen = true;
        replace_text(&entry->handle, sighting->path);
        if (!entry->is_own)
            replace_text(&entry->label, sighting->path);
        touch(directory, entry);
        break;
    }
    if (entry->mount || entry->pid || entry->handle)
        entry->orphaned_ns = 0;
}

/* Only a namespace that we keep open is sure to keep its inode number to itself. */
static bool is_another(const struct dps_netns_entry *entry,
                       const struct dps_netns_sighting *sighting)
{
    if (entry->door.fd >= 0 || entry->is_own)
        return false;
    return entry->gone_ns || (entry->orphaned_ns && entry->name && sighting->is_recent &&
                              sighting->holder == DPS_NETNS_MOUNT);
}

/* A search that ran out of time may have taken a namespace for gone.  It keeps its label then. */
static void compare_with_earlier(struct dps_netns_entry *entry,
                                 const struct dps_netns_entry *earlier)
{
    if (earlier->cookie && entry->door.fd >= 0 && !enter(entry, read_cookie) &&
        entry->cookie == earlier->cookie) {
        entry->is_new = false;
        replace_text(&entry->label, earlier->label);
        entry->has_namesake = true;
    }
}

void dps_netns_directory_note(struct dps_netns_directory *directory,
                              const struct dps_netns_sighting *sighting)
{
    struct dps_netns_entry *earlier = dps_netns_directory_find(directory, sighting->identity);
    struct dps_netns_entry *entry = earlier;
    if (!entry || is_another(entry, sighting)) {
        if (!(entry = dps_netns_directory_add(directory, sighting->identity)))
            return;
        entry->is_new |= sighting->is_recent;
    } else if (entry->gone_ns) {
        /* It is found again once the sources have let it go. */
        return;
    }
    note_holder(directory, entry, sighting);
    dps_netns_directory_open(directory, entry);
    if (earlier && earlier != entry)
        compare_with_earlier(entry, earlier);
}

static void verify_tasks(struct dps_netns_entry *entry)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/ns/net", entry->pid);
    if (entry->pid && dps_netns_of_link(AT_FDCWD, path) != entry->identity)
        entry->pid = 0;
    if (entry->handle && dps_netns_identify(entry->handle) != entry->identity)
        replace_text(&entry->handle, NULL);
}

/* Whether a process still exists is cheap to ask.  Whether it is still in the namespace is asked
 * for a few in turn, and only where that alone holds the namespace. */
static void verify_some_tasks(struct dps_netns_directory *directory)
{
    bool asks_all = ++directory->n_verifications % MOUNTED_EVERY == 0;
    DPS_EACH (entry, &directory->entries) {
        if ((*entry)->pid && (asks_all || !(*entry)->mount) && kill((*entry)->pid, 0) &&
            errno == ESRCH)
            (*entry)->pid = 0;
    }
    for (size_t i = 0, n_left = VERIFIED_AT_ONCE; i < directory->entries.n && n_left; i++) {
        directory->next_verified = (directory->next_verified + 1) % directory->entries.n;
        struct dps_netns_entry *entry = directory->entries.at[directory->next_verified];
        if (!entry->mount && (entry->pid || entry->handle)) {
            verify_tasks(entry);
            n_left--;
        }
    }
}

bool dps_netns_directory_verify(struct dps_netns_directory *directory, bool tasks)
{
    bool has_orphans = false;
    if (tasks)
        verify_some_tasks(directory);
    DPS_EACH (item, &directory->entries) {
        struct dps_netns_entry *entry = *item;
        if (entry->gone_ns || entry->is_own)
            continue;
        if (entry->mount && entry->mount_round != directory->mount_round) {
            replace_text(&entry->mount, NULL);
            verify_tasks(entry);
        }
        if (!entry->mount && !entry->pid && !entry->handle && !entry->orphaned_ns)
            entry->orphaned_ns = dps_now_ns();
        has_orphans |= entry->orphaned_ns != 0;
    }
    return has_orphans;
}

void dps_netns_directory_release(struct dps_netns_directory *directory,
                                 struct dps_netns_entry *entry)
{
    if (entry->gone_ns && entry->door.fd >= 0 && !(directory->followers & ~entry->released)) {
        dps_close(&entry->door.fd);
        directory->n_open--;
    }
}

/* What is gone is remembered for a while, since packets that it lost may be yet to be read. */
static void forget_oldest(struct dps_netns_directory *directory, size_t n_excess)
{
    size_t n_kept = 0;
    DPS_EACH (item, &directory->entries) {
        struct dps_netns_entry *entry = *item;
        if (!n_excess || !entry->gone_ns || entry->door.fd >= 0) {
            directory->entries.at[n_kept++] = entry;
            continue;
        }
        n_excess--;
        free_entry(entry);
    }
    directory->entries.n = n_kept;
    dps_map_free(&directory->latest);
    DPS_EACH (item, &directory->entries)
        (void)dps_map_set(&directory->latest, DPS_BYTES_OF((*item)->identity), *item);
}

void dps_netns_directory_retire(struct dps_netns_directory *directory, int64_t since_ns)
{
    size_t n_gone = 0;
    DPS_EACH (item, &directory->entries) {
        struct dps_netns_entry *entry = *item;
        if (!entry->gone_ns && entry->orphaned_ns && entry->orphaned_ns <= since_ns) {
            entry->gone_ns = dps_now_ns();
            touch(directory, entry);
            if (entry->door.fd >= 0)
                enter(entry, read_cookie);
            dps_netns_directory_release(directory, entry);
        }
        n_gone += entry->gone_ns != 0;
    }
    if (n_gone > MAX_GONE)
        forget_oldest(directory, MAX_GONE / 4);
}

static void propose_label(const struct dps_netns_directory *directory,
                          const struct dps_netns_entry *entry, char *label, size_t size)
{
    static const struct dps_netns_owner nobody;
    const struct dps_netns_owner *owner = entry->owner ?: &nobody;
    const char *names[] = { entry->name ?: "", entry->is_host ? "host" : "", owner->pod,
                            owner->container, owner->unit };
    for (size_t i = 0; i < DPS_COUNT(names); i++) {
        if (*names[i]) {
            snprintf(label, size, "%s", names[i]);
            return;
        }
    }
    if (*owner->process && !directory->hides_processes)
        snprintf(label, size, "%s[%d]", owner->process, owner->pid);
    else
        snprintf(label, size, "net:[%ju]", (uintmax_t)entry->identity);
}

bool dps_netns_directory_label(struct dps_netns_directory *directory, struct dps_netns_entry *entry,
                               bool now)
{
    if (entry->label)
        return true;
    bool is_young = entry->is_new && !entry->name;
    if (is_young && !now && dps_now_ns() - entry->found_ns < SETTLING_NS)
        return false;
    if (is_young && entry->pid)
        learn_owner(directory, entry, entry->pid);

    char label[DPS_NETNS_LABEL_BYTES];
    propose_label(directory, entry, label, sizeof label);
    bool is_taken = false;
    DPS_EACH (item, &directory->entries) {
        /* A name of `ip netns` has the first claim, even if it is yet to become a label. */
        const char *other = (*item)->label ?: entry->name ? NULL : (*item)->name;
        if (*item == entry || !other || strcmp(other, label) != 0)
            continue;
        if ((*item)->orphaned_ns && !(*item)->gone_ns && !now)
            return false;
        bool has_left = (*item)->orphaned_ns || entry->gone_ns;
        entry->has_namesake |= has_left;
        (*item)->has_namesake |= has_left;
        is_taken |= !has_left;
    }
    if (is_taken) {
        size_t len = DPS_MIN(strlen(label), sizeof label - 16);
        snprintf(label + len, sizeof label - len, "#%u", (unsigned)entry->identity);
    }
    touch(directory, entry);
    return (entry->label = strdup(label)) != NULL;
}

struct dps_netns_census dps_netns_directory_count(const struct dps_netns_directory *directory)
{
    struct dps_netns_census census = { 0 };
    DPS_EACH (item, &directory->entries) {
        const struct dps_netns_entry *entry = *item;
        if (entry->gone_ns || entry->orphaned_ns)
            continue;
        if (entry->is_own || entry->door.fd >= 0)
            census.n_read++;
        else if (entry->is_refused)
            census.n_unreadable++;
        else if (entry->is_left_out)
            census.n_left_out++;
    }
    /* The namespaces of hidden processes may be the very ones that we know by their mounts. */
    size_t n_others = census.n_read - 1 + census.n_left_out;
    if (directory->n_hidden > n_others + census.n_unreadable)
        census.n_unreadable = directory->n_hidden - n_others;
    return census;
}

static size_t make_room(void)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    if (!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }))
        limit.rlim_cur = limit.rlim_max;
    rlim_t n_spare = limit.rlim_cur - DPS_MIN(limit.rlim_cur, (rlim_t)OTHER_DESCRIPTORS);
    return DPS_MIN(n_spare / DESCRIPTORS_EACH, (rlim_t)DPS_MAX_NAMESPACES - 1);
}

int dps_netns_directory_init(struct dps_netns_directory *directory, struct dps_error *err)
{
    pthread_mutex_init(&directory->lock, NULL);
    directory->home_fd = directory->opens ? dps_netns_open_home() : -1;
    directory->max_open = directory->opens ? make_room() : 0;
    struct dps_workload workload;
    if (dps_workload_of_process(getpid(), &workload))
        snprintf(directory->own_cgroup, sizeof directory->own_cgroup, "%s", workload.cgroup);

    struct dps_netns_entry *own =
        dps_netns_directory_add(directory, dps_netns_identify(DPS_NETNS_OWN));
    if (!own)
        return dps_no_memory(err);
    ino_t host_mark = dps_netns_mark(1);
    own->is_own = true;
    own->is_host = host_mark && host_mark == dps_netns_mark(0);
    own->orphaned_ns = 0;
    directory->host_mark = own->is_host ? 0 : host_mark;
    if (!own->is_host && (own->owner = calloc(1, sizeof *own->owner))) {
        snprintf(own->owner->pod, sizeof own->owner->pod, "%s", workload.pod);
        snprintf(own->owner->container, sizeof own->owner->container, "%s", workload.container);
    }
    return 0;
}

void dps_netns_directory_destroy(struct dps_netns_directory *directory)
{
    DPS_EACH (entry, &directory->entries)
        free_entry(*entry);
    dps_array_free(&directory->entries);
    dps_map_free(&directory->latest);
    dps_close(&directory->home_fd);
    pthread_mutex_destroy(&directory->lock);
}
