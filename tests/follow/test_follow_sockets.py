"""Which socket a path names, and what it says of it."""
import socket

import pytest

from following import THIS_PROCESS, scenario
from hosts import BACK, CLIENT, FORTH, PORT, SERVER, TCP_FIN_WAIT2, Site, await_state, one_cpu


@scenario()
def test_a_service_on_a_port_of_the_clients_range(case):
    site = Site(case.host)
    listener = site.server.bind(SERVER[4], 45001, socket.SOCK_STREAM)
    site.client.set({"ipv4/ip_local_port_range": "50000 60001"})
    for host in (site.client, site.server):
        host.rules("input", "meta l4proto tcp counter")
    yield
    for _ in range(20):
        site.client.transfer(listener, 100)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": site.server.counted("input")[0],
                              f"{BACK}: delivered": site.client.counted("input")[0]}
    assert {path.socket for path in paths.where(kind="delivered")} == {
        f"tcp {SERVER[4]}:45001", f"tcp {CLIENT[4]}:*"}


@pytest.mark.parametrize("client_port, port", [(5001, 9011), (33001, 45002)])
@scenario()
def test_the_first_datagram_goes_to_the_service(case, client_port, port):
    site = Site(case.host)
    client, server = site.client.bind(CLIENT[4], client_port), site.server.bind(SERVER[4], port)
    yield
    client.sendto(b"?", (SERVER[4], port))
    server.sendto(*server.recvfrom(1))
    client.recv(1)
    paths = yield
    assert {path.route: path.socket for path in paths} == {FORTH: f"udp {SERVER[4]}:{port}",
                                                           BACK: f"udp {CLIENT[4]}:*"}


@scenario()
def test_a_fin_needs_no_reader(case):
    site = Site(case.host)
    listener = site.server.bind(SERVER[4], kind=socket.SOCK_STREAM)
    listener.listen()
    yield
    with one_cpu(), site.client.open_socket(4, socket.SOCK_STREAM) as client:
        client.connect((SERVER[4], PORT))
        with listener.accept()[0] as server:
            client.send(b"?")
            server.recv(1)
            client.shutdown(socket.SHUT_WR)
            await_state(client, TCP_FIN_WAIT2)
    path = (yield).where(route=FORTH, kind="delivered").one()
    assert (path.unread, path.readers) == (0, {THIS_PROCESS})


@scenario()
def test_a_broadcast_that_nobody_wants_is_not_delivered(case):
    site = Site(case.host)
    receiver, sender = site.server.bind("0.0.0.0"), site.router.open_socket(4)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    yield
    for _ in range(5):
        sender.sendto(b"?", ("198.18.2.255", PORT))
        receiver.recv(1)
    paths = yield
    assert paths.counts() == {"router/east out, server/eth0 in: delivered": 5,
                              "router/east in: dropped NO_SOCKET": 5}
