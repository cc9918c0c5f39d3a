"""OVN's names in the views, and detrace."""
import json
import re

import pytest

from flows import database, dp, flow_lines, flows, of, ovn, records, show, summary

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


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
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
        "stage": "ls_in_check_port_sec", "switch": "sw1", "in_port": "s1p1"}


def test_json_has_the_names_of_its_flows(both, tmp_path):
    flow = of("reg14=0x1,metadata=0x2", "resubmit(,9)", table=8, packets=1, cookie=0x12bd188e)
    (tmp_path / "none").write_text("")
    result = summary(flow, *both)
    assert result["tables"]["largest"][0]["stages"] == ["ls_in_check_port_sec"]
    assert result["cookies"]["largest"][0]["stage"] == "ls_in_check_port_sec"
    for entry in (result["busiest"][0],
                  json.loads(show(flow, "check", "--json", *both))["empty_tables"][0],
                  json.loads(show(flow, "diff", "none", "-", "--json", *both))["added"][0]):
        assert [entry[key] for key in ("stage", "switch", "in_port", "out_port")] == [
            "ls_in_check_port_sec", "sw1", "s1p1", None]


def test_an_empty_value_is_none():
    assert show(of(), "console", "--ovnsb-db=", "-o", "", "-f", "") == show(of(), "console")


@pytest.mark.parametrize("view", ["summary", "logic", "graph", "drops", "diff", "check", "detrace"])
def test_help_fits_a_screen_and_offers_only_what_the_view_takes(view):
    text = show("", view, "--help")
    assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 80
    assert ("repeats" in text) == (view in ("summary", "logic"))
    assert ("filter" in text) == (view != "detrace")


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


def test_the_database_of_another_deployment_gives_no_names(both):
    own = ovn("of-default")
    foreign = re.sub(r"cookie=0x(?!0,)", "cookie=0x7777", own)
    for view in ("console", "drops", "json", "logic", "html"):
        assert "s2p3" in flows(own, view, *both).stdout
        assert "s2p3" not in flows(foreign, view, *both).stdout


def test_half_of_what_is_needed_is_named(both):
    assert "add --ovnsb-db" in flows(of(), "logic", *both[2:], status=1).stderr
    assert "without --ovnnb-db" in flows(of(), "logic", *both[:2]).stderr
    assert "datapath flows lack" in flows(dp(), "tree", *both, status=1).stderr


def test_a_drop_acl_that_logs_has_dropped(both):
    cookies = [cookie for cookie, lines in records(*both).items()
               if any(line.endswith(", drop (log)") for line in lines)]
    expected = sum(int(re.search(r"n_packets=(\d+)", line)[1])
                   for line in flow_lines(ovn("of-default"))
                   if line.split(",")[0].removeprefix("cookie=") in cookies)
    result = show(ovn("of-default"), "drops", "--json", "-o", r"drop \(log\)", *both)
    assert json.loads(result)["packets"] == expected > 0
    assert summary(ovn("of-default"), "-o", r"drop \(log\)", *both)["drops"]["packets"] == expected
    graph = json.loads(show(ovn("of-default"), "graph", "--json", "-o", r"drop \(log\)", *both))
    assert sum(table["drops"]["packets"] for table in graph["tables"]) == expected
    onward = of("ip", "clone(NORMAL)", packets=1, cookie=int(cookies[0], 16))
    assert summary(onward, *both)["drops"]["flows"] == 0


def test_detrace_reads_colours_and_counts_a_cookie_once(both):
    plain, coloured = (json.loads(show(ovn(name), "detrace", "--json", *both))
                       for name in ("of-default", "of-color"))
    known = [sorted(entry["cookie"] for entry in each if entry["records"])
             for each in (plain, coloured)]
    assert known[0] == known[1] != []
    assert "1 of 1 cookies" in flows("cookie 0x1\n" * 3, "detrace", *both).stderr


@pytest.mark.parametrize("blank", ["\xa0", "\r\n> "], ids=["hard space", "wrapped by a mail"])
def test_detrace_finds_the_cookies_of_a_pasted_trace(both, blank):
    pasted = ovn("trace").replace("cookie ", "cookie" + blank)
    found = [entry["cookie"] for entry in json.loads(show(pasted, "detrace", "--json", *both))]
    assert found == re.findall(r"cookie (0x\w+)", ovn("trace")) != []


def test_detrace_says_when_it_was_given_something_else(both):
    assert "stdin has no cookie" in flows("[styles.mine]\n", "detrace", *both).stderr


def test_a_pasted_ovn_filter_matches_or_says_that_it_does_not(both):
    typed, pasted = (flows(ovn("of-default"), "-o", regex, "console", *both)
                     for regex in ('logical_port "s1p1"', "logical_port\xa0“s1p1”"))
    assert typed.stdout == pasted.stdout and "actions=" in typed.stdout
    assert "records match" not in typed.stderr
    assert "records match" in flows(ovn("of-default"), "-o", "“Port”", "console", *both).stderr
