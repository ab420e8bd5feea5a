// A git repository for a daemon's sessions to work in.

import { execFile } from "node:child_process";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";

/**
 * Makes the repository `name`, with `files` committed on the branch `main`.
 * @param {import("./daemon.js").Daemon} daemon
 * @param {Record<string, string>} files
 */
export async function makeProject(daemon, files, name = "store") {
  const cwd = join(daemon.scratch, name);
  /** @param {...string} words */
  const git = async (...words) => (await promisify(execFile)("git", words, { cwd, env: daemon.environment })).stdout.trim();
  /** @type {(path: string, text: string) => Promise<void>} */
  const write = async (path, text) => {
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await writeFile(join(cwd, path), text);
  };
  for (const [path, text] of Object.entries(files)) await write(path, text);
  await git("init", "--initial-branch", "main");
  await git("config", "user.name", "Test");
  await git("config", "user.email", "test@example.com");
  await git("add", ".");
  await git("commit", "--message", "Start");

  /**
   * Has the scripted agent run `command` there, and waits until the turn is over.
   * @param {string} session
   * @param {string} command
   * @param {object} [more]
   */
  const work = async (session, command, more) => {
    const turn = await daemon.run(session, `[[run ${command}]]`, { cwd, ...more });
    await daemon.settled(session);
    return turn;
  };
  /** @param {string} path */
  const read = (path) => readFile(join(cwd, path), "utf8");
  return { cwd, git, write, read, work };
}
