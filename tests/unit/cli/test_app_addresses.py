"""Tests of the host names and URL that `tbmodel app` derives from its address."""

import pytest

from tbmodel.cli.app import build_app_url, get_allowed_hosts


@pytest.mark.parametrize(
    ("address", "host_names", "expected"),
    [
        ("127.0.0.1", [], {"localhost", "127.0.0.1", "::1"}),
        ("localhost", ["tb.example"], {"localhost", "127.0.0.1", "::1", "tb.example"}),
        ("0.0.0.0", [], {"*"}),
        ("0.0.0.0", ["tb.example"], {"localhost", "127.0.0.1", "::1", "0.0.0.0", "tb.example"}),
    ],
)
def test_get_allowed_hosts_combines_loopback_address_and_host_names(address, host_names, expected):
    assert set(get_allowed_hosts(address, host_names)) == expected


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("127.0.0.1", "http://127.0.0.1:80"),
        ("::1", "http://[::1]:80"),
        ("0.0.0.0", "http://127.0.0.1:80"),
        ("::", "http://[::1]:80"),
    ],
)
def test_build_app_url_replaces_wildcard_and_brackets_ipv6(address, expected):
    assert build_app_url(address, 80) == expected
