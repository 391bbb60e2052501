"""A real API server with no nodes, and the containers that a kubelet would start for its workloads."""

import base64
import json
import subprocess

from containers import GATEWAY, Container, run, until

NAMESPACE = "agents"
# The operators for these kinds are not installed, so their definitions accept any fields.
KINDS = {"keda.sh/v1alpha1": ["ScaledObject"], "monitoring.coreos.com/v1": ["PodMonitor", "PrometheusRule"]}


class Kubernetes:
    def __init__(self, engine):
        self.engine, folder = engine, engine.new_folder()
        (folder / "tokens").write_text("test,test,1,system:masters\n")
        run("openssl", "genrsa", "-out", folder / "key", "2048")
        etcd = ["etcd", "--data-dir=etcd"]
        server = [
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={GATEWAY}",
            "--cert-dir=.",
        ]
        server += [
            "--token-auth-file=tokens",
            "--service-cluster-ip-range=10.98.0.0/24",
            "--service-account-issuer=test",
        ]
        server += ["--service-account-key-file=key", "--service-account-signing-key-file=key"]
        with (folder / "log").open("w") as log:
            self.servers = [
                subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) for command in [etcd, server]
            ]
        self.config = folder / "config"
        self.kubectl(
            "config", "set-cluster", "test", "--server=https://127.0.0.1:6443", "--insecure-skip-tls-verify"
        )
        self.kubectl("config", "set-credentials", "test", "--token=test")
        self.kubectl(
            "config", "set-context", "test", "--cluster=test", "--user=test", f"--namespace={NAMESPACE}"
        )
        self.kubectl("config", "use-context", "test")
        ready = ["kubectl", f"--kubeconfig={self.config}", "get", "--raw=/readyz"]
        until(
            "the API server is ready",
            lambda: subprocess.run(ready, check=False, capture_output=True).returncode == 0,
        )

        self.kubectl("create", "namespace", NAMESPACE)
        self.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/warn=restricted")
        for api, kinds in KINDS.items():
            for kind in kinds:
                self.kubectl("create", "--filename=-", input=json.dumps(definition(*api.split("/"), kind)))
        self.kubectl("wait", "customresourcedefinitions", "--all", "--for=condition=established")

    def kubectl(self, *words, **options):
        return run(
            "kubectl", f"--kubeconfig={self.config}", f"--cache-dir={self.config}.cache", *words, **options
        )

    def helm(self, *words, **options):
        return run("helm", f"--kubeconfig={self.config}", *words, **options)

    def get(self, kinds):
        return json.loads(self.kubectl("get", kinds, "--output=json"))["items"]

    def secret(self, name):
        data = json.loads(self.kubectl("get", "secret", name, "--output=json"))["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def pod(self, workload, number):
        """The container of one replica, with the names that DNS would give it."""
        name, template = f"{workload['metadata']['name']}-{number}", workload["spec"]["template"]
        (spec,) = template["spec"]["containers"]
        names = [name]
        for service in self.get("services"):
            if service["spec"]["selector"].items() <= template["metadata"]["labels"].items():
                domain = f"{service['metadata']['name']}.{NAMESPACE}.svc"
                names += [domain, f"{name}.{domain}"] if service["spec"]["clusterIP"] == "None" else [domain]

        def value(variable):
            source = variable.get("valueFrom", {})
            if key := source.get("secretKeyRef"):
                return self.secret(key["name"])[key["key"]]
            return name if "fieldRef" in source else variable["value"]

        volumes = {volume["name"]: volume for volume in template["spec"]["volumes"]}
        volumes |= {
            claim["metadata"]["name"]: {} for claim in workload["spec"].get("volumeClaimTemplates", [])
        }
        mounts = {}
        for mount in spec["volumeMounts"]:
            folder = self.engine.new_folder()
            self.fill(folder, volumes[mount["name"]])
            mounts[mount["mountPath"]] = (folder, mount.get("readOnly", False))
        env = {variable["name"]: value(variable) for variable in spec["env"]}
        return Container(
            names,
            spec["command"] + spec["args"],
            env,
            mounts,
            template["spec"]["securityContext"]["runAsUser"],
        )

    def fill(self, folder, volume):
        sources = [source["secret"] for source in volume.get("projected", {}).get("sources") or []]
        for source in sources + ([volume["secret"]] if "secret" in volume else []):
            data = self.secret(source.get("name") or source["secretName"])
            for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                (folder / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                (folder / item["path"]).write_text(data[item["key"]])

    def wait_for_probes(self, workload, container):
        (spec,) = workload["spec"]["template"]["spec"]["containers"]
        ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
        for probe in [spec.get("startupProbe"), spec["readinessProbe"], spec["livenessProbe"]]:
            if probe:
                self.engine.wait_for(container, ports[probe["httpGet"]["port"]], probe["httpGet"]["path"])

    def stop(self):
        for server in self.servers:
            server.kill()
            server.wait()


def definition(group, version, kind):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
