// Getting around by keyboard. A table, a graph or a row of buttons is one stop for Tab, and the arrow keys move in it.

const tabStops = new Map(); // for each such group, the place of the button that last had the focus

/** Keys such as Alt+Left and Ctrl+End are the browser's. */
const isPlainKey = (event) => !event.altKey && !event.ctrlKey && !event.metaKey;

const buttonsIn = (group) => [...group.querySelectorAll("button")];

function setTabStop(id, group) {
  const buttons = buttonsIn(group);
  const stop = Math.min(tabStops.get(id) ?? 0, buttons.length - 1);
  buttons.forEach((each, at) => each.setAttribute("tabindex", at === stop ? 0 : -1));
}

/** In a table, Up and Down go to the first button of the next row that has one. */
function buttonForKey(key, buttons, current) {
  const rowOf = (each) => each.closest("tr") ?? each;
  const firstOfRows = buttons.filter((each, at) => at === 0 || rowOf(each) !== rowOf(buttons[at - 1]));
  const row = firstOfRows.findIndex((each) => rowOf(each) === rowOf(current));
  const at = buttons.indexOf(current);
  const targets = {
    ArrowLeft: buttons[at - 1],
    ArrowRight: buttons[at + 1],
    ArrowUp: firstOfRows[row - 1],
    ArrowDown: firstOfRows[row + 1],
    Home: buttons[0],
    End: buttons.at(-1),
  };
  return targets[key];
}

/** Makes the buttons in `group` one stop for Tab, and returns it. */
function oneTabStop(id, group) {
  setTabStop(id, group);
  setHandlers(group, {
    focusin({ currentTarget, target }) {
      if (!target.matches("button")) return;
      tabStops.set(id, buttonsIn(currentTarget).indexOf(target));
      setTabStop(id, currentTarget);
    },
    keydown(event) {
      if (!event.target.matches("button") || !isPlainKey(event) || event.defaultPrevented) return;
      const next = buttonForKey(event.key, buttonsIn(event.currentTarget), event.target);
      if (!next) return;
      event.preventDefault();
      next.focus();
    },
  });
  return group;
}

/** Scrolls to a section, and lets the next Tab go on from there. */
function goToSection(id) {
  byId(id).scrollIntoView();
  byId(id).querySelector("h2").focus({ preventScroll: true });
}
