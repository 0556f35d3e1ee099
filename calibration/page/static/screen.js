// Putting things on the screen. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function drawn(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export const capitalised = (name) => name.replace(/^./u, (first) => first.toUpperCase());

// A file name that begins a message keeps its case.
export const sentence = (words) =>
  words.replace(/^[a-z](?=[a-z']*[ :])/, (first) => first.toUpperCase()).replace(/[^.…]$/, "$&.");

export function tell(element, words, kind = "") {
  Object.assign(element, { hidden: !words, className: kind, textContent: words ? sentence(words) : "" });
}

let toastTimer;
export function toast(words, kind = "bad") {
  tell($("toast"), words, kind);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => tell($("toast")), kind === "bad" ? 9000 : 4000);
}

export const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);
export const isPressed = (button) => button.getAttribute("aria-pressed") === "true";

// The button rests while its task runs, and a refusal is shown.
export function onTap(button, task) {
  button.onclick = async () => {
    button.disabled = true;
    try {
      await task();
    } catch (error) {
      toast(error.message);
    }
    button.disabled = false;
  };
}

// Or Chrome takes a quick stroke for a fling, and spends the next tap on stopping it.
export const keepTouches = (element) =>
  element.addEventListener("touchmove", (event) => event.cancelable && event.preventDefault(), { passive: false });

export function fill(select, options, chosen) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
}
