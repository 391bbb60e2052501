//! A real PostgreSQL server for a test, optionally behind PgBouncer.

use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::Command,
};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

use super::{Output, Process, not_run, stack::free_ports, until};

/// The user id to run PostgreSQL as when the tests run as root, which PostgreSQL refuses.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub url: String,
    pub port: u16,
    pub client: Client,
    server: Process,
    folder: TempDir,
}

impl Postgres {
    pub async fn start(setup: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("password"), "pa55word").unwrap();
        let command = |name: &str| {
            let mut command = Command::new(program(name));
            if geteuid().is_root() {
                chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(&folder).args(["-D", "data"]);
            command
        };
        let options = "-U skillet -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync".split(' ');
        let made = Output::of(command("initdb").args(options));
        assert_eq!(made.status, 0, "{made:?}");
        let port = free_ports(1)[0];
        let server = Process::start(command("postgres").args([
            "-F",
            "-h",
            "127.0.0.1",
            "-p",
            &port.to_string(),
            "-k",
            "",
            "-c",
            "timezone=Asia/Shanghai",
        ]));
        let url = format!("postgres://skillet:pa55word@127.0.0.1:{port}/postgres");
        let (client, connection) =
            until("PostgreSQL answers", async || tokio_postgres::connect(&url, NoTls).await.ok()).await;
        tokio::spawn(connection);
        client.batch_execute(setup).await.unwrap();
        Self { url, port, client, server, folder }
    }

    /// Writes files into the data folder and changes settings, and waits until new connections have them.
    pub async fn reconfigure(&self, files: &[(&str, &[u8])], settings: &[&str]) {
        for (name, content) in files {
            let path = self.folder.path().join("data").join(name);
            fs::write(&path, content).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
            if geteuid().is_root() {
                chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        for setting in settings {
            self.client.batch_execute(&format!("alter system set {setting}")).await.unwrap();
        }
        let loaded = "select (extract(epoch from pg_conf_load_time()) * 1e6)::bigint";
        let before = self.number(loaded).await;
        self.client.batch_execute("select pg_reload_conf()").await.unwrap();
        until("PostgreSQL has reloaded", async || (self.number(loaded).await > before).then_some(())).await;
    }

    /// Starts PgBouncer in transaction mode, with round-robin server connections. Returns the process and its URL.
    pub async fn behind_pgbouncer(&self, database: &str, connections: usize) -> Option<(Process, String)> {
        if Command::new("pgbouncer").arg("--version").output().is_err() {
            not_run("this test needs pgbouncer; use `make test`");
            return None;
        }
        let (port, server) = (free_ports(1)[0], self.port);
        let settings = format!(
            "[databases]\n{database} = host=127.0.0.1 port={server} user=skillet password=pa55word\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = {connections}\nserver_round_robin = 1\n"
        );
        fs::write(self.folder.path().join("pgbouncer.ini"), settings).unwrap();
        let user: &[&str] = if geteuid().is_root() { &["--user", "nobody"] } else { &[] };
        let pooler = Process::start(
            Command::new("pgbouncer").args(user).arg("pgbouncer.ini").current_dir(&self.folder),
        );
        let url = format!("postgres://skillet@127.0.0.1:{port}/{database}");
        until("PgBouncer answers", async || tokio_postgres::connect(&url, NoTls).await.ok().map(drop)).await;
        Some((pooler, url))
    }

    pub async fn number(&self, query: &str) -> i64 {
        self.client.query_one(query, &[]).await.unwrap().get(0)
    }
}

/// Shuts the server down cleanly, because killing it would leave its children and shared memory behind.
impl Drop for Postgres {
    fn drop(&mut self) {
        self.server.signal(Signal::QUIT);
        self.server.wait();
    }
}

/// Finds one of the server's programs, which Debian does not put on `PATH`.
fn program(name: &str) -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = debian
        .chain(std::env::split_paths(&path))
        .map(|folder| folder.join(name))
        .find(|program| program.exists());
    found.expect("this test cannot run without PostgreSQL's server; use `make test`")
}
