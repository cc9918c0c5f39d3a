"""The HTML page, in Chromium."""
import re
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from browser import Page, driver  # noqa: F401
from flows import DATA, database, dp, edge, flow_lines, of, ovn, show
from harness import wait_for

FLOWS = "li[id^=flow_]"


@pytest.fixture
def page(driver, tmp_path):  # noqa: F811
    page = Page(driver, tmp_path / "page.html")
    yield page
    assert driver.get_log("browser") == []
    assert page.ask("performance.getEntriesByType('resource').length") == 0


def test_all_flows_are_there_and_can_be_searched_and_folded(page):
    lines = flow_lines(ovn("of-default"))
    page.open(ovn("of-default"), "openflow", "html")
    assert page.texts("li") == lines
    wanted = [line for line in lines if "10.0.1.2" in line and "arp" not in line.lower()]
    page.search("10.0.1.2 -ARP", f"{len(wanted)} of 2,027 flows")
    assert page.texts("li") == wanted
    page.find("#only-hit").click()
    wait_for(lambda: page.texts("li") == [line for line in wanted if "n_packets=0" not in line],
             "the flows that were hit")
    page.find("#fold").click()
    assert page.texts("li") == []


def test_links_lead_along_jumps_even_into_what_is_hidden(page):
    jumps = "resubmit(,1),clone(ct(table=Egress)),resubmit:4,resubmit(,99),goto_table:3"
    page.open(of("ip", jumps) + "".join(of("arp", table=table) * 80 for table in (1, "Egress", 3)),
              "html")
    assert page.texts("li a[href]") == [",1", "Egress", "3"]
    for index, table in enumerate((1, "Egress", 3)):
        page.search("clone", "1 of 241 flows")
        page.driver.find_elements(By.CSS_SELECTOR, "li a[href]")[index].click()
        wait_for(lambda: page.in_sight(f"#table_stdin_{table}"), f"table {table}")


def test_a_large_page_has_elements_only_for_what_is_near(page):
    text = "".join(of(f"priority=1,reg0={i:#x}", f"resubmit(,{i // 3000 + 1})", i // 3000, i % 2)
                   for i in range(60000))
    page.open(text, "html")
    wait_for(lambda: page.in_sight("li"), "the first flows")
    lines = flow_lines(text)
    for number in 19, 2, 8, 14, 5, 11, 17:
        page.find(f"nav a:nth-of-type({number + 1})").click()
        # The rows before the table are drawn too, which must not push its start out of sight.
        for row in 3000 * number - 1, 3000 * number:
            wait_for(lambda: lines[row] in page.texts("li"), f"row {row}")
        assert lines[3000 * number] in page.in_sight("li"), number
    assert page.ask("document.querySelectorAll('li').length") < 2000
    page.search("reg0=0xabc", "17 of 60,000 flows")
    wanted = [line for line in lines if "reg0=0xabc" in line]
    wait_for(lambda: page.texts("li") == wanted, "the matches")


def test_the_tree_folds_links_and_keeps_the_path_to_a_match(page):
    page.open(dp(0, 1, "recirc(0x1)") + dp(1, 1, "ct(zone=5),2") + dp(0, 3, "drop"), "html")
    page.find(".actions").send_keys(" ")
    wait_for(lambda: len(page.texts(FLOWS)) == 2, "the fold")
    page.find(".actions a").click()
    wait_for(lambda: len(page.texts(FLOWS)) == 3, "the link to unfold")
    page.search("zone=5", "1 of 3 flows")
    assert [text[:25] for text in page.texts(FLOWS)] == ["recirc_id(0x0),in_port(1)",
                                                         "recirc_id(0x1),in_port(1)"]


def test_a_large_tree_has_elements_only_for_what_is_near(page):
    text = "".join(dp(0, 1, f"recirc({i:#x})") + dp(i, 1, f"ct(zone={i}),recirc(0xffff)")
                   + dp(i, 2, "drop") for i in range(1, 5001)) + dp(0xffff, 1, "9")
    page.open(text, "html")
    page.find("nav a").click()
    wait_for(lambda: page.in_sight(FLOWS), "the first flows")
    assert page.ask("document.querySelectorAll('*').length") < 20000
    assert page.texts("nav a") == ["Port 1 10,001", "Orphans 5,000"]
    page.search("zone=4321", "1 of 15,001 flows")
    wait_for(lambda: page.texts(".actions") == [
        "actions: recirc(0x10e1)", "actions: ct(zone=4321),recirc(0xffff)"], "the path")
    page.driver.find_element(By.LINK_TEXT, "0xffff").click()
    wait_for(lambda: "actions: 9" in page.in_sight(".actions"), "the shared node")
    page.ask("document.querySelector('li.node').click()")
    wait_for(lambda: "recirc_id(0x1),in_port(2)" in "".join(page.in_sight(FLOWS)), "the fold")
    page.ask("location.hash = 'flow_9000'")
    wait_for(lambda: "actions: recirc(0xbb9)" in page.in_sight(".actions"), "a flow by its id")


def test_each_recirculation_links_to_the_node_of_its_own_port(page):
    page.open("".join(dp(0, port, "recirc(0x1)") + dp(1, port) for port in (1, 2)), "html")
    assert page.ask("[...document.querySelectorAll('.actions a')].map(a => "
                    "document.querySelector(a.hash).textContent)") == [
        "[recirc_id(0x1) in_port(1)]", "[recirc_id(0x1) in_port(2)]"]


def test_the_paths_to_a_few_flows_are_packed_if_they_are_many():
    text = dp(0, 1, "recirc(0x1)") * 20000 + dp(1, 1, "drop")
    assert show(text, "-f", "drop", "html").count("<li id") < 100


@pytest.mark.parametrize("text", [edge("dp-diamond-20"), edge("dp-loop"), ovn("dp-default")],
                         ids=["diamond", "loop", "ovn"])
def test_the_drawing_links_to_the_tree_and_no_link_is_dead(page, text):
    page.open(text, "graph", "--html")
    links = page.ask("[...document.querySelectorAll('a')].map(a => a.getAttribute('href') ?? "
                     "a.getAttribute('xlink:href')).filter(Boolean)")
    ids = page.ask("[...document.querySelectorAll('[id]')].map(e => '#' + e.id)")
    assert "#flows_0_0" in links and set(links) <= set(ids)
    assert len(page.texts(FLOWS)) == len(flow_lines(text))


@pytest.mark.parametrize("n_others", [0, 6000], ids=["plain", "packed"])
def test_a_click_in_the_drawing_shows_its_flows(page, n_others):
    lost = [dp(1, port, "drop", 5, "ct_state(+inv+trk)") for port in range(1, 10)]
    text = (dp(0, 1, "recirc(0x1)") * n_others + "".join(lost) + dp(0, 1, "drop")
            + "".join(dp(0, port, "recirc(0x1)") + dp(1, port, "2") for port in range(1, 10)))
    page.open(text, "graph", "--html")
    n_flows = f"{len(flow_lines(text)):,}"

    def click(words, found):
        texts = page.driver.find_elements(By.XPATH, f"//*[name()='text'][contains(., '{words}')]")
        texts[-1].click()
        wait_for(lambda: page.find("#found").text == f"{found} of {n_flows} flows",
                 lambda: page.find("#found").text)

    click("+inv: drop", 9)
    wait_for(lambda: lost[0].split(", actions")[0] in page.in_sight(".chosen"), "the first of them")
    assert page.find("#chosen").text == "Dropped: +inv: drop"
    page.search("in_port(4)", f"1 of {n_flows} flows")
    page.find("#chosen").click()
    click("Dropped", 10)
    page.find("#chosen").click()
    click("3 more ports", 9)
    page.find("#chosen").click()
    wait_for(lambda: page.find("#found").text == "" and page.in_sight("svg"), "all flows")


def test_a_second_click_overtakes_the_search_of_the_first(page):
    page.open("".join(dp(0, i % 200, "drop" if i % 3 else "1", match=f"tcp(src={i})")
                      for i in range(6000)), "html")
    scrolled_by_first = page.ask("""(async () => {
        const rows = [...document.querySelectorAll('[data-flows]')];
        const named = name => rows.find(row => row.dataset.name === name).id;
        const first = follow(named('drop'));
        await folds[0].read();
        const second = follow(named('output'));
        await first;
        const scrolled = scrollY;
        await second;
        return scrolled;
    })()""")
    assert scrolled_by_first == 0 and page.find("#found").text == "2,000 of 6,000 flows"


def test_threads_are_listed_under_their_datapath(page):
    page.open(f"$ ovs-appctl dpctl/dump-flows system@one\n{dp()}"
              f"$ ovs-appctl dpctl/dump-flows netdev@two\n"
              f"flow-dump from pmd on cpu core: 3\n{dp()}", "html")
    assert page.texts("nav p") == ["one", "two", "pmd on cpu core: 3"]


def test_the_graph_of_tables_links_to_their_folds(page):
    page.open(of("ip", 'resubmit(,"a b"),resubmit(,9)') + of(table='"a b"'), "graph", "--html")
    folds = page.ask("[...document.querySelectorAll('svg a')].map(a => "
                     "document.querySelector(a.href.baseVal).firstChild.textContent.trim())")
    assert folds == ["Table 0", "Table a b"]


def test_names_stay_text(page, tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;"
    text = of(f'in_port="{name}"', 'resubmit(,"<b>")', '"<b>"')
    (tmp_path / "dump").write_text(text)
    page.open("", "-i", '"></title><b>,dump', "html")
    assert page.texts("li") == flow_lines(text) and page.texts("h1") == ['"></title><b>']
    page.open(edge("dp-odd-names"), "graph", "-h")
    assert page.texts("img, b") == [] and "<b>x" in map(str.strip, page.texts("text"))


def test_heat_themes_and_highlights(page, tmp_path):
    page.open(of() + of(packets=1) + of("ip", packets=10**6), "--style", "dark", "-l", "ip", "html")
    borders = [page.color(f"#flow_{i}", "border-left-color") for i in range(3)]
    assert len(set(borders)) == 3 and page.texts("mark") == ["ip"]
    page.find("#heat").click()
    assert page.color("#flow_2", "border-left-color") == borders[0]
    dark = page.color("body", "background-color")
    page.find("#theme").click()
    assert dark.startswith("rgb(18,") and page.color("body", "background-color") > "rgb(25"

    (tmp_path / "my.conf").write_text(
        "[styles.a]\nhtml.background.color = navy\nhtml.key.color = #00ff00\n")
    page.open(of(), "-c", "my.conf", "--style", "a", "html")
    assert page.color("body", "background-color") == "rgb(0, 0, 128)"
    assert page.color("li i") == "rgb(0, 255, 0)"


@pytest.mark.parametrize("args", [["html"], ["graph", "--html"], ["--style", "dark", "html"]])
def test_the_page_has_the_strict_policy_and_still_indents_and_tints(page, args):
    page.open(dp(0, 1, "recirc(0x1)") + dp(1, 1, "drop"), *args)
    left = [page.find(f"#flow_{i}").location["x"] for i in range(2)]
    assert left[1] - left[0] == 2 * 16
    assert page.color("li.node [class^=hue]") != page.color("li.node")
    page.expect_strict_policy()


def test_a_cause_of_drops_links_to_its_flow(page):
    page.open(of("ip", "output:1", packets=9) + "".join(
        of(f"priority={i},arp", packets=i, cookie=i) for i in range(1, 13)), "html")
    assert page.texts(".drops summary") == [f"{sum(range(13))} packets dropped", "and 2 more"]
    assert page.texts(".drops tbody td:first-child") == [str(i) for i in range(12, 2, -1)]
    page.find(".drops details + details summary").click()
    assert page.texts(".drops tbody td:first-child")[10:] == ["2", "1"]
    page.find(".drops td:last-child a").click()
    wait_for(lambda: "priority=12,arp" in "".join(page.texts(".target")), "the busiest drop flow")


def test_lines_break_only_between_words(page):
    page.open("".join(of(f"ct_state=-new-est,reg{i}=1", "load:0x123->NXM_NX_REG0[]," * 9 + "x" * i)
                      for i in range(16)), "html")
    ends = page.ask("""[...document.querySelectorAll('li')].flatMap(row => {
        const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT), ends = [];
        for (let node, last, range = new Range(); node = walker.nextNode();)
            for (let i = 0; i < node.length; i++) {
                range.setStart(node, i), range.setEnd(node, i + 1);
                const top = [...range.getClientRects()].at(-1).top;
                if (last && top > last.top) ends.push(last.text);
                last = { top, text: node.data[i] };
            }
        return ends; })""")
    assert len(ends) > 16 and set(ends) <= {",", " "}


def open_lab(page):
    page.open(ovn("of-default"), "html", "--ovnsb-db", database("sb"), "--ovnnb-db", database("nb"))


def click_link(page, within, text):
    link = page.ask(f"[...document.querySelectorAll('{within} a')]"
                    f".find(a => a.textContent.includes('{text}') && a.checkVisibility())")
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", link)
    link.click()


def expect_found(page, n_flows, n_all="2,027"):
    wait_for(lambda: page.find("#found").text == f"{n_flows} of {n_all} flows",
             lambda: page.find("#found").text)


def flows_of(records):
    """The flows of the lab for whose cookie ovn-detrace prints such a record."""
    cookies = {re.search(r"cookie (0x\w+)", entry)[1]
               for entry in re.split(r"^0\. x", ovn("cookies-detrace"), flags=re.M)[1:]
               if re.search(records, entry)}
    return [line for line in flow_lines(ovn("of-default"))
            if re.match(r"cookie=(\w+)", line)[1] in cookies]


def shown_flows(page):
    return [text.split("  ")[0] for text in page.texts(FLOWS)]


def test_the_first_screen_leads_to_the_acl_that_drops_and_back(page):
    open_lab(page)
    deny = flows_of(r"ACL: .*@pg2 && tcp.dst == 22")
    dropping = [line for line in deny if "n_packets=0" not in line]
    assert "Flows by kind of owner" in page.in_sight("summary")
    click_link(page, ".drops", "ACL deny2")
    wait_for(lambda: shown_flows(page) == dropping and page.in_sight(FLOWS), "the flow that drops")
    click_link(page, "li", "ACL deny2")
    wait_for(lambda: shown_flows(page) == deny, "all flows of the ACL")
    assert page.find("#chosen").text.startswith("ACL deny2: to-lport 1001")
    page.driver.back()
    wait_for(lambda: shown_flows(page) == dropping, "the flow that drops")
    page.driver.back()
    wait_for(lambda: page.find("#found").text == "" and page.in_sight(".drops a"), "the answers")
    click_link(page, ".owners", "port security")
    expect_found(page, len(re.findall(r"table=7[345],", ovn("of-default"))))
    page.driver.back()
    wait_for(lambda: page.in_sight(".owners a"), "the owners")
    click_link(page, ".owners", "{$as2, $as1}")
    clauses = re.findall(r"metadata=0x\w+(?=.*conjunction\(\d+,\d/3)", ovn("of-default"))
    expect_found(page, len(flows_of(r"ACL: .*\{\$as2, \$as1\}")) + len(clauses) // 3)


def test_the_search_finds_the_names_of_ovn(page):
    open_lab(page)
    for words, records in [("deny3", r"ACL: .*@pg3 && tcp.dst == 22"),
                           ('"tcp.dst == 23" pg1', r"ACL: .*@pg1 && tcp.dst == 23"),
                           ("lb2", r"Load Balancer: lb2 "),
                           ("ls_in_qos_mark", r"\(ls_in_qos_mark\)")]:
        wanted = flows_of(records)
        page.search(words, f"{len(wanted)} of 2,027 flows")
        wait_for(lambda: shown_flows(page) == wanted and page.in_sight(FLOWS), words)
    checks = [line for line in flows_of('logical_port "s2p3"') if re.search("table=7[345],", line)]
    page.search('"port security" s2p3', f"{len(checks)} of 2,027 flows")
    # Alone, r0 is the router, and no part of the name of a port.
    page.search('"r0" table=8,', f"{len(flows_of(r'lr_in_admission'))} of 2,027 flows")


def test_back_forward_reload_and_a_link_return_to_the_same_place(page):
    n_rows = 1300  # In each table, which makes a page with packed rows.
    text = "".join(of(f"priority=1,reg0={i}", f"resubmit(,{(i // n_rows + 2) % 4})", i // n_rows,
                      i % 2) for i in range(4 * n_rows))
    lines = flow_lines(text)
    page.open(text, "html")

    def arrive(line):
        wait_for(lambda: line in page.in_sight("li") and not page.ask("moves"), line)
        return page.in_sight("li")[5]

    page.ask(f"location.hash = 'flow_{n_rows + 10}'")
    arrive(lines[n_rows + 10])
    page.ask("scrollBy(0, 1500)")
    left = page.in_sight("li")[5]
    page.ask("[...document.querySelectorAll('li a')].find(a => a.getBoundingClientRect().top > 300)"
             ".click()")
    # The rows above the table are drawn apart from its own, and the last of them are in sight.
    arrive(lines[3 * n_rows - 1])
    jumped = arrive(lines[3 * n_rows])
    page.driver.back()
    assert arrive(left) == left
    page.driver.forward()
    assert arrive(jumped) == jumped

    wanted = [line for line in lines if "reg0=1" in line and "n_packets=1" in line]
    page.find("#only-hit").click()
    page.search("reg0=1 -a&b#c%", f"{len(wanted):,} of {len(lines):,} flows")
    address = page.driver.current_url
    for again in page.driver.refresh, lambda: (page.driver.get("about:blank"),
                                               page.driver.get(address)):
        again()
        arrive(wanted[0])
        expect_found(page, f"{len(wanted):,}", f"{len(lines):,}")
        assert page.find("#search").get_attribute("value") == "reg0=1 -a&b#c%"
    page.go_back(3)
    assert arrive(jumped) == jumped and page.find("#found").text == ""


def test_a_choice_unpacks_only_the_rows_that_it_needs(page):
    text = "".join(of(f"priority=1,reg0={i}", "drop" if i == 4321 else "resubmit(,1)", i // 3000,
                      5, cookie=7 if 1000 <= i < 1300 else i + 8) for i in range(6000))
    lines = flow_lines(text)
    page.open(text, "html")
    page.find(".drops a").click()
    expect_found(page, "1", "6,000")
    wait_for(lambda: page.texts(FLOWS) == [lines[4321]], "the flow that drops")
    page.ask("document.querySelector('.owners a').click()")
    expect_found(page, "300", "6,000")
    wait_for(lambda: page.in_sight("li")[:1] == [lines[1000]], "the owner's flows")
    assert page.ask("[...chunks.values()].filter(chunk => chunk.rows).length") == 3
    page.ask("location.hash = 'flow_5500?only=' + chosen.id")
    wait_for(lambda: lines[5500] in page.in_sight("li"), "a flow outside the choice")
    page.search("reg0=599", "11 of 6,000 flows")


def test_an_address_that_means_nothing_shows_the_whole_page(page):
    page.open(of("ip") + of("arp"), "html")
    for address in "#owner_99", "#%zz?only=search&q", "#search", "#?only=%&hot=1":
        page.driver.get(page.path.as_uri() + address)
        wait_for(lambda: not page.ask("moves"), address)
        assert len(page.texts(FLOWS)) == 2


def test_a_group_links_to_the_table_of_its_buckets(page):
    page.open((DATA / "groups-beside-flows.txt").read_text(), "html")
    assert page.texts("li a") == ["7"]
    assert page.find("li a").get_attribute("href").endswith("_30")


def test_each_bridge_has_its_own_owners_and_the_largest_is_first(page):
    page.open(f"$ ovs-ofctl dump-flows small\n{of('ip', cookie=1)}"
              f"$ ovs-ofctl dump-flows large\n{of('tcp', cookie=1)}{of('udp', cookie=1)}", "html")
    assert page.texts("h1") == ["large", "small"]
    page.ask("document.querySelectorAll('.owners a')[1].click()")
    expect_found(page, 1, "3")
    assert page.texts(FLOWS) == flow_lines(of("ip", cookie=1))


def test_the_names_of_owners_stay_text(page):
    name = "<img src=x onerror=alert(1)>"
    north = Path(database("nb"))
    north.write_text(north.read_text().replace('"deny1"', f'"{name}"'))
    text = re.sub(r"OVSDB JSON \d+( \w+\n)(.*\n)",
                  lambda m: f"OVSDB JSON {len(m[2])}{m[1]}{m[2]}", north.read_text())
    north.write_text(text)
    page.open(ovn("of-default"), "-f", "tp_dst=22", "html", "--ovnsb-db", database("sb"),
              "--ovnnb-db", north)
    click_link(page, ".drops", name)
    wait_for(lambda: page.texts("li a.owner") == [f"ACL {name}"], "the ACL's flow")
    assert name in page.find("#chosen").get_attribute("textContent") and page.texts("img") == []
