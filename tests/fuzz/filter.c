/* Takes the first line as a filter, and applies it to the rest as a dump. */
#include "ovs/flow/filter/filter.h"

#include <stdio.h>

#include "fuzz.h"

static void ignore(struct dps_slice key, const char *nearest)
{
}

/* NULL if it is refused. */
static struct dps_filter *compile(const char *text)
{
    struct dps_error err;
    struct dps_filter *filter = NULL;
    size_t place;
    int rc = dps_filter_compile(text, &filter, &place, &err);
    REQUIRE(!rc || (rc == -EINVAL && place <= strlen(text)));
    return filter;
}

static void apply(struct dps_filter *filter, struct dps_filter *opposite, struct dps_slice text)
{
    struct dps_error err;
    struct dps_dump dump;
    struct dps_dissector dissector = { 0 };
    fuzz_dump_read(&dump, text);
    for (size_t i = 0; i < dump.flows.n; i++) {
        dps_dissector_start(&dissector, &dump.flows.at[i]);
        bool holds = dps_filter_highlight(filter, &dissector);
        REQUIRE(!opposite || dps_filter_highlight(opposite, &dissector) != holds);
    }
    REQUIRE(!dps_filter_check_keys(filter, &dump, 1, ignore, &err));
    dps_dissector_free(&dissector);
    fuzz_dump_free(&dump);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dps_slice rest = { size ? (const char *)data : "", size };
    struct dps_slice line = dps_slice_cut(&rest, '\n');
    char *text = strndup(line.at, line.len), *negated;
    REQUIRE(text && asprintf(&negated, "not (%s)", text) > 0);
    struct dps_filter *filter = compile(text), *opposite = compile(negated);
    if (filter)
        apply(filter, opposite, rest);
    dps_filter_free(filter);
    dps_filter_free(opposite);
    free(text);
    free(negated);
    return 0;
}
