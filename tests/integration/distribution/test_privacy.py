"""Telemetry, the server's privacy patches, and the lifetime of a user's private model."""

import gc
import os
import subprocess
import sys
import weakref
from pkgutil import resolve_name

import pytest
from streamlit.testing.v1 import AppTest

import tbmodel
from tbmodel.ui.framework import server_patches
from tbmodel.ui.framework.private_apis import REQUIRED_ATTRIBUTES
from tbmodel.ui.framework.session import CONTEXT_KEY
from tests.support.environment import REPOSITORY_ROOT, require_xray_extra
from tests.support.xray_images import encode_image, generate_chest_image


def test_xray_predict_leaves_no_device_id_or_event_database(tmp_path):
    require_xray_extra()
    image_path = tmp_path / "image.png"
    image_path.write_bytes(encode_image(generate_chest_image(0)))
    home_directory = tmp_path / "home"
    home_directory.mkdir()
    # The environment is built from nothing, since an inherited CI or ORT_DISABLE_TELEMETRY would hide the fault.
    environment = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR"), str(home_directory))
    environment |= {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    command = [sys.executable, "-m", "tbmodel", "xray", "predict", image_path]
    result = subprocess.run(command, env=environment, cwd=home_directory, capture_output=True, text=True)
    assert result.stdout.startswith("image,"), result.stderr
    assert list(home_directory.rglob("*")) == []


@pytest.mark.parametrize(
    ("owner_name", "attribute"),
    [(owner_name, attribute) for owner_name, attributes in REQUIRED_ATTRIBUTES.items() for attribute in attributes],
)
def test_app_command_refuses_to_serve_without_a_required_attribute(cli, monkeypatch, owner_name, attribute):
    monkeypatch.setattr("streamlit.web.cli.main", lambda *_arguments, **_options: pytest.fail("the app was served"))
    owner = resolve_name(owner_name)
    monkeypatch.delattr(owner, attribute, raising=False)
    if isinstance(owner, type):
        monkeypatch.setattr(owner, "__static_attributes__", tuple(set(owner.__static_attributes__) - {attribute}))
    result = cli("app", "--port", 0)
    assert result.exit_code == 1
    assert f"Missing: {owner_name}.{attribute}" in result.stderr


def test_pages_show_only_the_error_without_a_required_attribute(monkeypatch):
    monkeypatch.delattr("starlette.formparsers.MultiPartParser.spool_max_size")
    server_patches.patch_server.cache_clear()
    page = AppTest.from_file(str(REPOSITORY_ROOT / "app.py"), default_timeout=60).run()
    [notice] = page.main.children.values()
    assert "cannot protect patient data" in notice.proto.body


def test_private_model_is_freed_with_its_session():
    page = AppTest.from_file(str(REPOSITORY_ROOT / "app.py"), default_timeout=60).run()
    private_bundle = tbmodel.load("demo").model_copy()
    reference = weakref.ref(private_bundle)
    state = page.session_state[CONTEXT_KEY].state
    state.activate_model(state.keep_model(private_bundle), private_bundle)
    for name in ("patient", "plan", "evidence", "present", "policy"):
        page.switch_page(f"pages/{name}.py").run()
    assert any("data-lambda" in element.proto.body for element in page.get("html"))
    assert page.session_state[CONTEXT_KEY].bundle is private_bundle
    del page, state, private_bundle
    gc.collect()
    assert reference() is None
