"""The socket source, against sockets whose traffic the tests make."""
import subprocess

from faulty import traffic
from harness import DPSCOPE, Recorder, dpscope, events, one, readings, report, run
from sockets import count_of, in_turn, sock_diag, start  # noqa: F401


def loopback(make_lab):
    lab = make_lab()
    lab.ip("link set lo up")
    return lab


def record(lab, command, *options):
    dpscope("record", "-s", "socket", "--netns", lab.name, "-i", "50ms", "-o", "run.dps", *options,
            "--", *command)
    return report("run.dps")["series"]


def test_a_socket_counts_from_the_start_of_the_run_or_from_its_own(make_lab, spawn):
    lab = loopback(make_lab)
    old = start(spawn, lab, "udp", "127.0.0.1", 9000)
    run(*traffic(lab, "udp-send", "127.0.0.1", 9000, 100))
    recorder = Recorder(spawn, "-s", "socket", "--netns", lab.name, "-i", "1h")
    new = start(spawn, lab, "udp", "::", 9001)
    run(*in_turn(*(traffic(lab, "udp-send", "127.0.0.1", port, 70) for port in (9000, 9001))))
    recorder.stop()
    series = report("run.dps")["series"]
    assert one(series, "socket.udp_drops", pid=old.pid, address="127.0.0.1")["total"] == 70
    assert one(series, "socket.udp_drops", pid=new.pid, address="*")["total"] == 70 - count_of(new)


def test_sums_outlast_their_connections_and_an_exit_is_a_change(make_lab, spawn):
    lab = loopback(make_lab)
    reader = start(spawn, lab, "tcp-reader", 5001, "reads")
    writers = [start(spawn, lab, "tcp-once", "127.0.0.1", 5001, 1000) for _ in range(2)]
    recorder = Recorder(spawn, "-s", "socket", "--netns", lab.name, "-i", "50ms")
    for writer in writers:
        writer.communicate("\n")
    reader.kill()
    reader.wait()
    recorder.stop()

    connections = readings("run.dps", "socket.listener_connections", "port", "pid")
    levels = connections["5001", str(reader.pid)]
    assert (levels[0], levels[-1]) == (2, 0)
    peers = readings("run.dps", "socket.peer_sent_segments", "peer", "peer_port", "pid")
    for writer in writers:
        counts = peers["127.0.0.1", "5001", str(writer.pid)]
        assert len(counts) > 1 and counts == sorted(counts)
    (closed,) = events("run.dps", "socket.closed")
    assert (closed["pid"], closed["port"], closed["exited"]) == (reader.pid, 5001, 1)
    assert closed["netns"] == lab.name and "exited" in closed["change"]


def test_too_many_sockets_are_said_and_a_loser_is_still_found(make_lab, spawn):
    lab = loopback(make_lab)
    start(spawn, lab, "crowd", 12000)
    receiver = start(spawn, lab, "udp", "127.0.0.1", 9000)
    run(DPSCOPE, "diagnose", "--netns", lab.name, "-o", "run.dps", "--",
        *traffic(lab, "udp-send", "127.0.0.1", 9000, 100))
    (finding,) = [entry for entry in report("run.dps")["findings"] if entry["kind"] == "drops"]
    assert (finding["packets"], finding["whose"]["pid"]) == (100 - count_of(receiver), receiver.pid)
    assert any("2,001 sockets" in fields["message"] for fields in events("run.dps", "warning"))
    assert len(readings("run.dps", "socket.udp_drops", "inode")) <= 2000


def test_a_title_is_not_recorded(make_lab, spawn):
    lab = loopback(make_lab)
    script = ('use IO::Socket; $s = IO::Socket::INET->new(LocalPort => 9000, Proto => "udp"); '
              '$0 = "db: hunter2"; $| = 1; print "ready\n"; sleep 60')
    process = spawn(*lab.prefix, "perl", "-e", script, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "ready\n"
    assert one(record(lab, ["true"]), "socket.udp_drops", port=9000)["labels"]["process"] == "db:"


def test_among_many_namespaces_old_drops_are_left_out(make_lab, spawn):
    for _ in range(33):
        make_lab()
    labs = [loopback(make_lab) for _ in range(2)]
    listeners = [start(spawn, lab, "listener", 80, 1) for lab in labs]
    run(*traffic(labs[0], "tcp-syn", "127.0.0.1", 80, 20))
    run(DPSCOPE, "diagnose", "-o", "run.dps", "--",
        *in_turn(*(traffic(lab, "tcp-syn", "127.0.0.1", 80, 30) for lab in labs)))
    series = report("run.dps")["series"]
    # A backlog of 1 lets two connections in.
    assert [one(series, "socket.listen_drops", pid=listener.pid)["total"]
            for listener in listeners] == [30, 28]
