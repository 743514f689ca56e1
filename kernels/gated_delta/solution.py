"""The solution of problem.py, in whose namespace it runs."""

from kvet.gated_delta import chunk_gdn2


class ModelNew(Model):  # noqa: F821
    def outputs(self, q, k, v, state, *gates):
        named = dict(zip(map(str.lower, self.gates), gates, strict=True))
        if "beta" in named:
            named["b"] = named["w"] = named.pop("beta").float()
        return chunk_gdn2(
            q,
            k,
            v,
            **named,
            initial_state=state,
            output_final_state=True,
            use_qk_l2norm_in_kernel="b" in named,
        )
