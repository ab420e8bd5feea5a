// The daemon's advice names the command line's flags. Here it names the page's controls instead.
//
// Whole phrases are replaced, since a message may also quote a command of the user's.

/** @type {[RegExp, string][]} */
const PHRASES = [
  [/send the prompt again and allow a restart \(--allow-restart\) to give/, "restart it to give"],
  [/discard it with --force/, "choose to discard it"],
  [/restore this one with --name/, "give this one another name"],
  [/give --force/, "force it"],
  [/Give --force/, "Force it"],
  [/; --force rewinds/, "; forcing it rewinds"],
  [/; try --force/, "; try Force stop"],
  [/name it with --turn/, "use that turn’s own Undo"],
  [/name (one|another) with --into/, "name $1 under Branch"],
  [/give a check with --check/, "fill in Check"],
  [/say where: downbeat path .* --set FOLDER/, "say where with “Folder moved” in the session’s details"],
  [/remove it: downbeat rm .*/, "delete the session"],
  [/give `run` --until or a limit/, "start one with “New goal”"],
  [/give --until COMMAND/, "fill in “Until this passes”"],
  [/--protect and --check-timeout need --until/, "protected paths need a command that must pass"],
  [/the command of --until/, "the command that must pass"],
  [/the patterns of --protect/, "the protected paths"],
  [/^--protect(?=:| ")/, "the protected path"],
  [/^--protect compares/, "protecting paths compares"],
  [/^--on-limit takes stop, wait or an agent/, "that agent cannot take over at a usage limit"],
  [/use --worktree or --sandbox read-only/, "use a worktree or the sandbox “Read-only”"],
  [/or (?:use )?--sandbox off/, "or start a session with Sandbox set to “Off”"],
  [/--max-(turns|cost|tokens|time)\b/g, "“Max $1”"],
];

/** @param {string} message */
export const inPageWords = (message) => PHRASES.reduce((text, [phrase, words]) => text.replace(phrase, words), message);
