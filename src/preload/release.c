#include "preload/release.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload/sdk.h"

#define VERSION(major, minor) ((major)*100 + (minor))

/* The layout of DOCA 2.0 is a guess.  These members are where the releases before and after it both
 * have them. */
static const struct spy_layout layout_a = {
    .port_id = SPY_AT(0),
    .pipe_name = SPY_AT(0),
    .pipe_type = SPY_AT(8),
    .monitor_flags = SPY_AT(0),
};

static const struct spy_layout layout_b = {
    .config_size = 88,
    .config_flags = SPY_AT(0),
    .config_callback = SPY_AT(56),
    .port_id = SPY_AT(0),
    .pipe_name = SPY_AT(0),
    .pipe_type = SPY_AT(8),
    .pipe_root = SPY_AT(16),
    .pipe_port = SPY_AT(32),
    .pipe_monitor = SPY_AT(80),
    .pipe_n_lists = SPY_AT(25),
    .pipe_lists = SPY_AT(88),
    .monitor_flags = SPY_AT(0),
    .monitor_shared_id = SPY_AT(40),
};

static const struct spy_layout layout_c = {
    .config_size = 96,
    .config_callback = SPY_AT(64),
    .port_id = SPY_AT(0),
    .pipe_name = SPY_AT(0),
    .pipe_type = SPY_AT(8),
    .pipe_root = SPY_AT(16),
    .pipe_miss = SPY_AT(32),
    .pipe_port = SPY_AT(48),
    .pipe_monitor = SPY_AT(96),
    .pipe_n_lists = SPY_AT(27),
    .pipe_lists = SPY_AT(104),
    .monitor_type = SPY_AT(32),
    .monitor_aging = SPY_AT(44),
};

static const struct spy_layout layout_d = {
    .monitor_type = SPY_AT(32),
    .monitor_seconds = SPY_AT(44),
};

static const struct spy_layout layout_3_0 = {
    .monitor_type = SPY_AT(32),
    .monitor_seconds = SPY_AT(44),
    .tagged_lists = true,
};

/* DOCA 3.1 and 3.3 keep the aging seconds at different offsets, so 3.2 tries both.  Mistaking
 * another member for them costs only a query that fails. */
static const struct spy_layout layout_f = {
    .monitor_type = SPY_AT(32),
    .monitor_seconds = SPY_AT(44),
    .monitor_other_seconds = SPY_AT(40),
    .tagged_lists = true,
};

static const struct spy_layout layout_g = {
    .monitor_type = SPY_AT(32),
    .monitor_seconds = SPY_AT(40),
    .tagged_lists = true,
};

/* A family, A to G, is a run of releases whose functions have the same arguments.  2.6 must not be
 * added to C, whose symbols it has: its control entries have the arguments of D. */
static const struct known {
    long first, last;
    char family;
    const struct spy_layout *layout;
} known[] = {
    { VERSION(2, 0), VERSION(2, 0), 'A', &layout_a },
    { VERSION(2, 2), VERSION(2, 2), 'B', &layout_b },
    { VERSION(2, 5), VERSION(2, 5), 'C', &layout_c },
    { VERSION(2, 7), VERSION(2, 7), 'D', &layout_d },
    { VERSION(2, 9), VERSION(2, 10), 'E', &layout_d },
    { VERSION(3, 0), VERSION(3, 1), 'E', &layout_3_0 },
    { VERSION(3, 2), VERSION(3, 2), 'F', &layout_f },
    { VERSION(3, 3), VERSION(3, 6), 'G', &layout_g },
};

/* The families that the library's symbols allow. */
static const char *families_by_symbol(void)
{
    static const struct {
        const char *symbol, *families;
    } signs[] = { { "doca_flow_pipe_basic_add_entry", "G" },
                  { "doca_flow_port_shared_resource_get", "F" },
                  { "doca_flow_resource_query_entry", "E" },
                  { "doca_flow_pipe_cfg_create", "D" },
                  { "doca_flow_pipe_resize", "C" } };
    for (size_t i = 0; i < SPY_COUNT(signs); i++) {
        if (spy_find_real(signs[i].symbol))
            return signs[i].families;
    }
    return "AB";
}

/* VERSION() of a text that begins with MAJOR.MINOR, or -1. */
static long number_of(const char *version)
{
    char *dot, *end;
    unsigned long major = strtoul(version, &dot, 10);
    if (*dot != '.')
        return -1;
    unsigned long minor = strtoul(dot + 1, &end, 10);
    return end > dot + 1 && major < 100 && minor < 100 ? (long)VERSION(major, minor) : -1;
}

/* Takes the version from doca_version_runtime(), or else from the name of libdoca_flow's file.
 * That function is in libdoca_common, so the file's name wins if its minor number differs. */
static void read_version(struct spy_release *release, const void *init)
{
    char path[PATH_MAX];
    spy_library_path(init, path);
    const char *of_file = strstr(basename(path), ".so.");
    of_file = of_file ? of_file + strlen(".so.") : "(unnamed)";

    const char *(*runtime)(void) = spy_find_real("doca_version_runtime");
    const char *text = (runtime ? runtime() : NULL) ?: of_file;
    long said = number_of(text), named = number_of(of_file);
    if (said >= 0 && named >= 0 && named != said && named / 100 == said / 100)
        text = of_file;
    snprintf(release->version, sizeof release->version, "%s", text);
}

static void find_queries(struct spy_release *release)
{
    char family = release->family;
    bool renamed = family >= 'E';
    release->query_entry =
        spy_find_real(renamed ? "doca_flow_resource_query_entry" : "doca_flow_query_entry");
    release->query_shared = spy_find_real("doca_flow_shared_resources_query");
    if (family >= 'B')
        release->query_miss = spy_find_real(renamed ? "doca_flow_resource_query_pipe_miss"
                                                    : "doca_flow_query_pipe_miss");
    if (family >= 'D')
        release->set_callback = spy_find_real("doca_flow_cfg_set_cb_entry_process");
    if (family >= 'F')
        release->query_port_shared = spy_find_real("doca_flow_port_shared_resources_query");
    if (family >= 'G')
        release->query_port_miss = spy_find_real("doca_flow_port_query_default_miss");
}

void spy_detect_release(struct spy_release *release, const void *init)
{
    *release = (struct spy_release){ 0 };
    read_version(release, init);
    long number = number_of(release->version);
    const char *allowed = families_by_symbol();
    release->why_unknown = number < 0
                               ? "has no MAJOR.MINOR in doca_version_runtime() or its file name"
                               : "is not a release that we know";
    for (size_t i = 0; i < SPY_COUNT(known); i++) {
        if (number < known[i].first || number > known[i].last)
            continue;
        release->why_unknown = "has the symbols of another release";
        if (!strchr(allowed, known[i].family))
            return;
        release->family = known[i].family;
        release->layout = *known[i].layout;
        release->ct_origin_flag = release->family == 'C' ? 16 : 32;
        /* What the SDK's headers said at build time overrides the table, for their own release. */
        if (number == SPY_SDK_VERSION)
            release->layout =
                (struct spy_layout){ SPY_SDK_LAYOUT.tagged_lists = known[i].layout->tagged_lists };
        find_queries(release);
    }
}
