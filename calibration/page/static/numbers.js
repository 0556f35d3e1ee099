// Number fields. They are text fields, since a browser's own number field drops the comma from "0,5".

const inWords = (value) => String(Number(value.toPrecision(6))).replace("-", "−");

// A comma or a point marks the decimals. NaN for whatever else is typed.
export function numberIn(text) {
  const plain = text.normalize("NFKC").trim().replace(/[,٫]/, ".").replace(/^[−–]/, "-");
  return /^[+-]?(\d+\.?\d*|\.\d+)$/.test(plain) ? Number(plain) : NaN;
}

export const isNumberField = (field) => "unit" in field.dataset;

// In the request's unit. A mistake is named by the field's own label and unit.
export function valueOf(field) {
  const { unit } = field.dataset;
  const group = field.closest("fieldset")?.querySelector("legend").textContent;
  const label = group ? `${group}: ${field.dataset.label}` : field.dataset.label;
  const [factor, least, most] = ["factor", "least", "most"].map((key) => Number(field.dataset[key]));
  const typed = numberIn(field.value);
  if (Number.isNaN(typed)) throw new Error(`${label} needs a number, in ${unit}`);
  const [leastTyped, mostTyped] = [least, most].map((limit) => Number((limit / factor).toPrecision(6)));
  if (typed < leastTyped || typed > mostTyped) {
    const range = `${inWords(leastTyped)} to ${inWords(mostTyped)} ${unit}`;
    const mayBeCentimetres = unit === "m" && typed > mostTyped && typed / 100 <= mostTyped;
    const remedy = mayBeCentimetres ? `; if ${typed} is centimetres, type ${inWords(typed / 100)}` : "";
    throw new Error(`${label} must be from ${range}${remedy}`);
  }
  return Math.min(Math.max(typed * factor, least), most); // the factor may round it past a limit
}
