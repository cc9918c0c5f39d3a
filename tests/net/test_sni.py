"""The server name that each TLS client sends, as Python's ssl sees it."""
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness import DPSCOPE, TIMEOUT
from serving import Keys

OVSDB = ["flows", "-i", "flows.txt", "--private-key", "client.key", "--certificate", "client.pem",
         "--ca-cert", "ca.pem", "--ovnsb-db"]
GRPC = ["top", "--once", "--tls-ca", "ca.pem", "-r"]


# The certificate is for 127.0.0.1 and node1.test.  OVSDB's clients ask only who has signed it.
@pytest.mark.parametrize("words, name, is_accepted", [
    ([*OVSDB, "ssl:localhost:{}"], "localhost", True),
    ([*OVSDB, "ssl:127.0.0.1:{}"], None, True),
    ([*OVSDB, "ssl:127.1:{}"], None, True),
    ([*OVSDB, "ssl:[::ffff:127.0.0.1]:{}"], None, True),
    ([*GRPC, "localhost:{}"], "localhost", False),
    ([*GRPC, "127.0.0.1:{}"], None, True),
    ([*GRPC, "127.1:{}"], None, False),
    ([*GRPC, "127.0.0.1:{}", "--tls-name", "node1.test."], "node1.test", True),
])
def test_a_host_name_is_sent_and_an_address_is_not(spawn, words, name, is_accepted):
    Path("flows.txt").write_text("priority=1,ip actions=drop\n")
    names, version = [], None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*Keys().server.files)
    context.sni_callback = lambda link, sent, context: names.append(sent)
    with socket.create_server(("127.0.0.1", 0)) as port:
        port.settimeout(TIMEOUT)
        spawn(DPSCOPE, *(word.format(port.getsockname()[1]) for word in words),
              stderr=subprocess.DEVNULL)
        with suppress(ssl.SSLError), context.wrap_socket(port.accept()[0], True) as link:
            version = link.version()
    assert (names, bool(version)) == ([name], is_accepted)
