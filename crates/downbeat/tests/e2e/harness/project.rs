//! A world whose folder is a git repository.

use super::World;

impl World {
    /// A world in a repository on the branch `main`, whose one commit has the lines 1 to 9 in `a`.
    pub fn in_repository() -> Self {
        let world = Self::new();
        world.script(
            "git config --global user.name Ada && git config --global user.email ada@example.org
             git config --global protocol.file.allow always
             git init -qb main . && echo .gitconfig >.git/info/exclude
             seq 9 >a && git add a && git commit -qm start",
        );
        world
    }

    /// Runs a shell script in which every command must succeed. Returns its output, trimmed.
    #[track_caller]
    pub fn script(&self, script: &str) -> String {
        self.sh(&format!("set -e\n{script}")).exits(0).stdout.trim().to_owned()
    }

    /// Has the agent `shell` run `command` in `session`, which gets a worktree if it is new.
    #[track_caller]
    pub fn work(&self, session: &str, command: &str) {
        let command = shlex::try_quote(command).unwrap();
        self.ok(&format!("run -s {session} --worktree --agent shell --approve all {command}"));
    }

    /// Installs a git hook. In it `$project` is the world's folder.
    pub fn hook(&self, name: &str, script: &str) {
        let hook = format!("#!/bin/sh\nproject='{}'\n{script}\n", self.folder.display());
        self.script("mkdir -p .git/hooks");
        std::fs::write(self.folder.join(".git/hooks").join(name), hook).unwrap();
        self.script(&format!("chmod +x .git/hooks/{name}"));
    }
}
