"""The problems under problems/. benchmarks/own_problems.py verifies every baseline."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
PROBLEMS = sorted(path.parent for path in ROOT.glob("problems/*/definition.json"))


def shape_of(spec, axes):
    return tuple(axes[name] for name in spec["shape"])


def axes_of(definition, workload):
    axes = dict(workload["axes"])
    for name, axis in definition["axes"].items():
        if axis["type"] != "var":
            axes[name] = axis.get("value") or eval(axis["expression"], {}, axes)
    return axes


def draw(definition, workload, code, axes):
    custom = code["make_inputs"](axes, "cpu") if "make_inputs" in code else {}
    return custom | {
        name: workload["inputs"][name].get("value")
        or (torch.randn(shape_of(spec, axes)) / 4).to(getattr(torch, spec["dtype"]))
        for name, spec in definition["inputs"].items()
        if name not in custom
    }


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def test_the_json_holds_the_sources_and_the_table_lists_it():
    subprocess.run([sys.executable, ROOT / "scripts/embed-problem-sources", "--check"], check=True)
    table = (ROOT / "problems/README.md").read_text()
    assert len(PROBLEMS) >= 24
    assert [folder.name for folder in PROBLEMS if f"[`{folder.name}`]" not in table] == []


@pytest.mark.parametrize("folder", PROBLEMS, ids=lambda folder: folder.name)
def test_the_first_workload(folder):
    definition = json.loads((folder / "definition.json").read_text())
    workload, *others = map(json.loads, (folder / "workload.jsonl").read_text().splitlines())
    assert len(others) >= 3
    axes = axes_of(definition, workload)
    code = runpy.run_path(folder / "reference.py")
    torch.manual_seed(0)
    inputs = draw(definition, workload, code, axes)
    outputs = dict(zip(definition["outputs"], as_tuple(code["run"](**inputs)), strict=True))

    for name, spec in (definition["inputs"] | definition["outputs"]).items():
        if spec["shape"] is not None:
            tensor = (inputs | outputs)[name]
            assert tensor.shape == shape_of(spec, axes), name
            assert tensor.dtype == getattr(torch, spec["dtype"]), name
    for output in outputs.values():
        assert output.float().isfinite().all() and output.float().std() > 0

    baseline = json.loads((folder / "baseline.json").read_text())["spec"]
    if baseline["languages"] == ["pytorch"] and "kvet" not in baseline["dependencies"]:
        given = as_tuple(runpy.run_path(folder / "baseline.py")["run"](**inputs))
        atol, rtol = (workload["tolerance"][key] for key in ("max_atol", "max_rtol"))
        torch.testing.assert_close(given, tuple(outputs.values()), atol=atol, rtol=rtol)


def test_nvfp4_has_the_first_value_in_the_low_half_and_rounds_to_even():
    row = torch.tensor([[6, -0.5, 1.5, -3, 0.25, 0.75, 2.5, 5, *[0] * 8]]).bfloat16()
    quantize = runpy.run_path(ROOT / "problems/nvfp4_quantize/reference.py")["run"]
    packed, scales = quantize(row * 8, torch.tensor(4.0))
    assert bytes(packed.view(torch.uint8)[0].tolist()).hex() == "97d3206400000000"
    assert scales.float().tolist() == [[2]]
    dequantized = runpy.run_path(ROOT / "problems/nvfp4_gemm/reference.py")["dequantized"]
    assert dequantized(packed, scales)[0, :8].tolist() == [12, -1, 3, -6, 0, 2, 4, 8]


def test_a_baseline_passes_every_gate(judge):
    folder = ROOT / "problems/nvfp4_linear"
    assert judge("verify", folder, folder / "baseline.json", "--workload", "0").verdict == "pass"
