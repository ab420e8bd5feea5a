/** 256 random bits. `crypto.randomUUID` is missing over plain HTTP, except on loopback. */
export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
