/* The names that we export, less "doca_flow_", for C and for the assembler.  What the program calls
 * besides these goes straight to the library. */
#pragma once

/* clang-format off */
#define DPS_EXPORTS(X)                                                                       \
    X(init) X(destroy) X(cfg_destroy) X(cfg_set_cb_entry_process)                            \
    X(port_start) X(port_stop) X(port_pipes_flush) X(port_switch_get)                        \
    X(port_cfg_destroy) X(port_cfg_set_devargs) X(port_cfg_set_port_id)                      \
    X(port_update_default_miss)                                                              \
    X(pipe_create) X(pipe_destroy) X(pipe_cfg_create) X(pipe_cfg_destroy)                    \
    X(pipe_cfg_set_name) X(pipe_cfg_set_type) X(pipe_cfg_set_is_root)                        \
    X(pipe_cfg_set_miss_counter) X(pipe_cfg_set_monitor) X(pipe_cfg_set_ordered_lists)       \
    X(pipe_add_entry) X(pipe_basic_add_entry) X(pipe_control_add_entry)                      \
    X(pipe_lpm_add_entry) X(pipe_acl_add_entry) X(pipe_hash_add_entry)                       \
    X(pipe_ordered_list_add_entry)                                                           \
    X(pipe_update_entry) X(pipe_basic_update_entry) X(pipe_lpm_update_entry)                 \
    X(pipe_rm_entry) X(pipe_remove_entry)                                                    \
    X(shared_resources_bind) X(port_shared_resource_get) X(port_shared_resource_set_cfg)     \
    X(port_shared_resource_put)                                                              \
    X(ct_add_entry) X(ct_rm_entry) X(ct_query_entry)
/* clang-format on */
