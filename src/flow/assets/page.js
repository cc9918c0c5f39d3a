// Search, folding and the theme.  Flows come in chunks, one <ul> each.  On a large page a chunk is
// compressed in its data-packed attribute, and has elements only while it is near the window.
"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"' };
const MOST_MARKS = 2000;

let words = [];
let searches = 0;

class Chunk {
  constructor(list) {
    this.list = list;
    this.size = Number(list.style.getPropertyValue("--rows"));
    this.packed = list.dataset.packed;
    delete list.dataset.packed;
    this.matches = null; // By row, or null for all.
    this.near = false;
    this.drawings = 0;
    // The flows of a datapath block share their actions.
    this.actions = list.closest(".block")?.lastElementChild.firstElementChild;
  }

  async unpack() {
    const text = atob(this.packed);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    return (await new Response(stream).text()).trimEnd();
  }

  async readPacked() {
    const html = await this.unpack();
    const text = html.replace(/<[^>]*>/g, "").replace(/&\w+;/g, (entity) => ENTITIES[entity]);
    const hit = html.split("\n").map((row) => /^<li [^>]*class="hit"/.test(row));
    return { texts: text.toLowerCase().split("\n"), hit };
  }

  readElements() {
    const rows = [...this.list.children];
    const texts = rows.map((row) => row.textContent.toLowerCase());
    return { texts, hit: rows.map((row) => row.classList.contains("hit")) };
  }

  index() {
    return (this.indexed ??= this.packed ? this.readPacked() : this.readElements());
  }

  // Returns how many rows stay.
  narrow(matches) {
    const count = matches ? matches.filter(Boolean).length : this.size;
    if (!matches && !this.matches) return count;
    this.matches = matches;
    this.list.hidden = !count;
    this.list.style.setProperty("--rows", count);
    this.list.style.height = "";
    if (!this.packed) {
      [...this.list.children].forEach((row, i) => (row.hidden = matches && !matches[i]));
    } else {
      this.list.replaceChildren();
      if (this.near && count) this.draw();
    }
    return count;
  }

  async draw() {
    const drawing = ++this.drawings;
    const rows = (await this.unpack()).split("\n");
    if (drawing !== this.drawings || !this.near) return;
    this.list.innerHTML = rows.filter((row, i) => !this.matches || this.matches[i]).join("");
    this.list.style.height = "";
    markSoon();
  }

  // It keeps its height, so that nothing moves.
  erase(height) {
    if (!this.list.firstChild) return;
    if (height) this.list.style.height = `${height}px`;
    this.list.replaceChildren();
  }
}

const chunks = new Map(all("main ul").map((list) => [list, new Chunk(list)]));
const folds = all("main details");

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
    const rows = chunk.near ? [...chunk.list.children, chunk.actions] : [];
    for (const row of rows) {
      if (!row || row.hidden || found.size > MOST_MARKS) continue;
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

// A fold stays if a flow in it does; a block on the way to one shows its own flows too.
function showPaths(matches) {
  const wanted = new Set();
  for (const [chunk, rows] of matches) {
    let element = rows?.includes(true) ? chunk.list.parentElement : null;
    for (; element && !wanted.has(element); element = element.parentElement) wanted.add(element);
  }
  const searching = words.length || byId("only-hit").checked;
  for (const element of all("main .table, main .node, main .block")) {
    element.hidden = searching && !wanted.has(element);
  }
  for (const fold of folds) fold.open ||= wanted.has(fold);
  for (const link of all("nav a")) link.hidden = byId(link.hash.slice(1)).closest("[hidden]");
  for (const [chunk, rows] of matches) {
    const onPath = wanted.has(chunk.actions?.parentElement) && !rows.includes(true);
    chunk.narrow(onPath ? null : rows);
  }
}

async function match(chunk, onlyHit) {
  if (!words.length && !onlyHit) return null;
  const { texts, hit } = await chunk.index();
  const shared = chunk.actions?.textContent.toLowerCase() ?? "";
  const fits = (text) =>
    words.every((word) => (text.includes(word.text) || shared.includes(word.text)) !== word.excluded);
  return texts.map((text, i) => (hit[i] || !onlyHit) && fits(text));
}

async function search() {
  const number = ++searches;
  const onlyHit = byId("only-hit").checked;
  words = (byId("search").value.toLowerCase().match(/\S+/g) ?? []).map((text) => {
    const excluded = text.length > 1 && text[0] === "-";
    return { text: excluded ? text.slice(1) : text, excluded };
  });
  const matches = new Map();
  let count = 0;
  let total = 0;
  for (const chunk of chunks.values()) {
    const slow = chunk.packed && !chunk.indexed;
    const rows = await match(chunk, onlyHit);
    if (number !== searches) return;
    if (slow) byId("found").value = `Searching: ${Math.floor((100 * matches.size) / chunks.size)}%`;
    matches.set(chunk, rows);
    count += rows?.filter(Boolean).length ?? 0;
    total += chunk.size;
  }
  showPaths(matches);
  const counts = `${count.toLocaleString("en")} of ${total.toLocaleString("en")} flows`;
  byId("found").value = words.length || onlyHit ? counts : "";
  markSoon();
}

// A link must arrive, also where the search has hidden or someone has folded.
async function reveal(id) {
  const target = byId(id);
  if (!target) return;
  if (target.closest("[hidden]")) {
    byId("search").value = "";
    byId("only-hit").checked = false;
    await search();
  }
  for (let at = target; (at = at.closest("details")); at = at.parentElement) at.open = true;
  (target.closest(".table") ?? target).scrollIntoView();
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  document.documentElement.classList.toggle("light", !dark);
  byId("theme").textContent = dark ? "Light" : "Dark";
}

// A style of the user's own has one background, and the rest of the page must suit that.
function startsDark(theme) {
  if (theme === "auto") return matchMedia("(prefers-color-scheme: dark)").matches;
  const [red, green, blue] = getComputedStyle(document.body).backgroundColor.match(/[\d.]+/g);
  return 0.3 * red + 0.6 * green + 0.1 * blue < 128;
}

let typing;
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, 120);
};
byId("only-hit").onchange = search;
byId("heat").onchange = (event) => document.body.classList.toggle("heat", event.target.checked);
byId("theme").onclick = () => setDark(!document.documentElement.classList.contains("dark"));
byId("fold").onclick = (event) => {
  const open = event.target.textContent !== "Fold all";
  for (const fold of folds) fold.open = open;
  event.target.textContent = open ? "Fold all" : "Unfold all";
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
};
document.onclick = (event) => {
  const link = event.target.closest("a");
  const address = link?.getAttribute("href") ?? link?.getAttribute("xlink:href");
  if (address) setTimeout(reveal, 0, address.slice(1));
};
window.onhashchange = () => reveal(location.hash.slice(1));

setDark(startsDark(document.documentElement.dataset.theme));
byId("theme").hidden = document.documentElement.dataset.theme === "own";
document.querySelector("header").hidden = false;
reveal(location.hash.slice(1));
