#pragma once

// PyTorch generates this header in CUDA builds only. Nothing in it matters to an extension.
