#include "fuzz.h"

void fuzz_dump_read(struct dps_dump *dump, struct dps_slice text)
{
    struct dps_error err;
    *dump = (struct dps_dump){ strdup("fuzz"),
                               .loaded = { calloc(text.len + DPS_LOAD_PADDING, 1), text.len } };
    REQUIRE(dump->name && dump->loaded.text);
    if (text.len)
        memcpy(dump->loaded.text, text.at, text.len);
    REQUIRE(!dps_dump_parse(dump, NULL, &err));
}

void fuzz_dump_free(struct dps_dump *dump)
{
    free(dump->loaded.text);
    dump->loaded.text = NULL;
    dps_dump_free(dump);
}
