import { showJob } from "./job.js";
import { showModels } from "./model.js";
import { $, tell } from "./screen.js";
import { showSetup } from "./setup.js";
import { showTeach } from "./teach.js";
import "./status.js";

const TABS = { setup: showSetup, teach: showTeach, model: showModels, watch: showJob };

function showTab() {
  const asked = location.hash.slice(1);
  const shown = [asked, localStorage.tab, "setup"].find((name) => Object.hasOwn(TABS, name));
  localStorage.tab = shown;
  for (const name of Object.keys(TABS)) $(name).hidden = name !== shown;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${shown}`);
  TABS[shown]();
}

$("toast").onclick = () => tell($("toast"));
addEventListener("hashchange", showTab);
showTab();
