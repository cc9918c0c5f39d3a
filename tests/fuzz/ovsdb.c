/* Takes the input as a database file, and describes every row in it. */
#include "fuzz.h"
#include "ovs/db/ovn_acls.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dps_error err;
    struct dps_ovn ovn;
    struct dps_buf text = { 0 };
    dps_ovn_init(&ovn, &(struct dps_ovsdb_keys){ 0 });
    int rc = dps_ovsdb_read_text(&ovn.south,
                                 (struct dps_slice){ size ? (const char *)data : "", size }, &err);
    REQUIRE(!rc || rc == -EINVAL);
    REQUIRE(rc || !(dps_ovn_index_all(&ovn, &err) ?: dps_ovn_index_twin_acls(&ovn, &err)));
    DPS_EACH (record, &ovn.cookies) {
        dps_buf_clear(&text);
        dps_ovn_describe(&ovn, record->prefix, &text);
        REQUIRE(!record->prefix || dps_slice_last(dps_buf_slice(&text)) == '\n');
        REQUIRE(!dps_slice_chr(dps_buf_slice(&text), '\x1b'));
    }
    dps_buf_free(&text);
    dps_ovn_free(&ovn);
    return 0;
}
