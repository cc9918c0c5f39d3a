"""OVN's names in the views, and detrace."""
import json
import re

import pytest

from flows import database, dp, flow_lines, flows, of, ovn, records, show

# What ovn-detrace does not find.
EXTRAS = ("Logical Switch: ", "Logical Router: ", "Static MAC Binding: ", "Datapath Binding: ")


@pytest.fixture
def both():
    return ["--ovnsb-db", database("sb"), "--ovnnb-db", database("nb")]


def comparable(lines):
    """ovn-detrace loses quotes at the ends of strings, and lists datapaths in any order."""
    return sorted(line.replace('"', "").strip(" *") for line in lines)


def test_each_cookie_gives_what_ovn_detrace_gives(both):
    ours, n_extra = records(*both), 0
    blocks = ovn("cookies-detrace").split("0. x, cookie ")[1:]
    assert len(blocks) == len(ours) > 500
    for block in blocks:
        cookie, *expected = block.strip().splitlines()
        found = [line for line in ours[cookie] if not line.startswith(EXTRAS)]
        n_extra += len(ours[cookie]) - len(found)
        if expected or len(found) == len(ours[cookie]):
            assert comparable(found) == comparable(expected)
    assert n_extra and any('inport == "r0-sw1"),' in line for line in sum(ours.values(), []))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_detrace_keeps_the_trace_and_puts_records_after_their_block(both, end):
    lines = show(ovn("trace").replace("\n", end), "detrace", *both).splitlines()
    assert [line for line in lines if not re.match(r" +\* ", line)] == ovn("trace").splitlines()
    at = next(i for i, line in enumerate(lines) if "Port Binding" in line)
    assert lines[at].startswith('  * Port Binding: logical_port "s1p1"')
    assert lines[at - 2].strip() == "resubmit(,8)" and lines[at + 1].startswith(" 8. ")


def test_logic_names_stages_and_joins_clauses_to_their_acl(both):
    text = show(ovn("of-default"), "logic", *both)
    assert re.search(r"\*\* TABLE 9 \*\* \(ls_in_apply_port_sec, lr_in_lookup_neighbor\)", text)
    clauses = show(ovn("of-default"), "-f", "conjunction and table=46", "logic", *both)
    assert "cookie=" not in clauses and "* ACL: to-lport, priority=1002" in clauses


def test_a_regular_expression_chooses_by_the_records(both):
    wanted = {cookie for cookie, lines in records(*both).items()
              if any(re.match(r"ACL: .*@pg\d .* reject$", line) for line in lines)}
    args = ["-o", r"ACL: .*@pg\d .* reject$", *both]
    text = show(ovn("of-default"), "cookie", *args)
    assert len(wanted) > 2 and set(re.findall(r"\*\* Cookie (\w+)", text)) == wanted
    assert show(ovn("of-default"), "logic", *args).count("** TABLE") == 1
    refused = flows(of(), "logic", "-o", "(", *both, status=1)
    assert "--ovn-filter: missing closing" in refused.stderr


def test_a_flow_is_followed_by_its_switch_and_ports(both):
    # The trace shows s1p1 entering sw1 with these keys.
    text = of("reg14=0x1,reg15=0x8000,metadata=0x2") + of("reg14=0x1/0x1,metadata=0x2") + of("ip")
    remarks = [line.partition("  # ")[2] for line in flow_lines(show(text, "console", *both))]
    assert remarks == ["in sw1 from s1p1 to _MC_flood", "in sw1", ""]


def test_options_may_precede_any_view(both):
    text = of("reg14=0x1,metadata=0x2", table=8, cookie=0x12bd188e)
    assert "  8 (ls_in_check_port_sec)\n" in show(text, *both)
    page = show(text, *both, "html")
    assert "Table 8 (ls_in_check_port_sec)" in page and "s1p1" in page
    assert json.loads(show(text, *both, "json"))[0]["ovn"] == {
        "stage": "ls_in_check_port_sec", "datapath": "sw1", "inport": "s1p1"}


def test_the_graph_has_stage_names(both):
    tables = json.loads(show(ovn("of-default"), "graph", "--json", *both))["tables"]
    stages = {table["name"]: table["stages"] for table in tables}
    assert stages["0"] == [] and stages["46"] == ["ls_out_acl", "lr_out_post_snat"]
    assert r"table 46\nls_out_acl, lr_out_post_snat\n" in show(ovn("of-default"), "graph", *both)


def test_unknown_cookies_are_counted_with_a_hint_if_they_are_most(both):
    known = of("ip", cookie=0xfbf15c6) + of("arp", cookie=0x12bd188e)
    assert flows(known, "logic", *both).stderr == ""
    few = flows(known + of(cookie=1) * 2, "logic", *both).stderr
    assert "1 of 3 cookies is not in" in few and "same deployment" not in few
    assert "same deployment" in flows(of(cookie=1), "logic", *both).stderr


def test_half_of_what_is_needed_is_named(both):
    assert "add --ovnsb-db" in flows(of(), "logic", *both[2:], status=1).stderr
    assert "without --ovnnb-db" in flows(of(), "logic", *both[:2]).stderr
    assert "datapath flows lack" in flows(dp(), "drops", *both, status=1).stderr


def test_a_drop_acl_that_logs_has_dropped(both):
    cookies = [cookie for cookie, lines in records(*both).items()
               if any(line.endswith(", drop (log)") for line in lines)]
    expected = sum(int(re.search(r"n_packets=(\d+)", line)[1])
                   for line in flow_lines(ovn("of-default"))
                   if line.split(",")[0].removeprefix("cookie=") in cookies)
    result = show(ovn("of-default"), "drops", "--json", "-o", r"drop \(log\)", *both)
    assert json.loads(result)["packets"] == expected > 0


def test_detrace_reads_colours_and_counts_a_cookie_once(both):
    plain, coloured = (json.loads(show(ovn(name), "detrace", "--json", *both))
                       for name in ("of-default", "of-color"))
    known = [sorted(entry["cookie"] for entry in each if entry["records"])
             for each in (plain, coloured)]
    assert known[0] == known[1] != []
    assert "1 of 1 cookies" in flows("cookie 0x1\n" * 3, "detrace", *both).stderr
