import json
import os
import shutil
import signal
import ssl
import unittest
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from containers import REPOSITORY, SKILLET, Container, Engine, fetch, run, until
from kubernetes import NAMESPACE, Kubernetes

CHART = REPOSITORY / "deploy/helm/skillet"
VALUES = Path(__file__).with_name("values.yaml")
NEEDS = "{http: ['https://api.example.com'], secrets: [API_KEY], databases: [shop], volumes: [shared_files], mcp: [crm]}"
MCP_CONFIG = json.dumps({"mcpServers": {"crm": {"url": "https://mcp.example.com:8443/mcp"}}})


def setUpModule():
    global engine, kubernetes
    engine = Engine()
    unittest.addModuleCleanup(shutil.rmtree, engine.folder)
    kubernetes = Kubernetes(engine)
    unittest.addModuleCleanup(kubernetes.stop)


def skillet(*words, env, status=0):
    return json.loads(run(SKILLET, *words, "--json", env=env, status=status))


def skill(name, more):
    folder = engine.new_folder()
    shutil.copy(REPOSITORY / "examples/collatz/skill.wasm", folder)
    (folder / "skill.yaml").write_text(f"name: {name}\nversion: 1.0.0\n{more}\n")
    (folder / "cases.yaml").write_text(
        "cases: [{name: six, arguments: {start: 6}, expect: {output: {steps: 8}}}]"
    )
    return folder


def call_with_a_token(env: dict[str, str]) -> str:
    """Returns the state of a call that succeeds only if its worker has the router's credential key."""
    step = "{name: greet, type: render_template, config: {template: greeting.md}}"
    manifest = f"description: Greets.\ndependencies: {{credentials: [user]}}\nexecution: {{steps: [{step}]}}"
    folder, token = skill("greet", manifest), engine.new_folder() / "token"
    (folder / "greeting.md").write_text("Hello.")
    (folder / "cases.yaml").write_text("cases: [{name: greets, expect: {state: succeeded}}]")
    token.write_text("a-users-token")
    skillet("publish", folder, env=env)
    return skillet("invoke", "greet", "--subject=customer-7", f"--credential=user=@{token}", env=env)["state"]


def mcp_tool(env, name, arguments):
    tls = ssl.create_default_context(cafile=env["SKILLET_CA"])
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    tls.load_cert_chain(env["SKILLET_CLIENT_CERT"], env["SKILLET_CLIENT_KEY"])
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    headers = {
        "authorization": f"Bearer {env['SKILLET_TOKEN']}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }
    with closing(HTTPSConnection(urlsplit(env["SKILLET_SERVER"]).netloc, context=tls, timeout=60)) as router:
        router.request("POST", "/mcp", json.dumps(call), headers)
        return json.load(router.getresponse())["result"]["structuredContent"]


def certificates(folder):
    names = f"subjectAltName=DNS:*.test-nats.{NAMESPACE}.svc,DNS:test-router.{NAMESPACE}.svc"
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run(*new, "-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.crt", cwd=folder)
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", names, "-addext", "basicConstraints=CA:FALSE"]
    run(*new, *signed, "-subj", "/CN=skillet", "-keyout", "tls.key", "-out", "tls.crt", cwd=folder)


def lag(trigger):
    """Reads a pool's lag as KEDA does, from the NATS node that leads the consumer."""
    endpoint = trigger["natsServerMonitoringEndpoint"]
    for url in json.loads(fetch(f"http://{endpoint}/varz"))["cluster"]["urls"]:
        node, query = url.split(".")[0], urlencode({"acc": trigger["account"], "consumers": "true"})
        for account in json.loads(fetch(f"http://{node}.{endpoint}/jsz?{query}"))["account_details"]:
            (stream,) = [stream for stream in account["stream_detail"] if stream["name"] == trigger["stream"]]
            (consumer,) = [one for one in stream["consumer_detail"] if one["name"] == trigger["consumer"]]
            if consumer["cluster"]["leader"] == node:
                return consumer["num_pending"] + consumer["num_ack_pending"]
    return None


class Chart(unittest.TestCase):
    def accepted(self, *flags):
        rendered = kubernetes.helm("template", "other", CHART, *flags)
        strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json"]
        return json.loads(kubernetes.kubectl("apply", *strictly, "--filename=-", input=rendered))["items"]

    def test_the_api_server_takes_each_shape_under_the_restricted_standard(self):
        objects = self.accepted("--set=allowUnauthenticated=true")
        pods = [
            one["spec"]["template"]["metadata"]["labels"]
            for one in objects
            if "template" in one.get("spec", {})
        ]
        policies = [
            one["spec"]["podSelector"]["matchLabels"] for one in objects if one["kind"] == "NetworkPolicy"
        ]
        self.assertEqual(len(pods), 4)
        self.assertCountEqual(policies, pods)

        long = "p" * 60
        outside = f"nats.url=tls://nats:4443,nats.credsSecret=a,qdrant.url=https://qdrant:6334,qdrant.keySecret=b,pools.{long}a.replicas=3,pools.{long}b.replicas=0"
        objects = self.accepted(
            "--set=callersSecret=c,router.modelCache.persistent=false", f"--set={outside}"
        )
        workers = {
            one["metadata"]["name"]: one["spec"]["replicas"] for one in objects if one["kind"] == "Deployment"
        }
        self.assertCountEqual(workers.values(), [1, 3, 0])
        self.assertEqual(
            [one["metadata"]["name"] for one in objects if one["kind"] == "StatefulSet"], ["other-router"]
        )
        rendered = json.dumps(self.accepted(f"--values={VALUES}"))
        self.assertIn('{"claimName": "archive", "readOnly": true}', rendered)
        self.assertIn('{"claimName": "model", "readOnly": true}', rendered)

    def test_a_pool_reaches_the_services_it_is_granted_and_scaling_cuts_no_call_short(self) -> None:
        specs = {
            one["kind"]: one["spec"]
            for one in self.accepted(f"--values={VALUES}")
            if "back-office" in one["metadata"]["name"]
        }
        egress = specs["NetworkPolicy"]["egress"]
        sales, agents = (
            {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}
            for name in ["sales", "agents"]
        )
        self.assertEqual(
            [rule["to"] for rule in egress if "ports" not in rule and "ipBlock" not in rule["to"][0]],
            [[{"podSelector": {}}], [sales], [agents]],
        )
        ports = [[port["port"] for port in rule.get("ports", [])] for rule in egress]
        self.assertIn([5432, 6432], ports)
        self.assertIn([8443], ports)
        # An MCP server's origin is no grant to the pool's other skills.
        self.assertNotIn("8443", json.dumps(specs["Deployment"]))
        self.assertGreater(specs["Deployment"]["template"]["spec"]["terminationGracePeriodSeconds"], 3600)
        self.assertEqual(specs["ScaledObject"]["fallback"]["behavior"], "currentReplicasIfHigher")

    def test_routers_and_workers_share_one_credential_key_and_nats_has_none(self) -> None:
        for own, made in [("", ["other-credential-key"]), ("ours", [])]:
            objects = self.accepted(f"--set=allowUnauthenticated=true,credentialKeySecret={own}")
            keys = [one for one in objects if "credential.key" in one.get("data", {})]
            self.assertEqual([one["metadata"]["name"] for one in keys], made)
            mounted = {
                one["metadata"]["name"]: volume["secret"]["secretName"]
                for one in objects
                for volume in one.get("spec", {}).get("template", {}).get("spec", {}).get("volumes", [])
                if volume["name"] == "credential-key"
            }
            self.assertEqual(mounted, dict.fromkeys(["other-router", "other-worker-default"], own or made[0]))

    def test_an_ingress_exposes_mcp_and_http_only_with_tokens_and_tls(self):
        host = "--set=router.ingress.host=skillet.example.com"
        objects = self.accepted(host, "--set=callersSecret=c,router.ingress.tlsSecret=t")
        (rule,) = next(one for one in objects if one["kind"] == "Ingress")["spec"]["rules"]
        self.assertEqual([one["path"] for one in rule["http"]["paths"]], ["/mcp", "/v1"])
        for lacking, cause in [
            ("allowUnauthenticated=true", "needs callers"),
            ("callersSecret=c", "tlsSecret"),
        ]:
            self.assertIn(cause, kubernetes.helm("template", CHART, host, f"--set={lacking}", status=1))

    def test_an_open_router_and_a_misspelt_value_are_refused(self):
        self.assertIn("skillet token", kubernetes.helm("template", CHART, status=1))
        unknown = '--set-json=callers={"ops": {"roles": ["admin"], "tokens": []}}'
        self.assertIn("operator", kubernetes.helm("template", CHART, unknown, status=1))
        misspelt = "--set=allowUnauthenticated=true,pools.default.grant.http={a}"
        self.assertIn("'grant'", kubernetes.helm("template", CHART, misspelt, status=1))
        blocked = (
            "--set=allowUnauthenticated=true,pools.default.grants.mcp.name=a,pools.default.grants.mcp.key=b"
        )
        self.assertIn("grants.mcp.origins", kubernetes.helm("template", CHART, blocked, status=1))

    def test_the_installed_pods_serve_scale_from_zero_take_new_callers_and_drain(self):
        self.addCleanup(engine.stop_all)
        files = engine.new_folder()
        certificates(files)
        kubernetes.kubectl("create", "secret", "generic", "certificates", f"--from-file={files}")
        # A worker reads these files when it starts.
        identity = "sslcert=/etc/skillet/grants/tls/shop/tls.crt&sslkey=/etc/skillet/grants/tls/shop/tls.key"
        shop = f"postgres://127.0.0.1/shop?sslmode=verify-full&sslrootcert=/etc/skillet/ca/ca.crt&{identity}"
        literals = ["--from-literal=api-key=not-a-real-key", f"--from-literal=shop={shop}"]
        kubernetes.kubectl(
            "create", "secret", "generic", "grants", *literals, f"--from-literal=mcp={MCP_CONFIG}"
        )

        def install():
            made = skillet("token", "ops", "--role=operator", env={})
            callers = json.dumps({"ops": {"roles": made["roles"], "tokens": [made["hash"]]}})
            kubernetes.helm(
                "upgrade", "--install", "test", CHART, f"--values={VALUES}", f"--set-json=callers={callers}"
            )
            return made["token"]

        env = {
            "SKILLET_TOKEN": install(),
            "SKILLET_SERVER": f"https://test-router.{NAMESPACE}.svc:7450",
            "SKILLET_CA": str(files / "ca.crt"),
            "SKILLET_CLIENT_CERT": str(files / "tls.crt"),
            "SKILLET_CLIENT_KEY": str(files / "tls.key"),
        }
        workloads = {one["metadata"]["name"]: one for one in kubernetes.get("statefulsets,deployments")}

        def start(name):
            pods = [
                engine.add(kubernetes.pod(workloads[name], n))
                for n in range(workloads[name]["spec"]["replicas"])
            ]
            for pod in pods:
                engine.start(pod)
            for pod in pods:
                kubernetes.wait_for_probes(workloads[name], pod)
            return pods

        nats, (router,), (worker,) = start("test-nats"), start("test-router"), start("test-worker-default")
        settings = json.loads(fetch(f"http://{nats[0].address}:8222/varz"))
        self.assertTrue(
            settings["jetstream"]["config"]["sync_always"]
            and settings["auth_required"]
            and settings["tls_required"]
        )
        (scaled,) = [
            one["spec"] for one in kubernetes.get("scaledobjects") if one["spec"]["minReplicaCount"] == 0
        ]
        (pod,) = [
            one["spec"]["template"]["spec"]
            for one in kubernetes.get("deployments")
            if one["metadata"]["name"] == scaled["scaleTargetRef"]["name"]
        ]
        self.assertIn("--queue-only", pod["containers"][0]["args"])
        trigger = scaled["triggers"][0]["metadata"]
        self.assertEqual(lag(trigger), 0)

        skillet(
            "publish",
            skill("audit", f"description: Counts steps.\npool: back_office\ndependencies: {NEEDS}"),
            env=env,
        )
        skillet("invoke", "audit", "--args", '{"start": 27}', "--request-id=first", "--no-wait", env=env)
        until("the lag shows", lambda: lag(trigger) == 1)
        (late,) = start(scaled["scaleTargetRef"]["name"])
        self.assertEqual(skillet("get", "first", "--wait", env=env)["output"]["steps"], 111)
        until("the lag is gone", lambda: lag(trigger) == 0)

        self.assertEqual(call_with_a_token(env), "succeeded")
        self.assertEqual(mcp_tool(env, "audit", {"start": 6, "request_id": "over-mcp"})["output"]["steps"], 8)

        generated = ["test-nats", "test-credential-key"]
        before = [*map(kubernetes.secret, generated), kubernetes.get("statefulsets")]
        token = install()
        self.assertEqual([*map(kubernetes.secret, generated), kubernetes.get("statefulsets")], before)
        kubernetes.fill(router.mounts["/etc/skillet/callers"][0], {"secret": {"secretName": "test-router"}})
        until("the callers are reloaded", lambda: "reloaded the callers" in engine.log(router).read_text())
        self.assertEqual(skillet("list", env=env, status=1)["problem"]["code"], "UNAUTHENTICATED")
        self.assertEqual(skillet("get", "first", env=env | {"SKILLET_TOKEN": token})["state"], "succeeded")

        for pod in [late, worker, router]:
            pod.signal(signal.SIGTERM)
            self.assertEqual(pod.process.wait(), 0)
            for line in engine.log(pod).read_text().splitlines():
                self.assertIsInstance(json.loads(line), dict)


class Compose(unittest.TestCase):
    def test_its_services_serve_a_call(self):
        self.addCleanup(engine.stop_all)
        servers = engine.new_folder() / "mcp.json"
        servers.write_text(MCP_CONFIG)
        files = [f"--file={REPOSITORY / 'deploy' / name}" for name in ["compose.yaml", "compose.mcp.yaml"]]
        given = os.environ | {"MCP_CONFIG": str(servers)}
        config = json.loads(run("docker-compose", *files, "config", "--format=json", env=given))
        services = config["services"]
        volumes = {name: engine.new_folder() for name in config["volumes"]}

        def make_key() -> str:
            run(*services["key"]["entrypoint"], cwd=volumes["keys"])
            return (volumes["keys"] / "credential.key").read_text()

        self.assertEqual(make_key(), make_key())
        # These settings replace the image's own, and turn off the model, which cannot be downloaded here.
        image = {"SKILLET_CACHE": "/cache", "SKILLET_MODEL": "none"}
        for name, port, path in [
            ("nats", 8222, "/healthz"),
            ("router", 9464, "/readyz"),
            ("worker", 9464, "/readyz"),
        ]:
            service = services[name]
            mounts = {
                one["target"]: (one["source"], True)
                if one["type"] == "bind"
                else (volumes.get(one.get("source")) or engine.new_folder(), one.get("read_only", False))
                for one in service["volumes"]
            }
            for secret in service.get("secrets", []):
                mounts[f"/run/secrets/{secret['source']}"] = (
                    config["secrets"][secret["source"]]["file"],
                    True,
                )
            command = ([] if name == "nats" else ["skillet"]) + service["command"]
            container = engine.add(Container([name], command, image | service.get("environment", {}), mounts))
            engine.start(container)
            engine.wait_for(container, port, path)
        env = {"SKILLET_SERVER": f"http://router:{services['router']['ports'][0]['target']}"}
        skillet("publish", skill("count", "description: Counts steps.\ndependencies: {mcp: [crm]}"), env=env)
        self.assertEqual(
            json.loads(fetch(f"{env['SKILLET_SERVER']}/v1/skills"))["skills"][0]["name"], "count"
        )
        self.assertEqual(skillet("invoke", "count", "--args", '{"start": 6}', env=env)["output"]["steps"], 8)
        self.assertEqual(call_with_a_token(env), "succeeded")
