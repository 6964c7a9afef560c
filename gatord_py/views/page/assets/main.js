// Starts the page. All the scripts share one scope, and only this one, the last, runs anything.

const savedData = JSON.parse(byId("data").textContent);
live.isOn = savedData === null;
state.data = savedData && unpacked(savedData);

applyTheme();
prefersDark.addEventListener("change", applyTheme);
addEventListener("resize", draw);
addEventListener("hashchange", followAddress);
followAddress();
if (live.isOn) startWatching();
