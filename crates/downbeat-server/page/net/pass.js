// Signing in and out. The token is used for one call and kept nowhere.

import { randomId } from "../lib/random.js";
import { recall, remember } from "../lib/storage.js";
import { KEY, call } from "./api.js";

/** Takes the token out of the address, if it holds one. */
export function takeToken() {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token !== undefined) history.replaceState(null, "", location.pathname + location.search);
  return token;
}

/** @param {string} [token] With none, the present cookie is renewed. */
export async function signIn(token) {
  const key = recall(KEY) ?? randomId();
  const headers = { "downbeat-key": key, ...(token && { authorization: `Bearer ${token}` }) };
  await call("POST", ["sign-in"], { headers });
  remember(KEY, key);
}

export async function signOut() {
  await call("DELETE", ["sign-in"]);
  remember(KEY, null);
  location.reload();
}
