// Follows the event log.
//
// Each connection starts at the present and says "live". A tab then reads its state afresh, so it
// catches up in bounded time however long it was away, and also when the store was replaced.

/** The daemon sends a comment every 25 seconds, so a longer silence is a dead connection. */
const SILENCE_MS = 60_000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 3000;

/**
 * @param {string} key
 * @param {(news: News) => void} tell
 * @returns {() => void} Stops it.
 */
export function follow(key, tell) {
  let connection = new AbortController();
  let isStopped = false;
  (async () => {
    for (let pause = FIRST_RETRY_MS; !isStopped; pause = Math.min(pause * 2, LAST_RETRY_MS)) {
      connection = new AbortController();
      const state = await read(key, connection, (news) => {
        pause = FIRST_RETRY_MS;
        if (!isStopped) tell(news);
      });
      if (!isStopped) tell({ state });
      if (state === "signed_out") return;
      await new Promise((resume) => setTimeout(resume, pause));
    }
  })();
  return () => {
    isStopped = true;
    connection.abort();
  };
}

/**
 * Reads one connection to its end. `EventSource` cannot send the key.
 * @param {string} key
 * @param {AbortController} connection
 * @param {(news: News) => void} tell
 * @returns {Promise<LinkState>}
 */
async function read(key, connection, tell) {
  const watch = () => setTimeout(() => connection.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await fetch(new URL("../v1/events", import.meta.url), {
      cache: "no-store",
      headers: { "downbeat-key": key },
      signal: connection.signal,
    });
    if (!response.ok || !response.body) return response.status === 401 ? "signed_out" : "down";
    tell({ state: "live" });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = piece.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      const data = lines.filter((line) => line.startsWith("data:"));
      if (data.length) tell({ events: data.map((line) => JSON.parse(line.slice(5))) });
    }
    return "down";
  } catch {
    return "down";
  } finally {
    clearTimeout(watchdog);
    connection.abort();
  }
}
