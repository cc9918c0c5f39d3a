"""Small pipelines in the manner of Neutron, Antrea, ovn-kubernetes and Faucet, and their packets.

They were written for these tests, and use the kinds of match and action that those products do."""
from dataclasses import dataclass, field

BROADCAST = "ff:ff:ff:ff:ff:ff"
STATES = ["trk,new", "trk,est", "trk,est", "trk,est,rpl", "trk,rel", "trk,inv", "trk,est,rpl,dnat"]


@dataclass
class Bridge:
    ports: dict  # By number: the name, and then any settings of the interface.
    flows: str
    groups: str = ""
    meters: list = field(default_factory=list)
    tables: list = field(default_factory=list)  # Their names, from table 0 on.


@dataclass
class Deployment:
    bridges: dict
    entries: list  # (bridge, in_port, more fields, MAC, address)
    targets: list  # (MAC, address)

    def packet(self, chance):
        """The bridge at which it enters, and a line for --packets."""
        pick = chance.choice
        bridge, port, more, mac, address = pick(self.entries)
        to_mac, to_address = pick(self.targets)
        protocol = pick(["tcp"] * 5 + ["udp", "udp", "icmp", "arp"])
        address = address if chance.random() < 0.95 else "10.9.9.9"
        fields = [f"in_port={port}", more, protocol, f"dl_src={mac}",
                  f"dp_hash={chance.randint(1, 99)}"]
        if protocol == "arp":
            fields += [f"dl_dst={pick([BROADCAST, to_mac])},arp_op=1,arp_sha={mac}",
                       f"arp_spa={address},arp_tpa={to_address}"]
        else:
            fields += [f"dl_dst={to_mac},nw_src={address},nw_dst={to_address}",
                       f"nw_ttl={pick([64] * 9 + [1])}"]
        if protocol in ("tcp", "udp"):
            fields += [f"{protocol}_src={pick([40000, 40000, 68])}",
                       f"{protocol}_dst={pick([22, 53, 67, 80, 80, 80, 443, 6081, 30080])}"]
        states = [pick(STATES) for _ in range(pick([0, 0, 1, 2]))]
        return bridge, ",".join(filter(None, fields)) + "".join(f" --ct-next {s}" for s in states)


def neutron_port(port):
    mac, address = f"fa:16:3e:00:00:0{port}", f"10.0.0.{port}"
    mark = f"set_field:{port}->reg5,set_field:1->reg6"
    zone = "zone=NXM_NX_REG6[0..15]"
    return f"""
table=0,priority=10,arp,in_port={port} actions=resubmit(,24)
table=0,priority=9,in_port={port} actions=resubmit(,25)
table=24,priority=2,arp,in_port={port},arp_spa={address} actions=resubmit(,25)
table=25,priority=2,in_port={port},dl_src={mac} actions=goto_table:60
table=60,priority=100,in_port={port} actions={mark},resubmit(,71)
table=60,priority=90,dl_vlan=1,dl_dst={mac} actions={mark},pop_vlan,resubmit(,81)
table=71,priority=95,arp,reg5={port},dl_src={mac},arp_spa={address} actions=resubmit(,94)
table=71,priority=80,udp,reg5={port},tp_src=68,tp_dst=67 actions=resubmit(,73)
table=71,priority=65,ip,reg5={port},dl_src={mac},nw_src={address} actions=ct(table=72,{zone})
table=71,priority=10,reg5={port},ct_state=-trk actions=resubmit(,93)
table=72,priority=74,ip,reg5={port},ct_state=+new-est actions=resubmit(,73)
table=72,priority=50,reg5={port},ct_state=+est-rel+rpl,ct_zone=1,ct_mark=0 actions=resubmit(,94)
table=72,priority=40,ip,reg5={port},ct_state=+est \
actions=ct(commit,{zone},exec(set_field:1->ct_mark))
table=73,priority=100,reg6=1,dl_dst={mac} actions=set_field:{port}->reg5,resubmit(,81)
table=73,priority=90,ip,reg5={port},ct_state=+new-est actions=ct(commit,{zone}),resubmit(,91)
table=73,priority=80,reg5={port} actions=resubmit(,94)
table=81,priority=100,arp,reg5={port} actions=output:{port}
table=81,priority=90,ip,reg5={port},ct_state=-trk actions=ct(table=82,{zone})
table=81,priority=80,reg5={port},ct_state=+trk actions=resubmit(,82)
table=82,priority=73,tcp,reg5={port},ct_state=+new-est,tp_dst=0x40/0xffc0 actions=conjunction(9,2/2)
table=82,priority=73,tcp,reg5={port},ct_state=+est-rel-rpl,tp_dst=80 actions=conjunction(8,2/2)
table=82,priority=73,ip,reg6=1,ct_state=+new-est,nw_src={address} actions=conjunction(9,1/2)
table=82,priority=73,ip,reg6=1,ct_state=+est-rel-rpl,nw_src={address} actions=conjunction(8,1/2)
table=82,priority=73,conj_id=8,ip,reg5={port} actions=set_field:8->reg7,output:{port}
table=82,priority=73,conj_id=9,ip,reg5={port} actions=ct(commit,{zone}),output:{port},resubmit(,92)
table=82,priority=50,reg5={port},ct_state=+est-rel+rpl,ct_zone=1,ct_mark=0 actions=output:{port}
table=94,priority=12,reg6=1,dl_dst={mac} actions=output:{port}
"""


TAG = "push_vlan:0x8100,set_field:4097->vlan_vid"
UNICAST, MULTICAST = (f"dl_dst=0{bit}:00:00:00:00:00/01:00:00:00:00:00" for bit in (0, 1))

NEUTRON = Deployment({
    "br-int": Bridge(
        {1: "tap0a1b2c3d-01", 2: "tap0a1b2c3d-02",
         3: "patch-tun type=patch options:peer=patch-int"},
        neutron_port(1) + neutron_port(2) + f"""
table=0,priority=65535,dl_vlan=4095 actions=drop
table=0,priority=0 actions=goto_table:60
table=24,priority=0 actions=drop
table=60,priority=3 actions=NORMAL
table=71,priority=110,ct_state=+trk actions=ct_clear,resubmit(,71)
table=72,priority=50,ct_state=+inv+trk actions=resubmit(,93)
table=82,priority=0 actions=drop
table=91,priority=1 actions=resubmit(,94)
table=92,priority=0 actions=drop
table=93,priority=0 actions=drop
table=94,priority=10,reg6=1,{UNICAST} actions={TAG},output:3
table=94,priority=1 actions=NORMAL"""),
    "br-tun": Bridge(
        {1: "patch-int type=patch options:peer=patch-tun",
         **{n: f"vxlan-c000020{n} type=vxlan options:remote_ip=192.0.2.{n} options:key=flow"
            for n in (2, 3)}}, f"""
table=0,priority=1,in_port=1 actions=resubmit(,2)
table=0,priority=1,in_port=2 actions=resubmit(,4)
table=2,priority=1,arp,dl_dst={BROADCAST} actions=resubmit(,21)
table=2,priority=0,{UNICAST} actions=resubmit(,20)
table=2,priority=0,{MULTICAST} actions=resubmit(,22)
table=4,priority=1,tun_id=0x3f actions={TAG},resubmit(,10)
table=10,priority=1 actions=learn(table=20,hard_timeout=300,priority=1,NXM_OF_VLAN_TCI[0..11],\
NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],load:0->NXM_OF_VLAN_TCI[],\
load:NXM_NX_TUN_ID[]->NXM_NX_TUN_ID[],output:OXM_OF_IN_PORT[]),output:1
table=20,priority=2,dl_vlan=1,dl_dst=fa:16:3e:00:00:03 actions=pop_vlan,set_field:0x3f->tun_id,2
table=20,priority=1,vlan_tci=1/0xfff,dl_dst=fa:16:3e:00:00:04 actions=load:0->NXM_OF_VLAN_TCI[],\
load:0x3f->NXM_NX_TUN_ID[],output:3
table=20,priority=0 actions=resubmit(,22)
table=22,priority=1,dl_vlan=1 actions=pop_vlan,set_field:0x3f->tun_id,output:2,output:3""")},
    [("br-int", 1, "", "fa:16:3e:00:00:01", "10.0.0.1"),
     ("br-int", 2, "", "fa:16:3e:00:00:02", "10.0.0.2"),
     ("br-tun", 2, "tun_id=0x3f,tun_src=192.0.2.2,tun_dst=192.0.2.1", "fa:16:3e:00:00:03",
      "10.0.0.3")],
    [(f"fa:16:3e:00:00:0{n}", f"10.0.0.{n}") for n in (1, 2, 1, 2, 3, 4, 5)])

GATEWAY, VIRTUAL = "02:00:00:00:00:01", "aa:bb:cc:dd:ee:ff"


def antrea_pod(port):
    mac, address = f"02:00:00:00:00:0{port}", f"10.10.0.{port}"
    return f"""
table=ARPSpoofGuard,priority=200,arp,in_port={port},arp_spa={address} \
actions=goto_table:ARPResponder
table=Classifier,priority=190,in_port={port} actions=set_field:3/0xf->reg0,goto_table:SpoofGuard
table=SpoofGuard,priority=200,ip,in_port={port},nw_src={address} actions=goto_table:ConntrackZone
table=EndpointDNAT,priority=200,tcp,reg3=0xa0a000{port},reg4=0x20050/0x7ffff \
actions=ct(commit,table=EgressRule,zone=65520,nat(dst={address}:80),\
exec(set_field:0x10/0x10->ct_mark,move:NXM_NX_REG0[0..3]->NXM_NX_CT_MARK[0..3]))
table=EgressRule,priority=200,ip,nw_src={address} actions=conjunction(2,1/3),conjunction(3,1/2)
table=L3Forwarding,priority=200,ip,reg0=0x200/0x200,nw_dst={address} \
actions=set_field:{GATEWAY}->eth_src,set_field:{mac}->eth_dst,goto_table:L3DecTTL
table=SNATMark,priority=190,ct_state=+new+trk,ip,nw_src={address},nw_dst={address} \
actions=ct(commit,table=SNAT,zone=65520,exec(set_field:0x60/0x60->ct_mark))
table=L2ForwardingCalc,priority=200,dl_dst={mac} \
actions=set_field:{port}->reg1,goto_table:IngressRule
"""


def antrea_group(number, table):
    return f"group_id={number},type=select" + "".join(
        f",bucket=weight:100,actions=set_field:{address:#x}->reg3,set_field:0x50/0xffff->reg4,"
        f"resubmit(,{table})" for address in (0xa0a0003, 0xa0a0004)) + "\n"


ANTREA = Deployment({"br-int": Bridge(
    {1: "antrea-tun0 type=geneve options:remote_ip=flow options:key=flow", 2: "antrea-gw0",
     3: "web-7975-5b8f1c", 4: "db-6c9d8-0e44a2"},
    antrea_pod(3) + antrea_pod(4) + f"""
table=PipelineRootClassifier,priority=200,arp actions=goto_table:ARPSpoofGuard
table=PipelineRootClassifier,priority=200,ip actions=goto_table:Classifier
table=ARPResponder,priority=200,arp,arp_tpa=10.10.1.2,arp_op=1 \
actions=move:NXM_OF_ETH_SRC[]->NXM_OF_ETH_DST[],set_field:{VIRTUAL}->eth_src,set_field:2->arp_op,\
move:NXM_OF_ARP_SPA[]->NXM_OF_ARP_TPA[],set_field:10.10.1.2->arp_spa,IN_PORT
table=ARPResponder,priority=190,arp actions=NORMAL
table=Classifier,priority=200,in_port=1 actions=set_field:0x201/0x20f->reg0,goto_table:ConntrackZone
table=Classifier,priority=200,in_port=2 actions=set_field:2/0xf->reg0,goto_table:ConntrackZone
table=SpoofGuard,priority=0 actions=drop
table=ConntrackZone,priority=200,ip actions=ct(table=ConntrackState,zone=65520,nat)
table=ConntrackState,priority=200,ct_state=+inv+trk,ip actions=drop
table=ConntrackState,priority=190,ct_state=-new+trk,ip actions=goto_table:EgressRule
table=ConntrackState,priority=0 actions=resubmit(,SessionAffinity),resubmit(,NodePortMark),\
resubmit(,ServiceLB)
table=SessionAffinity,priority=0 actions=set_field:0x10000/0x70000->reg4
table=ServiceLB,priority=200,tcp,reg4=0x10000/0x70000,nw_dst=10.96.0.1 \
actions=set_field:0x200/0x200->reg0,set_field:0x20000/0x70000->reg4,group:1
table=ServiceLB,priority=200,tcp,reg4=0x10000/0x70000,nw_dst=10.96.0.2 \
actions=set_field:0x200/0x200->reg0,set_field:0x30000/0x70000->reg4,group:2
table=ServiceLB,priority=190,tcp,reg4=0x30000/0x70000,nw_dst=10.96.0.2 \
actions=learn(table=SessionAffinity,hard_timeout=300,priority=200,delete_learned,cookie=0x203,\
eth_type=0x800,nw_proto=6,NXM_OF_TCP_DST[],NXM_OF_IP_DST[],NXM_OF_IP_SRC[],\
load:NXM_NX_REG3[]->NXM_NX_REG3[],load:0x2->NXM_NX_REG4[16..18]),\
set_field:0x20000/0x70000->reg4,goto_table:EndpointDNAT
table=ServiceLB,priority=0 actions=goto_table:EndpointDNAT
table=EndpointDNAT,priority=0 actions=goto_table:EgressRule
table=EgressRule,priority=210,ct_state=-new+est,ip actions=goto_table:EgressMetric
table=EgressRule,priority=200,ip,nw_dst=10.10.0.0/16 actions=conjunction(2,2/3)
table=EgressRule,priority=200,tcp,tp_dst=80 actions=conjunction(2,3/3)
table=EgressRule,priority=200,udp,tp_dst=53 actions=conjunction(3,2/2)
table=EgressRule,priority=190,conj_id=2,ip actions=ct(commit,table=EgressMetric,zone=65520,\
exec(set_field:0x200000000/0xffffffff00000000->ct_label))
table=EgressRule,priority=190,conj_id=3,ip actions=set_field:0x400/0x400->reg0,group:3
table=EgressRule,priority=100,tcp,tp_dst=22 \
actions=meter:256,controller(id=32776,reason=no_match,userdata=01.04,max_len=128)
table=EgressRule,priority=0 actions=goto_table:EgressMetric
table=EgressMetric,priority=200,ct_state=+new,ct_label=0x200000000/0xffffffff00000000,ip \
actions=goto_table:L3Forwarding
table=EgressMetric,priority=200,reg0=0x400/0x400 actions=drop
table=EgressMetric,priority=0 actions=goto_table:L3Forwarding
table=L3Forwarding,priority=200,ip,nw_dst=10.10.1.0/24 actions=set_field:{VIRTUAL}->eth_dst,\
set_field:192.0.2.2->tun_dst,goto_table:L3DecTTL
table=L3Forwarding,priority=0 actions=goto_table:L2ForwardingCalc
table=L3DecTTL,priority=200,ip actions=dec_ttl,goto_table:SNATMark
table=SNATMark,priority=0 actions=goto_table:L2ForwardingCalc
table=SNAT,priority=200,ct_state=+new+trk,ct_mark=0x40/0x40,ip actions=ct(commit,\
table=L2ForwardingCalc,zone=65521,nat(src=10.10.0.1),exec(set_field:0x50/0x50->ct_mark))
table=L2ForwardingCalc,priority=200,dl_dst={GATEWAY} actions=set_field:2->reg1,goto_table:Output
table=L2ForwardingCalc,priority=200,dl_dst={VIRTUAL} actions=set_field:1->reg1,goto_table:Output
table=IngressRule,priority=200,tcp,tp_dst=443 actions=ct(table=Unused,zone=65520)
table=IngressRule,priority=200,icmp actions=goto_table:Unused
table=IngressRule,priority=0 actions=goto_table:Output
table=Output,priority=210,ct_mark=0x40/0x40 actions=IN_PORT
table=Output,priority=200,reg0=0x400/0x400 actions=meter:256,controller(id=32776,userdata=01.01)
table=Output,priority=0 actions=output:NXM_NX_REG1[]""",
    antrea_group(1, "EndpointDNAT") + antrea_group(2, "ServiceLB")
    + "group_id=3,type=all,bucket=resubmit(,EgressMetric),bucket=resubmit(,Output)",
    ["meter=256,pktps,burst,stats,bands=type=drop,rate=100,burst_size=200"],
    """PipelineRootClassifier ARPSpoofGuard ARPResponder Classifier SpoofGuard ConntrackZone
    ConntrackState NodePortMark SessionAffinity ServiceLB EndpointDNAT EgressRule EgressMetric
    L3Forwarding L3DecTTL SNATMark SNAT L2ForwardingCalc IngressRule Unused Output""".split())},
    [("br-int", 3, "", "02:00:00:00:00:03", "10.10.0.3"),
     ("br-int", 4, "", "02:00:00:00:00:04", "10.10.0.4"),
     ("br-int", 2, "", GATEWAY, "10.10.0.1"),
     ("br-int", 1, "tun_src=192.0.2.2,tun_dst=192.0.2.1", VIRTUAL, "10.10.1.2")],
    [("02:00:00:00:00:03", "10.10.0.3"), ("02:00:00:00:00:04", "10.10.0.4")]
    + [(GATEWAY, address) for address in ("10.96.0.1", "10.96.0.2", "10.10.1.2", "203.0.113.5")])

NODE = "02:42:ac:12:00:03"

OVN_KUBERNETES = Deployment({
    "br-ex": Bridge(
        {1: "eth0",
         2: "patch-br-ex_node1-to-br-int type=patch options:peer=patch-br-int-to-br-ex_node1"},
        f"""
priority=500,ip,in_port=2,nw_src=172.18.0.3,nw_dst=169.254.0.2 \
actions=ct(commit,table=4,zone=64001,nat(dst=172.18.0.3))
priority=500,ip,in_port=LOCAL,nw_dst=10.96.0.0/16 \
actions=ct(commit,table=2,zone=64001,nat(src=169.254.0.2))
priority=205,udp,in_port=1,dl_dst={NODE},tp_dst=6081 actions=LOCAL
priority=200,udp,in_port=LOCAL,tp_dst=6081 actions=output:1
priority=110,tcp,in_port=1,tp_dst=30080 actions=check_pkt_larger(1414)->NXM_NX_REG0[0],resubmit(,11)
priority=105,pkt_mark=0x3f0,ip,in_port=2,dl_src={NODE} \
actions=ct(commit,zone=64000,nat(src=172.18.0.3),exec(set_field:1->ct_mark)),output:1
priority=100,ip,in_port=2 actions=ct(commit,zone=64000,exec(set_field:1->ct_mark)),output:1
priority=100,ip,in_port=LOCAL actions=ct(commit,zone=64000,exec(set_field:2->ct_mark)),output:1
priority=50,ip,in_port=1,dl_dst={NODE} actions=ct(table=1,zone=64000,nat)
priority=10,in_port=1,dl_dst={NODE} actions=output:2,LOCAL
priority=0 actions=NORMAL
table=1,priority=100,ct_state=+est+trk,ct_mark=1,ip actions=output:2
table=1,priority=13,udp,in_port=1,tp_dst=53 actions=output:2,LOCAL
table=1,priority=10,dl_dst={NODE} actions=LOCAL
table=2,actions=set_field:{NODE}->eth_dst,output:2
table=3,actions=move:NXM_OF_ETH_DST[]->NXM_OF_ETH_SRC[],set_field:{NODE}->eth_dst,LOCAL
table=4,ip,actions=ct(commit,table=3,zone=64002,nat(src=169.254.0.1))
table=11,priority=10,reg0=1/1 actions=LOCAL
table=11,priority=1 actions=output:2"""),
    "br-int": Bridge(
        {1: "patch-br-int-to-br-ex_node1 type=patch options:peer=patch-br-ex_node1-to-br-int",
         2: "3f2a9c1d7e5b6a0"}, """
in_port=1,ip actions=output:2
in_port=2,tcp actions=set_field:0x3f0->pkt_mark,output:1
in_port=2,udp actions=output:1""")},
    [("br-ex", 1, "", "02:42:ac:12:00:04", "172.18.0.4"),
     ("br-ex", "LOCAL", "", NODE, "172.18.0.3"),
     ("br-int", 2, "", NODE, "172.18.0.3")],
    [(NODE, "172.18.0.3"), (NODE, "169.254.0.2"), (NODE, "10.96.0.1"),
     ("02:42:ac:12:00:04", "172.18.0.4")])

ROUTER = "0e:00:00:00:00:01"

FAUCET = Deployment({"br0": Bridge(
    {1: "office1", 2: "office2", 3: "guest", 4: "trunk", 5: "mirror"}, f"""
table=0,priority=20480,tcp,in_port=3,tp_dst=22 actions=output:5
table=0,priority=20479,udp,in_port=3,tp_dst=53 \
actions=push_vlan:0x88a8,set_field:4396->vlan_vid,group:2
table=0,priority=20478,in_port=3 actions=meter:1,set_field:0x1/0xff->metadata,goto_table:1
table=0,priority=0 actions=goto_table:1
table=1,priority=4096,in_port=4,dl_vlan=100 actions=goto_table:2
table=1,priority=4096,in_port=3,vlan_tci=0/0x1fff \
actions=push_vlan:0x8100,set_field:4296->vlan_vid,goto_table:2
table=1,priority=4095,vlan_tci=0/0x1fff \
actions=push_vlan:0x8100,set_field:4196->vlan_vid,goto_table:2
table=2,priority=16384,ip,dl_dst={ROUTER} actions=goto_table:3
table=2,priority=16384,arp,dl_vlan=100 actions=goto_table:4
table=2,priority=8191,in_port=1,dl_vlan=100,dl_src=02:00:00:00:00:01 actions=goto_table:5
table=2,priority=4096,dl_vlan=100 actions=CONTROLLER:96,goto_table:5
table=2,priority=0 actions=goto_table:5
table=3,priority=12321,tcp,metadata=1/0xff,tp_dst=443 actions=drop
table=3,priority=12320,ip,vlan_tci=0x1000/0x1000,nw_dst=10.0.0.2 actions=set_field:4196->vlan_vid,\
set_field:{ROUTER}->eth_src,set_field:02:00:00:00:00:02->eth_dst,dec_ttl,goto_table:5
table=3,priority=12312,ip,nw_dst=10.0.0.0/24 actions=goto_table:4
table=4,priority=12319,arp,dl_dst={BROADCAST} actions=goto_table:5
table=4,priority=12318 actions=CONTROLLER:194
table=5,priority=8192,dl_vlan=100,dl_dst=02:00:00:00:00:01 actions=pop_vlan,output:1
table=5,priority=8192,dl_vlan=100,dl_dst=02:00:00:00:00:02 actions=output:5,pop_vlan,output:2
table=5,priority=0 actions=goto_table:6
table=6,priority=8240,dl_vlan=100,dl_dst={BROADCAST} actions=group:1
table=6,priority=8192,dl_vlan=100 actions=output:4,pop_vlan,output:1,output:2""",
    "group_id=1,type=all,bucket=output:4,bucket=pop_vlan,output:1,bucket=pop_vlan,output:2\n"
    "group_id=2,type=indirect,bucket=output:4",
    ["meter=1,kbps,bands=type=drop,rate=1000"])},
    [("br0", port, "dl_vlan=100" if port == 4 else "", f"02:00:00:00:00:0{port}", f"10.0.0.{port}")
     for port in (1, 2, 3, 4)],
    [(mac, f"10.0.0.{n}") for n in (1, 2, 4) for mac in (f"02:00:00:00:00:0{n}", ROUTER)]
    + [(ROUTER, "203.0.113.5")])

DEPLOYMENTS = {"neutron": NEUTRON, "antrea": ANTREA, "ovn-kubernetes": OVN_KUBERNETES,
               "faucet": FAUCET}


def install(switch, deployment):
    """Tunnels leave by br-phy, whose one flow drops what they send."""
    commands = ["ovs-vsctl add-br br-phy -- set Bridge br-phy fail-mode=secure"]
    for name, bridge in deployment.bridges.items():
        commands[0] += f" -- add-br {name} -- set Bridge {name} fail-mode=secure"
        for number, port in bridge.ports.items():
            commands[0] += (f" -- add-port {name} {port.split()[0]} -- set Interface {port}"
                            f"{'' if ' ' in port else ' type=dummy'} ofport_request={number}")
        for number, table in enumerate(bridge.tables):
            commands[0] += (f" -- --id=@{table} create Flow_Table name={table}"
                            f" -- set Bridge {name} flow_tables:{number}=@{table}")
        ofctl = "ovs-ofctl -O OpenFlow15"
        commands += [f"{ofctl} add-meter {name} {meter}" for meter in bridge.meters]
        for kind, text in (("groups", bridge.groups), ("flows", bridge.flows)):
            with open(f"{name}.{kind}", "w") as file:
                file.write(text)
            commands += [f"{ofctl} add-{kind} {name} {name}.{kind}"]
    switch(";".join(commands + ["ovs-appctl netdev-dummy/ip4addr br-phy 192.0.2.1/24",
                                "ovs-appctl ovs/route/add 192.0.2.0/24 br-phy"]
                    + [f"ovs-appctl tnl/neigh/set br-phy 192.0.2.{n} 02:ee:00:00:00:0{n}"
                       for n in (2, 3)]))
