//! The `downbeat` command.

mod daemon;
mod home;
mod settings;
mod text;

fn main() -> anyhow::Result<()> {
    downbeat_acp::run_helper_if_asked();
    let home = home::Home::locate()?;
    if std::env::args().nth(1).as_deref() == Some("serve") {
        return daemon::serve(home, None, None, std::env::args().any(|word| word == "--detached"));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let daemon = runtime.block_on(daemon::Daemon::new(home, None).ensure())?;
    println!("{}", serde_json::to_string(&daemon)?);
    Ok(())
}
