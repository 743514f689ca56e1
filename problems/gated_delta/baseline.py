from kvet.gated_delta import chunk_gdn2


def run(q, k, v, g, b, w, initial_state):
    return chunk_gdn2(q, k, v, g, b, w, None, initial_state, True, use_qk_l2norm_in_kernel=True)
