// Loaded into Gemini CLI: sends what it means for Google's API to the scripted model.

const GOOGLE = "https://generativelanguage.googleapis.com";
const { fetch } = globalThis;

globalThis.fetch = (resource, options) => {
  const url = String(resource);
  const scripted = process.env.SCRIPTED_MODEL_URL + url.slice(GOOGLE.length);
  return fetch(url.startsWith(GOOGLE) ? scripted : resource, options);
};
