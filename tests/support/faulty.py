"""A small network in which the tests of diagnose plant faults, and ways to read the result."""
import json
import subprocess

from harness import DPSCOPE, PYTHON, TESTS, dpscope, report, run

TRAFFIC = str(TESTS / "tools" / "traffic.py")
CLIENT, SERVER = "10.0.1.1", "10.0.2.2"
CLIENT6, SERVER6 = "fd00:1::1", "fd00:2::2"
HEALTHY_PORT = 7000


class Network:
    """client/eth0 <-> router/west, router/east <-> server/eth0, and a healthy flow.

    The router has the addresses 10.0.1.254 and 10.0.2.254, and with `ipv6` also fd00:1::fe and
    fd00:2::fe.  The neighbours on the way are static, so no packet waits for ARP.
    """

    def __init__(self, make_lab, spawn, ipv6=False):
        self.spawn = spawn
        self.labs = self.client, self.router, self.server = make_lab(), make_lab(), make_lab()
        settings = ["net.ipv4.ip_forward=1"]
        if ipv6:
            settings.append("net.ipv6.conf.all.forwarding=1")
            for lab in self.labs:
                lab.run("sysctl", "-qw", "net.ipv6.conf.default.disable_ipv6=0",
                        "net.ipv6.conf.default.accept_dad=0",
                        "net.ipv6.conf.default.router_solicitations=0")
        self.router.run("sysctl", "-qw", *settings)
        for number, name, host in ((1, "west", self.client), (2, "east", self.server)):
            self.connect(number, name, host, ipv6)
        self.router.await_carrier("west", "east")
        for host in (self.client, self.server):
            host.await_carrier("eth0")

    def connect(self, number, name, host, ipv6):
        near, far = f"02:00:00:00:0{number}:fe", f"02:00:00:00:0{number}:0{number}"
        ours = [f"link add {name} address {near} type veth peer name eth0 address {far} "
                f"netns {host.name}", "link set lo up", f"link set {name} up"]
        theirs = ["link set lo up", "link set eth0 up"]
        families = [(f"10.0.{number}.254", f"10.0.{number}.{number}", 24)]
        families += [(f"fd00:{number}::fe", f"fd00:{number}::{number}", 64)] if ipv6 else []
        for gateway, address, length in families:
            ours += [f"address add {gateway}/{length} dev {name}",
                     f"neighbour add {address} lladdr {far} dev {name}"]
            theirs += [f"address add {address}/{length} dev eth0",
                       f"neighbour add {gateway} lladdr {near} dev eth0",
                       f"route add default via {gateway}"]
        self.router.ip(*ours)
        host.ip(*theirs)

    def serve(self, lab, *args, prefix=()):
        """Starts a server of tools/traffic.py, and returns its process once it is ready."""
        process = self.spawn(*prefix, *traffic(lab, *args), stdout=subprocess.PIPE, text=True)
        assert process.stdout.readline() == "ready\n"
        return process

    def start_healthy_flow(self):
        self.serve(self.server, "udp-sink", HEALTHY_PORT)
        self.serve(self.client, "udp-steady", SERVER, HEALTHY_PORT)

    def diagnose(self, command, *options, prefix=()):
        """Runs diagnose around `command`, and returns the findings about this network.

        The recording is left in diagnose.dps, and report must find the same in it.
        """
        done = run(*prefix, DPSCOPE, "diagnose", "--json", "--force", "-o", "diagnose.dps",
                   *options, "--", *command)
        self.result = json.loads(done.stdout)
        assert self.result["findings"] == report("diagnose.dps")["findings"]
        return self.ours(self.result["findings"])

    def ours(self, findings):
        """Leaves out the load of the machine, and what else happens on it meanwhile."""
        names = {lab.name for lab in self.labs}
        return [entry for entry in findings if entry["where"].get("netns") in names]

    def text(self):
        """The latest diagnosis as report prints it, for the message of a failed assertion."""
        return dpscope("report", "diagnose.dps").stdout


def traffic(lab, *args):
    """The command line of tools/traffic.py in a namespace."""
    return [*lab.prefix, PYTHON, "-SE", TRAFFIC, *map(str, args)]
