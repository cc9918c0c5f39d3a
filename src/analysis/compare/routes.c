#include "analysis/compare/routes.h"

#include "analysis/compare/rows.h"
#include "analysis/netns/namespaces.h"

void dps_compare_routes_add(struct dps_compare_routes *routes, const struct dps_frame *frame,
                            int64_t start_ns)
{
    routes->analyzer.is_live = true;
    bool is_first_of_follow = !routes->analyzer.analyses.n &&
                              !strcmp(frame->source, dps_follow_tables[DPS_FOLLOW_PATHS].source);
    if (is_first_of_follow || !strcmp(frame->source, "netns"))
        dps_analyzer_add(&routes->analyzer, frame);
    dps_follow_tallies_add(&routes->tallies, frame, start_ns);
}

static void put_place(struct dps_buf *key, const struct dps_follow_place *place)
{
    dps_put_string(key, dps_compare_netns(place->netns));
    dps_put_string(key, place->interface);
}

static struct dps_slice key_of(struct dps_buf *key, const struct dps_path *path)
{
    key->len = 0;
    dps_put_string(key, path->protocol);
    dps_put_string(key, path->end.kind);
    dps_put_string(key, path->end.reason);
    put_place(key, &path->end.place);
    DPS_EACH (hop, &path->hops) {
        put_place(key, &hop->place);
        dps_put_string(key, hop->direction);
        dps_put_string(key, hop->via);
    }
    return dps_buf_slice(key);
}

static bool find_own(struct dps_compare_routes *routes, const struct dps_paths *others)
{
    struct dps_intern known = { 0 };
    struct dps_buf key = { 0 };
    bool ok = true;
    DPS_EACH (path, &others->list)
        ok &= dps_intern(&known, key_of(&key, path)) != DPS_NO_ID;
    DPS_EACH (path, &routes->paths.list) {
        if (dps_intern_find(&known, key_of(&key, path)) == DPS_NO_ID)
            ok &= dps_array_push(&routes->own.list, *path);
    }
    ok &= !key.failed;
    dps_buf_free(&key);
    dps_intern_free(&known);
    return ok;
}

static bool build(struct dps_compare_routes *routes)
{
    return !routes->analyzer.watcher.failed &&
           dps_paths_build(&routes->paths, &routes->tallies, &routes->analyzer);
}

bool dps_compare_routes_finish(struct dps_compare_routes *a, struct dps_compare_routes *b)
{
    if (!build(a) || !build(b))
        return false;
    return !a->paths.filters.n || !b->paths.filters.n ||
           (find_own(a, &b->paths) && find_own(b, &a->paths));
}

const char *dps_compare_routes_netns(const struct dps_compare_routes *routes, const char *label)
{
    return routes->analyzer.analyses.n ? dps_netns_name(&routes->analyzer, label) : label;
}

void dps_compare_routes_free(struct dps_compare_routes *routes)
{
    dps_array_free(&routes->own.list);
    dps_paths_free(&routes->paths);
    dps_follow_tallies_free(&routes->tallies);
    dps_analyzer_free(&routes->analyzer);
}
