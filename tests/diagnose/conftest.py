"""The network in which faults are planted."""
import pytest

from faulty import Network


@pytest.fixture
def network(make_lab, spawn):
    network = Network(make_lab, spawn)
    network.start_healthy_flow()
    return network


@pytest.fixture
def network6(make_lab, spawn):
    """The same, with IPv6 too."""
    network = Network(make_lab, spawn, ipv6=True)
    network.start_healthy_flow()
    return network
