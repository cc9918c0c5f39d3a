"""Random pipelines that Open vSwitch accepts, and random packets for them.

Values come from small sets, so that packets do meet flows.  Each flow has a cookie of its own."""
import itertools

PORTS = [1, 2, 3, 4]
PATCH_PORT = 9
N_TABLES = 7
MACS = [f"02:00:00:00:00:0{i}" for i in (1, 2, 3)] + ["ff:ff:ff:ff:ff:ff"]
IPV4 = ["10.0.0.1", "10.0.0.2", "10.0.1.1", "192.0.2.7"]
IPV6 = ["fd00::1", "fd00::2", "fd00:1::1", "2001:db8::7"]
L4_PORTS = [22, 53, 80, 8080]
PROTOCOLS = ["", "ip", "tcp", "udp", "icmp", "ipv6", "tcp6", "udp6", "icmp6", "arp", "mpls"]
STATES = ["trk,new", "trk,est", "trk,est,rpl", "trk,rel", "trk,inv", "trk,est,dnat"]

# Each name for some bits of the registers, with their number.
REGISTERS = [("reg0", 32), ("reg1", 32), ("reg3", 32), ("xreg0", 64), ("xreg1", 64),
             ("xxreg0", 128), ("metadata", 64), ("pkt_mark", 32), ("tun_id", 64),
             ("tun_metadata0", 32), ("tun_metadata1", 256)]


def is_ipv4(protocol):
    return protocol in ("ip", "tcp", "udp", "icmp")


def is_ipv6(protocol):
    return protocol.endswith("6")


def transport(protocol):
    return protocol[:3] if protocol[:3] in ("tcp", "udp") else None


class Pipeline:
    """'features' leaves out what ofproto/trace cannot follow together with something else."""

    def __init__(self, chance, features):
        self.chance, self.features = chance, features
        self.cookies = itertools.count(1)

    def some(self, options, most):
        return self.chance.sample(options, min(len(options), self.chance.randint(0, most)))

    def header_conditions(self, protocol):
        pick = self.chance.choice
        options = [f"in_port={pick(PORTS + [PATCH_PORT])}", f"dl_src={pick(MACS[:3])}",
                   f"dl_dst={pick(MACS + ['01:00:00:00:00:00/01:00:00:00:00:00'])}",
                   pick(["dl_vlan=5", "dl_vlan=6", "vlan_tci=0", "vlan_tci=0x1000/0x1000"])]
        if is_ipv4(protocol):
            options += [f"nw_{end}={pick(IPV4)}{pick(['', '/24', '/8', '/255.0.0.255'])}"
                        for end in ("src", "dst")]
        if is_ipv6(protocol):
            options += [f"ipv6_{end}={pick(IPV6)}{pick(['', '/16', '/64', '/127'])}"
                        for end in ("src", "dst")]
        if is_ipv4(protocol) or is_ipv6(protocol):
            options += [f"nw_ttl={pick([1, 2, 63, 64])}", f"ip_dscp={pick([0, 10])}",
                        f"nw_ecn={pick([0, 1])}", f"ip_frag={pick(['no', 'first', 'not_later'])}"]
        if transport(protocol):
            options += [f"tp_{end}={pick(L4_PORTS)}{pick(['', '/0xffc0'])}"
                        for end in ("src", "dst")] * 2
        if protocol.startswith("icmp"):
            options += [f"icmp{'v6' * is_ipv6(protocol)}_type={pick([0, 8, 128])}"]
        if protocol == "arp":
            options += [f"arp_op={pick([1, 2])}", f"arp_tpa={pick(IPV4)}", f"arp_sha={pick(MACS)}"]
        if protocol == "mpls":
            options += [f"mpls_label={pick([0, 2, 7])}", f"mpls_bos={pick([0, 1])}",
                        f"mpls_ttl={pick([1, 63, 64])}"]
        return options

    def match(self, protocol):
        pick = self.chance.choice
        options = self.header_conditions(protocol)
        for name, _ in self.chance.sample(REGISTERS, 2):
            options += [f"{name}={pick(['0', '1', '1/1', '0/1', '2/2', '0/0x7f'])}"] * 2
        options += [f"ct_state={pick(['-trk', '+trk', '+new+trk', '+est-rpl', '-inv', '-new'])}",
                    pick(["ct_mark=1/1", "ct_zone=1", "ct_label=0", "actset_output=2"])]
        conditions = {each.partition("=")[0]: each for each in self.some(options, 2)}
        if "ip_frag" in conditions:
            conditions = {"ip_frag": conditions["ip_frag"]}
        return ",".join(filter(None, [protocol, *conditions.values()]))

    def bits(self, n=None):
        """Bits of a register, mostly its lowest, which is where flows match."""
        name, width = self.chance.choice([each for each in REGISTERS if each[1] >= (n or 0)])
        n = n or self.chance.choice([1, 2, 8, 16, 32])
        first = self.chance.choice([0, 0, 0, min(32, width - n), self.chance.randint(0, width - n)])
        return f"{name}[{first}..{first + n - 1}]", n

    def header_writes(self, protocol):
        pick = self.chance.choice
        options = [f"mod_dl_dst:{pick(MACS)}", f"set_field:{pick(MACS[:3])}->eth_src",
                   "move:eth_src[]->eth_dst[]", f"move:eth_dst[0..7]->{self.bits(8)[0]}",
                   f"load:{pick(PORTS)}->in_port[]"]
        if is_ipv4(protocol):
            options += [f"mod_nw_dst:{pick(IPV4)}", f"set_field:{pick(IPV4)}->ip_src",
                        "push:ip_src[],push:ip_dst[],pop:ip_src[],pop:ip_dst[]",
                        f"move:ip_dst[]->{self.bits(32)[0]}"]
        if is_ipv6(protocol):
            options += [f"set_field:{pick(IPV6)}->ipv6_dst", "move:ipv6_src[]->xxreg0[]",
                        "move:ipv6_dst[]->ipv6_src[]"]
        if is_ipv4(protocol) or is_ipv6(protocol):
            options += ["dec_ttl", "dec_ttl", "mod_nw_tos:40", "mod_nw_ecn:1", "mod_nw_ttl:2"]
        if transport(protocol):
            options += [f"mod_tp_dst:{pick(L4_PORTS)}",
                        f"move:{transport(protocol)}_src[]->{transport(protocol)}_dst[]"]
        if protocol == "arp":
            options += ["load:2->arp_op[]", "move:arp_spa[]->arp_tpa[]"]
        if protocol == "mpls":
            options += ["dec_mpls_ttl", "set_mpls_label:7", "set_mpls_ttl:1"]
        return options

    def write(self, protocol):
        pick = self.chance.choice
        to, n = self.bits()
        return pick([f"load:{pick([0, 1, 1, 3 if n > 1 else 0])}->{to}",
                     f"set_field:{pick(['1', '2', '1/1', '0/3'])}->{pick(REGISTERS)[0]}",
                     f"move:{self.bits(n)[0]}->{to}", pick(self.header_writes(protocol)),
                     pick(self.header_writes(protocol))])

    def ct(self, protocol, table):
        pick = self.chance.choice
        commit = pick(["", "commit", "commit,exec(set_field:1->ct_mark)",
                       "commit,exec(move:reg0[0..7]->ct_label[0..7])"])
        address = pick(IPV4) if is_ipv4(protocol) else f"[{pick(IPV6)}]"
        nat = pick(["", "nat", f"nat({pick(['src', 'dst'])}={address}{pick(['', ':80', ':22-25'])})"
                    if commit else ""])
        onward = f"table={self.later(table)}" if self.chance.random() < 0.8 else ""
        parts = [commit, onward, pick(["", "zone=1", "zone=reg1[0..15]"]), nat]
        return f"ct({','.join(filter(None, parts))})"

    def later(self, table):
        return self.chance.randint(table + 1, min(table + 3, N_TABLES))

    def output(self):
        pick = self.chance.choice
        return pick([f"output:{pick(PORTS)}"] * 8 + [
            "in_port", "output:reg1[0..1]", "controller", "LOCAL", "output:77", "enqueue:2:1",
            f"output(port={pick(PORTS)},max_len=100)",
            f"bundle(eth_src,0,active_backup,ofport,members:77,{pick(PORTS)},1)"])

    def action(self, protocol, table, depth):
        pick, has = self.chance.choice, self.features.__contains__
        options = [self.write(protocol)] * 6 + [f"resubmit(,{self.later(table)})"] * 5
        options += [self.output()] * 2
        options += [f"resubmit({pick(PORTS)},{self.later(table)})", "ct_clear", "note:01"]
        if has("stack"):
            options += [f"push:{self.bits()[0]}", f"pop:{self.bits()[0]}"]
        if has("ct") and (is_ipv4(protocol) or is_ipv6(protocol)):
            options += [self.ct(protocol, table)] * 4
        if has("clone") and depth < 2:
            options += [f"clone({self.actions(protocol, table, depth + 1)})"] * 2
        if has("groups"):
            options += [f"group:{10 * self.later(table) + self.chance.randrange(4)}"] * 2
        if has("patch"):
            options += [f"output:{PATCH_PORT}", pick(["FLOOD", "ALL", "output:1"])]
        if has("length") and not depth:
            options += ["check_pkt_larger(1500)->reg0[0]"]
        if has("loops") and self.chance.random() < 0.2:
            options += [f"resubmit(,{self.chance.randint(0, table)})", "exit"]
        return pick(options)

    def actions(self, protocol, table, depth=0):
        pick = self.chance.choice
        actions = [self.action(protocol, table, depth) for _ in range(self.chance.randint(1, 4))]
        if not depth and self.chance.random() < 0.15:
            actions.insert(0, pick(["push_vlan:0x8100,set_field:4101->vlan_vid",
                                    "push_vlan:0x88a8,set_field:4102->vlan_vid,pop_vlan"]))
        if "mpls" in self.features and protocol and self.chance.random() < 0.3:
            actions += [f"push_mpls:0x8847,resubmit(,{self.later(table)})"
                        if protocol != "mpls" or pick([0, 1]) else "pop_mpls:0x0800,output:2"]
        return ",".join(actions)

    def action_set(self, protocol, table):
        options = [f"output:{self.chance.choice(PORTS)}", "output:2", "set_field:1->reg0",
                   f"resubmit(,{N_TABLES})", f"mod_dl_dst:{MACS[0]}", "push_vlan:0x8100"]
        options += ["dec_ttl"] * is_ipv4(protocol)
        options += [f"group:{10 * N_TABLES}"] * ("groups" in self.features)
        return ",".join(self.some(options, 3))

    def instructions(self, protocol, table):
        if table == N_TABLES:
            return self.chance.choice(["drop", self.output(), self.output()])
        parts = [self.actions(protocol, table)] if self.chance.random() < 0.95 else []
        if "set" in self.features:
            parts += ["clear_actions"] * (self.chance.random() < 0.1)
            written = f"write_actions({self.action_set(protocol, table)})"
            parts += [written] * self.chance.randint(0, 1)
            parts += ["write_metadata:1/1"] * (self.chance.random() < 0.1)
            parts += [f"goto_table:{self.later(table)}"] * self.chance.randint(0, 1)
        return ",".join(parts) or "drop"

    def conjunction(self, table, priority, number):
        protocol = self.chance.choice(["tcp", "udp"])
        dimensions = self.chance.sample([
            [f"nw_src={address}" for address in IPV4],
            [f"nw_dst={address}/24" for address in IPV4[1:]],
            [f"tp_dst={port}" for port in L4_PORTS], [f"in_port={port}" for port in PORTS]],
            self.chance.randint(2, 3))
        for k, values in enumerate(dimensions, 1):
            for value in self.chance.sample(values, 3):
                yield (priority, f"{protocol},{value}",
                       f"conjunction({number},{k}/{len(dimensions)})")
        if self.chance.random() < 0.9:
            yield (priority + self.chance.choice([0, 0, -50]), f"conj_id={number},{protocol}",
                   self.instructions(protocol, table))

    def flows(self):
        for table in range(N_TABLES + 1):
            rules = {}
            for _ in range(self.chance.randint(4, 14)):
                protocol = self.chance.choice(PROTOCOLS + [""] * 3)
                rules[self.chance.randint(1, 12) * 10 + 50, self.match(protocol)] = (
                    self.instructions(protocol, table))
            for number in range(1, self.chance.randint(1, 4)):
                for priority, match, actions in self.conjunction(
                        table, self.chance.choice([125, 125, 165]), number):
                    earlier = rules.get((priority, match))
                    rules[priority, match] = f"{earlier},{actions}" if earlier else actions
            if self.chance.random() < 0.85:
                rules[0, ""] = self.instructions("", table)
            for (priority, match), actions in rules.items():
                yield (f"cookie={next(self.cookies)},table={table},priority={priority},{match} "
                       f"actions={actions}")

    def bucket(self, table):
        pick = self.chance.choice
        options = [self.write("").replace(",", " "), f"output:{pick(PORTS)}", f"resubmit(,{table})",
                   f"resubmit(,{table})", "push_vlan:0x8100"]
        options += [f"group:{10 * table + 10}"] * (table < N_TABLES)
        return ",".join(self.some(options, 3)) or "drop"

    def groups(self):
        """Group 10 * T + N jumps to no table before T.  Later groups come first."""
        for table in range(N_TABLES, 0, -1):
            for number, kind in enumerate(["all", "indirect", "select", "ff"]):
                n_buckets = 1 if kind == "indirect" else self.chance.randint(0, 3)
                own = {"select": lambda: f"weight:{self.chance.randint(1, 2)},",
                       "ff": lambda: f"watch_port:{self.chance.choice([1, 77, 2])},"}
                yield f"group_id={10 * table + number},type={kind}" + "".join(
                    f",bucket={own.get(kind, str)()}actions={self.bucket(table)}"
                    for _ in range(n_buckets))

    def packet(self):
        pick = self.chance.choice
        protocol = pick([each for each in PROTOCOLS if each not in ("", "ip", "ipv6")]
                        + ["tcp"] * 3)
        fields = [f"in_port={pick(PORTS)}", f"dl_src={pick(MACS[:3])}", f"dl_dst={pick(MACS)}",
                  pick(["", "", "dl_vlan=5", "vlan_tci=0x3006"]), protocol,
                  f"dp_hash={self.chance.randint(1, 999)}" * ("groups" in self.features),
                  pick(["", "", "", "pkt_mark=1", "reg0=2", "tun_metadata0=1"])]
        if is_ipv4(protocol):
            fields += [f"nw_src={pick(IPV4)}", f"nw_dst={pick(IPV4)}"]
        if is_ipv6(protocol):
            fields += [f"ipv6_src={pick(IPV6)}", f"ipv6_dst={pick(IPV6)}"]
        if is_ipv4(protocol) or is_ipv6(protocol):
            fields += [f"nw_ttl={pick([64, 64, 64, 2, 1])}", pick(["", "", "nw_tos=40"]),
                       pick([""] * 9 + ["nw_frag=first"])]
        if transport(protocol):
            fields += [f"{transport(protocol)}_{end}={pick(L4_PORTS)}" for end in ("src", "dst")]
        if protocol.startswith("icmp"):
            fields += [f"icmp{'v6' * is_ipv6(protocol)}_type={pick([0, 8, 128])}"]
        if protocol == "arp":
            fields += ["arp_op=1", f"arp_spa={pick(IPV4)}", f"arp_tpa={pick(IPV4)}"]
        if protocol == "mpls":
            fields += [f"mpls_label={pick([2, 7])}", f"mpls_ttl={pick([1, 64])}", "mpls_bos=1"]
        states = [] if "length" in self.features else self.some(STATES, 3)
        return ",".join(filter(None, fields)) + "".join(f" --ct-next {state}" for state in states)
