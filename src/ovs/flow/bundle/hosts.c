#include "ovs/flow/bundle/hosts.h"

#include "base/map.h"
#include "ovs/flow/bridge/names.h"
#include "render/units.h"

/* A list of hosts ends at this length, which leaves room for the rest of the message. */
#define LONGEST_LISTING 400

/* The files that have the same root and name the same host. */
struct host {
    const struct dps_bundle_file *first;
    bool has_flows;
    bool is_candidate;
};

struct host_chooser {
    struct dps_bundle *bundle;
    DPS_MAP(struct host) hosts;
    DPS_ARRAY(uint32_t) host_of_file;
    DPS_MAP(bool) roots_with_flows;
    size_t n_with_flows;
};

static bool is_named(const struct dps_bundle_file *file)
{
    return file->host.len || file->pod.len;
}

/* "node1" and "node1.example.org" are one host, but "10.0.0.1" and "10.0.0.2" are not. */
static bool is_same_host(struct dps_slice a, struct dps_slice b)
{
    struct dps_slice shorter = a.len < b.len ? a : b, longer = a.len < b.len ? b : a;
    return shorter.len && dps_slice_equal_nocase(shorter, dps_slice_take(longer, shorter.len)) &&
           (shorter.len == longer.len || longer.at[shorter.len] == '.');
}

bool dps_file_is_of(const struct dps_bundle_file *file, const char *name)
{
    struct dps_slice wanted = dps_slice_strip_right(dps_slice_of(name), "/");
    if (!wanted.len)
        return false;
    return is_same_host(file->host, wanted) || dps_slice_equal(file->pod, wanted) ||
           is_same_host(file->root_host, wanted) ||
           dps_slice_equal(file->root.len ? file->root : DPS_SLICE("."), wanted) ||
           dps_slice_equal(dps_slice_after_last(file->root, '/'), wanted);
}

static struct dps_slice key_in_root(struct dps_buf *key, const struct dps_bundle_file *file,
                                    struct dps_slice name)
{
    dps_buf_clear(key);
    dps_buf_put_slice(key, file->root);
    dps_buf_putc(key, '\0');
    dps_buf_put_slice(key, name);
    dps_buf_putc(key, '\0');
    return dps_buf_slice(key);
}

struct dps_slice dps_host_key(struct dps_buf *key, const struct dps_bundle_file *file)
{
    return key_in_root(key, file, file->host.len ? file->host : file->pod);
}

/* Gives a file that names only its pod the host that another file has for that pod. */
static bool name_hosts_of_pods(dps_bundle_files *files)
{
    DPS_MAP(struct dps_slice) hosts = { 0 };
    bool ok = true;
    DPS_EACH (file, files) {
        if (file->pod.len && file->host.len)
            ok &= !!dps_map_add(&hosts, file->pod, file->host);
    }
    DPS_EACH (file, files) {
        const struct dps_slice *host = file->host.len ? NULL : dps_map_find(&hosts, file->pod);
        if (host)
            file->host = *host;
    }
    dps_map_free(&hosts);
    return ok;
}

/* In a folder whose dumps name one host, the files that name none are of it too. */
static bool name_hosts_of_neighbours(dps_bundle_files *files)
{
    DPS_MAP(struct dps_slice) hosts = { 0 };
    bool ok = true;
    DPS_EACH (file, files) {
        if (!(file->subjects & DPS_ANY_FLOWS) || !file->has_own_host || !file->host.len)
            continue;
        struct dps_slice *host = dps_map_add(&hosts, file->root, file->host);
        ok &= !!host;
        if (host && !is_same_host(*host, file->host))
            host->len = 0;
    }
    DPS_EACH (file, files) {
        const struct dps_slice *host = dps_map_find(&hosts, file->root);
        if (host && host->len && (!file->has_own_host || is_same_host(*host, file->host)))
            file->host = *host;
    }
    dps_map_free(&hosts);
    return ok;
}

static bool has_free_title(const struct dps_bundle_file *file)
{
    return !file->has_own_host && dps_is_plain_name(file->title);
}

/* Where "alpha-br-int" lies beside "beta-br-int", the titles in that folder name hosts. */
static bool name_hosts_by_titles(dps_bundle_files *files)
{
    DPS_MAP(struct dps_slice) titles = { 0 };
    DPS_MAP(bool) roots = { 0 }, hosts = { 0 };
    struct dps_buf key = { 0 };
    bool ok = true;
    DPS_EACH (file, files) {
        if (file->subjects != DPS_SUBJECT(FLOWS) || !file->bridge.len || !has_free_title(file))
            continue;
        const struct dps_slice *first =
            dps_map_add(&titles, key_in_root(&key, file, file->bridge), file->title);
        ok &= first && dps_map_add(&hosts, key_in_root(&key, file, file->title), true) &&
              (dps_slice_equal(*first, file->title) || dps_map_add(&roots, file->root, true));
    }
    DPS_EACH (file, files) {
        /* A name such as "alpha-groups" was taken for that of a bridge. */
        struct dps_slice title = file->title.len ? file->title : file->bridge;
        if (file->has_own_host || !dps_map_find(&roots, file->root) ||
            !dps_map_find(&hosts, key_in_root(&key, file, title)))
            continue;
        file->host = title;
        file->has_own_host = true;
    }
    ok &= !key.failed;
    dps_map_free(&titles);
    dps_map_free(&roots);
    dps_map_free(&hosts);
    dps_buf_free(&key);
    return ok;
}

static bool find_hosts(struct host_chooser *chooser)
{
    dps_bundle_files *files = &chooser->bundle->files;
    struct dps_buf key = { 0 };
    bool ok =
        name_hosts_of_pods(files) && name_hosts_by_titles(files) && name_hosts_of_neighbours(files);
    for (size_t i = 0; ok && i < files->n; i++) {
        const struct dps_bundle_file *file = &files->at[i];
        struct host *host =
            dps_map_add(&chooser->hosts, dps_host_key(&key, file), (struct host){ file });
        ok = host && !key.failed &&
             dps_array_push(&chooser->host_of_file, (uint32_t)(host - chooser->hosts.at));
        if (ok && file->subjects & DPS_ANY_FLOWS && !host->has_flows) {
            host->has_flows = true;
            chooser->n_with_flows++;
            ok = dps_map_add(&chooser->roots_with_flows, file->root, true);
        }
    }
    dps_buf_free(&key);
    return ok;
}

/* The hosts to choose from are those with flows.  Where a nameless dump lies beside the databases
 * of named hosts, or there is no dump, it is those hosts. */
static void find_candidates(struct host_chooser *chooser)
{
    bool has_named_flows = false, has_names = false;
    DPS_EACH (host, &chooser->hosts) {
        has_named_flows |= host->has_flows && is_named(host->first);
        has_names |= is_named(host->first);
    }
    bool by_name = has_names && !has_named_flows && chooser->n_with_flows < 2;
    DPS_EACH (host, &chooser->hosts)
        host->is_candidate = by_name ? is_named(host->first) : host->has_flows;
}

static struct dps_slice title_of(const struct host *host, bool by_root)
{
    const struct dps_bundle_file *file = host->first;
    if (is_named(file) && !by_root)
        return file->host.len ? file->host : file->pod;
    return file->root.len ? file->root : DPS_SLICE(".");
}

static void list_candidates(const struct host_chooser *chooser, struct dps_buf *text)
{
    DPS_MAP(size_t) counts = { 0 };
    DPS_EACH (host, &chooser->hosts) {
        size_t *count = host->is_candidate ? dps_map_add(&counts, title_of(host, false), 0) : NULL;
        if (count)
            ++*count;
    }
    size_t n_all = 0, n_listed = 0;
    DPS_EACH (host, &chooser->hosts) {
        const size_t *count = dps_map_find(&counts, title_of(host, false));
        n_all += host->is_candidate;
        if (!host->is_candidate || text->len > LONGEST_LISTING)
            continue;
        /* Two reports of one host go by their directories. */
        struct dps_slice title = dps_slice_take(title_of(host, count && *count > 1), 200);
        dps_buf_printf(text, "%s%.*s", n_listed++ ? ", " : "", DPS_SLICE_ARGS(title));
    }
    dps_put_more(text, n_all, n_listed);
    dps_map_free(&counts);
}

static int refuse(const struct host_chooser *chooser, size_t n_matches, struct dps_error *err)
{
    const struct dps_bundle *bundle = chooser->bundle;
    struct dps_buf names = { 0 };
    list_candidates(chooser, &names);
    int rc = n_matches ? -EINVAL : -ENOENT;
    if (!n_matches && !strcmp(dps_buf_str(&names), ".")) {
        dps_reject(err, rc, "%s names no host (leave out --host)", bundle->name);
    } else if (!n_matches) {
        dps_reject(err, rc, "%s has no flows of a host '%.100s', only of: %s", bundle->name,
                   bundle->wanted_host, dps_buf_str(&names));
    } else {
        dps_reject(err, rc, "%s has %s hosts: %s", bundle->name, dps_human_exact(n_matches).text,
                   dps_buf_str(&names));
        dps_error_remedy(err, "choose one with --host NAME");
    }
    dps_buf_free(&names);
    return rc;
}

static bool is_within(struct dps_slice inner, struct dps_slice outer)
{
    return dps_slice_equal(dps_slice_take(inner, outer.len), outer) &&
           (!outer.len || inner.len == outer.len || inner.at[outer.len] == '/');
}

/* The nearest directory around 'root' that has flows; 'at' is NULL if there is none. */
static struct dps_slice nearest_with_flows(const struct host_chooser *chooser,
                                           struct dps_slice root)
{
    while (!dps_map_find(&chooser->roots_with_flows, root)) {
        if (!root.len)
            return (struct dps_slice){ 0 };
        root.len -= dps_slice_after_last(root, '/').len;
        root = dps_slice_strip_right(root, "/");
    }
    return root;
}

/* Decides on a file of a host that has no flows, and so may be no host at all. */
static void place_stray(const struct host_chooser *chooser, const struct dps_bundle_file *chosen,
                        struct dps_bundle_file *file)
{
    bool is_around = is_within(chosen->root, file->root) && !file->has_own_host;
    if (is_named(file) && !is_around) {
        file->is_of_host =
            is_same_host(file->host, chosen->host) || is_same_host(file->host, chosen->root_host);
        file->is_shared = true;
        return;
    }
    struct dps_slice owner = nearest_with_flows(chooser, file->root);
    bool is_inside = owner.at && dps_slice_equal(owner, chosen->root) && !is_around;
    file->is_shared = !is_inside;
    /* Only OVN's databases can be the same for several hosts. */
    file->is_of_host = is_inside || chooser->n_with_flows < 2 ||
                       (file->subjects & DPS_OVN_DATABASES && (is_around || !owner.at));
}

static void mark_files(struct host_chooser *chooser, const struct host *chosen)
{
    dps_bundle_files *files = &chooser->bundle->files;
    for (size_t i = 0; i < chooser->host_of_file.n; i++) {
        const struct host *host = &chooser->hosts.at[chooser->host_of_file.at[i]];
        if (!chosen || host == chosen || (host->has_flows && !host->is_candidate))
            files->at[i].is_of_host = true;
        else if (!host->has_flows)
            place_stray(chooser, chosen->first, &files->at[i]);
    }
    if (chosen && is_named(chosen->first))
        chooser->bundle->host = title_of(chosen, false);
}

static int choose(struct host_chooser *chooser, struct dps_error *err)
{
    const char *wanted = chooser->bundle->wanted_host;
    const dps_bundle_files *files = &chooser->bundle->files;
    const struct host *chosen = NULL;
    struct dps_intern matches = { 0 };
    size_t n_candidates = 0;
    bool ok = true;
    DPS_EACH (host, &chooser->hosts)
        n_candidates += host->is_candidate;
    for (size_t i = 0; i < chooser->host_of_file.n; i++) {
        const struct host *host = &chooser->hosts.at[chooser->host_of_file.at[i]];
        if (host->is_candidate && (!wanted || dps_file_is_of(&files->at[i], wanted))) {
            ok &= dps_intern(&matches, DPS_BYTES_OF(chooser->host_of_file.at[i])) != DPS_NO_ID;
            chosen = host;
        }
    }
    size_t n_matches = matches.keys.n;
    dps_intern_free(&matches);
    if (!ok)
        return dps_no_memory(err);
    if (n_matches != 1 && n_candidates)
        return refuse(chooser, n_matches ? n_candidates : 0, err);
    mark_files(chooser, chosen);
    return 0;
}

int dps_bundle_choose_host(struct dps_bundle *bundle, struct dps_error *err)
{
    struct host_chooser chooser = { bundle };
    int rc = find_hosts(&chooser) ? 0 : dps_no_memory(err);
    find_candidates(&chooser);
    rc = rc ?: choose(&chooser, err);
    dps_map_free(&chooser.hosts);
    dps_map_free(&chooser.roots_with_flows);
    dps_array_free(&chooser.host_of_file);
    return rc;
}
