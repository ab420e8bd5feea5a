// A real daemon in a scratch home.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { until } from "./until.js";

export const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));
const BUILT = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target", "debug");

/**
 * @typedef {object} Extras
 * @property {string} [settings] Lines for `config.toml`.
 * @property {string} [defaultAgent] By default the first scripted one.
 * @property {boolean} [realAgents] Whether it finds the stand-ins of `tests/real-agents/bin`.
 */

export class Daemon {
  origin = "";
  token = "";
  /** All that it has written to stderr. */
  log = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #process;

  /** @param {string} scratch */
  constructor(scratch) {
    this.scratch = scratch;
    this.home = join(scratch, "home");
    this.folder = join(scratch, "shop");
    this.environment = { PATH: process.env.PATH, HOME: this.folder, DOWNBEAT_HOME: this.home };
  }

  /**
   * @param {Record<string, string[]>} [agents] Scripted agents by name, with their flags.
   * @param {Extras} [extras]
   */
  static async create(agents = { scripted: [] }, { settings = "", defaultAgent = Object.keys(agents)[0], realAgents = false } = {}) {
    const daemon = new Daemon(await mkdtemp(join(tmpdir(), "downbeat-")));
    await Promise.all([mkdir(daemon.home), mkdir(daemon.folder)]);
    if (realAgents) {
      const PATH = `${join(REPOSITORY, "tests/real-agents/bin")}:${process.env.PATH}`;
      Object.assign(daemon.environment, { PATH, REAL_AGENTS_SCRATCH: join(daemon.scratch, "agents") });
    }
    const tables = Object.entries(agents).map(([name, flags]) => {
      return `[agents.${name}]\ncommand = ${JSON.stringify([join(BUILT, "scripted-agent"), ...flags])}`;
    });
    const usual = `default_agent = "${defaultAgent}"\ncancel_grace = "10m"`;
    await writeFile(join(daemon.home, "config.toml"), [usual, settings, ...tables].join("\n"));
    await daemon.start();
    daemon.origin = `http://${(await daemon.call("POST", "daemon/listen")).address}`;
    daemon.token = (await readFile(join(daemon.home, "token"), "utf8")).trim();
    return daemon;
  }

  async start() {
    const child = spawn(join(BUILT, "downbeat"), ["serve"], { env: this.environment });
    child.stderr.on("data", (text) => (this.log += text));
    child.stdout.resume();
    this.#process = child;
    await until("the daemon answers", () => {
      if (child.exitCode !== null) throw new Error(`the daemon exited: ${this.log}`);
      return this.call("GET", "daemon").catch(() => false);
    });
  }

  async kill() {
    const child = this.#process;
    this.#process = undefined;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  /** Ends it with all its agents, and removes its files. */
  async discard() {
    if (!this.#process) await this.start();
    for (const { id, active_turn } of await this.call("GET", "sessions")) {
      if (active_turn) await this.call("POST", `sessions/${id}/cancel`, { force: true });
    }
    await this.call("POST", "daemon/stop", { all: true });
    await this.kill();
    await rm(this.scratch, { recursive: true, maxRetries: 5 });
  }

  /**
   * Calls the API as another client would, over the Unix socket.
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   * @returns {Promise<any>}
   */
  async call(method, path, body) {
    const socketPath = join(this.home, "daemon.sock");
    const sent = request({ socketPath, method, path: `/v1/${path}`, agent: false });
    const [response] = await once(sent.end(JSON.stringify(body)), "response");
    const reply = await json(response);
    if (response.statusCode !== 200) throw new Error(`${path}: ${JSON.stringify(reply)}`);
    return reply;
  }

  /**
   * @param {string} name
   * @param {string} prompt
   * @param {object} [more]
   * @returns {Promise<{ id: string, session: string }>}
   */
  run(name, prompt, more) {
    return this.call("POST", `sessions/${name}/turns`, { prompt, caller: { environment: this.environment }, ...more });
  }

  /**
   * The session's last turn, once it has nothing to run.
   * @param {string} name
   */
  async settled(name) {
    const wait = async () => (await this.call("GET", `sessions/${name}/wait`)).turn;
    return until(`${name} is at rest`, wait);
  }

  /** @param {number} count */
  questions(count) {
    return until(`${count} questions are open`, async () => {
      const open = await this.call("GET", "interactions");
      return open.length === count && open;
    });
  }

  /** @param {string} name A file that a script waits for. */
  touch(name) {
    return writeFile(join(this.folder, name), "");
  }

  /**
   * Runs the command line in this home.
   * @param {string[]} words
   * @param {Record<string, string>} [variables]
   */
  command(words, variables) {
    return promisify(execFile)(join(BUILT, "downbeat"), words, { env: { ...this.environment, ...variables } });
  }
}
