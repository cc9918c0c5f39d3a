/* The wording is that of ovn-detrace, which scripts rely on.  {COLUMN} is a string, and
 * {COLUMN:STYLE} has one of the styles in ovn_text.c.   */
#include "ovs/db/ovn.h"

#define IN_DATAPATH "Logical datapath: {datapath:datapath}\n"
#define BALANCER "Load Balancer: {name} protocol {protocol:set} vips {vips:map}"

const struct dps_ovn_kind dps_ovn_south_kinds[] = {
    { "Logical_Flow", "Logical datapaths:\n{logical_datapath:datapaths}{logical_dp_group:group}"
                      "Logical flow: table={table_id:int} ({external_ids:stage}), "
                      "priority={priority:int}, match=({match}), actions=({actions})" },
    { "Port_Binding", IN_DATAPATH "Port Binding: logical_port \"{logical_port}\", "
                                  "tunnel_key {tunnel_key:int}, {chassis:chassis}" },
    { "MAC_Binding",
      IN_DATAPATH "MAC Binding: ip \"{ip}\", logical_port \"{logical_port}\", mac \"{mac}\"" },
    { "Multicast_Group", IN_DATAPATH "Multicast Group: name \"{name}\", "
                                     "tunnel_key {tunnel_key:int} ports: ({ports:ports})" },
    { "Chassis", "Chassis: chassis-name \"{name}\", chassis-str \"{hostname}\"" },
    { "Load_Balancer", BALANCER },

    /* ovn-detrace does not know these. */
    { "Static_MAC_Binding", IN_DATAPATH
      "Static MAC Binding: ip \"{ip}\", logical_port \"{logical_port}\", mac \"{mac}\"" },
    { "Datapath_Binding",
      "Datapath Binding: \"{external_ids:name}\", tunnel_key {tunnel_key:int}" },
    { "FDB", "FDB: mac \"{mac}\", dp_key {dp_key:int}, port_key {port_key:int}" },
    { 0 },
};

const struct dps_ovn_kind dps_ovn_north_kinds[] = {
    { "ACL",
      "ACL: {direction}, priority={priority:int}, match=({match}), {action}{log:log}{tier:tier}" },
    { "DHCP_Options", "DHCP Options: cidr {cidr} options ({options:map})" },
    { "Forwarding_Group", "Forwarding Group: name {name} vip {vip} vmac {vmac} "
                          "liveness {liveness:bool} child ports ({child_port:set})" },
    { "Logical_Switch_Port",
      "Logical Switch Port: {name} type {type} (addresses {addresses:set}, "
      "dynamic addresses {dynamic_addresses:set}, security {port_security:set}" },
    { "Logical_Router_Port", "Logical Router Port: {name} mac {mac} networks {networks:set} "
                             "ipv6_ra_configs {ipv6_ra_configs:map}" },
    { "Logical_Router_Policy", "Logical Router Policy: priority {priority:int} match {match} "
                               "action {action} nexthop {nexthop:set}" },
    { "Load_Balancer", BALANCER " ip_port_mappings {ip_port_mappings:map}" },
    { "NAT", "NAT: external IP {external_ip} external_mac {external_mac:set} "
             "logical_ip {logical_ip} logical_port {logical_port:set} type {type}" },
    { "Logical_Router_Static_Route",
      "Route: {ip_prefix} via {nexthop} (port {output_port:set}), policy={policy:set}" },
    { "QoS", "QoS: priority {priority:int} direction {direction} match {match} "
             "action {action:map} bandwidth {bandwidth:map}" },

    /* ovn-detrace does not know these. */
    { "Logical_Switch", "Logical Switch: {name}" },
    { "Logical_Router", "Logical Router: {name}" },
    { 0 },
};
