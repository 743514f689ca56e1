"""The extension that the other tests compile too, from a file in another folder."""

import re
from pathlib import Path

from torch.utils.cpp_extension import load_inline

source = "\n" + (Path(__file__).parents[1] / "kernels.cu").read_text()
names = re.findall(r"^torch::Tensor (\w+)", source, re.MULTILINE)
declarations = "".join(f"torch::Tensor {name}(torch::Tensor);" for name in names)
ours = load_inline("ours", declarations, source, functions=names)
