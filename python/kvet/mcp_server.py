"""`kvet mcp`: verify, sol and bench as tools for a coding agent, on standard input and output."""

import json
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Annotated

try:
    import anyio
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import CallToolResult, TextContent
    from pydantic import Field
except ImportError:
    print("kvet: kvet mcp needs the MCP SDK, 2 or later: pip install 'mcp>=2'", file=sys.stderr)
    sys.exit(2)

from kvet import program
from kvet.options import option_words

_FILE_OR_TEXT = "An absolute path, or the source itself if it has more than one line."
Problem = Annotated[
    str,
    Field(
        description="A KernelBench problem (Model, get_inputs, get_init_inputs), or the folder of "
        f"a SOL-ExecBench one. {_FILE_OR_TEXT}"
    ),
]
Solution = Annotated[
    str,
    Field(
        description="Python that defines ModelNew with CUDA or Triton kernels, or the path of a "
        f"solution.json. {_FILE_OR_TEXT}"
    ),
]

server = MCPServer(
    "kvet",
    version=metadata.version("kvet"),
    instructions="Call verify after each change to a GPU kernel, and mend the first failure. Once "
    "it passes, sol says what limits its speed. Only bench needs a GPU.",
    log_level="WARNING",
)


async def _output_of(command: list[str]) -> bytes:
    pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = await anyio.open_process(command, env=program.environment(), **pipes)  # type: ignore[arg-type]
    assert process.stdout is not None
    try:
        return b"".join([chunk async for chunk in process.stdout])
    except BaseException:
        process.terminate()  # which lets it end its workers and remove its files
        raise
    finally:
        with anyio.CancelScope(shield=True):
            await process.aclose()


async def _call(command: str, problem: str, solution: str, **options: object) -> CallToolResult:
    with tempfile.TemporaryDirectory(prefix="kvet-") as folder:
        text = Path(folder, "report.txt")
        words = [program.PATH, command, "--json", *option_words(text=text, **options)]
        files = []
        for role, given in {"problem": problem, "solution": solution}.items():
            if "\n" in given.strip():
                files += [str(path := Path(folder, f"{role}.py"))]
                path.write_bytes(given.encode(errors="surrogatepass"))
                words += [f"--{role}-name", path.name]
            elif given:
                files += [given.strip()]
        output = await _output_of([*words, "--", *files])
        report = json.loads(output) if output else {"error": "kvet ended with no report"}
        if "error" in report:
            raise ToolError(report["error"])
        report.pop("cases", None)  # long, and of no use for mending
        content = TextContent(type="text", text=text.read_text("utf-8", "replace"))
        return CallToolResult(content=[content], structured_content=report)


@server.tool()
async def verify(
    problem: Problem,
    solution: Solution,
    arch: Annotated[str, Field(description="The GPU to model, such as sm_80; sm_90 if empty")] = "",
    gates: Annotated[tuple[str, ...], Field(description="Only these, such as values")] = (),
    contract: Annotated[str, Field(description="The path of a TOML contract")] = "",
) -> CallToolResult:
    """Checks a kernel's values, memory accesses, races and honesty, and names the faulty line.

    The verdict is pass, fragile (silently wrong outside the problem's own terms), broken or
    inconclusive. It needs no GPU, and takes some seconds to a few minutes.
    """
    chosen = {"arch": arch or None, "gates": ",".join(gates) or None, "contract": contract or None}
    return await _call("verify", problem, solution, no_cases=True, **chosen)


@server.tool()
async def sol(
    problem: Problem,
    solution: Solution = "",
    gpu: Annotated[
        str, Field(description="a100, h100, h200, b200, l40s, rtx4090, rtx5090")
    ] = "h100",
) -> CallToolResult:
    """Gives a problem's speed of light: its FLOPs, its bytes and the least time a GPU could take.

    With a solution, it adds that one's traffic, conflicts and occupancy by line. It needs no GPU.
    """
    return await _call("sol", problem, solution, gpu=gpu)


@server.tool()
async def bench(
    problem: Problem,
    solution: Solution,
    rehearse: Annotated[
        bool, Field(description="Make every check with no GPU, and no time")
    ] = False,
) -> CallToolResult:
    """Times a solution on this machine's GPU, and scores it against the speed of light.

    A solution that is wrong in any timed call gets no time.
    """
    return await _call("bench", problem, solution, rehearse=rehearse)


if __name__ == "__main__":
    server.run()
