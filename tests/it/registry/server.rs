//! A real `docker-registry` on a free loopback port.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tempfile::TempDir;

use crate::install::sample::{ran, run_with};
use crate::support::*;

/// Ends its process when dropped.
pub struct Registry {
    process: Child,
    folder: TempDir,
    address: String,
}

impl Registry {
    /// With a password, the user `publisher` is also logged in.
    pub fn start(password: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        // JSON is YAML too.
        let mut config = json!({
            "version": "0.1",
            "storage": { "filesystem": { "rootdirectory": path("data") } },
            "http": { "addr": "127.0.0.1:0" },
        });
        if let Some(password) = password {
            let users = ran(Command::new("htpasswd").args(["-Bbn", "publisher", password])).ok().stdout;
            std::fs::write(path("users"), users).unwrap();
            config["auth"] = json!({ "htpasswd": { "realm": "test", "path": path("users") } });
        }
        std::fs::write(path("registry.yml"), config.to_string()).unwrap();
        let log = path("log");
        let output = File::create(&log).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(path("registry.yml")).stdout(output.try_clone().unwrap()).stderr(output);
        let mut registry = Self { process: command.spawn().unwrap(), folder, address: String::new() };
        wait_until("the registry listens", || {
            let text = std::fs::read_to_string(&log).unwrap();
            let found = text.split_once("listening on ").and_then(|(_, rest)| rest.split_once('"'));
            registry.address = found.map(|(address, _)| address.to_owned()).unwrap_or_default();
            found.is_some()
        });
        if let Some(password) = password {
            registry.log_in(password);
        }
        registry
    }

    /// Writes Docker's config, as `docker login` does.
    pub fn log_in(&self, password: &str) {
        let mut config = json!({});
        config["auths"][&self.address]["auth"] = json!(STANDARD.encode(format!("publisher:{password}")));
        std::fs::write(self.folder.path().join("config.json"), config.to_string()).unwrap();
    }

    pub fn reference(&self, scheme: &str, tag: &str) -> String {
        format!("{scheme}://{}/team/sample:{tag}", self.address)
    }

    /// Runs cofferdam with this registry's Docker config.
    pub fn run(&self, world: &World, args: &[&str]) -> Ran {
        run_with(world, "DOCKER_CONFIG", self.folder.path(), args)
    }

    /// Where the registry stores a blob.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        let blobs = Path::new("data/docker/registry/v2/blobs/sha256");
        self.folder.path().join(blobs).join(&hex[..2]).join(hex).join("data")
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
