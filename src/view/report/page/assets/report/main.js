// Sets up the axes, the theme and the links from findings.  It runs at once, so it comes last.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
root.classList.toggle("dark", prefersDark.matches);

const axes = new Map([...document.querySelectorAll(".axis")].map(at => [`#${at.id}`, new Axis(at)]));
const drawAll = () => axes.forEach(axis => axis.draw());

function setDark(isDark) {
  root.classList.toggle("dark", isDark);
  drawAll();
}

prefersDark.onchange = () => setDark(prefersDark.matches);
document.getElementById("theme").onclick = () => setDark(!root.classList.contains("dark"));
addEventListener("resize", drawAll);
for (const link of document.querySelectorAll("a.span")) {
  link.onclick = event => {
    event.preventDefault();
    axes.get(link.hash).showEvidence(link.dataset);
  };
}
