"""Rulesets for the tests of the firewall, and packets for them to drop."""
import shlex
import subprocess

from faulty import SERVER
from harness import PYTHON, need


def nft(lab, rules):
    done = subprocess.run([*lab.prefix, "nft", "-f", "-"], input=rules, text=True,
                          capture_output=True)
    need("No such file" not in done.stderr and "not supported" not in done.stderr,
         f"this kernel's nftables lacks something: {done.stderr}")
    assert done.returncode == 0, done.stderr


def chain(hook, rules, family="inet", name="guard", options="priority 0;"):
    return (f"table {family} wall {{ chain {name} {{ type filter hook {hook} {options}\n"
            f"{rules}\n}}\n}}\n")


def script(*commands):
    return ["sh", "-ec", "\n".join(shlex.join(map(str, command)) for command in commands)]


# Unlike tools/traffic.py, it goes on when its own host refuses a packet.
SENDER = """
import socket, sys
for address, port, count in eval(sys.argv[1]):
    sender = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    for _ in range(count):
        try:
            sender.sendto(bytes(64), (address, port))
        except OSError:
            pass
"""


def send(lab, counts, address=SERVER):
    """Sends `counts[port]` datagrams to each port."""
    flows = [(address, port, count) for port, count in counts.items()]
    return [*lab.prefix, PYTHON, "-SEc", SENDER, repr(flows)]
