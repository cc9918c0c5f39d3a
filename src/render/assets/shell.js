// Chooses the light or the dark theme, and sends the window a "theme" event when that changes.
"use strict";
{
  const html = document.documentElement;
  const button = document.getElementById("theme");
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const setDark = (isDark) => {
    html.classList.toggle("dark", isDark);
    html.classList.toggle("light", !isDark);
    button.textContent = isDark ? "Light" : "Dark";
    dispatchEvent(new Event("theme"));
  };
  button.onclick = () => setDark(!html.classList.contains("dark"));
  // A style of the user's own has one background, and the rest of the page must suit that.
  button.hidden = html.dataset.theme === "own";
  if (html.dataset.theme === "auto") {
    setDark(prefersDark.matches);
    prefersDark.onchange = () => setDark(prefersDark.matches);
  } else {
    const [red, green, blue] = getComputedStyle(document.body).backgroundColor.match(/[\d.]+/g);
    setDark(0.3 * red + 0.6 * green + 0.1 * blue < 128);
  }
}
