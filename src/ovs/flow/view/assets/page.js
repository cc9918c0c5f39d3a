// Search and folding.  A fold is a table, or the tree of a port.  Its rows come in chunks,
// one <ul> each.  On a large page a chunk is compressed in its data-packed attribute, and has
// elements only while it is near the window.
//
// The address holds all that is shown, as #TARGET?only=CHOICE&q=WORDS&hit=1, and each entry of the
// history also has the place that was scrolled to.  A choice is a set of flows: a part of the graph,
// a cause of drops, an owner, or a kind of owner.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&nbsp;": "\xa0" };
const MOST_MARKS = 2000;
const MOST_ROWS_ABOVE_CHOSEN = 10;

let words = [];
let searches = 0;
let chosen = null; // The id of the choice, and the numbers of its flows and of its owners.
let narrowedTo = null; // What the rows were last narrowed to.

async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

class Row {
  constructor(html, text, shown) {
    const tag = html.slice(0, html.indexOf(">"));
    this.kind = /class="(node|actions)/.exec(tag)?.[1] ?? "flow";
    this.depth = Number(/ depth(\d+)/.exec(tag)?.[1] ?? 1);
    this.number = Number(/id="flow_(\d+)/.exec(tag)?.[1]);
    this.owner = Number(/data-owner="(\d+)/.exec(tag)?.[1]);
    this.hit = tag.includes('class="hit');
    this.text = text;
    this.parent = null; // In a tree, the node or the actions that it is under.
    this.actions = null; // In a tree, the row that the flows of a block share.
    this.wanted = shown; // By the search.
    this.folded = false;
    this.shown = shown;
  }

  get isChosen() {
    return Boolean(chosen?.flows.has(this.number) || chosen?.owners.has(this.owner));
  }

  unfoldParents() {
    for (let row = this.parent; row; row = row.parent) row.folded = false;
  }
}

class Chunk {
  constructor(list, fold) {
    this.list = list;
    this.fold = fold;
    this.packed = list.dataset.packed;
    delete list.dataset.packed;
    list.style.setProperty("--rows", list.dataset.rows);
    this.rows = null; // Until it is read.
    this.near = false;
    this.drawings = 0;
  }

  // It has a line for each row.
  async markup() {
    return (this.packed ? await unpack(this.packed) : this.list.innerHTML).trim();
  }

  async lines() {
    return (await this.markup()).split("\n");
  }

  read() {
    return (this.reading ??= this.markup().then((markup) => {
      const plain = markup.replace(/<[^>]*>/g, "").replace(/&\w+;/g, (name) => ENTITIES[name]);
      const texts = plain.toLowerCase().split("\n");
      this.rows = markup.split("\n").map((line, i) => new Row(line, texts[i], !this.list.hidden));
    }));
  }

  // Only the packed chunks of a table tell what they have.
  get lacksChosen() {
    const { range, hasOwners } = this.list.dataset;
    if (!chosen || !range) return false;
    const [least, most] = numbersIn(range);
    if ([...chosen.flows].some((number) => number >= least && number <= most)) return false;
    return !numbersIn(hasOwners).some((owner) => chosen.owners.has(owner));
  }

  get flowCount() {
    return this.rows?.filter((row) => row.kind === "flow").length ?? Number(this.list.dataset.rows);
  }

  async draw() {
    if (this.packed) {
      const drawing = ++this.drawings;
      const lines = await this.lines();
      if (drawing !== this.drawings || !this.near) return;
      const markup = (line, i) => (!this.rows || this.rows[i].shown ? line : "<li hidden></li>");
      this.fill(lines.map(markup).join(""));
    }
    this.showState();
    markSoon();
  }

  // The true height replaces an estimate.  Browsers keep the view still when that happens above it,
  // but not if the chunk in view is filled in the same frame, as after a jump.
  fill(markup) {
    const { top, bottom } = this.list.getBoundingClientRect();
    this.list.innerHTML = markup;
    this.list.style.height = "";
    this.list.style.contentVisibility = "visible";
    if (top < 0 && bottom < innerHeight / 2) scrollBy(0, this.list.getBoundingClientRect().bottom - bottom);
  }

  showState() {
    [...this.list.children].forEach((element, i) => {
      element.hidden = this.rows && !this.rows[i].shown;
      element.classList.toggle("folded", Boolean(this.rows?.[i].folded));
      element.classList.toggle("chosen", Boolean(this.rows?.[i].isChosen));
    });
  }

  // It keeps its height, so that nothing moves.
  erase(height) {
    if (!this.list.firstChild) return;
    if (height) this.list.style.height = `${height}px`;
    this.list.replaceChildren();
  }

  // The parents of its rows must be up to date.
  update() {
    if (!this.rows) return;
    let count = 0;
    let changed = false;
    for (const row of this.rows) {
      const shown = row.wanted && (!row.parent || (row.parent.shown && !row.parent.folded));
      changed ||= shown !== row.shown;
      row.shown = shown;
      count += shown;
    }
    if (!changed) return this.showState();
    this.list.hidden = !count;
    this.list.style.setProperty("--rows", count);
    this.list.style.height = "";
    if (!this.packed || (this.near && count)) this.draw();
    else this.erase();
  }
}

class Fold {
  constructor(element) {
    this.element = element;
    this.chunks = all("ul", element).map((list) => new Chunk(list, this));
    this.link = links.get(`#${element.querySelector("h2").id}`);
  }

  // Those that have been read.
  get rows() {
    return this.chunks.flatMap((chunk) => chunk.rows ?? []);
  }

  // The chunks of a tree are always read together.
  async read(wanted = this.chunks) {
    await Promise.all(wanted.map((chunk) => chunk.read()));
    if (this.isLinked || wanted.length < this.chunks.length) return;
    this.isLinked = true;
    const lastAt = [];
    let block = [];
    for (const row of this.rows) {
      row.parent = lastAt[row.depth - 1] ?? null;
      lastAt[row.depth] = row;
      if (row.kind === "flow") block.push(row);
      if (row.kind !== "actions") continue;
      for (const flow of block) flow.actions = row;
      block = [];
    }
  }

  update() {
    for (const chunk of this.chunks) chunk.update();
  }

  setHidden(hidden) {
    this.element.hidden = this.link.hidden = hidden;
  }

  hideUnread(hidden) {
    for (const chunk of this.chunks) if (!chunk.rows) chunk.list.hidden = hidden;
  }

  showAll() {
    this.setHidden(false);
    this.hideUnread(false);
    for (const row of this.rows) row.wanted = true;
    this.update();
  }

  // Keeps the flows that fit and the paths to them.  Returns how many fit.
  narrow(fits) {
    const rows = this.rows;
    const found = rows.filter((row) => row.kind === "flow" && fits(row));
    const withMatch = new Set(found.map((flow) => flow.actions));
    for (const row of rows) row.wanted = false;
    for (const flow of found) {
      flow.wanted = true;
      flow.unfoldParents();
      for (let row = flow.actions; row; row = row.parent) row.wanted = true;
    }
    // A block that only leads to a match shows all its flows.
    for (const row of rows) row.wanted ||= !!row.actions?.wanted && !withMatch.has(row.actions);
    this.setHidden(!found.length);
    this.hideUnread(true);
    this.element.open ||= found.length > 0;
    this.update();
    return found.length;
  }
}

const links = new Map(all("nav a").map((link) => [link.getAttribute("href"), link]));
const folds = all("main > details").map((element) => new Fold(element));
const chunks = new Map(folds.flatMap((fold) => fold.chunks).map((chunk) => [chunk.list, chunk]));

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting, boundingClientRect } of entries) {
    const chunk = chunks.get(target);
    chunk.near = isIntersecting;
    if (chunk.packed && !chunk.near) chunk.erase(boundingClientRect.height);
    else if (chunk.packed && !target.firstChild) chunk.draw();
  }
  markSoon();
}, { rootMargin: "100% 0px" });
for (const list of chunks.keys()) watcher.observe(list);

function rangesOf(row, wanted) {
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  const places = [];
  let text = "";
  while (walker.nextNode()) {
    places.push({ node: walker.currentNode, start: text.length });
    text += walker.currentNode.data.toLowerCase();
  }
  const place = (offset) => {
    const { node, start } = places.findLast((place) => place.start <= offset);
    return [node, Math.min(offset - start, node.length)];
  };
  const ranges = [];
  for (const word of wanted) {
    for (let at = 0; (at = text.indexOf(word, at)) >= 0 && ranges.length < 20; ) {
      const range = new Range();
      range.setStart(...place(at));
      range.setEnd(...place((at += word.length)));
      ranges.push(range);
    }
  }
  return ranges;
}

function mark() {
  const wanted = words.filter((word) => !word.excluded).map((word) => word.text);
  const found = new Highlight();
  for (const chunk of wanted.length ? chunks.values() : []) {
    const rows = chunk.near ? chunk.list.children : [];
    for (const row of rows) {
      if (row.hidden || found.size > MOST_MARKS) continue;
      for (const range of rangesOf(row, wanted)) found.add(range);
    }
  }
  CSS.highlights.set("found", found);
}

let marking;
function markSoon() {
  clearTimeout(marking);
  if (CSS.highlights) marking = setTimeout(mark, 30);
}

const numbersIn = (list) => list?.match(/\d+/g)?.map(Number) ?? [];

// A clause that several owners share is a flow of each.
function withSharedClauses(owners) {
  const shared = all("[data-sharers]").filter((span) => numbersIn(span.dataset.sharers).some((id) => owners.has(id)));
  return new Set([...owners, ...shared.map((span) => Number(span.dataset.owners))]);
}

// In quotes, a word may have blanks and must stand alone, so that "sw1" does not find sw10.
function readWord([, minus, quoted, bare]) {
  const text = quoted ?? bare;
  const literal = text.replace(/[^\w\s]/g, "\\$&");
  const alone = quoted && new RegExp(`(?<![\\w.-])${literal}(?![\\w-]|\\.\\w)`);
  const isIn = alone ? (within) => within.includes(text) && alone.test(within) : (within) => within.includes(text);
  const named = all("[data-uuid]").filter(({ dataset }) => isIn(`${dataset.name} ${dataset.uuid}`.toLowerCase()));
  const owners = withSharedClauses(new Set(named.map((span) => Number(span.dataset.owners))));
  return { text, isIn, owners, excluded: Boolean(minus) };
}

function fits(flow) {
  const has = (word) =>
    word.owners.has(flow.owner) || word.isIn(flow.text) || Boolean(flow.actions && word.isIn(flow.actions.text));
  return words.every((word) => has(word) !== word.excluded);
}

// The part of the address that follows the target.  A choice that is the target is not repeated.
function query(target = null) {
  const pairs = [["only", chosen?.id !== target && chosen?.id], ["q", byId("search").value.trim()],
    ["hit", byId("only-hit").checked && "1"]];
  return new URLSearchParams(pairs.filter(([, value]) => value)).toString();
}

async function search() {
  const number = ++searches;
  const onlyHit = byId("only-hit").checked;
  const wanted = query();
  if (wanted === narrowedTo) return;
  narrowedTo = null;
  words = [...byId("search").value.toLowerCase().matchAll(/(-(?=\S))?(?:"([^"]+)"(?!\S)|(\S+))/g)].map(readWord);
  markSoon();
  if (!wanted) {
    for (const fold of folds) fold.showAll();
    byId("found").value = narrowedTo = "";
    return;
  }
  for (const [i, fold] of folds.entries()) {
    // In tenths, because each change makes the browser draw the page again.
    const progress = `Searching: ${10 * Math.floor((10 * i) / folds.length)}%`;
    const needed = fold.chunks.filter((chunk) => !chunk.lacksChosen);
    if (needed.some((chunk) => !chunk.rows) && byId("found").value !== progress) byId("found").value = progress;
    await fold.read(needed);
    if (number !== searches) return;
  }
  let count = 0;
  let total = 0;
  for (const fold of folds) {
    count += fold.narrow((flow) => (flow.hit || !onlyHit) && (!chosen || flow.isChosen) && fits(flow));
    for (const chunk of fold.chunks) total += chunk.flowCount;
  }
  byId("found").value = `${count.toLocaleString("en")} of ${total.toLocaleString("en")} flows`;
  narrowedTo = wanted;
}

// 'target' is the hidden element that stands for a choice, or null for all flows.
function choose(target) {
  const parts = target ? [target, ...target.children] : [];
  const listed = (key) => new Set(parts.flatMap((part) => numbersIn(part.dataset[key])));
  chosen = target && { id: target.id, flows: listed("flows"), owners: withSharedClauses(listed("owners")) };
  const names = target ? [target.parentElement, target].map((part) => part.dataset.name) : [];
  byId("chosen").textContent = names.filter(Boolean).join(": ");
  byId("chosen").hidden = !target;
  document.body.classList.toggle("choosing", Boolean(target));
}

// Puts the search into the address of the current entry, or for 'isNew' of a new one.
function record(target, isNew, state = null) {
  const pairs = query(target);
  history[isNew ? "pushState" : "replaceState"](state, "", `#${target}${pairs && "?"}${pairs}`);
}

function readAddress() {
  const [, target, pairs] = /^#?([^?]*)\??(.*)/.exec(location.hash);
  return { target, params: new URLSearchParams(pairs) };
}

// For a target that the search hides.
function clearSearch() {
  byId("search").value = "";
  byId("only-hit").checked = false;
  choose(null);
  record(readAddress().target, false);
  return search();
}

// Scrolls to the first flow that the search has left.
async function showFirstFound() {
  const number = searches;
  const isFound = (row) => row.shown && row.kind === "flow" && (!chosen || row.isChosen);
  for (const chunk of chunks.values()) {
    const index = chunk.rows?.findIndex(isFound) ?? -1;
    if (index < 0) continue;
    const element = await uncoverRow({ chunk, index });
    if (number !== searches) return;
    // The path to that flow is worth seeing, unless it pushes the flow out of the window.
    const above = chunk.fold.rows.filter((row) => row.shown).indexOf(chunk.rows[index]);
    (above < MOST_ROWS_ABOVE_CHOSEN ? chunk.fold.element : element).scrollIntoView();
    return;
  }
}

function placeOf(element) {
  const list = element.parentElement;
  return { chunk: chunks.get(list), index: [...list.children].indexOf(element) };
}

async function toggle(element) {
  const { chunk, index } = placeOf(element);
  await chunk.fold.read();
  chunk.rows[index].folded = !chunk.rows[index].folded;
  chunk.fold.update();
}

// The row with that id may have no element now.
async function findRow(id) {
  const element = byId(id)?.closest("li");
  if (element) return placeOf(element);
  const nearFirst = [...chunks.values()].sort((a, b) => b.near - a.near);
  for (const chunk of nearFirst.filter((chunk) => chunk.packed)) {
    const index = (await chunk.lines()).findIndex((line) => line.includes(` id="${id}"`));
    if (index >= 0) return { chunk, index };
  }
  return null;
}

async function uncoverRow({ chunk, index }) {
  if (chunk.rows ? !chunk.rows[index].wanted : chunk.list.hidden) await clearSearch();
  if (chunk.rows) {
    chunk.rows[index].unfoldParents();
    chunk.fold.update();
  }
  chunk.fold.element.open = true;
  chunk.list.scrollIntoView();
  // The watcher may overtake this drawing with one of its own, or still take the chunk to be far.
  do {
    chunk.near = true;
    await chunk.draw();
  } while (!chunk.list.firstChild);
  return chunk.list.children[index];
}

function markTarget(target) {
  for (const old of all(".target")) old.classList.remove("target");
  target?.classList.add("target");
}

// A link must arrive, also where the search has hidden or someone has folded.
async function reveal(id) {
  let target = byId(id);
  if (target?.matches("summary h2")) {
    if (target.closest("[hidden]")) await clearSearch();
    target.closest("details").open = true;
    target.closest("details").scrollIntoView();
  } else {
    const place = await findRow(id);
    target = place && (await uncoverRow(place));
    target?.scrollIntoView();
  }
  markTarget(target);
}

// Pixels will not do for a place among the rows, since the heights of distant chunks are estimates.
function currentPlace() {
  const edge = document.querySelector("header").offsetHeight;
  const isBelowEdge = (element) => element.getBoundingClientRect().bottom > edge;
  const lists = [...chunks.keys()];
  const inSight = (list) => list.parentElement.open && isBelowEdge(list) && list.getBoundingClientRect().top < innerHeight;
  const row = lists.filter(inSight).flatMap((list) => [...list.children]).find(isBelowEdge);
  // Just after a jump no row is drawn, and the start of the lowest chunk is all that will stay put.
  const list = row?.parentElement ?? lists.findLast(inSight);
  if (!list) return { y: scrollY };
  const index = row ? placeOf(row).index : chunks.get(list).rows?.findIndex((each) => each.shown) ?? 0;
  return { list: lists.indexOf(list), index, top: (row ?? list).getBoundingClientRect().top };
}

async function returnTo({ y, list, index, top }) {
  const chunk = [...chunks.values()][list];
  if (!chunk) return scrollTo(0, y ?? 0);
  const row = await uncoverRow({ chunk, index });
  if (row) scrollBy(0, row.getBoundingClientRect().top - top);
}

let moves = 0; // Those under way, during which the window's place is not that of the current entry.
let scrolling;
function rememberPlace() {
  clearTimeout(scrolling);
  if (!moves) history.replaceState({ ...history.state, place: currentPlace() }, "");
}

// Narrows the rows to the toolbar's search, and then calls 'arrive' unless another search has begun.
async function move(arrive) {
  clearTimeout(typing);
  moves++;
  try {
    const searching = search();
    const number = searches;
    await searching;
    if (number === searches) await arrive();
  } finally {
    moves--;
  }
  rememberPlace();
}

const showResult = () => (query() ? showFirstFound() : scrollTo(0, 0));

// Shows what the address says.
function showAddress() {
  const { target, params } = readAddress();
  const place = history.state?.place;
  const choice = [target, params.get("only")].map(byId).find((element) => element?.matches("[data-name]"));
  byId("search").value = params.get("q") ?? "";
  byId("only-hit").checked = params.has("hit");
  choose(choice ?? null);
  markTarget(null);
  return move(async () => {
    const isJump = target && target !== choice?.id;
    if (place) {
      await returnTo(place);
      markTarget(isJump ? byId(target) : null);
    } else {
      await (isJump ? reveal(target) : showResult());
    }
  });
}

// A jump keeps the search, and a choice replaces it.
function follow(id) {
  rememberPlace();
  const address = location.hash;
  const pairs = byId(id)?.matches("[data-name]") ? "" : query();
  const next = `#${id}${pairs && "?"}${pairs}`;
  history[next === address ? "replaceState" : "pushState"](null, "", next);
  return showAddress();
}

// All that is typed between two jumps makes one entry, so Back returns to before the search.
let typing;
function changeSearch() {
  rememberPlace();
  record(chosen?.id ?? "", !history.state?.isTyped, { isTyped: true });
  return move(showResult);
}

byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(changeSearch, 120);
};
// Unpacking can start while the words are typed.
byId("search").onfocus = async () => {
  for (const fold of folds) await fold.read();
};
byId("chosen").onclick = () => {
  rememberPlace();
  choose(null);
  record("", true);
  move(() => scrollTo(0, 0));
};
byId("only-hit").onchange = changeSearch;
byId("heat").onchange = (event) => document.body.classList.toggle("heat", event.target.checked);
byId("fold").onclick = (event) => {
  const open = event.target.textContent !== "Fold all";
  for (const fold of folds) fold.element.open = open;
  event.target.textContent = open ? "Fold all" : "Unfold all";
};
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== byId("search")) byId("search").focus();
  else if ([" ", "Enter"].includes(event.key) && event.target.matches("li")) toggle(event.target);
  else return;
  event.preventDefault();
};
document.onclick = (event) => {
  const link = event.target.closest("a");
  const address = link?.getAttribute("href") ?? link?.getAttribute("xlink:href");
  const branch = event.target.closest("li[tabindex]");
  // With a key held down, the browser opens the link elsewhere.
  if (address && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    follow(address.slice(1));
  } else if (!address && branch && getSelection().isCollapsed) {
    toggle(branch);
  }
};
window.onscroll = () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(rememberPlace, 150);
};
window.onpopstate = showAddress;

history.scrollRestoration = "manual";
document.querySelector("header").hidden = false;
showAddress();
