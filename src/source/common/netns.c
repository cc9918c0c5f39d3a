#include "source/common/netns.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "render/units.h"
#include "source/common/netns_search.h"

#define NAMES_IN_ERROR 24

struct visit {
    const char *name;
    struct dps_netns_door door;
    int (*work)(void *context, struct dps_error *err);
    void *context;
    struct dps_error *err;
    int result;
};

static void path_of(const char *name, char *path)
{
    snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') ? "" : DPS_NETNS_DIR "/", name);
}

/* "ip netns delete" unmounts a name before it removes it, which briefly leaves a file. */
ino_t dps_netns_identify_fd(int fd)
{
    struct stat st;
    struct statfs fs;
    return fstatfs(fd, &fs) || fs.f_type != NSFS_MAGIC || fstat(fd, &st) ? 0 : st.st_ino;
}

ino_t dps_netns_identify(const char *name)
{
    char path[PATH_MAX];
    path_of(name, path);
    int fd = open(path, O_PATH | O_CLOEXEC);
    ino_t identity = fd < 0 ? 0 : dps_netns_identify_fd(fd);
    dps_close(&fd);
    return identity;
}

const char *dps_netns_label(const char *name)
{
    bool is_own = !strcmp(name, DPS_NETNS_OWN) ||
                  dps_netns_identify(name) == dps_netns_identify(DPS_NETNS_OWN);
    return is_own ? "" : name;
}

bool dps_netns_list_add(dps_netns_list *list, const dps_names *names)
{
    if (!names->n)
        return dps_array_push(
            list, (struct dps_netns){ DPS_NETNS_OWN, "", dps_netns_identify(DPS_NETNS_OWN) });
    DPS_EACH (name, names) {
        struct dps_netns netns = { *name, dps_netns_label(*name), dps_netns_identify(*name),
                                   .is_named = true };
        bool is_listed = false;
        DPS_EACH (other, list)
            is_listed |= other->identity == netns.identity;
        if (!is_listed && !dps_array_push(list, netns))
            return false;
    }
    return true;
}

void dps_netns_refresh(struct dps_netns *netns, int64_t previous_ns)
{
    ino_t identity = dps_netns_identify(netns->name);
    /* Our own namespace cannot go, even if a name for it does. */
    netns->has_changed = *netns->label && identity != netns->identity;
    netns->identity = identity;
    /* A path may have come to stand for a namespace of any age. */
    if (netns->has_changed)
        netns->born_ns = strchr(netns->name, '/') ? 0 : previous_ns;
}

int dps_netns_open_home(void)
{
    /* Going where we are needs the same privilege as coming back will. */
    int fd = open(DPS_NETNS_OWN, O_RDONLY | O_CLOEXEC | DPS_NETNS_WATCH_FLAGS);
    if (fd >= 0 && setns(fd, CLONE_NEWNET))
        dps_close(&fd);
    return fd;
}

static void *go_and_work(void *arg)
{
    struct visit *visit = arg;
    if (!setns(visit->door.fd, CLONE_NEWNET)) {
        visit->result = visit->work(visit->context, visit->err);
    } else if (errno == EINVAL) {
        visit->result =
            dps_reject(visit->err, -EINVAL, "%s is not a network namespace", visit->name);
    } else {
        visit->result =
            dps_fail(visit->err, -errno, "cannot enter network namespace %s", visit->name);
        dps_error_remedy(visit->err, "run as root, or with CAP_SYS_ADMIN");
    }
    return NULL;
}

static int pay_visit(struct visit *visit)
{
    if (visit->door.home_fd >= 0) {
        go_and_work(visit);
        while (setns(visit->door.home_fd, CLONE_NEWNET) && errno == ENOMEM)
            sched_yield();
        return visit->result;
    }
    /* In a user namespace, we may be let into another network namespace and not back into ours.  A
     * thread that ends there needs no way back. */
    pthread_t thread;
    int rc = dps_thread_start(&thread, "dps-netns", go_and_work, visit, visit->err);
    if (!rc)
        pthread_join(thread, NULL);
    return rc ?: visit->result;
}

int dps_netns_run(const char *name, int (*work)(void *context, struct dps_error *err),
                  void *context, struct dps_error *err)
{
    if (!*dps_netns_label(name))
        return work(context, err);

    char path[PATH_MAX];
    path_of(name, path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | DPS_NETNS_WATCH_FLAGS);
    if (fd < 0) {
        int rc = dps_fail(err, -errno, "cannot open network namespace %s", name);
        dps_error_remedy(err, rc == -ENOENT ? "'ip netns list' names them" : "run as root");
        return rc;
    }
    struct visit visit = { name, { fd, dps_netns_open_home() }, work, context, err };
    int rc = pay_visit(&visit);
    dps_close(&visit.door.home_fd);
    close(fd);
    return rc;
}

int dps_netns_enter(const struct dps_netns *netns,
                    int (*work)(void *context, struct dps_error *err), void *context,
                    struct dps_error *err)
{
    return netns->door
               ? pay_visit(&(struct visit){ netns->label, *netns->door, work, context, err })
               : dps_netns_run(netns->name, work, context, err);
}

static int open_file(void *file, struct dps_error *err)
{
    return dps_proc_open(file, err);
}

int dps_netns_open_file(const struct dps_netns *netns, struct dps_proc_file *file,
                        struct dps_error *err)
{
    return dps_netns_enter(netns, open_file, file, err);
}

struct interface_search {
    const char *wanted;
    bool is_pattern, is_found;
    size_t n_present;
    struct dps_buf present;
    struct dps_intern searched; /* Inode numbers. */
};

static int search_here(void *context, struct dps_error *err)
{
    struct interface_search *search = context;
    struct if_nameindex *all = if_nameindex();
    if (!all)
        return dps_fail(err, -errno, "cannot list the interfaces");
    for (const struct if_nameindex *link = all; link->if_name; link++) {
        search->is_found |= !strcmp(search->wanted, link->if_name) ||
                            (search->is_pattern && !fnmatch(search->wanted, link->if_name, 0));
        if (search->n_present++ < NAMES_IN_ERROR)
            dps_buf_printf(&search->present, "%s%s", search->present.len ? ", " : "",
                           link->if_name);
    }
    if_freenameindex(all);
    return 0;
}

/* A namespace that has just gone, or that we may not enter, has no interface for us. */
static void search_sighted(void *context, const struct dps_netns_sighting *sighting)
{
    struct interface_search *search = context;
    size_t n_searched = search->searched.keys.n;
    struct dps_error ignored;
    if (!search->is_found &&
        dps_intern(&search->searched, DPS_BYTES_OF(sighting->identity)) == n_searched &&
        *dps_netns_label(sighting->path))
        dps_netns_run(sighting->path, search_here, search, &ignored);
}

static int search_all(struct interface_search *search, struct dps_error *err)
{
    int rc = search_here(search, err);
    struct dps_netns_search holders = { search_sighted, search };
    dps_netns_search_mounts(&holders);
    dps_netns_search_processes(&holders);
    dps_netns_search_free(&holders);
    dps_intern_free(&search->searched);
    return rc;
}

int dps_netns_find_interface(const dps_names *names, const char *wanted, bool is_pattern,
                             struct dps_error *err)
{
    struct interface_search search = { wanted, is_pattern };
    dps_netns_list list = { 0 };
    int rc = 0;
    if (dps_netns_is_all(names))
        rc = search_all(&search, err);
    else if (!dps_netns_list_add(&list, names))
        rc = dps_no_memory(err);
    DPS_EACH (netns, &list)
        rc = rc ?: dps_netns_run(netns->name, search_here, &search, err);
    dps_array_free(&list);
    dps_put_more(&search.present, search.n_present, NAMES_IN_ERROR);
    if (!rc && !search.is_found)
        rc = dps_reject(err, -ENODEV, "%s", dps_buf_str(&search.present));
    dps_buf_free(&search.present);
    return rc;
}
