"""What the tests of lost packets share, on the host and in the guest."""
import json
import re

from harness import DPSCOPE, PYTHON, report

NO_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
PEER = "10.9.0.2"


def losses(summary):
    """The packets that each finding says were lost, by its subject."""
    found = [each for each in summary["findings"] if each["severity"] == "loss"]
    counts = {each["subject"]: int(re.match(r"[\d,]+", each["title"])[0].replace(",", ""))
              for each in found}
    assert len(counts) == len(found)
    return counts


def finding(summary, subject):
    (found,) = [each for each in summary["findings"] if each["subject"] == subject]
    return found


def route_to_nowhere(lab, interface="left"):
    """What is sent to PEER leaves by `interface`, and counts in no drop counter at its far end."""
    lab.ip(f"address add 10.9.0.1/24 dev {interface}",
           f"neighbour add {PEER} lladdr 02:00:00:00:00:99 dev {interface}")


def udp_sender(*batches, address=PEER):
    """A command that sends, for each (first port, ports, count), that many to each port.  It sends
    from one port, so each destination port is one connection."""
    return [PYTHON, "-c", f"""import socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
for first, n_ports, count in {batches}:
    for port in [*range(first, first + n_ports)] * count:
        try:
            s.sendto(bytes(100), ("{address}", port))
        except OSError:
            pass"""]


def record(lab, *args, privileged=True):
    lab.run(*([] if privileged else NO_PRIVILEGE), DPSCOPE, "record", "--force", "-o", "run.dps",
            *args)
    return report("run.dps")


def tc(lab, *commands):
    lab.run("tc", "-batch", "-", input="\n".join(commands) + "\n")


def qdiscs(lab, interface):
    return json.loads(lab.run("tc", "-s", "-j", "qdisc", "show", "dev", interface).stdout)
