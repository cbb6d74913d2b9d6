"""ONNX Runtime as a peer for prediction, on minnow's export, with its buffers bound beforehand."""

import os
from functools import partial

import numpy as np
import onnxruntime

import peer
from case import Case


def start(case: Case, threads: int) -> peer.Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(case.onnx_file), options, ["CPUExecutionProvider"])
    inputs = np.array(case.data().inputs())
    outputs = np.zeros((case.rows, *case.workload.shapes()[-1]), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input(session.get_inputs()[0].name, inputs)
    name = session.get_outputs()[0].name
    binding.bind_output(name, "cpu", 0, np.float32, outputs.shape, outputs.ctypes.data)
    predict = partial(session.run_with_iobinding, binding)
    return peer.Runner(peer.repeated(predict, case.steps), outputs=lambda: outputs)


def variants(case: Case) -> list[peer.Variant]:
    if case.workload.task != "predict":
        return []
    counts = {"all cores": len(os.sched_getaffinity(0))}
    if case.rows < 1024:  # too few, perhaps, to share out
        counts["one thread"] = 1
    return [
        peer.Variant(name, peer.at_once(partial(start, case, threads)))
        for name, threads in counts.items()
    ]


if __name__ == "__main__":
    peer.main("ONNX Runtime", onnxruntime.__version__, variants)
