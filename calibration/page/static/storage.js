// What the phone keeps for this robot, through reloads and for all its tabs.

const prefix = `${document.documentElement.dataset.robot} `;

export const recall = (key, otherwise = null) => JSON.parse(localStorage.getItem(prefix + key)) ?? otherwise;
export const keep = (key, value) => localStorage.setItem(prefix + key, JSON.stringify(value));
export const forget = (key) => localStorage.removeItem(prefix + key);

export function keysStartingWith(start) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix + start));
  return keys.map((key) => key.slice(prefix.length)).sort();
}

// "PHONE.NUMBER". The numbers rise, even if the phone's clock is put back.
export function newId() {
  const phone = recall("phone") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
  const number = Math.max(Date.now(), recall("number", 0) + 1);
  keep("phone", phone);
  keep("number", number);
  return `${phone}.${number}`;
}
