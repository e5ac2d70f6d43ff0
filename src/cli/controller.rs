//! `configurator controller`

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self) -> super::Exit {
        Err("not built yet".into())
    }
}
