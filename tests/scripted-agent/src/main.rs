//! The scripted agent as a program.

fn main() {
    scripted_agent::main();
}
