"""How long packets wait in a socket until its process reads them."""
import time

from following import THIS_PROCESS, scenario
from hosts import SERVER, Site

PAUSE_NS = 50_000_000


@scenario()
def test_each_datagram_is_timed_until_it_is_read(case):
    site = Site(case.host)
    receiver = site.server.bind(SERVER[4])
    yield
    began = time.monotonic_ns()
    site.client.send_udp(SERVER[4], 10)
    time.sleep(PAUSE_NS / 1e9)
    for _ in range(10):
        receiver.recv(2000)
    longest = time.monotonic_ns() - began
    path = (yield).one()
    assert (path.packets, path.unread, path.readers) == (10, 0, {THIS_PROCESS})
    assert path.wait["count"] == 10
    assert PAUSE_NS <= path.wait["mean_ns"] <= longest
