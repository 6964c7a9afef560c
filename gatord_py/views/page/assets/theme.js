// Light or dark: as the system has it, until the user chooses.

const THEME_KEY = "gatord-py-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** A browser that keeps nothing for this page, as in a sandboxed frame, throws at any use of its storage. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function applyTheme() {
  const chosen = withStorage((storage) => storage.getItem(THEME_KEY));
  document.documentElement.dataset.theme = chosen ?? (prefersDark.matches ? "dark" : "light");
}

function switchTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}
