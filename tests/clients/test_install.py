"""Both clients install from a package and from a git URL, and run outside the checkout."""

import shutil
import subprocess
import sys

import pytest
from conftest import ROOT


def run(folder, *command):
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, timeout=600)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository with the clients as they are now, whether or not that is committed."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run(
        ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "clients", "proto"
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    run(folder, "git", "init")
    run(folder, "git", "add", ".")
    run(folder, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Clients")
    return folder


@pytest.mark.parametrize("source", ["package", "git"])
def test_python(repository, router, tmp_path, source):
    wanted = f"git+{repository.as_uri()}#subdirectory=clients/python"
    if source == "package":
        run(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", repository / "clients/python")
        [wanted] = tmp_path.glob("*.whl")
    run(tmp_path, sys.executable, "-m", "venv", "venv")
    run(tmp_path, "venv/bin/pip", "install", wanted)
    program = f"from skillet_client import Client; print(Client({router!r}).invoke('probe').state)"
    assert run(tmp_path, "venv/bin/python", "-c", program) == "succeeded\n"


@pytest.mark.parametrize("source", ["package", "git"])
def test_typescript(repository, router, tmp_path, source):
    commit = run(repository, "git", "rev-parse", "HEAD").strip()
    wanted = f"git+{repository.as_uri()}#{commit}::path:clients/typescript"
    if source == "package":
        run(ROOT / "clients/typescript", "npm", "pack", "--pack-destination", tmp_path)
        [wanted] = tmp_path.glob("*.tgz")
    (tmp_path / "package.json").write_text("{}")
    run(tmp_path, "npm", "install", "--no-audit", "--no-fund", wanted)
    assert [it.name for it in (tmp_path / "node_modules").glob("[!.]*")] == ["skillet-client"]
    program = f"""import {{ Client }} from "skillet-client";
        console.log((await new Client({{ server: "{router}" }}).invoke("probe")).state);"""
    assert run(tmp_path, "node", "--input-type=module", "-e", program) == "succeeded\n"
