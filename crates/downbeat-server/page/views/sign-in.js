import { h } from "../lib/dom.js";
import { link } from "../state/link.js";
import { logo } from "./icons.js";
import { problem, submitting } from "./parts.js";

/** @param {(token: string, workspace?: string) => void} enter */
export function signInView(enter) {
  const submit = () => {
    const field = /** @type {HTMLInputElement} */ (document.getElementById("token"));
    const [, address, token = field.value.trim()] = /^(.*)#token=(.*)$/.exec(field.value.trim()) ?? [];
    enter(token, address ? new URLSearchParams(address.split("?")[1]).get("workspace") || "default" : undefined);
  };
  return h("main.gate", null,
    h("form.card", submitting(submit),
      logo(),
      h("h1", null, "Sign in to Downbeat"),
      h("p", null, "Run ", h("code", null, "downbeat ui"), " on the daemon’s machine and open the address that it prints, or paste that address here."),
      h("label.field", null, "Address or token", h("input", { id: "token", type: "password", required: true, autocomplete: "off" })),
      link.refusal && problem(link.refusal),
      h("button.primary", null, "Sign in"),
    ),
  );
}
