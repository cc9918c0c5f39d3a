// Sets up the axes and the links from findings.  It runs at once, so it comes last.

const axes = new Map([...document.querySelectorAll(".axis")].map(at => [`#${at.id}`, new Axis(at)]));
const drawAll = () => axes.forEach(axis => axis.draw());

addEventListener("theme", drawAll);
addEventListener("resize", drawAll);
for (const link of document.querySelectorAll("a.span")) {
  link.onclick = event => {
    event.preventDefault();
    axes.get(link.hash).showEvidence(link.dataset);
  };
}
