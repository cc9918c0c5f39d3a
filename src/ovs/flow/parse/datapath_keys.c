/* The fields and actions of the datapath, as dpctl/dump-flows prints them.  Every member of a field
 * is listed.  An unlisted member of an action is a word, or a flag if it has no value. */
#include "ovs/flow/parse/keys.h"

static const struct dps_flow_key ethernet[] = { { "src dst", DPS_MAC }, { 0 } };
static const struct dps_flow_key addresses[] = { { "src dst", DPS_IP }, { 0 } };
static const struct dps_flow_key ports[] = { { "src dst", DPS_MASKED, 16 }, { 0 } };
static const struct dps_flow_key icmp[] = { { "type code", DPS_MASKED, 8 }, { 0 } };

static const struct dps_flow_key ip[] = {
    { "src dst", DPS_IP },
    { "proto tos ttl tclass hlimit", DPS_MASKED, 8 },
    { "label", DPS_MASKED, 20 },
    { "frag", DPS_WORD },
    { 0 },
};

static const struct dps_flow_key ct_tuple[] = {
    { "src dst", DPS_IP },
    { "proto", DPS_MASKED, 8 },
    { "tp_src tp_dst src_port dst_port", DPS_MASKED, 16 },
    { 0 },
};

static const struct dps_flow_key tunnel[] = {
    { "tun_id", DPS_MASKED, 64 },
    { "src dst ipv6_src ipv6_dst", DPS_IP },
    { "tos ttl", DPS_MASKED, 8 },
    { "tp_src tp_dst", DPS_MASKED, 16 },
    { "flags", DPS_FLAGS, 4, .flags = "oam df csum key" },
    { "geneve", DPS_FORM_GENEVE,
      DPS_MEMBERS({ "class", DPS_MASKED, 16 }, { "type len", DPS_MASKED, 8 },
                  { "data", DPS_MASKED, 128 }) },
    { "erspan", DPS_OBJECT,
      DPS_MEMBERS({ "ver dir hwid", DPS_MASKED, 8 }, { "idx", DPS_MASKED, 32 }) },
    { "gtpu", DPS_OBJECT, DPS_MEMBERS({ "flags msgtype", DPS_MASKED, 8 }) },
    { "vxlan", DPS_OBJECT,
      DPS_MEMBERS({ "flags vni", DPS_MASKED, 32 },
                  { "gbp", DPS_OBJECT,
                    DPS_MEMBERS({ "id", DPS_MASKED, 16 }, { "flags", DPS_MASKED, 8 }) }) },
    { 0 },
};

const struct dps_flow_key dps_datapath_fields[] = {
    { "ufid", DPS_STRING, 0, DPS_FLOW_ROLE_UFID },
    { "packets", DPS_INT, 64, DPS_FLOW_ROLE_PACKETS },
    { "bytes", DPS_INT, 64, DPS_FLOW_ROLE_BYTES },
    { "used", DPS_DECIMAL, 0, DPS_FLOW_ROLE_DURATION },
    { "flags", DPS_WORD, 0, DPS_FLOW_ROLE_INFO },
    { "offloaded", DPS_WORD, 0, DPS_FLOW_ROLE_INFO },
    { "dp", DPS_WORD, 0, DPS_FLOW_ROLE_INFO },
    { "partial_offload_packets", DPS_INT, 64, DPS_FLOW_ROLE_INFO },
    { "partial_offload_bytes", DPS_INT, 64, DPS_FLOW_ROLE_INFO },
    { "mega_ufid", DPS_STRING, 0, DPS_FLOW_ROLE_INFO },
    { "old_actions", DPS_STRING, 0, DPS_FLOW_ROLE_INFO },

    { "recirc_id", DPS_INT, 32, DPS_FLOW_ROLE_RECIRC_ID },
    { "in_port", DPS_WORD, 32, DPS_FLOW_ROLE_IN_PORT },
    { "skb_priority priority", DPS_MASKED, 32 },
    { "skb_mark", DPS_MASKED, 32 },
    { "dp_hash", DPS_MASKED, 32 },
    { "ct_state", DPS_FLAGS, 32, .flags = DPS_CT_STATES },
    { "ct_zone", DPS_MASKED, 16 },
    { "ct_mark", DPS_MASKED, 32 },
    { "ct_label", DPS_MASKED, 128 },
    { "ct_tuple4", DPS_OBJECT, .members = ct_tuple },
    { "ct_tuple6", DPS_OBJECT, .members = ct_tuple },
    { "tunnel", DPS_OBJECT, .members = tunnel },
    { "tun_id", DPS_MASKED, 64 },
    { "packet_type", DPS_OBJECT, DPS_MEMBERS({ "ns id", DPS_MASKED, 16 }) },
    { "eth", DPS_OBJECT, .members = ethernet },
    { "eth_type", DPS_MASKED, 16, DPS_FLOW_ROLE_ETH_TYPE },
    { "vlan", DPS_OBJECT, DPS_MEMBERS({ "vid pcp cfi", DPS_MASKED, 16 }) },
    { "encap", DPS_FORM_KEYS },
    { "mpls", DPS_OBJECT, DPS_MEMBERS({ "label tc ttl bos lse0 lse1 lse2", DPS_MASKED, 32 }) },
    { "ipv4", DPS_OBJECT, .members = ip },
    { "ipv6", DPS_OBJECT, .members = ip },
    { "tcp", DPS_OBJECT, .members = ports },
    { "udp", DPS_OBJECT, .members = ports },
    { "sctp", DPS_OBJECT, .members = ports },
    { "tcp_flags", DPS_FLAGS, 12, .flags = DPS_TCP_FLAGS },
    { "icmp", DPS_OBJECT, .members = icmp },
    { "icmpv6", DPS_OBJECT, .members = icmp },
    { "arp", DPS_OBJECT,
      DPS_MEMBERS({ "sip tip", DPS_IP }, { "op", DPS_MASKED, 16 }, { "sha tha", DPS_MAC }) },
    { "nd", DPS_OBJECT, DPS_MEMBERS({ "target", DPS_IP }, { "sll tll", DPS_MAC }) },
    { "nd_ext", DPS_OBJECT,
      DPS_MEMBERS({ "nd_reserved", DPS_MASKED, 32 }, { "nd_options_type", DPS_MASKED, 8 }) },
    { "nsh", DPS_OBJECT,
      DPS_MEMBERS({ "flags ttl mdtype np si", DPS_MASKED, 8 },
                  { "spi c1 c2 c3 c4", DPS_MASKED, 32 }) },
    { 0 },
};

static const struct dps_flow_key tunnel_header[] = {
    { "eth", DPS_OBJECT, .members = ethernet },
    { "ipv4 ipv6", DPS_OBJECT, .members = addresses },
    { "udp", DPS_OBJECT, DPS_MEMBERS({ "csum", DPS_MASKED, 16 }) },
    { "geneve", DPS_OBJECT, DPS_MEMBERS({ "options", DPS_FORM_GENEVE }) },
    { "gre", DPS_FORM_GRE },
    { "vxlan erspan gtpu srv6", DPS_OBJECT },
    { 0 },
};

const struct dps_flow_key dps_datapath_actions[] = {
    { "drop", DPS_FLAG, .role = DPS_FLOW_ROLE_DROP },
    { "recirc", DPS_INT, 32, DPS_FLOW_ROLE_RECIRC },
    { "lb_output", DPS_INT, 32, DPS_FLOW_ROLE_GROUP },
    { "tnl_pop", DPS_WORD, .role = DPS_FLOW_ROLE_GROUP },
    { "userspace", DPS_OBJECT, .role = DPS_FLOW_ROLE_UPCALL,
      DPS_MEMBERS({ "controller sFlow flow_sample ipfix", DPS_OBJECT }) },
    { "ct", DPS_OBJECT, .role = DPS_FLOW_ROLE_CT,
      DPS_MEMBERS({ "mark", DPS_MASKED, 32 }, { "label", DPS_MASKED, 128 },
                  { "nat", DPS_FORM_NAT }) },
    { "ct_clear", DPS_FLAG, .role = DPS_FLOW_ROLE_CT_CLEAR },
    { "clone", DPS_FORM_ACTIONS },
    { "sample", DPS_OBJECT,
      DPS_MEMBERS({ "sample", DPS_DECIMAL }, { "actions", DPS_FORM_ACTIONS }) },
    { "check_pkt_len", DPS_OBJECT, DPS_MEMBERS({ "gt le", DPS_FORM_ACTIONS }) },
    { "dec_ttl", DPS_OBJECT, DPS_MEMBERS({ "le_1", DPS_FORM_ACTIONS }) },
    { "set", DPS_FORM_KEYS },
    { "meter", DPS_INT, 32 },
    { "trunc", DPS_INT, 32 },
    { "hash", DPS_OBJECT },
    { "psample", DPS_OBJECT },
    { "tnl_push", DPS_OBJECT, DPS_MEMBERS({ "header", DPS_OBJECT, .members = tunnel_header }) },
    { "push_eth", DPS_OBJECT, .members = ethernet },
    { "pop_eth", DPS_FLAG },
    { "push_vlan", DPS_OBJECT },
    { "pop_vlan", DPS_FLAG },
    { "push_mpls", DPS_OBJECT },
    { "add_mpls", DPS_OBJECT },
    { "pop_mpls", DPS_OBJECT },
    { "push_nsh", DPS_OBJECT },
    { "pop_nsh", DPS_FLAG },
    { 0 },
};
