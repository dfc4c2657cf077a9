// Every Modbus register by name, decoded and in hex.

import { get } from "../api.js";
import { element, make, put, show } from "../dom.js";
import { watchScreen } from "../tabs.js";

let fetching = false;

const hex = (word) => word.toString(16).toUpperCase().padStart(4, "0");

const entry = ({ address, name, meaning }) =>
  make(
    "li",
    {},
    make("span", { className: "address" }, `${address} `, make("small", {}, `${40001 + address}`)),
    make("div", { className: "name" }, make("b", {}, name), make("small", {}, meaning)),
    make("output"),
    make("code"),
  );

function showRegisters({ master, registers }) {
  put(element("master"), master ? `Last commanded by ${master}.` : "No master has written yet.");
  show(
    element("registers"),
    registers.map(({ name }) => name),
    () => registers.map(entry),
  );
  registers.forEach(({ value, words }, index) => {
    const row = element("registers").children[index];
    put(row.querySelector("output"), value);
    put(row.querySelector("code"), words.map(hex).join(" "));
  });
}

watchScreen("plc", async () => {
  if (fetching) return;
  fetching = true;
  const answer = await get("page/registers").catch(() => null); // the header tells of a lost link
  fetching = false;
  if (answer) showRegisters(answer);
});
