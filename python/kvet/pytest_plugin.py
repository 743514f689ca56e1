"""pytest's entry point: the options, and no more unless --kvet switches the checks on."""

import sys

import pytest

_SETTINGS = {
    "arch": "the GPU to model (sm_90)",
    "budget": "warp instructions for one test, after which it is inconclusive; 0 is no limit",
    "gaps": "fail (the default) or skip: how a test counts that kvet cannot judge",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kvet", "CUDA tests on kvet's virtual GPU")
    purpose = "run CUDA code on the virtual GPU, and fail a test for what its checks find"
    group.addoption("--kvet", action="store_true", help=purpose)
    parser.addini("kvet", purpose, type="bool", default=False)
    for name, text in _SETTINGS.items():
        group.addoption(f"--kvet-{name}", metavar=name.upper(), help=text)
        parser.addini(f"kvet_{name}", text)
    parser.addini("kvet_allow", "kinds of finding that fail no test", type="args", default=[])


def _switch_on(config: pytest.Config) -> None:
    options = config.known_args_namespace
    is_wanted = getattr(options, "kvet", False) or config.getini("kvet")
    if not is_wanted or options.help or config.pluginmanager.has_plugin("kvet-checks"):
        return
    from kvet import errors, pytest_checks, pytest_summary, virtual_gpu

    if "torch" in sys.modules and virtual_gpu.active() is None:
        raise pytest.UsageError(
            "kvet: torch was imported before the virtual GPU could start, by another plugin or by "
            "whatever started pytest. Put `-p no:NAME` for that plugin, or run "
            'python -c "import kvet, pytest; kvet.use_virtual_gpu(); pytest.console_main()" --kvet'
        )
    settings = {
        name: getattr(options, f"kvet_{name}", None) or config.getini(f"kvet_{name}") or None
        for name in _SETTINGS
    }
    try:
        checks = pytest_checks.Checks(allowed=config.getini("kvet_allow"), **settings)
    except errors.KvetError as error:
        raise pytest.UsageError(f"kvet: {error}") from None
    config.pluginmanager.register(checks, "kvet-checks")
    config.pluginmanager.register(pytest_summary.Summary(checks.arch), "kvet-summary")


# Before any conftest.py, which may import torch.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _switch_on(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "kvet_allow(*kinds): under --kvet, findings of these kinds do not fail the test"
    )
    config.known_args_namespace.kvet = config.option.kvet
    _switch_on(config)  # where a conftest.py names this plugin
