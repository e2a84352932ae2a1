"""Set-up with real venvs and real pip, from wheels and servers that the tests make."""

import os
import socket
import subprocess
import sys
import threading
import zipfile

import pytest

from desktop.launch import qgis_environment
from ship_detector.engine import requirements
from ship_detector.engine.errors import SetupError
from ship_detector.engine.nvidia import Gpu, find_gpu
from ship_detector.plugin.installer.building import Builder, explain
from ship_detector.plugin.installer.environments import Environments
from ship_detector.plugin.installer.plan import Plan, possible_runtimes
from support import ROOT

# No index, proxy or constraint of this machine's.
ISOLATED = {name: value for name, value in os.environ.items() if not name.lower().startswith("pip_")}
ISOLATED = {name: value for name, value in ISOLATED.items() if "proxy" not in name.lower()}
ISOLATED["PIP_CONFIG_FILE"] = os.devnull


def write_wheel(folder, name, module, code=""):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.25-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{module}/__init__.py", code)
        wheel.writestr(f"{name}-1.25.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.25\n")
        wheel.writestr(f"{name}-1.25.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.25.dist-info/RECORD", "")
    return str(folder)


def build(environments, plan, on_line=lambda builder, line: None, **variables):
    builder = Builder(sys.executable, plan, ISOLATED | variables, lambda _, line: on_line(builder, line))
    return builder.build(environments)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a profile")
    environments = Environments(folder / "python")
    report = build(environments, Plan(wheels=write_wheel(folder / "wheels", "unused", "unused")))
    return environments, report


def test_a_set_up_ends_with_a_real_detection(installed):
    environments, report = installed
    python, plan = environments.current()
    assert f"at {python}" in report and "Test detection: 9" in report and plan.runtime == "cpu"


def left_alone(environments, before):
    return environments.current() == before and len(list(environments.folder.iterdir())) == 2


@pytest.mark.parametrize(
    ("wheel", "message"),
    [
        (("unused", "unused"), "no wheel of onnxruntime-directml"),
        (("onnxruntime_directml", "onnxruntime", "raise ImportError('DLL load failed')"), "test failed.*DLL load"),
    ],
)
def test_a_failed_set_up_leaves_the_old_one(wheel, message, installed, tmp_path):
    environments, before = installed[0], installed[0].current()
    with pytest.raises(SetupError, match=message):
        build(environments, Plan("directml", wheels=write_wheel(tmp_path, *wheel)))
    assert left_alone(environments, before)
    subprocess.run([before[0], "-c", "import onnxruntime"], check=True)


def test_cancelling_stops_pip_while_it_waits_for_a_server(installed):
    def cancel_soon(builder, line):
        if "Looking in" in line:
            threading.Timer(0.3, builder.cancel).start()

    environments, before = installed[0], installed[0].current()
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(SetupError, match="Cancelled"):
        build(environments, Plan("directml"), cancel_soon, PIP_INDEX_URL=f"http://127.0.0.1:{mute.getsockname()[1]}")
    assert left_alone(environments, before)


def test_a_dead_proxy_is_named_and_its_password_is_not(tmp_path):
    with socket.socket() as closed, pytest.raises(SetupError, match="proxy"):
        closed.bind(("127.0.0.1", 0))
        address, lines = f"http://ann:hush@127.0.0.1:{closed.getsockname()[1]}", []
        variables = {"http_proxy": address, "PIP_INDEX_URL": address.replace("ann:hush@", "")}
        build(Environments(tmp_path), Plan("directml"), lambda _, line: lines.append(line), **variables)
    assert lines and "hush" not in "".join(lines) and not list(tmp_path.iterdir())


def test_an_untrusted_certificate_is_not_taken_for_a_missing_package():
    said = "Retrying after SSLError(SSLCertVerificationError(1, '[SSL: CERTIFICATE_VERIFY_FAILED] self-signed'))\n"
    assert "certificate is not trusted" in explain(said + "ERROR: No matching distribution found for shapely", Plan())


def test_an_environment_that_no_longer_fits_is_not_used(installed, monkeypatch):
    monkeypatch.setattr("ship_detector.plugin.installer.plan.installed_version", lambda _: "99.0")
    assert installed[0].current() is None


def test_what_is_absent_or_too_old_is_lacking(tmp_path, monkeypatch):
    (tmp_path / "some.txt").write_text("# a note\nPillow>=9.1\nshapely>=99.0,<100\nno-such[extra]==1.0\n")
    monkeypatch.setattr(requirements, "FOLDER", tmp_path)
    assert requirements.lacking("some") == ["shapely", "no-such"]


@pytest.mark.parametrize(
    ("driver", "system", "machine", "best"),
    [
        ("580.65.06", "linux", "x86_64", "gpu"),
        ("470.10", "linux", "x86_64", "cpu"),
        ("560.94", "win32", "AMD64", "gpu"),
        ("472.12", "win32", "AMD64", "directml"),
        (None, "win32", "AMD64", "directml"),
        (None, "darwin", "arm64", "cpu"),
    ],
)
def test_the_runtime_suits_the_machine(driver, system, machine, best):
    assert possible_runtimes(driver and Gpu("a card", driver), system, machine)[0] == best


@pytest.mark.parametrize(
    ("script", "gpu"),
    [
        ("echo 'RTX A2000, 12GB, 550.54.14, 8.6'", Gpu("RTX A2000, 12GB", "550.54.14", 8.6)),
        ("echo no driver; exit 9", None),
    ],
)
def test_the_driver_is_asked(script, gpu, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_gpu() == gpu


def test_pip_gets_the_proxy_that_qgis_has(tmp_path):
    code = """from qgis.core import QgsApplication, QgsSettings
application = QgsApplication([], False)
from ship_detector.plugin.network import network_variables
assert not network_variables()
chosen = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "Port": 3128, "User": "ann", "Password": "p@ss"}
for name, value in chosen.items():
    QgsSettings().setValue(f"proxy/proxy{name}", value)
print(network_variables()["https_proxy"])"""
    variables = qgis_environment(tmp_path) | {"HOME": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT / ".dev" / "plugins", env=variables, capture_output=True, text=True
    )
    assert run.stdout.endswith("http://ann:p%40ss@127.0.0.1:3128\n"), run.stderr
