// The fields of an agent's form. What is typed here stays in memory, since it may be a secret.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";

/** @typedef {import("../state/questions.js").Question} Question */
/** @typedef {{ value: unknown, title: string, description?: string }} Choice */

/** @type {Record<string, string>} */
const INPUT_TYPES = { email: "email", uri: "url", date: "date" };
/** @type {Choice[]} */
const YES_OR_NO = [{ value: true, title: "Yes" }, { value: false, title: "No" }];

/** @param {Question} question */
export function formFields(question) {
  const { required } = question.asked.schema ?? {};
  return properties(question).map(([name, property]) => {
    const isRequired = Array.isArray(required) && required.includes(name);
    const choices = choicesOf(property);
    return choices.length
      ? choiceField(question, name, property, choices, isRequired)
      : textField(question, name, property, isRequired);
  });
}

/**
 * The values that have been given, as the agent is to get them. The daemon judges whether they fit.
 * @param {Question} question
 */
export function formValues(question) {
  const given = properties(question).map(([name, property]) => {
    const value = valueOf(question, name, property);
    if (value === "" || (Array.isArray(value) && !value.length)) return [name, undefined];
    if (typeof value !== "string" || choicesOf(property).length) return [name, value];
    if (property.type === "array") return [name, value.split(",").map((item) => item.trim())];
    return [name, isNumeric(property) ? Number(value) : value];
  });
  return Object.fromEntries(given);
}

/** @type {(question: Question) => [string, FormField][]} */
const properties = ({ asked }) =>
  Object.entries(asked.schema?.properties ?? {}).map(([name, property]) => [name, Object(property)]);

/** @param {FormField} property */
const isNumeric = ({ type }) => type === "number" || type === "integer";

/** @type {(value: unknown) => any[]} */
const listed = (value) => (Array.isArray(value) ? value : []);

/** @type {(value: unknown) => string | undefined} */
const textOf = (value) => (typeof value === "string" ? value : undefined);

/** @type {(question: Question, name: string, property: FormField) => any} */
const valueOf = ({ values }, name, property) => (values?.has(name) ? values.get(name) : property.default);

/** @type {(question: Question, name: string, value: unknown) => void} */
function setValue(question, name, value) {
  question.values = new Map(question.values).set(name, value);
  question.problem = "";
  redraw();
}

/**
 * @param {FormField} property
 * @returns {Choice[]}
 */
function choicesOf(property) {
  if (property.type === "boolean") return YES_OR_NO;
  const { oneOf, anyOf, enum: plain, enumNames } = property.type === "array" ? Object(property.items) : property;
  const titled = [...listed(oneOf), ...listed(anyOf)].filter((choice) => choice?.const !== undefined);
  return [
    ...titled.map((choice) => ({
      value: choice.const,
      title: textOf(choice.title) ?? String(choice.const),
      description: textOf(choice.description),
    })),
    ...listed(plain).map((value, place) => ({ value, title: textOf(enumNames?.[place]) ?? String(value) })),
  ];
}

/** @type {(name: string, property: FormField) => Child} */
const caption = (name, { title, description }) => [
  textOf(title) ?? name,
  textOf(description) && h("span.about", null, description),
];

/** @type {(question: Question, name: string, property: FormField, choices: Choice[], isRequired: boolean) => VNode} */
function choiceField(question, name, property, choices, isRequired) {
  const takesSeveral = property.type === "array";
  const value = valueOf(question, name, property);
  const picked = takesSeveral ? listed(value) : [value];
  const options = choices.map((choice) => {
    const checked = picked.includes(choice.value);
    const toggled = checked ? picked.filter((one) => one !== choice.value) : [...picked, choice.value];
    const props = {
      type: takesSeveral ? "checkbox" : "radio",
      name: `${question.asked.id} ${name}`,
      required: isRequired && !takesSeveral,
      checked,
      oninput: () => setValue(question, name, takesSeveral ? toggled : choice.value),
    };
    return h("label.check", null,
      h("input", props),
      h("span", null, choice.title, choice.description && h("span.about", null, choice.description)),
    );
  });
  const canClear = !isRequired && !takesSeveral && value !== undefined;
  return h("fieldset", { key: name },
    h("legend", null, caption(name, property)),
    options,
    canClear && h("button.ghost", { type: "button", onclick: () => setValue(question, name, undefined) }, "Clear"),
  );
}

/** @type {(question: Question, name: string, property: FormField, isRequired: boolean) => VNode} */
function textField(question, name, property, isRequired) {
  const isSecret = property.writeOnly === true || property.format === "password";
  const plainType = isNumeric(property) ? "number" : (INPUT_TYPES[property.format ?? ""] ?? "text");
  const props = {
    type: isSecret ? "password" : plainType,
    step: property.type === "number" ? "any" : null,
    autocomplete: "off",
    required: isRequired,
    value: String(valueOf(question, name, property) ?? ""),
    oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) => setValue(question, name, target.value),
  };
  return h("label.field", { key: name }, h("span", null, caption(name, property)), h("input", props));
}
