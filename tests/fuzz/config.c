/* What people write to configure us.  The first line names the reader, and the rest is its text. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/compare/gate.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/when.h"
#include "compat/abd/parse.h"
#include "compat/abd/replay.h"
#include "compat/rocm/naming.h"
#include "fuzz.h"
#include "ovs/flow/style/file.h"
#include "source/common/net_event.h"
#include "source/perf/resolver.h"

/* The readers of files take a path. */
static char *save(struct dps_slice text)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0)
        fd = memfd_create("fuzz", MFD_CLOEXEC);
    REQUIRE(!ftruncate(fd, 0) && !lseek(fd, 0, SEEK_SET) && !dps_write_all(fd, text.at, text.len));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

/* Nothing is opened.  Without libpfm4, whose parser is not ours, nor tracefs, which takes root. */
static void spell_event(const char *name)
{
    static struct dps_resolver resolver = { .tried_pfm = true,
                                            .tried_tracefs = true,
                                            .tracefs_fd = -1 };
    struct dps_error err;
    REQUIRE(resolver.definitions.n || !dps_resolver_open(&resolver, &(dps_names){ 0 }, &err));
    struct dps_encoding encoding = { 0 };
    struct dps_net_event net;
    if (dps_is_net_event(name))
        dps_net_event_parse(name, &net, &err);
    else
        REQUIRE(dps_resolve(&resolver, name, &encoding, &err) || encoding.codes.n);
    dps_encoding_free(&encoding);
}

static void read_counters(char *text, size_t len)
{
    struct dps_error err;
    dps_definitions definitions = { 0 };
    char *path = save((struct dps_slice){ text, len });
    int rc = dps_definitions_load(&definitions, &(dps_names){ .at = &path, .n = 1 }, &err);
    REQUIRE(!rc || strstr(err.text, path));
    DPS_EACH (definition, &definitions) {
        REQUIRE(rc || definition->events.n);
        for (size_t i = 0; !definition->is_built_in && i < definition->events.n; i++)
            spell_event(definition->events.at[i]);
    }
    dps_definitions_free(&definitions);
}

static void name_outputs(const struct dps_config *config, const struct dps_plan *plan)
{
    struct dps_naming naming = { config, plan, (char *[]){ "../bin/prog", "a/b", "", NULL }, 7 };
    struct dps_buf path = { 0 };
    dps_naming_put(&naming, plan->trace_file, &path);
    REQUIRE(path.len && strlen(dps_buf_str(&path)) == path.len);
    dps_buf_free(&path);
}

static void read_profile(char *text, size_t len)
{
    /* No file that it names is read, and what the last one exported is gone. */
    REQUIRE(!clearenv() && !setenv("ROCPROFSYS_SUPPRESS_CONFIG", "ON", 1));
    struct dps_error err;
    struct dps_config config = { 0 };
    struct dps_plan plan = { 0 };
    char *path = save((struct dps_slice){ text, len });
    if (dps_config_load(&config, &(dps_names){ .at = &path, .n = 1 }, &err) ||
        dps_plan_make(&plan, &config, &err)) {
        REQUIRE(strstr(err.text, path));
    } else {
        REQUIRE(plan.interval_ns >= DPS_MS && plan.duration_ns >= 0 && plan.stack_delay_ns >= 0);
        name_outputs(&config, &plan);
    }
    dps_plan_free(&plan);
    dps_config_free(&config);
}

static void ignore_warning(const char *format, ...)
{
}

static void read_style(char *text, size_t len)
{
    const char *path = save((struct dps_slice){ text, len });
    for (enum dps_medium medium = DPS_CONSOLE; medium <= DPS_HTML; medium++) {
        struct dps_error err;
        struct dps_theme theme = { medium };
        dps_theme_load(&theme, path, "mine", ignore_warning, &err);
        /* A colour ends up in an escape sequence, or within a page's <style>. */
        DPS_EACH (look, &theme.looks)
            REQUIRE(look->color <= UINT8_MAX && !strpbrk(look->css ?: "", "<>{};\"\\\n"));
        dps_theme_free(&theme);
    }
}

static void check_frame(void *context, const struct dps_frame *frame)
{
    int64_t *last_ns = context;
    REQUIRE(frame->time_ns >= *last_ns);
    *last_ns = frame->time_ns;
}

static void read_abd(char *text, size_t len)
{
    struct dps_error err;
    struct dps_abd_document document = { 0 };
    if (dps_abd_parse(text, len, "fuzz", &document, &err))
        REQUIRE(strstr(err.text, "fuzz") || strstr(err.text, "memory"));
    else if (document.samples.last_ns)
        REQUIRE(dps_abd_replay(&document.samples, check_frame, &(int64_t){ 0 }));
    dps_abd_samples_free(&document.samples);
}

static void read_value(const char *text)
{
    static const struct dps_span span = { 5, DPS_SECOND, 1772375405 * DPS_SECOND,
                                          1772375406 * DPS_SECOND };
    struct dps_error err;
    int64_t ns;
    REQUIRE(dps_parse_duration(text, &ns, &err) || (ns >= 0 && ns <= DPS_TIME_MAX));
    struct dps_when when;
    if (!dps_parse_when(text, &when, &err))
        REQUIRE(dps_when_resolve(when, &span).ns >= -DPS_TIME_MAX);
    struct dps_gate gate;
    REQUIRE(dps_gate_parse(&gate, text, &err) ||
            (gate.limit_percent >= 0 && gate.labels.n % 2 == 0));
    dps_gate_free(&gate);
    dps_names names = { 0 };
    REQUIRE(dps_events_split(&names, text));
    DPS_EACH (name, &names)
        spell_event(*name);
    dps_names_free(&names);
}

static void read_values(char *text, size_t len)
{
    for (char *line; (line = strsep(&text, "\n"));)
        read_value(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(char *text, size_t len) = { read_counters, read_profile,
                                                               read_style, read_abd, read_values };
    struct dps_slice rest = { size ? (const char *)data : "", size };
    int which = dps_slice_index(dps_slice_cut(&rest, '\n'), "counters profile style abd values");
    char *text = calloc(rest.len + 1, 1);
    REQUIRE(text);
    if (which >= 0)
        readers[which](memcpy(text, rest.at, rest.len), rest.len);
    free(text);
    return 0;
}
