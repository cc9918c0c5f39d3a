/* All that we know of the library's functions.  A name can have other arguments in another family.
 */
#include <string.h>

#include "preload/call.h"

#define ALL "ABCDEFG"
#define OPAQUE "DEFG" /* The families whose configs are opaque, with setters. */

static const struct spy_signature signatures[] = {
    { FN_init, ALL, 1, spy_on_init },
    { FN_destroy, ALL, 0, spy_on_destroy },
    { FN_port_start, ALL, 2, spy_on_port_start, .out = 2 },
    { FN_port_stop, ALL, 1, spy_on_port_stop },
    { FN_port_pipes_flush, ALL, 1, spy_on_flush },
    { FN_port_switch_get, ALL, 1, spy_on_switch_get },
    { FN_port_update_default_miss, "FG", 3, spy_on_default_miss },
    { FN_pipe_create, ALL, 4, spy_on_pipe_create, .out = 4 },
    { FN_pipe_destroy, ALL, 1, spy_on_pipe_destroy },

    { FN_cfg_set_cb_entry_process, OPAQUE, 2, spy_on_setter },
    { FN_port_cfg_set_devargs, OPAQUE, 2, spy_on_setter },
    { FN_port_cfg_set_port_id, "EFG", 2, spy_on_setter },
    { FN_pipe_cfg_create, OPAQUE, 2, spy_on_pipe_config, .out = 1, .port = 2 },
    { FN_pipe_cfg_set_name, OPAQUE, 2, spy_on_setter },
    { FN_pipe_cfg_set_type, OPAQUE, 2, spy_on_setter },
    { FN_pipe_cfg_set_is_root, OPAQUE, 2, spy_on_setter },
    { FN_pipe_cfg_set_miss_counter, OPAQUE, 2, spy_on_setter },
    { FN_pipe_cfg_set_monitor, OPAQUE, 2, spy_on_setter },
    { FN_pipe_cfg_set_ordered_lists, OPAQUE, 3, spy_on_setter },
    { FN_cfg_destroy, OPAQUE, 1, spy_on_config_destroy },
    { FN_port_cfg_destroy, OPAQUE, 1, spy_on_config_destroy },
    { FN_pipe_cfg_destroy, OPAQUE, 1, spy_on_config_destroy },

    { FN_pipe_add_entry, "ABCDE", 9, spy_on_add, .pipe = 2, .monitor = 5, .out = 9 },
    { FN_pipe_add_entry, "F", 10, spy_on_add, .pipe = 2, .monitor = 6, .out = 10 },
    { FN_pipe_basic_add_entry, "G", 10, spy_on_add, .pipe = 2, .monitor = 6, .out = 10 },
    { FN_pipe_control_add_entry, "A", 10, spy_on_add, .pipe = 3, .monitor = 8, .out = 10 },
    { FN_pipe_control_add_entry, "BC", 12, spy_on_add, .pipe = 3, .monitor = 9, .out = 12 },
    { FN_pipe_control_add_entry, "DEF", 13, spy_on_add, .pipe = 3, .monitor = 10, .out = 13 },
    { FN_pipe_control_add_entry, "G", 13, spy_on_add, .pipe = 2, .monitor = 9, .out = 13 },
    { FN_pipe_lpm_add_entry, "BCDE", 10, spy_on_add, .pipe = 2, .monitor = 6, .flags = 8,
      .out = 10 },
    { FN_pipe_lpm_add_entry, "FG", 11, spy_on_add, .pipe = 2, .monitor = 7, .flags = 9, .out = 11 },
    { FN_pipe_acl_add_entry, "BCDE", 9, spy_on_add, .pipe = 2, .out = 9 },
    { FN_pipe_acl_add_entry, "FG", 11, spy_on_add, .pipe = 2, .out = 11 },
    { FN_pipe_hash_add_entry, "BCDE", 9, spy_on_add, .pipe = 2, .monitor = 5, .out = 9 },
    { FN_pipe_hash_add_entry, "FG", 10, spy_on_add, .pipe = 2, .monitor = 6, .out = 10 },
    { FN_pipe_ordered_list_add_entry, "BCDEFG", 8, spy_on_add, .pipe = 2, .list = 4, .out = 8 },

    { FN_pipe_update_entry, "BCDE", 7, spy_on_update, .pipe = 2, .monitor = 4, .entry = 7 },
    { FN_pipe_lpm_update_entry, "BCDE", 7, spy_on_update, .pipe = 2, .monitor = 4, .entry = 7 },
    { FN_pipe_basic_update_entry, "G", 8, spy_on_update, .pipe = 2, .monitor = 5, .entry = 8 },
    { FN_pipe_lpm_update_entry, "G", 8, spy_on_update, .pipe = 2, .monitor = 5, .entry = 8 },

    /* In DOCA 2.0 only the entry's position is known, from the releases before and after it. */
    { FN_pipe_rm_entry, "ABCD", 3, spy_on_remove, .entry = 3 },
    { FN_pipe_remove_entry, "EFG", 3, spy_on_remove, .entry = 3 },

    { FN_shared_resources_bind, ALL, 4, spy_on_bind },
    { FN_port_shared_resource_get, "FG", 3, spy_on_shared_get, .out = 3 },
    { FN_port_shared_resource_set_cfg, "FG", 4, spy_on_shared_get },
    { FN_port_shared_resource_put, "G", 3, spy_on_shared_put },

    { FN_ct_add_entry, "B", 9, spy_on_ct_add, .port = 1, .flags = 3, .out = 9 },
    { FN_ct_add_entry, "C", 10, spy_on_ct_add, .pipe = 2, .flags = 3, .out = 10 },
    { FN_ct_add_entry, "EFG", 12, spy_on_ct_add, .pipe = 2, .flags = 3, .entry = 12 },
    { FN_ct_rm_entry, "BCEFG", 4, spy_on_ct_remove, .entry = 4 },
    { FN_ct_query_entry, "B", 6, spy_on_ct_query, .entry = 4, .results = 5 },
    { FN_ct_query_entry, "CEFG", 7, spy_on_ct_query, .entry = 4, .results = 5 },
};

const struct spy_signature *spy_find_signature(enum spy_export export, char family)
{
    for (size_t i = 0; i < SPY_COUNT(signatures); i++) {
        if (signatures[i].export == export && strchr(signatures[i].families, family))
            return &signatures[i];
    }
    return NULL;
}

bool spy_export_frees(enum spy_export export)
{
    return export == FN_pipe_rm_entry || export == FN_pipe_remove_entry ||
           export == FN_port_shared_resource_put;
}
