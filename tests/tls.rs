//! TLS and credentials: for gRPC, for NATS and for Qdrant.

use std::{fs, path::Path, process::Command};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::{openai::ScriptedModel, *};

/// Writes a new certificate authority as `NAME-ca.pem`, and a loopback certificate that it issued as `NAME.pem` and
/// `NAME.key`.
fn issue(folder: &Path, name: &str) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, uuid::Uuid::new_v4().to_string());
    let (authority, key) = (
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap(),
        KeyPair::generate().unwrap(),
    );
    let leaf = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    for (end, pem) in [("-ca.pem", authority.pem()), (".pem", leaf.pem()), (".key", key.serialize_pem())] {
        fs::write(folder.join(format!("{name}{end}")), pem).unwrap();
    }
}

#[tokio::test]
async fn grpc_checks_both_sides_and_takes_a_new_certificate_while_it_runs() {
    let stack = Stack::single().await;
    let folder = stack.folder.path();
    ["server", "client", "rogue"].iter().for_each(|name| issue(folder, name));
    let router = |flags: &str| {
        let mut command = stack.command("router", &flags.split(' ').collect::<Vec<_>>());
        command.current_dir(folder);
        command
    };
    for (flags, words) in [
        ("--tls-cert server.pem --tls-key rogue.key", "does not go with"),
        ("--tls-cert server.key --tls-key server.key", "--tls-cert holds no certificate"),
        ("--tls-cert server.pem --tls-key absent.key", "cannot read absent.key"),
    ] {
        assert_problem(&Output::of(&mut router(flags)).json(1), "COMMAND_FAILED", words);
    }
    let router =
        Process::start(&mut router("--tls-cert server.pem --tls-key server.key --client-ca client-ca.pem"));
    let url = line(&router.ready().await, &["server"]);
    let list = |url: &str, flags: &str| {
        Output::of(
            skillet(&["list", "--json", "--server", url]).args(flags.split_whitespace()).current_dir(folder),
        )
    };
    // A client that never starts its handshake must not block other clients.
    let _silent = std::net::TcpStream::connect(url.trim_start_matches("https://")).unwrap();
    let trusted = "--ca server-ca.pem --client-cert client.pem --client-key client.key";
    list(&url, trusted).json(0);
    for (url, flags, words) in [
        (&url, trusted.replace("server-ca", "rogue-ca"), "Give --ca"),
        (&url, trusted.replace("client.", "rogue."), "--client-cert"),
        (&url, "--ca server-ca.pem".into(), "--client-cert"),
        (&url.replace("https", "http"), String::new(), "write https://"),
    ] {
        assert_problem(&list(url, &flags).json(1), "UNAVAILABLE", words);
    }

    issue(folder, "server");
    router.wait_for_log(&["reloaded the certificates"]).await;
    list(&url, trusted).json(0);
}

#[tokio::test]
async fn nats_is_reached_with_tls_and_each_kind_of_credentials() {
    let folder = tempfile::tempdir().unwrap();
    ["server", "client"].iter().for_each(|name| issue(folder.path(), name));
    let nats = async |settings: &str| {
        let port = free_ports(1)[0];
        let config =
            format!("listen: \"127.0.0.1:{port}\"\njetstream {{ store_dir: data{port} }}\n{settings}");
        fs::write(folder.path().join("nats.conf"), config).unwrap();
        let server =
            Process::start(Command::new("nats-server").args(["-c", "nats.conf"]).current_dir(&folder));
        server.wait_for_log(&["Server is ready"]).await;
        (server, format!("127.0.0.1:{port}"))
    };
    let worker = |flags: String| {
        let mut command = skillet(&["worker", "--json"]);
        command.args(flags.split(' ')).current_dir(&folder);
        command
    };
    let refused = |flags: String, words: &str| {
        let answer = Output::of(&mut worker(flags)).json(1);
        assert_problem(&answer, "COMMAND_FAILED", words);
        assert!(!answer.to_string().contains("s3cret"), "{answer}");
    };

    let tls = "tls { cert_file: server.pem, key_file: server.key, ca_file: client-ca.pem, verify: true }";
    let (_server, at) = nats(&format!("{tls}\nauthorization {{ user: fleet, password: 's3cret@1' }}")).await;
    let secured = "--nats-ca server-ca.pem --nats-cert client.pem --nats-key client.key";
    Process::start(&mut worker(format!("--nats {at} {secured} --nats-user fleet --nats-password s3cret@1")))
        .ready()
        .await;
    Process::start(&mut worker(format!("--nats tls://fleet:s3cret%401@{at} {secured}"))).ready().await;
    refused(format!("--nats tls://fleet:s3cret@{at} {secured}"), "--nats-password");
    refused(format!("--nats {at} {}", secured.replace("server-ca", "client-ca")), "--nats-ca");
    refused(format!("--nats {at} --nats-ca server-ca.pem"), "--nats-cert");
    refused(format!("--nats {at} --nats-creds client.key"), "client.key as NATS credentials");

    let (_server, at) = nats("authorization { token: s3cret }").await;
    Process::start(&mut worker(format!("--nats {at} --nats-token s3cret"))).ready().await;
    refused(format!("--nats {at}"), "--nats-token");
    // The client must not fall back to sending its token unencrypted.
    refused(format!("--nats {at} --nats-token s3cret --nats-ca server-ca.pem"), "NATS");
}

#[tokio::test]
async fn qdrant_is_sent_its_key() {
    let (stack, model, qdrant) =
        (Stack::single().await, ScriptedModel::start().await, Upstream::start(|_, _| Reply::Status(401)));
    let mut command = stack.command(
        "router",
        &["--embeddings", &model.url, "--embeddings-model", "words", "--qdrant", &qdrant.url],
    );
    let (router, api) =
        Stack::serve(command.env("SKILLET_QDRANT_KEY", "s3cret\n").env("NO_PROXY", "*")).await;
    assert!(api.route("anything").await.keyword_only_reason.contains("check --qdrant-key"));
    assert_eq!(qdrant.received("/qdrant.")[0].header("api-key"), "s3cret");
    assert!(!router.log().contains("s3cret"));
}
