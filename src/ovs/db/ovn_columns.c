/* The tables and columns of OVN's databases that are kept: those of the forms in ovn_kinds.c, and
 * those that drops, owners and the endpoints of a trace go by. */
#include "ovs/db/ovn.h"

const struct dps_ovsdb_selection dps_ovn_south_columns[] = {
    { "Logical_Flow", "logical_datapath logical_dp_group pipeline table_id priority match actions "
                      "external_ids flow_desc" },
    { "Logical_DP_Group", "datapaths" },
    { "Datapath_Binding", "tunnel_key external_ids nb_uuid type" },
    { "Port_Binding", "logical_port type datapath tunnel_key chassis mac port_security "
                      "parent_port tag virtual_parent nat_addresses options external_ids" },
    { "Multicast_Group", "name datapath tunnel_key ports" },
    { "MAC_Binding", "datapath logical_port ip mac" },
    { "Static_MAC_Binding", "datapath logical_port ip mac" },
    { "FDB", "mac dp_key port_key" },
    { "Chassis", "name hostname" },
    { "Load_Balancer", "name protocol vips external_ids" },
    { 0 },
};

const struct dps_ovsdb_selection dps_ovn_north_columns[] = {
    { "ACL", "name direction priority tier match action log options external_ids" },
    { "Port_Group", "name ports acls" },
    { "Logical_Switch", "name ports acls" },
    { "Logical_Switch_Port",
      "name type addresses dynamic_addresses port_security dhcpv4_options external_ids" },
    { "Logical_Router", "name nat" },
    { "Logical_Router_Port", "name mac networks ipv6_ra_configs" },
    { "Logical_Router_Policy", "priority match action nexthop" },
    { "Logical_Router_Static_Route", "ip_prefix nexthop output_port policy route_table" },
    { "Load_Balancer", "name protocol vips ip_port_mappings" },
    { "NAT", "type external_ip external_mac logical_ip logical_port" },
    { "DHCP_Options", "cidr options" },
    { "Forwarding_Group", "name vip vmac liveness child_port" },
    { "QoS", "priority direction match action bandwidth" },
    { 0 },
};
