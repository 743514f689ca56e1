# These depend on PyTorch's version, so they ship as source and are compiled on first use. Each
# library is one translation unit, because parsing PyTorch's headers is most of that build.
kvet_package_share(hooks torch/hooks)
kvet_package_share(device torch/device)
kvet_package_share(../cudart/control.h cudart/control.h)
