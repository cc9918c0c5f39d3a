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

#include "base/thread.h"
#include "render/units.h"

#define NAMES_IN_ERROR 24

struct visit {
    const char *name;
    int fd;
    int (*work)(void *context, struct dps_error *err);
    void *context;
    struct dps_error *err;
    int result;
};

static void path_of(const char *name, char *path)
{
    snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') ? "" : DPS_NETNS_DIR "/", name);
}

ino_t dps_netns_identify(const char *name)
{
    char path[PATH_MAX];
    path_of(name, path);
    /* "ip netns delete" unmounts a name before it removes it, which briefly leaves a file. */
    struct stat st;
    struct statfs fs;
    return stat(path, &st) || statfs(path, &fs) || fs.f_type != NSFS_MAGIC ? 0 : st.st_ino;
}

const char *dps_netns_label(const char *name)
{
    bool is_own = !strcmp(name, DPS_NETNS_OWN) ||
                  dps_netns_identify(name) == dps_netns_identify(DPS_NETNS_OWN);
    return is_own ? "" : name;
}

bool dps_netns_label_of(const dps_names *chosen, ino_t identity, char label[DPS_NETNS_LABEL_BYTES])
{
    DPS_EACH (name, chosen) {
        if (dps_netns_identify(*name) == identity)
            return snprintf(label, DPS_NETNS_LABEL_BYTES, "%s", dps_netns_label(*name)) >= 0;
    }
    *label = '\0';
    if (identity != dps_netns_identify(DPS_NETNS_OWN))
        snprintf(label, DPS_NETNS_LABEL_BYTES, "net:[%ju]", (uintmax_t)identity);
    return !chosen->n;
}

bool dps_netns_list_add(dps_netns_list *list, const dps_names *names)
{
    if (!names->n)
        return dps_array_push(list, (struct dps_netns){ .name = DPS_NETNS_OWN, .label = "" });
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

void dps_netns_refresh(struct dps_netns *netns)
{
    ino_t identity = netns->is_named ? dps_netns_identify(netns->name) : 0;
    /* Our own namespace cannot go, even if a name for it does. */
    netns->has_changed = *netns->label && identity != netns->identity;
    netns->identity = identity;
    netns->is_due = netns->is_troubled = true;
}

static void *enter(void *arg)
{
    struct visit *visit = arg;
    if (!setns(visit->fd, CLONE_NEWNET)) {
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

int dps_netns_run(const char *name, int (*work)(void *context, struct dps_error *err),
                  void *context, struct dps_error *err)
{
    if (!*dps_netns_label(name))
        return work(context, err);

    char path[PATH_MAX];
    path_of(name, path);
    struct visit visit = { name, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), work, context, err,
                           0 };
    if (visit.fd < 0) {
        int rc = dps_fail(err, -errno, "cannot open network namespace %s", name);
        dps_error_remedy(err, rc == -ENOENT ? "'ip netns list' names them" : "run as root");
        return rc;
    }

    /* A thread that ends there needs no way back, which could be refused. */
    pthread_t thread;
    int rc = dps_thread_start(&thread, "dps-netns", enter, &visit, err);
    if (!rc)
        pthread_join(thread, NULL);
    close(visit.fd);
    return rc ? rc : visit.result;
}

static int open_file(void *file, struct dps_error *err)
{
    return dps_proc_open(file, err);
}

int dps_netns_open_file(const struct dps_netns *netns, struct dps_proc_file *file,
                        struct dps_error *err)
{
    return dps_netns_run(netns->name, open_file, file, err);
}

struct interface_search {
    const char *wanted;
    bool is_pattern, is_found;
    size_t n_present;
    struct dps_buf present;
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

int dps_netns_find_interface(const dps_names *names, const char *wanted, bool is_pattern,
                             struct dps_error *err)
{
    struct interface_search search = { wanted, is_pattern };
    dps_netns_list list = { 0 };
    int rc = dps_netns_list_add(&list, names) ? 0 : dps_no_memory(err);
    DPS_EACH (netns, &list)
        rc = rc ?: dps_netns_run(netns->name, search_here, &search, err);
    dps_array_free(&list);
    dps_put_more(&search.present, search.n_present, NAMES_IN_ERROR);
    if (!rc && !search.is_found)
        rc = dps_reject(err, -ENODEV, "%s", dps_buf_str(&search.present));
    dps_buf_free(&search.present);
    return rc;
}
