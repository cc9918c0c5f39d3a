#include "source/common/workload.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/safe_open.h"
#include "base/slice.h"
#include "source/common/procfs.h"

#define ID_DIGITS 64
#define SHORT_ID_DIGITS 12
#define HEX_DIGITS "0123456789abcdef"

/* A pod's annotations may take 256 KiB, and CRI-O stores them twice. */
#define MAX_CONFIG_BYTES ((size_t)1024 * 1024)

#define CACHE_SLOTS 1024
#define CACHE_WAYS 8
#define RETRY_NS (2 * DPS_SECOND)

#define CONTAINERD_TASKS "/containerd/io.containerd.runtime.v2.task"
#define SET(field, slice) snprintf(field, sizeof(field), "%.*s", DPS_SLICE_ARGS(slice))

/* What the runtimes' files say of a container's id, or of a pod's UID. */
struct runtime_names {
    char key[ID_DIGITS + 1];
    char container[sizeof((struct dps_workload *)0)->container];
    char pod[sizeof((struct dps_workload *)0)->pod];
    int64_t time_ns;
};

/* What the components of a cgroup's path say.  Of nested ones, the innermost counts. */
struct path_names {
    struct dps_slice unit, container_id, machine, pod_uid;
    struct dps_slice user; /* The uid of the user's manager that it is under. */
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct runtime_names cache[CACHE_SLOTS];

/* The slot that has 'key', or else the oldest of those that could.  Keys are random hex digits. */
static struct runtime_names *cache_slot(const char *key)
{
    size_t first = strtoul((char[]){ key[0], key[1], key[2], 0 }, NULL, 16);
    struct runtime_names *oldest = NULL;
    for (size_t i = 0; i < CACHE_WAYS; i++) {
        struct runtime_names *slot = &cache[(first + i) % CACHE_SLOTS];
        if (!strcmp(slot->key, key))
            return slot;
        if (!oldest || slot->time_ns < oldest->time_ns)
            oldest = slot;
    }
    return oldest;
}

/* Names are kept for good, and their absence for a moment: the container may still be starting. */
static bool cache_get(struct runtime_names *names)
{
    pthread_mutex_lock(&cache_lock);
    const struct runtime_names *slot = cache_slot(names->key);
    bool found = !strcmp(slot->key, names->key) &&
                 (*slot->container || *slot->pod || dps_now_ns() - slot->time_ns < RETRY_NS);
    if (found)
        *names = *slot;
    pthread_mutex_unlock(&cache_lock);
    return found;
}

static void cache_put(struct runtime_names *names)
{
    names->time_ns = dps_now_ns();
    pthread_mutex_lock(&cache_lock);
    *cache_slot(names->key) = *names;
    pthread_mutex_unlock(&cache_lock);
}

static bool is_name_char(char c)
{
    return dps_is_alnum(c) || dps_is_one_of(c, "._-");
}

/* The value of the first of 'keys', which are separated by blanks, that an OCI configuration has.
 * A search is enough, since a quote inside a JSON string is escaped and these names need no
 * escapes.  It also leaves the rest of the file alone, which has the container's secrets. */
static struct dps_slice find_annotation(struct dps_slice config, const char *keys)
{
    for (struct dps_slice rest = dps_slice_of(keys); rest.len;) {
        struct dps_slice key = dps_slice_cut(&rest, ' ');
        char quoted[64];
        snprintf(quoted, sizeof quoted, "\"%.*s\"", DPS_SLICE_ARGS(key));
        struct dps_slice text = config;
        for (const char *at; (at = dps_slice_find(text, quoted));) {
            text = dps_slice_span(at + strlen(quoted), dps_slice_end(config));
            text = dps_slice_skip_any(text, " \t\r\n");
            if (at == config.at || at[-1] == '\\' || !dps_slice_eat(&text, ":"))
                continue;
            text = dps_slice_skip_any(text, " \t\r\n");
            if (!dps_slice_eat(&text, "\""))
                continue;
            struct dps_slice value = dps_slice_cut_while(&text, is_name_char);
            if (value.len && dps_slice_first(text) == '"')
                return value;
        }
    }
    return DPS_SLICE("");
}

static bool read_config(const char *path, struct runtime_names *names)
{
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS))
        return false;
    char *bytes = malloc(MAX_CONFIG_BYTES);
    if (!bytes)
        return false;
    struct dps_slice config = { bytes, dps_safe_peek(AT_FDCWD, path, bytes, MAX_CONFIG_BYTES) };
    struct dps_slice container = find_annotation(
        config, "io.kubernetes.cri.container-name io.kubernetes.container.name nerdctl/name");
    struct dps_slice pod =
        find_annotation(config, "io.kubernetes.cri.sandbox-name io.kubernetes.pod.name");
    struct dps_slice space =
        find_annotation(config, "io.kubernetes.cri.sandbox-namespace io.kubernetes.pod.namespace");

    /* "POD" is CRI-O's name for the container that only holds a pod's namespaces. */
    if (!dps_slice_is(container, "POD"))
        SET(names->container, container);
    if (pod.len && space.len)
        snprintf(names->pod, sizeof names->pod, "%.*s/%.*s", DPS_SLICE_ARGS(space),
                 DPS_SLICE_ARGS(pod));
    free(bytes);
    return *names->container || *names->pod;
}

/* Podman keeps names in its database, but also gives each to the container's monitor, as in
 * "conmon -c ID -n NAME".  The id shows that the pid is still that monitor's. */
static void read_conmon(const char *pid_path, struct runtime_names *names)
{
    char text[4096] = "", path[48];
    uint64_t pid;
    dps_safe_peek(AT_FDCWD, pid_path, text, 16);
    if (!dps_scan_u64(&(const char *){ text }, &pid))
        return;
    snprintf(path, sizeof path, "/proc/%d/cmdline", (int)pid);
    struct dps_slice rest = { text, dps_safe_peek(AT_FDCWD, path, text, sizeof text) };
    bool is_monitor = false;
    for (struct dps_slice option = { 0 }, word; rest.len; option = word) {
        word = dps_slice_cut(&rest, '\0');
        is_monitor |= dps_slice_is(option, "-c") && dps_slice_is(word, names->key);
        if (is_monitor && dps_slice_is(option, "-n")) {
            struct dps_slice name = dps_slice_cut_while(&word, is_name_char);
            SET(names->container, name);
            return;
        }
    }
}

static void ask_runtimes(const struct path_names *found, struct runtime_names *names)
{
    static const char *const configs[][2] = {
        { "/run" CONTAINERD_TASKS "/k8s.io", "config.json" },
        { "/run/containers/storage/overlay-containers", "userdata/config.json" },
        { "/run/k3s" CONTAINERD_TASKS "/k8s.io", "config.json" },
        { "/run/k0s" CONTAINERD_TASKS "/k8s.io", "config.json" },
        { "/run" CONTAINERD_TASKS "/default", "config.json" },
    };
    char path[256];
    for (size_t i = 0; i < DPS_COUNT(configs); i++) {
        snprintf(path, sizeof path, "%s/%s/%s", configs[i][0], names->key, configs[i][1]);
        if (read_config(path, names))
            return;
    }
    if (found->user.len)
        snprintf(path, sizeof path,
                 "/run/user/%.*s/containers/overlay-containers/%s/userdata/conmon.pid",
                 DPS_SLICE_ARGS(found->user), names->key);
    else
        snprintf(path, sizeof path, "%s/%s/userdata/conmon.pid", configs[1][0], names->key);
    read_conmon(path, names);
}

/* Whether 'name' is PREFIX, something and SUFFIX.  If so, that something goes to 'middle'. */
static bool match(struct dps_slice name, const char *prefix, const char *suffix,
                  struct dps_slice *middle)
{
    if (!dps_slice_eat(&name, prefix) || name.len <= strlen(suffix) ||
        !dps_slice_ends(name, suffix))
        return false;
    *middle = dps_slice_take(name, name.len - strlen(suffix));
    return true;
}

/* "ID", "docker-ID.scope", "libpod-payload-ID" or "SLICE:cri-containerd:ID".  The scope of a
 * monitor, "crio-conmon-ID.scope", is outside the container. */
static bool find_container_id(struct dps_slice name, struct dps_slice *id)
{
    match(name, "", ".scope", &name);
    if (name.len < ID_DIGITS)
        return false;
    struct dps_slice prefix = dps_slice_take(name, name.len - ID_DIGITS);
    struct dps_slice digits = dps_slice_skip(name, prefix.len);
    if (!dps_slice_only(digits, HEX_DIGITS) || dps_slice_ends(prefix, "conmon-") ||
        (prefix.len && !dps_is_one_of(dps_slice_last(prefix), "-:")))
        return false;
    *id = digits;
    return true;
}

/* "podUID", or "kubepods-burstable-podUID.slice" with underscores for the dashes.  The UID of a
 * static pod has no dashes. */
static bool find_pod_uid(struct dps_slice name, struct dps_slice *uid)
{
    const char *inside = dps_slice_find(name, "-pod");
    if (inside)
        name = dps_slice_span(inside + 1, dps_slice_end(name));
    if (!dps_slice_eat(&name, "pod"))
        return false;
    name = dps_slice_cut(&name, '.');
    if ((name.len != 32 && name.len != 36) || !dps_slice_only(name, HEX_DIGITS "-_"))
        return false;
    *uid = name;
    return true;
}

/* The containers of LXC and systemd-nspawn have their names in the path.  libvirt's virtual
 * machines are registered in the same way, but are no containers. */
static bool find_machine(struct dps_slice parent, struct dps_slice name, struct dps_slice *machine)
{
    if (dps_slice_is(parent, "lxc") || dps_slice_is(parent, "lxc.payload"))
        return match(name, "", "", machine);
    return match(name, "lxc.payload.", "", machine) ||
           match(name, "systemd-nspawn@", ".service", machine) ||
           (!dps_slice_starts(name, "machine-qemu\\x2d") &&
            match(name, "machine-", ".scope", machine));
}

static struct path_names parse_path(struct dps_slice path)
{
    struct path_names found = { 0 };
    for (struct dps_slice parent = { 0 }, name, part; path.len; parent = name) {
        name = dps_slice_cut(&path, '/');
        bool is_pod = find_pod_uid(name, &found.pod_uid);
        if (find_container_id(name, &found.container_id)) {
            found.machine.len = 0;
            continue;
        }
        if (find_machine(parent, name, &found.machine))
            found.container_id.len = 0;
        if (match(name, "user@", ".service", &part) && part.len <= 10 &&
            dps_slice_only(part, "0123456789"))
            found.user = part;
        if (dps_slice_ends(name, ".service") || dps_slice_ends(name, ".scope") ||
            (dps_slice_ends(name, ".slice") && !path.len && !is_pod))
            found.unit = name;
    }
    return found;
}

/* systemd writes a dash in a machine's name as \x2d. */
static void set_machine(struct dps_workload *workload, struct dps_slice name)
{
    size_t len = 0;
    while (name.len && len < sizeof workload->container - 1)
        workload->container[len++] = dps_slice_eat(&name, "\\x2d") ? '-' : (name.len--, *name.at++);
    workload->container[len] = '\0';
}

static void name_container(const struct path_names *found, struct dps_workload *workload)
{
    struct runtime_names names = { 0 };
    SET(names.key, found->container_id);
    if (!cache_get(&names)) {
        ask_runtimes(found, &names);
        cache_put(&names);
    }
    memcpy(workload->container, names.container, sizeof names.container);
    memcpy(workload->pod, names.pod, sizeof names.pod);
    if (!*names.container && !*names.pod)
        SET(workload->container, dps_slice_take(found->container_id, SHORT_ID_DIGITS));
}

/* Only its containers' files have a pod's name, so it is remembered for the pod's own cgroup. */
static void name_pod(struct dps_slice uid, struct dps_workload *workload)
{
    struct runtime_names names = { 0 };
    SET(names.key, uid);
    for (char *at = names.key; (at = strchr(at, '_'));)
        *at = '-';
    if (*workload->pod) {
        memcpy(names.pod, workload->pod, sizeof names.pod);
        cache_put(&names);
    } else {
        snprintf(workload->pod, sizeof workload->pod, "%s",
                 cache_get(&names) ? names.pod : names.key);
    }
}

/* Fills in the names that 'workload' still lacks. */
static void add_names(struct dps_slice path, struct dps_workload *workload)
{
    struct path_names found = parse_path(path);
    if (!*workload->unit && found.unit.len)
        SET(workload->unit, found.unit);
    if (*workload->container || *workload->pod)
        return;
    if (found.container_id.len)
        name_container(&found, workload);
    else if (found.machine.len)
        set_machine(workload, found.machine);
    if (found.pod_uid.len)
        name_pod(found.pod_uid, workload);
}

void dps_workload_of_cgroup(const char *path, struct dps_workload *workload)
{
    *workload = (struct dps_workload){ 0 };
    snprintf(workload->cgroup, sizeof workload->cgroup, "%s", path);
    add_names(dps_slice_of(path), workload);
}

/* The path on the line "NUMBER:CONTROLLERS:PATH" that has 'controller'.  Version 2 lists none. */
static struct dps_slice path_in(struct dps_slice lines, const char *controller)
{
    while (lines.len) {
        struct dps_slice line = dps_slice_cut(&lines, '\n');
        dps_slice_cut(&line, ':');
        struct dps_slice controllers = dps_slice_cut(&line, ':');
        do {
            if (dps_slice_is(dps_slice_cut(&controllers, ','), controller)) {
                match(line, "", " (deleted)", &line);
                return line;
            }
        } while (controllers.len);
    }
    return DPS_SLICE("");
}

bool dps_workload_of_process(pid_t pid, struct dps_workload *workload)
{
    *workload = (struct dps_workload){ 0 };
    struct dps_buf text = { 0 };
    bool is_there = !dps_proc_read_of(pid, "cgroup", &text);
    if (is_there) {
        struct dps_slice lines = dps_buf_slice(&text), cpu = path_in(lines, "cpu");
        cpu = cpu.len ? cpu : path_in(lines, "");
        SET(workload->cgroup, cpu);

        /* Under version 1, only systemd's own hierarchy is sure to have a cgroup for each unit. */
        static const char *const hierarchies[] = { "name=systemd", "", "cpu", "memory", "pids" };
        for (size_t i = 0; i < DPS_COUNT(hierarchies); i++)
            add_names(path_in(lines, hierarchies[i]), workload);
    }
    dps_buf_free(&text);
    return is_there;
}
