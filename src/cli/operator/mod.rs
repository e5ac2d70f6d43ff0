//! The operator's commands: `set`, `unset`, `status` and `knobs`.

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self) -> super::Exit {
        match self {}
    }
}
