//! TLS for PostgreSQL. Each URL is also given to `psql`, which must behave in the same way.

use std::{fs, path::Path, process::Command};

use super::skill_dir;
use crate::support::{guests::SkillDir, *};

const IS_ENCRYPTED: &str = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";

/// Writes `NAME.crt` and `NAME.key` with the commands in PostgreSQL's manual. With no issuer, the certificate is
/// self-signed.
fn certify(folder: &Path, name: &str, common_name: &str, issuer: Option<&str>, extension: &str) {
    let openssl = |arguments: &str| {
        let made = Output::of(Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder));
        assert_eq!(made.status, 0, "{made:?}");
    };
    let request = format!(
        "req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout {name}.key -subj /CN={common_name}"
    );
    let Some(issuer) = issuer else { return openssl(&format!("{request} -x509 -out {name}.crt")) };
    fs::write(folder.join("extension"), extension).unwrap();
    let extension = if extension.is_empty() { "" } else { "-extfile extension" };
    openssl(&format!("{request} -out {name}.csr"));
    openssl(&format!(
        "x509 -req -in {name}.csr -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial {extension} -out {name}.crt"
    ));
}

struct Setup {
    postgres: Postgres,
    skill_dir: SkillDir,
}

impl Setup {
    async fn new() -> Self {
        let setup = Self { postgres: Postgres::start("").await, skill_dir: skill_dir() };
        // The two authorities have the same name, so only a signature check can tell them apart.
        certify(setup.folder(), "root", "authority", None, "");
        certify(setup.folder(), "rogue", "authority", None, "");
        setup
    }

    fn folder(&self) -> &Path {
        self.skill_dir.0.path()
    }

    async fn serve(&self, certificate: &str, rule: &str) {
        let read = |name: &str| fs::read(self.folder().join(name)).unwrap();
        let files = [
            ("server.crt", &read(&format!("{certificate}.crt"))[..]),
            ("server.key", &read(&format!("{certificate}.key"))),
            ("root.crt", &read("root.crt")),
            ("pg_hba.conf", rule.as_bytes()),
        ];
        self.postgres.reconfigure(&files, &["ssl = on", "ssl_ca_file = 'root.crt'"]).await;
    }

    /// `expected` is `Ok` with whether the connection is encrypted, or `Err` with part of the refusal's message.
    #[track_caller]
    fn connect(&self, host: &str, parameters: &str, expected: Result<bool, &str>) {
        let url = format!("{}?{parameters}", self.postgres.url.replace("127.0.0.1", host));
        let ran =
            |command: &mut Command| Output::of(command.current_dir(self.folder()).env("HOME", self.folder()));
        let arguments = json!({"query": IS_ENCRYPTED}).to_string();
        let ours = ran(&mut skillet(&[
            "run",
            "--json",
            "reader",
            "--args",
            &arguments,
            "--database",
            &format!("shop={url}"),
        ]));
        let theirs = ran(Command::new("psql").args(["-XwAtc", IS_ENCRYPTED, &url]));
        match expected {
            Ok(encrypted) => {
                assert_eq!(ours.json(0)["output"]["rows"], json!([{"ssl": encrypted}]), "{url}");
                assert_eq!(theirs.stdout.trim(), if encrypted { "t" } else { "f" }, "{url}: {theirs:?}");
            }
            Err(words) => {
                assert_problem(&ours.json(1), "DATABASE_UNAVAILABLE", words);
                assert_ne!(theirs.status, 0, "{url}");
            }
        }
    }
}

#[tokio::test]
async fn each_sslmode_encrypts_and_verifies_as_in_libpq() {
    let setup = Setup::new().await;
    let (ip, dns) = ("127.0.0.1", "localhost");
    setup.connect(ip, "", Ok(false));

    certify(setup.folder(), "modern", "db", Some("root"), "subjectAltName=DNS:localhost");
    setup.serve("modern", "hostssl all all all scram-sha-256").await;
    for (host, parameters, expected) in [
        (ip, "", Ok(true)),
        (ip, "sslmode=allow", Ok(true)),
        (ip, "sslmode=disable", Err("no encryption")),
        (ip, "sslmode=require&channel_binding=require", Ok(true)),
        (ip, "sslmode=require&sslrootcert=rogue.crt", Err("certificate")),
        (ip, "sslmode=verify-ca&sslrootcert=root.crt", Ok(true)),
        (ip, "sslmode=verify-ca", Err("certificate")),
        (ip, "sslmode=verify-full&sslrootcert=root.crt", Err("not valid for name")),
        (dns, "sslmode=verify-full&sslrootcert=root%2Ecrt", Ok(true)),
        (dns, "sslmode=verify-full", Err("certificate")),
    ] {
        setup.connect(host, parameters, expected);
    }
    setup.serve("modern", "hostnossl all all all scram-sha-256").await;
    setup.connect(ip, "sslmode=prefer", Ok(false));
}

#[tokio::test]
async fn the_certificates_of_postgresqls_manual_identify_servers_and_clients() {
    let setup = Setup::new().await;
    let full = |root: &str| format!("sslmode=verify-full&sslrootcert={root}.crt");
    certify(setup.folder(), "alone", "localhost", None, "");
    setup.serve("alone", "hostssl all all all scram-sha-256").await;
    setup.connect("localhost", &full("alone"), Ok(true));
    setup.connect("localhost", &full("root"), Err("certificate"));

    certify(setup.folder(), "plain", "localhost", Some("root"), "");
    certify(setup.folder(), "client", "skillet", Some("root"), "");
    setup.serve("plain", "hostssl all all all cert").await;
    let identity = "sslcert=client.crt&sslkey=client.key";
    setup.connect("localhost", &format!("{}&{identity}", full("root")), Ok(true));
    setup.connect("localhost", &format!("{}&{identity}", full("rogue")), Err("certificate"));
    setup.connect("127.0.0.1", &format!("{}&{identity}", full("root")), Err("certificate"));
    setup.connect("localhost", "sslmode=require", Err("requires a valid client certificate"));
}
