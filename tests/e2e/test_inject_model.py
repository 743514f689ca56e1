import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from inject_parity import parity
from inject_support import campaign
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

KERNELS = Path(__file__).parents[2] / "kernels"
TASKS = [
    {"prompt": "So, we"},
    {"prompt": "It is", "choices": ["a", "red", "no"], "answer": "B"},
    {"prompt": "1, 2,", "answer": "3"},
]
LLAMA_STYLE = {
    "hidden_size": 32,
    "intermediate_size": 44,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 128,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 100.0,
    "factor": 4.0,
    "original_max_position_embeddings": 32,
}
# Between them, each way to differ: biases, heads, ties, rotary scaling, stored dtypes, shards.
FAMILIES = {
    "gpt2": {"n_embd": 24, "n_head": 2, "n_layer": 2, "n_positions": 128},
    "llama": LLAMA_STYLE | {"attention_bias": True, "mlp_bias": True, "rope_parameters": LLAMA3},
    "mistral": LLAMA_STYLE | {"sliding_window": 12, "hidden_act": "gelu", "dtype": torch.float16},
    "qwen2": LLAMA_STYLE | {"tie_word_embeddings": True, "dtype": torch.bfloat16},
    "qwen3": LLAMA_STYLE | {"head_dim": 12, "rope_parameters": YARN},
}


def byte_tokenizer():
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({text: n for n, text in enumerate([*letters, "<s>"])}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 256)])
    tokenizer.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    def save(family):
        folder = tmp_path_factory.mktemp(family)
        tokens = {"vocab_size": 259, "bos_token_id": 256, "eos_token_id": 256}
        config = transformers.AutoConfig.for_model(family, **FAMILIES[family], **tokens)
        model = transformers.AutoModelForCausalLM.from_config(config)
        torch.manual_seed(0)
        for parameter in model.parameters():  # biases and norms too, which start constant
            parameter.data.normal_(std=0.3 if parameter.ndim == 2 else 0.8)
        model.save_pretrained(folder, max_shard_size="40KB" if family == "llama" else "1GB")
        byte_tokenizer().save_pretrained(folder)
        return folder

    return save


def tasks_file(folder, tasks):
    file = folder / "tasks.jsonl"
    file.write_text("".join(json.dumps(task) + "\n" for task in tasks))
    return file


@pytest.mark.parametrize(
    ("family", "dtype"),
    [*((family, "fp32") for family in FAMILIES), ("qwen2", "bf16")],
)
def test_each_family_matches_transformers(tiny, tmp_path, family, dtype):
    found = parity(tiny(family), dtype, "--prompts", tasks_file(tmp_path, TASKS), "--new-tokens", 4)
    assert found.same_prompts == len(TASKS)
    if dtype == "fp32":
        assert found.same_answers == len(TASKS)
    assert found.shortfall <= found.own_logit_error
    assert found.is_within_tolerance, found
    assert [len(choice) for choice in found.tasks[1]["choice_tokens"]] == [2, 4, 3]
    assert found.tasks[1]["correct"] == (found.tasks[1]["choice"] == 1)


def test_gpt2_gives_the_tokens_and_logits_of_transformers(tmp_path):
    name = "openai-community/gpt2"
    try:
        hf_hub_download(name, "config.json")
    except OSError as error:
        pytest.skip(f"Hugging Face cannot be reached: {error}")
    tasks = tasks_file(tmp_path, [{"prompt": "Monday, Tuesday,", "answer": "Wednesday"}])
    found = parity(name, "fp32", "--prompts", tasks, "--new-tokens", 3)
    assert found.same_prompts == found.same_answers == 1
    assert found.tasks[0]["answer"] == " Wednesday, Thursday"
    assert found.tasks[0]["correct"]
    assert found.is_within_tolerance, found
    assert found.logit_error < 1e-3


def test_the_fast_path_agrees_with_exact(tiny, tmp_path):
    options = "--model", tiny("gpt2"), "--dtype", "bf16", "--prompts", tasks_file(tmp_path, TASKS)
    options += "--new-tokens", 3, "--runs", 100
    fast = campaign(*options).runs
    assert fast == campaign(*options, "--exact").runs
    assert {run["kind"] for run in fast} == {"masked", "sdc", "due"}
    assert "beyond-tolerance" in {run["outcome"] for run in fast}


def test_a_site_replays_from_its_own_task_alone(kvet, tiny, tmp_path):
    options = "--model", tiny("llama"), "--prompts", tasks_file(tmp_path, TASKS), "--new-tokens", 3
    runs = campaign(*options, "--runs", 60, "--bits", "24-30").runs
    run = next(run for run in runs if run["kind"] == "sdc" and run["input"] == "1")
    done = kvet("inject", *options, "--site", run["sites"], "--json")
    (replay,) = json.loads(done.stdout)["campaigns"]
    assert replay["examples"][0]["outcome"] == run["outcome"]
    assert replay["examples"][0]["metrics"]["kl_divergence"] == pytest.approx(
        float(run["kl_divergence"]), rel=1e-5
    )
    assert [task is not None for task in replay["baseline"]["inputs"]] == [
        index == 1 for index in range(len(TASKS))
    ]


def test_the_shipped_tasks_are_the_default(tiny):
    found = campaign("--model", tiny("gpt2"), "--new-tokens", 2, "--runs", 5, "--protect", "clamp")
    kinds = [task["kind"] for task in found.baseline["inputs"]]
    assert kinds == 4 * ["completion"] + 4 * ["choice"] + 4 * ["exact"]


@pytest.fixture
def refusal(kvet):
    def run(model, *options, env=None):
        done = kvet("inject", "--model", model, *options, env=env)
        assert done.returncode == 2, done.stdout + done.stderr
        return done.stderr

    return run


def change_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


def test_an_unsupported_model_is_refused_with_the_cause(tiny, refusal, tmp_path):
    folder = tiny("mistral")
    assert "sliding window of 12" in refusal(folder)

    options = "--prompts", tasks_file(tmp_path, TASKS), "--new-tokens", 2
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "does not read .bin weights" in refusal(folder, *options)
    change_config(folder, intermediate_size=2**24, hidden_size=2**20)
    assert "is too large" in refusal(folder, *options)
    (folder / "tokenizer.json").unlink()
    assert "has no tokenizer" in refusal(folder)
    change_config(folder, model_type="bert")
    assert 'does not run "bert" models; it runs gpt2, llama' in refusal(folder)
    assert "is a file" in refusal(folder / "config.json")
    (folder / "config.json").unlink()
    assert "config.json: there is no such file" in refusal(folder)
    shutil.rmtree(folder)
    assert "neither a folder nor a name" in refusal(folder)


def test_an_answer_that_cannot_be_reached_is_refused(tiny, refusal, tmp_path):
    tasks = tasks_file(tmp_path, [*TASKS, {"prompt": "a", "answer": "longer"}])
    said = refusal(tiny("gpt2"), "--prompts", tasks, "--new-tokens", 3)
    assert "tasks.jsonl:4: the answer takes 6 tokens" in said


def test_prompts_are_checked_before_the_hub_is_asked(refusal, tmp_path):
    (tmp_path / "empty.txt").write_text("\n")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    said = refusal("no/model", "--prompts", tmp_path / "empty.txt", env=offline)
    assert "empty.txt: the prompt file is empty" in said
    assert "no/model is no folder, and it could not be fetched" in refusal("no/model", env=offline)


def test_every_kernel_has_a_problem():
    kernels = {path.stem for path in KERNELS.glob("*.cu")} - {"all"}
    assert {path.stem for path in KERNELS.glob("verify/*.py")} == kernels


# benchmarks/inject_kernels.py verifies them all.
@pytest.mark.parametrize(("kernel", "dtype"), [("attention", "float32"), ("linear", "bfloat16")])
def test_the_kernels_pass_every_gate(judge, kernel, dtype):
    files = KERNELS / "verify" / f"{kernel}.py", KERNELS / "solution.py"
    report = judge("verify", *files, "--set", f"precision={dtype!r}")
    assert report.verdict == "pass", report.failures()


def test_a_model_is_sent_to_other_processes(kvet, tiny, tmp_path):
    words = ["--model", tiny("gpt2"), "--prompts", tasks_file(tmp_path, TASKS), "--protect", "all"]
    words += ["--runs", 40, "--new-tokens", 2, "--json"]
    here, there = kvet("inject", *words), kvet("inject", *words, "-j", 1)
    assert (here.returncode, there.returncode) == (0, 0), there.stderr
    assert json.loads(here.stdout)["outcomes"]["sdc"] > 0
    assert there.stdout == here.stdout
